import { beforeAll, describe, expect, test } from 'vitest';
import { allowing } from '../rig/kubernetes/client.js';
import { configMapYaml, deploymentYaml } from '../rig/manifests.js';
import { holdFetches } from '../rig/slow-git.js';
import { waitUntil } from '../rig/wait.js';
import { NO_SWEEPS } from './serve-driver.js';
import { enrolledScene, type Scene, sceneOf } from './serve-scenes.js';
import { UNRELATED, useGate, useWorld } from './set-up.js';

const ENDLESS_RETRY = { retry: { limit: -1, backoff: { duration: '3s', factor: 1 } } };

const world = useWorld();
const gate = useGate(world);

const pinned = (options = {}, prepare?) => enrolledScene(world, gate, { mode: 'pin', ...options }, prepare);
const withExtra = (app, fleet) => void fleet.commit({ [`${app.path}/extra.yaml`]: configMapYaml('extra') });
const moveExtraOut = (app) => ({ [`${app.path}/extra.yaml`]: null, 'attic/extra.yaml': configMapYaml('extra') });
const waitsToRetry = ({ status }) => status.operationState?.phase === 'Running' && status.operationState.retryCount;

describe.concurrent('pinning a change', () => {
  test('records a pin that renders nothing new, so that later drift stays', async () => {
    const { app, fleet, pushAndSettle, pins, afterPoll } = await pinned();
    const target = await pushAndSettle({ [`${app.path}/README.md`]: 'Hi\n' });
    expect(target.end?.outcome).toBe('nothing to sync');
    expect(await pins()).toEqual([fleet.head()]);
    expect((await app.get()).status.operationState.syncResult.revision).toBe(fleet.head());
    await app.scale(5);
    expect(await afterPoll()).toEqual({ replicas: 5, syncs: 1 });
  });

  test('leaves drift alone when an ignored README changes, and not when another does', async () => {
    const { app, pushAndSettle, writes, afterPoll } = await pinned({ annotations: { 'pathgate/ignore': '*.md' } });
    await app.scale(5);
    const before = writes();
    await pushAndSettle({ [`${app.path}/README.md`]: 'Hi\n' });
    expect(await afterPoll()).toEqual({ replicas: 5, syncs: 1 });
    expect(writes()).toEqual(before);

    await pushAndSettle({ [`${app.path}/README.txt`]: 'Hi\n' });
    expect(await afterPoll()).toEqual({ replicas: 1, syncs: 2 });
  });

  test('prunes what a file held that is moved out of the paths', async () => {
    const { app, pushAndSettle, configMap } = await pinned({}, withExtra);
    expect(await configMap('extra')).toBeDefined();
    expect((await pushAndSettle(moveExtraOut(app))).end?.outcome).toBe('synced');
    expect(await configMap('extra')).toBeUndefined();
  });

  test('deploys a file with a non-ASCII name', async () => {
    const { app, pushAndSettle, configMap } = await pinned();
    const file = `${app.path}/größe.yaml`;
    const target = await pushAndSettle({ [file]: configMapYaml('size') });
    expect(target).toMatchObject({ files: [file], end: { outcome: 'synced' } });
    expect(await configMap('size')).toBeDefined();
  });

  test('asks again when a slow comparison of one commit erases the hard refresh for the next', async () => {
    const { app, fleet, push, configMap } = await pinned({}, withExtra);
    const slow = holdFetches(world.github, fleet.name);
    try {
      await push(app.files({ replicas: 2 }));
      await slow.reached();
      // Only a hard refresh notices this one.
      const next = await push(moveExtraOut(app));
      await app.waitFor(({ spec }) => spec.source.targetRevision === next);
    } finally {
      slow.release();
    }
    expect((await gate.settle(app, fleet)).target.end?.outcome).toBe('synced');
    expect(await configMap('extra')).toBeUndefined();
    expect(await app.replicas()).toBe(2);
    await app.synced(fleet.head());
  });

  test('reports a commit that fails to render once, and deploys its fix', async () => {
    const { app, pushAndSettle, writes, afterPoll } = await pinned();
    const broken = await pushAndSettle({ [`${app.path}/deployment.yaml`]: `${deploymentYaml()}status: [\n` });
    expect(broken.end).toMatchObject({
      outcome: 'failed to render',
      message: expect.stringContaining('deployment.yaml'),
    });
    await gate.sweep();
    const before = writes();
    expect(await afterPoll()).toEqual({ replicas: 1, syncs: 1 });
    await gate.sweep();
    expect(writes()).toEqual(before);
    expect(gate.serve.logs().filter((line) => line.app === app.key && line.level === 'error')).toMatchObject([
      { message: 'a change was not deployed', commit: broken.commit },
    ]);

    expect((await pushAndSettle(app.files({ replicas: 2 }))).end?.outcome).toBe('synced');
    expect(await afterPoll()).toEqual({ replicas: 2, syncs: 2 });
  });
});

describe.concurrent('a pin and an operation', () => {
  test('a fix takes over from a sync that retries without limit, which is logged as failed', async () => {
    const { app, push, pushAndSettle, afterPoll } = await pinned({ syncPolicy: ENDLESS_RETRY });
    const broken = await push(app.files({ replicas: -1 }));
    await gate.waitForRecord(app, ({ target }) => target.progress.failing);

    const { commit } = await pushAndSettle(app.files({ replicas: 3 }));
    expect(await afterPoll()).toEqual({ replicas: 3, syncs: 2 });
    expect((await gate.decisions(app)).slice(0, 2)).toMatchObject([
      { commit, end: { outcome: 'synced' } },
      { commit: broken, end: { outcome: 'failed to sync', message: expect.stringContaining('spec.replicas') } },
    ]);
  });

  test("a person's retrying sync is left alone, and the change follows once they end it", async () => {
    const { app, fleet, push, writes } = await pinned({ syncPolicy: ENDLESS_RETRY });
    await app.sync({ revision: fleet.commit(app.files({ replicas: -1 }), { branch: 'trial' }) });
    await app.waitFor(waitsToRetry);
    const before = writes();

    await push(app.files({ replicas: 3 }));
    await gate.waitForRecord(app, ({ target }) => target.waitingFor?.includes('an operation by admin'));
    const { retryCount } = (await app.waitFor(waitsToRetry)).status.operationState;
    await gate.sweep();
    await app.waitFor((live) => waitsToRetry(live) > retryCount);
    expect(writes()).toEqual(before);

    // Argo CD can overwrite the request with the state of an attempt that was under way.
    await waitUntil("the person's sync to end", async () => {
      const { operation, metadata } = await app.get();
      if (operation?.initiatedBy.username !== 'admin') return true;
      const status = { operationState: { phase: 'Terminating' } };
      await app.patch({ metadata: { resourceVersion: metadata.resourceVersion }, status }).catch(allowing(409));
    });
    expect((await gate.settle(app, fleet)).target.end?.outcome).toBe('synced');
    expect(await app.replicas()).toBe(3);
  });

  test("a person's running sync is waited for, and the change follows with no further push", async () => {
    const { app, fleet, push, writes } = await pinned();
    // The second wave waits for the Deployment to become healthy.
    const metadata = { name: 'late', annotations: { 'argocd.argoproj.io/sync-wave': '1' } };
    const late = { [`${app.path}/late.yaml`]: JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata }) };
    const trial = fleet.commit({ ...app.files({ replicas: 4 }), ...late }, { branch: 'trial' });
    await app.sync({ revision: trial });
    await app.waitForReplicas(4);
    const before = writes();

    await push(app.files({ replicas: 3 }));
    await gate.waitForRecord(app, ({ target }) => target.waitingFor?.includes('an operation by admin'));
    await gate.sweep();
    expect(writes()).toEqual(before);

    // The syncs that follow prune the second wave, and so wait for health too.
    const { target } = await gate.waitForRecord(app, (record) => record.target.end ?? app.markHealthy());
    expect(target.end?.outcome).toBe('synced');
    expect(await app.replicas()).toBe(3);
    const revisions = (await app.get()).status.history.map(({ revision }) => revision);
    expect(revisions).toContain(trial);
    expect(revisions.at(-1)).toBe(fleet.head());
  });

  test('a change after a forced sync of one resource gets a full, unforced sync to its commit', async () => {
    const { app, fleet, pushAndSettle, configMap } = await pinned();
    await app.sync({ force: true, resources: [{ group: 'apps', kind: 'Deployment', name: 'web' }] });
    await app.idle();

    const target = await pushAndSettle({ [`${app.path}/extra.yaml`]: configMapYaml('extra') });
    expect(target.end?.outcome).toBe('synced');
    expect(await configMap('extra')).toBeDefined();
    const { sync } = (await app.get()).status.operationState.operation;
    expect(sync.revision).toBe(fleet.head());
    expect(sync.resources).toBeUndefined();
    expect(sync.syncStrategy?.hook?.force).toBeFalsy();
    expect(await app.syncs()).toBe(2);
  });
});

describe.concurrent('enrolling', () => {
  test('pins an up-to-date, drifted Application in one write, and starts no sync', async () => {
    const fleet = await world.createFleet();
    const app = await fleet.createApp({ mode: 'off' });
    const { startedAt } = (await app.synced()).status.operationState;
    await app.scale(5);
    const head = fleet.commit({ 'apps/other/notes.txt': 'Nothing watches this.\n' });

    await app.annotate({ 'pathgate/mode': 'pin' });
    expect((await gate.settle(app, fleet)).target.end?.outcome).toBe('nothing to sync');
    const { writes, afterPoll } = sceneOf(world, gate, fleet, app);
    expect(await afterPoll()).toEqual({ replicas: 5, syncs: 1 });
    expect(writes()).toMatchObject([{ spec: { source: { targetRevision: head } } }]);
    expect((await app.get()).status).toMatchObject({
      sync: { status: 'OutOfSync', revision: head },
      operationState: { startedAt },
    });
  });

  test('a pin that a person edits to a name tracks that name from then on', async () => {
    const { app, fleet, pushAndSettle, pins } = await pinned();
    const release = fleet.commit(app.files({ replicas: 4 }), { branch: 'release' });
    await app.patch({ spec: { source: { targetRevision: 'release' } } });
    await app.waitFor(({ spec }) => spec.source.targetRevision === release);
    expect((await app.get()).metadata.annotations['pathgate/track']).toBe('release');
    await app.waitForReplicas(4);

    await pushAndSettle(app.files({ replicas: 2 }));
    await gate.sweep();
    expect(await pins()).toEqual([release]);

    await gate.deliver(fleet.push(app.files({ replicas: 6 }), { branch: 'release' }));
    await gate.settle(app, fleet);
    expect(await pins()).toEqual([fleet.head('release')]);
    expect(await app.replicas()).toBe(6);
  });
});

// The rest restart pathgate or count all of its calls, so they run alone.
describe('with sweeps out of the way', () => {
  let scenes: Scene[];

  beforeAll(async () => {
    scenes = await Promise.all([pinned(), pinned()]);
    await gate.restart({ sweepInterval: NO_SWEEPS });
    await gate.quiet();
  });

  test('an unrelated push makes no call to the cluster, and a relevant one pins by its delivery alone', async () => {
    const { app, fleet, pushAndSettle, writes, afterPoll } = scenes[0];
    const calls = world.kubernetes.audit().length;
    await pushAndSettle(UNRELATED);
    await gate.quiet();
    expect(world.kubernetes.audit().slice(calls)).toEqual([]);

    const earlier = writes().length;
    const delivery = await gate.deliver(fleet.push(app.files({ replicas: 2 })));
    await app.waitForReplicas(2);
    expect(await afterPoll()).toEqual({ replicas: 2, syncs: 2 });
    expect((await gate.record(app))?.target).toMatchObject({ delivery, files: [`${app.path}/deployment.yaml`] });
    expect(writes()[earlier]).toMatchObject({
      metadata: { annotations: { 'argocd.argoproj.io/refresh': 'hard' } },
      spec: { source: { targetRevision: fleet.head() } },
    });
  });

  test('a relevant push whose delivery is lost arrives with the next sweep', async () => {
    const { app, fleet, afterPoll } = scenes[1];
    fleet.push(app.files({ replicas: 2 }));
    expect(await afterPoll()).toEqual({ replicas: 1, syncs: 1 });
    await gate.sweep();
    await app.waitForReplicas(2);
    expect(await afterPoll()).toEqual({ replicas: 2, syncs: 2 });
  });
});

describe("a person's rollback of a pin", () => {
  beforeAll(() => gate.restart());

  test('survives sweeps, unrelated pushes and lost state, until a relevant change', async () => {
    const { app, fleet, push, pushAndSettle, pins, writes, afterPoll } = await pinned();
    const [first] = await pins();
    await pushAndSettle(app.files({ replicas: 2 }));
    await app.patch({ spec: { source: { targetRevision: first } } });
    await app.waitForReplicas(1);
    await app.synced(first);
    const before = writes();

    await gate.sweep();
    await pushAndSettle(UNRELATED);
    await gate.restart({ wipeState: true });
    await gate.settle(app, fleet);
    await pushAndSettle({ 'apps/other/more.txt': 'Nor this.\n' });
    await gate.sweep();
    expect(writes()).toEqual(before);
    expect(await afterPoll()).toEqual({ replicas: 1, syncs: 3 });

    const next = await push(app.files({ replicas: 3 }));
    await gate.settle(app, fleet);
    expect(await pins()).toEqual([next]);
    expect(await afterPoll()).toEqual({ replicas: 3, syncs: 4 });
  });

  test('is recorded if it renders nothing new, so that later drift stays', async () => {
    const { app, pushAndSettle, pins, afterPoll } = await pinned();
    const [first] = await pins();
    await pushAndSettle({ [`${app.path}/README.md`]: 'Hi\n' });
    await app.patch({ spec: { source: { targetRevision: first } } });
    await app.synced(first);
    await gate.sweep();
    await app.waitFor(({ status }) => status.operationState.syncResult.revision === first);
    await app.scale(5);
    expect(await afterPoll()).toEqual({ replicas: 5, syncs: 1 });
    expect(await pins()).toEqual([first]);
  });
});
