import { dump as stringify } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { chartFiles } from '../rig/charts.js';
import { applicationManifest } from '../rig/manifests.js';
import { waitUntil } from '../rig/wait.js';
import { operatorCommands } from './operator-commands.js';
import { enrolledScene, sceneOf } from './serve-scenes.js';
import { useGate, useWorld } from './set-up.js';

const globalProjects = stringify([{ projectName: 'global', labelSelector: { matchLabels: { inherits: 'global' } } }]);
const world = useWorld({ config: { globalProjects } });
const gate = useGate(world);
const pathgate = operatorCommands(world, gate);

const pinned = (prepare?) => enrolledScene(world, gate, { mode: 'pin' }, prepare);
const synced = (prepare?) => enrolledScene(world, gate, { mode: 'sync' }, prepare);
const inMode = (mode) => (mode === 'pin' ? pinned : synced);

describe.concurrent("a source that uses its ref's name", () => {
  const CODE = 'pin-revision-variable';
  const helm = { valueFiles: ['values-$ARGOCD_APP_SOURCE_TARGET_REVISION.yaml'], ignoreMissingValueFiles: true };
  const values = (replicas) => ({ 'chart/values-main.yaml': `replicas: ${replicas}\n` });
  async function deployed() {
    const fleet = await world.createFleet();
    const app = await fleet.prepareApp();
    fleet.commit({ ...chartFiles('chart'), ...values(2) });
    const source = { repoURL: fleet.url, path: 'chart', targetRevision: 'main', helm };
    await world.kubernetes.create(applicationManifest(app.name, fleet.url, { spec: { source } }));
    await app.waitForReplicas(2);
    await app.synced();
    return sceneOf(world, gate, fleet, app);
  }

  test('gets no pin, and deploys in sync as advised', async () => {
    const { fleet, app, push, pins } = await deployed();
    expect((await pathgate.enroll(fleet, app.name)).problems).toMatchObject([
      { code: CODE, fix: expect.stringContaining('mode sync') },
    ]);
    await app.annotate({ 'pathgate/mode': 'pin' });
    await gate.waitForRecord(app, ({ refusal }) => refusal?.code === CODE);
    expect([await pins(), await pathgate.doctor(fleet, app.name)]).toEqual([['main'], [[CODE]]]);
    expect(await pathgate.enroll(fleet, app.name, '--mode', 'sync')).toMatchObject({ outcome: 'done' });
    await push(values(3));
    await app.waitForReplicas(3);
  });

  test('is still served if it has a pin, which does deploy the defaults', async () => {
    const { fleet, app, pushAndSettle } = await deployed();
    await app.annotate({ 'pathgate/mode': 'pin', 'pathgate/waive': CODE });
    await gate.waitForRecord(app, (record) => record.pinned);
    await app.annotate({ 'pathgate/waive': null });
    await gate.waitForRecord(app, ({ caveat }) => caveat);
    expect((await pushAndSettle(values(3))).end.outcome).toBe('synced');
    expect(await app.replicas()).toBe(1);
    expect(await pathgate.explain(app.name)).toMatchObject({ state: 'failed', problems: [{ code: CODE }] });

    await app.patch({ spec: { source: { helm: { valueFiles: ['values-main.yaml'] } } } });
    await app.waitForReplicas(3);
    await gate.sweep();
    await gate.settle(app, fleet);
    expect(await pathgate.explain(app.name)).toMatchObject({ state: 'up to date', problems: [] });
  });
});

describe.concurrent('a name or a SHA', () => {
  test.for(['sync', 'pin'])('a branch named facade2 deploys in %s', async (mode) => {
    const { fleet, app } = await inMode(mode)((_, { branch }) => branch('facade2') && { targetRevision: 'facade2' });
    await gate.deliver(fleet.push(app.files({ replicas: 2 }), { branch: 'facade2' }));
    await app.waitForReplicas(2);
    await gate.settle(app, fleet);
    expect(await pathgate.explain(app.name)).toMatchObject({ state: 'up to date', sources: [{ ref: 'facade2' }] });
  });

  test('Argo CD takes 1.x for a range although a branch has that name, so pathgate does not choose', async () => {
    const fleet = await world.createFleet();
    const app = await fleet.prepareApp();
    const tagged = fleet.tag('1.0.0');
    fleet.commit(app.files({ replicas: 2 }), { branch: '1.x' });
    await world.kubernetes.create(applicationManifest(app.name, fleet.url, { mode: 'pin', targetRevision: '1.x' }));
    await app.synced(tagged);
    await gate.sweep();
    expect((await gate.cursor(fleet.name, '1.x')).problem.code).toBe('ref-ambiguous');
    await app.patch({ spec: { source: { targetRevision: 'refs/heads/1.x' } } });
    await app.waitForReplicas(2);
  });

  test("a rollback to a short SHA shows Argo CD's error, and the advice that cures it for good", async () => {
    // The next comparison clears the error for a while, and the last sync may still be owed one.
    const { app, good, explained, replicas } = await waitUntil('the error to outlast a look', async () => {
      const { fleet, app, pushAndSettle } = await pinned();
      const good = fleet.head();
      await pushAndSettle(app.files({ replicas: 2 }));
      await app.patch({ spec: { source: { targetRevision: good.slice(0, 7) } } });
      await app.waitFor(({ status }) => good.startsWith(status.sync.revision));
      const look = { app, good, explained: await pathgate.explain(app.name), replicas: await app.replicas() };
      return (await app.get()).status.sync.status === 'Unknown' && look;
    });
    const [{ code, fix }] = explained.problems;
    expect([explained.state, code, replicas]).toEqual(['failed', 'argocd-error', 2]);
    expect(explained.rolledBackTo).toEqual([good.slice(0, 7)]);

    expect(fix).toContain('write the whole SHA');
    await app.patch({ spec: { source: { targetRevision: good } } });
    await app.waitFor(({ status }) => status.sync.revision === good);
    await pathgate.kubectl(fix.split(': kubectl ')[1]);
    await app.waitForReplicas(1);
    await app.synced();
    // With the short SHA, this would bring the error back.
    await app.annotate({ 'argocd.argoproj.io/refresh': 'hard' });
    await app.idle();
    expect(await pathgate.explain(app.name)).toMatchObject({ state: 'rolled back', rolledBackTo: [good] });
  });

  test('a fix arrives after a rollback to digits alone, and release gives the ref back', async () => {
    const { app, push, pins } = await pinned();
    const rollBack = () => app.patch({ spec: { source: { targetRevision: '1234567' } } });
    await rollBack();
    await app.waitFor(({ status }) => status.sync.revision === '1234567');
    await gate.sweep();
    const fix = await push(app.files({ replicas: 3 }));
    await app.waitForReplicas(3);
    await app.synced(fix);
    await rollBack();
    expect((await pathgate.release(app.name)).warnings).toEqual([expect.stringContaining('rollback')]);
    expect(await pins()).toEqual(['main']);
  });

  test('a pin that a force-push orphans moves to the new head, and drift stays', async () => {
    const { fleet, app, pushAndSettle, afterPoll } = await pinned();
    const base = fleet.head();
    await pushAndSettle(app.files({ replicas: 2 }));
    await app.scale(5);
    const before = fleet.head();
    fleet.reset('main', base);
    const after = fleet.commit(app.files({ replicas: 2 }), { message: 'Reworded' });
    await gate.deliver(fleet.payload({ before, after }));
    await app.waitFor(({ spec }) => spec.source.targetRevision === after);
    await gate.settle(app, fleet);
    expect(await afterPoll()).toEqual({ replicas: 5, syncs: 2 });
    expect((await pathgate.explain(app.name)).answer[0]).toMatch(/^A force-push orphaned its pin/);
  });
});

describe.concurrent('mode sync', () => {
  test('deploys a values change although pushes land between the reads of its two sources', async () => {
    const { fleet, app, push } = await synced((_, { commit, url }) => {
      commit({ ...chartFiles('chart'), 'env.yaml': 'replicas: 1\n' });
      const chart = { repoURL: url, targetRevision: 'main', path: 'chart', helm: { valueFiles: ['$values/env.yaml'] } };
      const sources = [chart, { repoURL: url, targetRevision: 'main', ref: 'values' }];
      return { paths: '/chart;/env.yaml', spec: { source: undefined, sources } };
    });
    let racing = true;
    // The head moves before each of Argo CD's reads.
    world.github.intercept(({ path }) => {
      if (racing && path.startsWith(`/${fleet.name}.git/info/refs`)) fleet.commit({ 'notes.txt': fleet.head() });
      return undefined;
    });
    await push({ 'env.yaml': 'replicas: 2\n' });
    await app.waitFor(({ status }) => /cannot reference a different revision/.test(JSON.stringify(status.conditions)));
    await gate.waitForRecord(app, ({ target }) => target.end || target.writes.length > 1);
    racing = false;
    await app.waitForReplicas(2);
    expect((await gate.settle(app, fleet)).target.end.outcome).toBe('synced');
    expect(gate.serve.logs().filter((line) => line.app === app.key && line.level === 'error')).toEqual([]);
  });

  test("waits for a global project's window", async () => {
    const { spec } = await world.kubernetes.get('AppProject', 'default');
    await world.kubernetes.create({ kind: 'AppProject', metadata: { name: 'global' }, spec: {} });
    await world.kubernetes.create({
      kind: 'AppProject',
      metadata: { name: 'heir', labels: { inherits: 'global' } },
      spec,
    });
    const { app, push } = await synced(() => ({ spec: { project: 'heir' } }));
    const setWindows = (syncWindows) => world.kubernetes.patch('AppProject', 'global', { spec: { syncWindows } });
    await setWindows([{ kind: 'deny', schedule: '* * * * *', duration: '1h', applications: ['*'] }]);
    await push(app.files({ replicas: 2 }));
    await gate.waitForRecord(app, ({ target }) => target.blocker === 'sync-window');
    expect((await app.get()).operation).toBeUndefined();
    await setWindows(null);
    await app.waitForReplicas(2);
  });
});

describe.concurrent.for(['pin', 'sync'])('explain in mode %s', (mode) => {
  test('says that the destination was edited, which is no drift', async () => {
    const { app } = await inMode(mode)();
    await world.kubernetes.ensureNamespace(`${app.name}-new`);
    await app.patch({ spec: { destination: { namespace: `${app.name}-new` } } });
    await app.waitFor(({ status }) => status.sync.status === 'OutOfSync');
    await gate.sweep();
    const edited = { state: 'waiting', drift: [], reason: expect.stringContaining('destination was edited') };
    expect(await pathgate.explain(app.name)).toMatchObject(edited);
    await app.sync({ prune: true });
    await app.synced();
    expect(await pathgate.explain(app.name)).toMatchObject({ state: 'up to date' });
  });

  test('says that a change to a hook alone is not synced', async () => {
    const annotations = { 'argocd.argoproj.io/hook': 'PreSync' };
    const hook = ({ path }, step) => ({
      [`${path}/hook.yaml`]: stringify({
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name: 'hook', annotations },
        data: { step },
      }),
    });
    const { app, pushAndSettle, configMap } = await inMode(mode)(
      (prepared, { commit }) => void commit(hook(prepared, 'one')),
    );
    await pushAndSettle(hook(app, 'two'));
    expect((await configMap('hook')).data.step).toBe('one');
    const { answer, live } = await pathgate.explain(app.name);
    expect([live.sync, answer[1]]).toEqual([
      'Synced',
      expect.stringContaining('a change to a hook alone waits for the next sync'),
    ]);
  });
});
