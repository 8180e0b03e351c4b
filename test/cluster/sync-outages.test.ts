import { beforeAll, describe, expect, test } from 'vitest';
import { UNRELATED } from './set-up.js';
import { deployments, secondWave, useSyncWorld, WINDOWED, waitsForHealth } from './sync-support.js';

const rig = useSyncWorld({ validated: [] });

// These stop what all Applications share, so they run one at a time.
describe('after an outage', () => {
  async function without(component, meanwhile) {
    await rig.world.argo.stopComponent(component);
    try {
      return await meanwhile();
    } finally {
      await rig.world.argo.startComponent(component);
    }
  }

  test("of the controller, a person's pending operation runs first, and ours that vanished is written again", async () => {
    const [theirs, ours] = await Promise.all([rig.deployed(), rig.deployed(WINDOWED)]);
    // The window stops pathgate between the comparison and the sync.
    const rendering = rig.holdRendering(ours.fleet);
    const ourCommit = await ours.push(ours.app.files({ replicas: 2 }));
    await rendering.reached();
    await ours.waitingFor(/Argo CD/);
    await rig.setWindow('closed');
    rendering.release();
    await ours.waitingFor(/the sync window/);

    const theirCommit = await without('application-controller', async () => {
      await rig.setWindow('open');
      await ours.app.waitFor(({ operation }) => operation);
      await ours.app.patch({ operation: null });

      await theirs.app.sync();
      const commit = await theirs.push(theirs.app.files({ replicas: 2 }));
      await theirs.waitingFor(/an operation by admin/);
      await rig.gate.sweep();
      expect(await theirs.writes()).toEqual([]);
      return commit;
    });

    await Promise.all([theirs.settle(), ours.settle()]);
    expect(await deployments(theirs.app)).toEqual([theirs.first, theirs.first, theirCommit]);
    expect(await deployments(ours.app)).toEqual([ours.first, ourCommit]);
    const [vanished, ...again] = await ours.operations();
    expect(again).toEqual([vanished]);
  });

  test('of the cluster, our operation that ran unseen is not written again', async () => {
    const { app, push, settle, waitingFor, operations } = await rig.deployed({ files: secondWave });
    await app.scale(4);
    const revision = await push(app.files({ replicas: 2 }));
    await app.waitFor(waitsForHealth);
    await waitingFor(/the sync to finish/);
    await rig.world.kubernetes.away();
    try {
      await app.markHealthy();
      await app.synced(revision);
      await app.scale(5);
      // This takes the place of our operation's record.
      await app.sync({ dryRun: true });
      await app.idle();
    } finally {
      await rig.world.kubernetes.back();
    }
    expect((await settle()).end.outcome).toBe('synced');
    expect(await operations()).toHaveLength(1);
    expect(await app.replicas()).toBe(5);
  });

  test("of the repo server, the change follows at Argo CD's next poll", async () => {
    const { app, first, push, settle } = await rig.deployed();
    const revision = await without('repo-server', async () => {
      const commit = await push(app.files({ replicas: 2 }));
      expect((await settle()).end.outcome).toBe('failed to render');
      return commit;
    });
    await app.poll();
    await app.waitForReplicas(2);
    await settle();
    expect(await deployments(app)).toEqual([first, revision]);
    expect((await rig.gate.decisions(app))[0]).toMatchObject({ commit: revision, end: { outcome: 'synced' } });
  });
});

describe.concurrent('the loss of the state', () => {
  let rolledBack: Awaited<ReturnType<typeof rollBack>>;
  let withoutHistory: Awaited<ReturnType<typeof drift>>;

  beforeAll(async () => {
    [rolledBack, withoutHistory] = await Promise.all([rollBack(), drift()]);
    await rig.gate.sweep();
    await rig.gate.restart({ wipeState: true });
  });

  async function rollBack() {
    const scene = await rig.deployed();
    const regretted = await scene.push(scene.app.files({ replicas: 2 }));
    await scene.settle();
    await scene.forgetWrites();
    await scene.app.rollback();
    await scene.app.waitForReplicas(1);
    await scene.app.idle();
    await scene.push(UNRELATED);
    await scene.app.poll();
    return { ...scene, regretted };
  }

  async function drift() {
    const scene = await rig.deployed({ spec: { revisionHistoryLimit: 0 } });
    await scene.app.scale(5);
    return scene;
  }

  test("leaves a person's rollback, as sweeps and unrelated pushes do, until a relevant push", async () => {
    const { app, first, regretted, push, settle, writes } = rolledBack;
    await push({ 'apps/other/notes.txt': 'Still nothing.\n' });
    await settle();
    await rig.gate.sweep();
    expect(await writes()).toEqual([]);
    expect(await app.replicas()).toBe(1);

    const next = await push(app.files({ replicas: 3 }));
    await settle();
    expect(await deployments(app)).toEqual([first, regretted, first, next]);
  });

  test('leaves drift on an Application that keeps no history', async () => {
    const { app, settle, writes } = withoutHistory;
    await settle();
    expect(await deployments(app)).toEqual([]);
    expect(await writes()).toEqual([]);
    expect(await app.replicas()).toBe(5);
  });
});
