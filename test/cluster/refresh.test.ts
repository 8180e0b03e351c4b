import { describe, expect, test } from 'vitest';
import { applicationManifest, configMapYaml } from '../rig/manifests.js';
import { holdFetches } from '../rig/slow-git.js';
import { enrolledScene, sceneOf } from './serve-scenes.js';
import { UNRELATED, useGate, useWorld } from './set-up.js';

const world = useWorld({ validated: [] });
const gate = useGate(world);

const enrolled = (options = {}, prepare?) => enrolledScene(world, gate, options, prepare);
const refreshOnly = (type) => ({
  metadata: { resourceVersion: expect.any(String), annotations: { 'argocd.argoproj.io/refresh': type } },
});

/** The mode promises a comparison. Whether a sync follows is Argo CD's choice, and a sync would compare once more. */
async function withoutAutoSync(prepare?) {
  const scene = await enrolled({}, prepare);
  await scene.app.patch({ spec: { syncPolicy: { automated: null } } });
  await gate.sweep();
  return scene;
}

/** A refresh may have to be asked for again, so this counts kinds of writes and not writes. */
function expectOnlyRefreshes(writes, type) {
  expect(writes.length).toBeGreaterThan(0);
  for (const write of writes) expect(write).toEqual(refreshOnly(type));
}

describe.concurrent('mode refresh, the default', () => {
  test('writes nothing for an unrelated push, and asks for a hard refresh for a relevant one', async () => {
    const { app, fleet, pushAndSettle, writes } = await enrolled();
    await pushAndSettle(UNRELATED);
    await gate.sweep();
    expect(writes()).toEqual([]);

    expect((await pushAndSettle(app.files({ replicas: 2 }))).end?.outcome).toBe('compared');
    await app.synced(fleet.head());
    expect([await app.replicas(), await app.syncs()]).toEqual([2, 2]);
    expectOnlyRefreshes(writes(), 'hard');
  });

  test('asks for a normal refresh on any push when there is no paths annotation', async () => {
    const { app, fleet, pushAndSettle, writes } = await enrolled({ paths: null });
    await pushAndSettle(UNRELATED);
    expect((await app.get()).status.sync.revision).toBe(fleet.head());
    expectOnlyRefreshes(writes(), 'normal');
  });

  test('gets Argo CD to notice a file moved out of the paths, and one with a non-ASCII name', async () => {
    const { app, pushAndSettle } = await withoutAutoSync(
      (app, fleet) => void fleet.commit({ [`${app.path}/extra.yaml`]: configMapYaml('extra') }),
    );
    const resource = async (wanted) => (await app.get()).status.resources.find(({ name }) => name === wanted);
    await pushAndSettle({ [`${app.path}/extra.yaml`]: null, 'attic/extra.yaml': configMapYaml('extra') });
    expect(await resource('extra')).toMatchObject({ status: 'OutOfSync', requiresPruning: true });

    await pushAndSettle({ [`${app.path}/größe.yaml`]: configMapYaml('size') });
    expect(await resource('size')).toMatchObject({ status: 'OutOfSync' });
  });

  test('gets a force-push deployed that removes a change', async () => {
    const { app, fleet, pushAndSettle } = await enrolled();
    const first = fleet.head();
    const { commit } = await pushAndSettle(app.files({ replicas: 2 }));
    await app.synced(commit);
    fleet.reset('main', first);
    await gate.deliver(fleet.payload({ before: commit }));
    await gate.settle(app, fleet);
    await app.synced(first);
    expect(await app.replicas()).toBe(1);
  });

  test('asks again when a commit lands while Argo CD is slowly comparing the one before', async () => {
    const { app, fleet, push } = await withoutAutoSync();
    const slow = holdFetches(world.github, fleet.name);
    try {
      await push(app.files({ replicas: 2 }));
      await slow.reached();
      const next = await push(app.files({ replicas: 3 }));
      await gate.waitForRecord(app, ({ target }) => target.commit === next && target.waitingFor);
    } finally {
      slow.release();
    }
    await gate.settle(app, fleet);
    expect((await app.get()).status.sync).toMatchObject({ revision: fleet.head(), status: 'OutOfSync' });
  });
});

describe.concurrent('an Application that is not served', () => {
  test('is never written in mode off', async () => {
    const fleet = await world.createFleet();
    const app = await fleet.createApp({ mode: 'off' });
    const served = await fleet.createApp();
    await Promise.all([app.synced(), served.synced(), gate.settle(served, fleet)]);

    await gate.deliver(fleet.push({ ...app.files({ replicas: 2 }), ...served.files({ replicas: 2 }) }));
    await served.waitForReplicas(2);
    await gate.sweep();
    expect(world.kubernetes.writes(app.key)).toEqual([]);
    expect(await gate.record(app)).toBeUndefined();
  });

  test('is reported once with its cause, gets no write, and holds up no other', async () => {
    const fleet = await world.createFleet();
    const elsewhere = { repoURL: world.github.repoUrl('acme/hidden'), path: 'app', targetRevision: 'main' };
    const good = await fleet.createApp({ mode: 'pin' });
    const orphan = await fleet.prepareApp();
    fleet.branch('doomed');
    await world.kubernetes.create(
      applicationManifest(orphan.name, fleet.url, { mode: 'pin', targetRevision: 'doomed' }),
    );
    const broken = [
      ['unknown-mode', await fleet.createApp({ mode: 'pinn' })],
      ['no-source', await fleet.createApp({ mode: 'pin', spec: { source: undefined } })],
      ['repository-unreadable', await fleet.createApp({ mode: 'pin', spec: { source: elsewhere } })],
      [
        'invalid-track',
        await fleet.createApp({ mode: 'pin', targetRevision: fleet.head(), annotations: { 'pathgate/track': '["ma' } }),
      ],
    ];
    await Promise.all([gate.settle(good, fleet), gate.settle(orphan, fleet), good.synced()]);
    const orphanWrites = world.kubernetes.writes(orphan.key).length;

    const before = fleet.readRef('refs/heads/doomed');
    fleet.deleteRef('doomed');
    await gate.deliver(fleet.payload({ ref: 'doomed', before }));
    const everyFile = [good, orphan, ...broken.map(([, app]) => app)].map((app) => app.files({ replicas: 2 }));
    const target = await sceneOf(world, gate, fleet, good).pushAndSettle(Object.assign({}, ...everyFile));
    expect(target.end?.outcome).toBe('synced');
    expect(await good.replicas()).toBe(2);

    await gate.serve.waitForLog((line) => line.app === orphan.key && line.code);
    await gate.sweep();
    for (const [code, app] of [...broken, ['ref-missing', orphan]]) {
      const reports = gate.serve.logs().filter((line) => line.app === app.key && line.code);
      expect(reports).toMatchObject([{ code, cause: expect.any(String), fix: expect.any(String) }]);
      expect(world.kubernetes.writes(app.key)).toHaveLength(app === orphan ? orphanWrites : 0);
    }
  });
});
