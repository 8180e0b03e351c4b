import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { TestApp } from '../rig/applications.js';
import { waitUntil } from '../rig/wait.js';
import type { Fleet } from '../rig/world.js';
import { type Gate, startGate } from './serve-driver.js';
import { useGate, useWorld } from './set-up.js';

// 60 Applications in two repositories, every other one in mode pin and the rest in mode sync.
// Each test compares with what it found, so that any of them can run alone.

const PER_REPOSITORY = 30;
const OUTAGE_MS = 60_000;
const PATIENCE_MS = 600_000;
const LONG = { timeout: 2 * PATIENCE_MS };
const sweepInterval = 10;

interface Half {
  fleet: Fleet;
  apps: TestApp[];
}

const world = useWorld({ validated: [] });
let halves: Half[];
let everyApp: TestApp[];

async function createHalf(): Promise<Half> {
  const fleet = await world.createFleet();
  const apps: TestApp[] = [];
  const labels = { repository: fleet.name.replace('/', '.') };
  for (let made = 0; made < PER_REPOSITORY; made++) {
    apps.push(await fleet.createApp({ mode: made % 2 ? 'sync' : 'pin', labels }));
  }
  return { fleet, apps };
}

beforeAll(async () => {
  halves = [await createHalf(), await createHalf()];
  everyApp = halves.flatMap(({ apps }) => apps);
}, LONG.timeout);

const gate = useGate(world, { sweepInterval });

beforeAll(async () => {
  for (const half of halves) await settled(gate, half);
}, LONG.timeout);

const listed = () => world.kubernetes.list('Application');
const keyOf = ({ metadata }) => `${metadata.namespace}/${metadata.name}`;

/** Waits until pathgate has ended every target for the present head, and Argo CD is idle. */
async function settled(by: Gate, { fleet, apps }: Half, meanwhile?: () => Promise<unknown>): Promise<void> {
  await by.planned(apps[0], fleet);
  let open: unknown[] = [];
  async function done(): Promise<boolean> {
    const records = (await by.records()).filter(({ sources }) => sources[0]?.repo === fleet.name);
    open = records.filter(({ target }) => !target.end || target.end.outcome === 'failed to render');
    if (records.length === apps.length && open.length === 0) return true;
    await meanwhile?.();
    await sleep(1000);
    return false;
  }
  const detail = () => JSON.stringify(open.slice(0, 3));
  await waitUntil(`the targets of ${fleet.name} to end`, done, { timeout: PATIENCE_MS, detail });
  await Promise.all(apps.map((app) => app.idle()));
}

/** For each Application: its replicas, its syncs, and how many syncs pathgate has caused by a pin or an operation. */
async function tally(apps: TestApp[]) {
  const starts = world.kubernetes
    .writes()
    .filter(({ status, body }) => status === 200 && (body?.spec || body?.operation));
  const rows = apps.map(async (app) => ({
    app: app.name,
    replicas: await app.replicas(),
    syncs: await app.syncs(),
    starts: starts.filter(({ key }) => key === app.key).length,
  }));
  return Promise.all(rows);
}

/** A write whose connection was cut can take effect without being logged as a success. */
const syncedOnceTo = (replicas: number, before) =>
  before.map(({ app, syncs, starts }) => ({
    app,
    replicas,
    syncs: syncs + 1,
    starts: expect.toBeOneOf([starts, starts + 1]),
  }));

const change = (fleet: Fleet, apps: TestApp[], replicas: number) =>
  fleet.push(Object.assign({}, ...apps.map((app) => app.files({ replicas }))));

/** Waits until pathgate has logged this many more writes of a kind. */
function wrote(by: Gate, write: string, count: number): () => Promise<unknown> {
  const total = () => by.serve.logs().filter((line) => line.write === write).length;
  const wanted = total() + count;
  return () => waitUntil(`${count} writes of the kind ${write}`, () => total() >= wanted, { timeout: PATIENCE_MS });
}

test('killed twice in the middle of 60 changes, serve delivers all and syncs none twice', LONG, async () => {
  const before = await tally(everyApp);
  const crashes = [wrote(gate, 'pin', 5), wrote(gate, 'sync', 10)];
  for (const { fleet, apps } of halves) await gate.deliver(change(fleet, apps, 2));
  for (const reached of crashes) {
    await reached();
    await gate.serve.kill();
    expect((await gate.records()).filter(({ target }) => !target.end).length).toBeGreaterThan(0);
    await gate.restart();
  }

  for (const half of halves) await settled(gate, half);
  await gate.sweep();
  expect(await tally(everyApp)).toEqual(syncedOnceTo(2, before));
  expect((await gate.records()).map(({ target }) => target.end?.outcome)).toEqual(everyApp.map(() => 'synced'));
});

test('with the state deleted, nothing that is up to date is written, and a missed change arrives', LONG, async () => {
  const [{ fleet, apps }] = halves;
  const [drifted, missed] = [apps.slice(0, 4), apps.slice(4, 6)];
  const others = everyApp.filter((app) => !missed.includes(app));
  await Promise.all(drifted.map((app) => app.scale(5)));
  const [othersBefore, missedBefore] = [await tally(others), await tally(missed)];
  const earlierWrites = world.kubernetes.writes().length;

  await gate.serve.kill();
  change(fleet, missed, 6);
  await gate.restart({ wipeState: true });
  for (const half of halves) await settled(gate, half);
  await gate.sweep();
  await Promise.all(drifted.map((app) => app.poll().then(app.idle)));

  const written = world.kubernetes.writes().slice(earlierWrites);
  const concerned = written.map(({ resource, key, body }) =>
    resource === 'events' ? `argocd/${body.involvedObject.name}` : key,
  );
  expect(new Set(concerned)).toEqual(new Set(missed.map(({ key }) => key)));
  expect(await tally(others)).toEqual(othersBefore);
  expect(await tally(missed)).toEqual(syncedOnceTo(6, missedBefore));
});

// One serve and one repository for each, so that the two minutes are one.
describe.concurrent('an outage of a minute', () => {
  const only = ({ fleet }: Half) => ['--selector', `repository=${fleet.name.replace('/', '.')}`];
  let second: Gate;

  beforeAll(async () => {
    await gate.restart({ args: only(halves[0]) });
    second = await startGate(world, {
      sweepInterval,
      args: only(halves[1]),
      kubeconfig: world.kubernetes.directKubeconfig,
    });
    await settled(second, halves[1]);
  });

  afterAll(() => second?.stop());

  /** Half of the changes are under way when it begins, and the other half are pushed while it lasts. */
  async function changeThroughout(by: Gate, { fleet, apps }: Half, begin: () => Promise<() => unknown>) {
    const underWay = wrote(by, 'pin', 3);
    await by.deliver(change(fleet, apps.slice(0, apps.length / 2), 3));
    await underWay();
    const end = await begin();
    const late = apps.slice(apps.length / 2);
    await by.deliver(change(fleet, late, 3));
    await sleep(OUTAGE_MS);
    const reached = await Promise.all(late.map((app) => app.replicas()));
    await end();
    expect(reached).not.toContain(3);
  }

  test('of the cluster loses no change and syncs none twice', LONG, async () => {
    const [half] = halves;
    const before = await tally(half.apps);
    await changeThroughout(gate, half, () => world.kubernetes.away().then(() => world.kubernetes.back));
    await settled(gate, half);
    await gate.sweep();
    expect(await tally(half.apps)).toEqual(syncedOnceTo(3, before));
  });

  test('of GitHub, for pathgate and Argo CD alike, loses no change and syncs none twice', LONG, async () => {
    const [, half] = halves;
    const before = await tally(half.apps);
    const ofRepository = new RegExp(`/${half.fleet.name}[/.]`);
    await changeThroughout(second, half, async () =>
      world.github.intercept(({ path }) => (ofRepository.test(`${path}/`) ? { status: 0 } : undefined)),
    );
    // Argo CD's own poll, every three minutes, is what makes it try again where it could not fetch.
    await settled(second, half, async () => {
      const failing = (await listed()).filter(({ status }) => status.sync?.status === 'Unknown').map(keyOf);
      await Promise.all(half.apps.filter(({ key }) => failing.includes(key)).map((app) => app.poll()));
    });
    await second.sweep();
    expect(await tally(half.apps)).toEqual(syncedOnceTo(3, before));
  });
});
