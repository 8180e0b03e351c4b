// What can happen between two rests: pushes, people's commands, owners' edits and faults. Each has a weight.

import { InputError } from '../../lib/common/errors.js';
import { listGuards, setPaused } from '../../lib/gate/guard/settings.js';
import { configFor, hold, unhold } from '../../lib/gate/hold/on-call.js';
import { rollBack } from '../../lib/gate/hold/rollback.js';
import { keepingEdits, planRollback } from '../../lib/gate/hold/rollback-plan.js';
import { promoteRollout, steerRollout } from '../../lib/gate/rollout/steer.js';
import type { ModelApp } from './argo.js';
import { revisionsIn } from './guard.js';
import type { Promises } from './promises.js';
import type { Random } from './random.js';
import { ROLLOUT, SWEEP_MS, type World } from './world.js';

export interface Scene {
  random: Random;
  world: World;
  promises: Promises;
  say(line: string): void;
}

export function push({ random, world, promises, say }: Scene, what: string, move: () => void, forced = false): void {
  const { git, apps, faults, clock } = world;
  const [before, reads] = [git.head(), apps.map((app) => app.reads())];
  move();
  promises.pushed(apps, reads);
  const deliveries = random.weighted([
    [6, 1],
    [2, 0],
    [1, 2],
  ]);
  say(`push ${git.head().slice(0, 7)}: ${what}, delivered ${deliveries} times`);
  if (random.chance(0.15)) Object.assign(faults, { staleHead: before, staleUntil: clock.time + 1500 });
  for (let left = deliveries; left > 0; left--) world.deliver(before, git.head(), forced);
}

export function edit(scene: Scene, folders: string[], field: keyof File, prefix = 'v'): void {
  const { git } = scene.world;
  const value = field === 'value' ? `${prefix}${git.count()}` : git.count();
  const changes = Object.fromEntries(folders.map((folder) => [folder, { ...git.files()[folder], [field]: value }]));
  push(scene, `${field} ${value} in ${folders}`, () => git.commit(changes));
}

const onCallIn = async ({ access }: World) => ({ ...access, guards: await listGuards(access.cluster, 'argocd') });

export async function letGo({ world, promises, say }: Scene, app: ModelApp): Promise<void> {
  say(`unhold ${app.name}`);
  Object.assign(promises.of(app), { isHeld: false, hasConsent: true });
  await unhold(await onCallIn(world), [app.object], { by: 'ana' });
}

async function holdApp({ world, promises, say }: Scene, app: ModelApp): Promise<void> {
  say(`hold ${app.name}`);
  await hold(await onCallIn(world), [app.object], { by: 'ana', since: world.clock.time });
  promises.of(app).isHeld = true;
}

export async function pause({ world, promises, say }: Scene, paused: boolean): Promise<void> {
  say(paused ? 'pause' : 'resume');
  await setPaused(world.access, { paused });
  promises.fleet.isPaused = paused;
  for (const app of world.apps)
    promises.of(app).wasOnItsWay ||= paused && promises.of(app).isOwed && !promises.of(app).isDriftOld;
}

async function rollBackApp(scene: Scene, app: ModelApp): Promise<void> {
  const { world, random, say } = scene;
  const onCall = await onCallIn(world);
  const planned = async () =>
    keepingEdits(planRollback(app.object, configFor(onCall, app.object), undefined), app.object, () => world.argo);
  const plan = await planned().catch((error) => {
    if (!(error instanceof InputError)) throw error;
  });
  if (!plan) return;
  await holdApp(scene, app);
  scene.promises.of(app).wasWarned = Boolean(plan.drift);
  scene.promises.of(app).ranHead = app.live.manifests === app.wanted();
  // A sync that is under way is what the person wants undone.
  const running = app.object.operation?.sync;
  if (running && !running.dryRun) {
    const truth = scene.promises.of(app);
    truth.deployed = app.reads(revisionsIn(running)[0]);
    truth.turnedDown = undefined;
  }
  async function wait(): Promise<void> {
    world.clock.time += 300;
    world.stepArgo();
    if (random.chance(0.3)) await world.work();
  }
  const end = await rollBack(
    onCall,
    app.object,
    { plan, by: 'ana' },
    { until: world.clock.time + 30_000, pause: wait },
  );
  say(`rollback ${app.name} to ${plan.to[0].slice(0, 7)}: ${end.cause ?? end.kind}`);
  if (random.chance(0.6)) await letGo(scene, app);
}

type Event = (scene: Scene, app: ModelApp) => unknown;

const folderOf = ({ random }: Scene, app: ModelApp): string[] => [random.pick([...app.folders, 'base'])];

const said =
  (line: string, act: Event): Event =>
  (scene, app) => {
    scene.say(line.replace('%', app.name));
    return act(scene, app);
  };

export const EVENTS: [weight: number, event: Event][] = [
  [10, (scene) => edit(scene, ['docs'], 'value')],
  [4, (scene, app) => edit(scene, folderOf(scene, app), 'comment')],
  [4, (scene, app) => edit(scene, folderOf(scene, app), 'unused')],
  [12, (scene, app) => edit(scene, folderOf(scene, app), 'value')],
  [2, (scene, app) => edit(scene, folderOf(scene, app), 'value', scene.random.pick(['bad', 'broken']))],
  [2, (scene) => edit(scene, ['base'], 'value', 'sick')],
  [
    4,
    (scene) => {
      const { git } = scene.world;
      const parent = git.parentOf(git.head());
      if (parent && scene.random.chance(0.5)) push(scene, 'a revert', () => git.commit(git.files(parent)));
      else if (parent) push(scene, 'forced back', () => git.forceTo(parent), true);
    },
  ],

  [14, said('edit % by hand', (_, app) => app.setDrift(true))],
  [
    2,
    said('undo the hand edit of %', ({ promises }, app) => {
      app.setDrift(false);
      Object.assign(promises.of(app), { wasDriftSeenAlone: false, isDriftOld: false });
    }),
  ],
  [3, said('sync % by hand', (_, app) => app.startOperation({}))],
  [
    3,
    said('dry run of %', ({ promises }, app) => {
      if (app.startOperation({ dryRun: true }))
        Object.assign(promises.of(app), { areNotesErased: true, hasNoRecord: app.historyLimit === 0 });
    }),
  ],
  [3, holdApp],
  [3, letGo],
  [3, rollBackApp],
  [
    4,
    async (scene, app) => {
      edit(scene, folderOf(scene, app), 'value', scene.random.pick(['v', 'v', 'bad']));
      await scene.world.runFor(scene.random.pick([0, 5]));
      await rollBackApp(scene, app);
    },
  ],
  [1.5, (scene) => pause(scene, !scene.promises.fleet.isPaused)],
  [
    1,
    async ({ world, promises, say }, app) => {
      if (!app.stage || !(await world.halt())) return;
      say('rollout promote');
      promises.fleet.wasPromoted = true;
      await steerRollout(world.access, ROLLOUT, promoteRollout).catch((error) => {
        if (!(error instanceof InputError)) throw error;
      });
    },
  ],

  [
    2,
    said('the owner of % sets an image', ({ world, promises }, app) => {
      app.setImage(`web:${world.clock.time}`);
      Object.assign(promises.of(app), { isOwed: true, isEdited: true });
      // A canary that is edited cannot vouch for the commit alone.
      if (app.stage) promises.fleet.hadTrouble = true;
    }),
  ],
  [
    2,
    said(
      'the owner of % applies it again, which removes a request to refresh and ignore rules',
      ({ promises }, app) => {
        const key = 'argocd.argoproj.io/refresh';
        if (app.object.metadata.annotations[key] && app.paths === '.') {
          promises.of(app).runsOldManifests = true;
          promises.fleet.canaryRanOld ||= app.stage === 'canary';
        }
        // The guard refuses to drop the rules of a sync that keeps edits.
        if (app.object.operation?.sync.syncOptions) return;
        app.patch({ metadata: { annotations: { [key]: null } }, spec: { ignoreDifferences: null } });
      },
    ),
  ],
  [
    1,
    said('the mode of % is mistyped', (_, app) =>
      app.patch({ metadata: { annotations: { 'pathgate/mode': 'gaurd' } } }),
    ),
  ],

  [8, said('Argo CD polls %', (_, app) => app.poll())],
  [6, said('sweep', ({ world }) => world.sweep())],
  [3, said('the gate will crash', ({ world, random }) => Object.assign(world.faults, { crashIn: random.below(40) }))],
  [2, said('all queued messages are lost', ({ world }) => world.loseMessages())],
  [
    2,
    said("Argo CD's API goes down", ({ world, promises }) => {
      world.faults.apiIsDown = true;
      promises.fleet.wasApiDown = true;
    }),
  ],
  [2, said('GitHub goes down', ({ world }) => Object.assign(world.faults, { githubIsDown: true }))],
  [
    5,
    ({ world, random, promises, say }) => {
      for (const app of world.apps) promises.of(app).isRemembered = false;
      promises.fleet.isTableNew = true;
      const share = random.pick([0, random.below(100) / 100]);
      say(share ? `the table is restored to ${share} of its writes` : 'the table is deleted');
      return world.restoreTable(share);
    },
  ],
  [
    1.5,
    said('pathgate is down for eleven minutes', ({ world, promises }) => {
      world.clock.time += 11 * SWEEP_MS;
      world.loseMessages();
      promises.fleet.mayBeAway = true;
    }),
  ],
];
