import { filesOf, type TestApp } from '../rig/applications.js';
import type { Fleet, World } from '../rig/world.js';
import { UNRELATED } from './set-up.js';

/** What stands between GitHub and Argo CD: Argo CD's own webhook, or pathgate. */
export interface Driver {
  /** By default one, with a paths annotation. They go through the story together. */
  createApps?(fleet: Fleet): Promise<TestApp[]>;
  deliver(payload: object): Promise<unknown>;
  /** Returns once it has done all that it will do about the fleet's present head, delivered or not. */
  settle(app: TestApp, fleet: Fleet): Promise<unknown>;
}

export interface Outcome {
  replicas: number | undefined;
  /** Since the Application's first. */
  syncs: number;
  status: string;
}

interface Scene {
  world: World;
  driver: Driver;
  fleet: Fleet;
  apps: TestApp[];
}

type Step = (scene: Scene) => Promise<unknown>;

export interface Story {
  name: string;
  steps: Step[];
  /** How a person expects it to end. */
  right: Outcome;
}

const IN_GIT = 1;
const CHANGED = 2;
const BY_HAND = 5;

const each = <T>(apps: TestApp[], action: (app: TestApp) => Promise<T>): Promise<T[]> => Promise.all(apps.map(action));

const scale: Step = ({ apps }) => each(apps, (app) => app.scale(BY_HAND));
const emptyRedis: Step = ({ world }) => world.argo.flushRedis();
const unrelatedCommit: Step = ({ driver, fleet }) => driver.deliver(fleet.push(UNRELATED));
const lostUnrelatedCommit: Step = async ({ fleet }) => fleet.push(UNRELATED);
const readmeCommit: Step = ({ driver, fleet, apps }) =>
  driver.deliver(fleet.push(Object.fromEntries(apps.map(({ path }) => [`${path}/README.md`, 'Hi\n']))));

const relevantCommit: Step = async ({ driver, fleet, apps }) => {
  await driver.deliver(fleet.push(filesOf(apps, CHANGED)));
  await each(apps, (app) => app.waitForReplicas(CHANGED));
};

const changeAndRevert: Step = ({ driver, fleet, apps }) => {
  const before = fleet.head();
  fleet.commit(filesOf(apps, CHANGED));
  fleet.commit(filesOf(apps, IN_GIT));
  return driver.deliver(fleet.payload({ before }));
};

/** The payload names only the unrelated file, and says nothing of the commit that is gone. */
const replaceLastCommit: Step = ({ driver, fleet }) => {
  const before = fleet.head();
  fleet.reset('main', fleet.head('main^'));
  fleet.commit(UNRELATED);
  return driver.deliver(fleet.payload({ before }));
};

export const DRIFT_KEPT: Outcome = { replicas: BY_HAND, syncs: 0, status: 'OutOfSync' };
export const DRIFT_REVERTED: Outcome = { replicas: IN_GIT, syncs: 1, status: 'Synced' };
export const CHANGE_DEPLOYED: Outcome = { replicas: CHANGED, syncs: 1, status: 'Synced' };

const drift = (name: string, ...steps: Step[]): Story => ({ name, steps, right: DRIFT_KEPT });

export const STORIES = {
  control: drift('scale, with no commit', scale),
  commitThenScale: drift('an unrelated commit, then scale', unrelatedCommit, scale),
  scaleThenCommit: drift('scale, then an unrelated commit', scale, unrelatedCommit),
  commitFlushScale: drift('an unrelated commit, Redis emptied, scale', unrelatedCommit, emptyRedis, scale),
  scaleFlushCommit: drift('scale, Redis emptied, an unrelated commit', scale, emptyRedis, unrelatedCommit),
  lostDelivery: drift('an unrelated commit whose delivery is lost, then scale', lostUnrelatedCommit, scale),
  readme: drift('a README inside the path changes, then scale', readmeCommit, scale),
  changeAndRevert: drift('scale, then a change and its revert in one push', scale, changeAndRevert),
  relevantPush: { name: 'a relevant push', steps: [relevantCommit], right: CHANGE_DEPLOYED },
  forcePush: {
    name: 'a force-push removes a deployed change',
    steps: [relevantCommit, replaceLastCommit],
    right: { replicas: IN_GIT, syncs: 2, status: 'Synced' },
  },
} satisfies Record<string, Story>;

/** Plays a story on a repository and Applications of its own. Argo CD is made to poll after each step. */
export async function playStory(world: World, driver: Driver, story: Story) {
  const fleet = await world.createFleet();
  const apps = (await driver.createApps?.(fleet)) ?? [await fleet.createApp()];
  await each(apps, async (app) => {
    await driver.settle(app, fleet);
    await app.synced();
  });
  for (const step of story.steps) {
    await step({ world, driver, fleet, apps });
    // A poll would fill the cache again before the next step meets it empty.
    if (step === emptyRedis) continue;
    await each(apps, async (app) => {
      await driver.settle(app, fleet);
      await app.poll();
      await app.idle();
    });
  }
  const outcomes = await each(apps, outcomeOf);
  return { outcome: outcomes[0], app: apps[0], outcomes, apps, fleet };
}

async function outcomeOf(app: TestApp): Promise<Outcome> {
  // A refresh can be erased by one that was under way, and the status lags behind a sync.
  await app.poll();
  await app.idle();
  const { status } = (await app.replicas()) === BY_HAND ? await app.get() : await app.synced();
  return { replicas: await app.replicas(), syncs: (await app.syncs()) - 1, status: status.sync.status };
}
