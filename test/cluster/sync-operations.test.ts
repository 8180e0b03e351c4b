import { describe, expect, test } from 'vitest';
import { ANNOTATIONS } from '../../lib/core/argocd/annotations.js';
import { deploymentYaml } from '../rig/manifests.js';
import { UNRELATED } from './set-up.js';
import {
  deployments,
  ENDLESS_RETRY,
  emptied,
  secondWave,
  useSyncWorld,
  waitsForHealth,
  waitsToRetry,
} from './sync-support.js';

const rig = useSyncWorld();

/** Argo CD skips a broken file that does not look like a manifest. */
const unparsable = (app) => ({ [`${app.path}/deployment.yaml`]: `${deploymentYaml()}status: [\n` });

/** Lets the sync that applies these replicas get past its first wave. */
async function letThrough(app, replicas) {
  await app.waitForReplicas(replicas);
  await app.markHealthy();
}

describe.concurrent('a running operation', () => {
  test.for([
    ['a commit', (commit) => commit],
    ['the branch', () => 'main'],
  ])("of a person's, who named %s, is waited for, and the change follows it", async ([, revisionFor]) => {
    const { app, first, push, settle, waitingFor, writes } = await rig.deployed({ files: secondWave });
    await app.scale(5);
    await app.sync({ revision: revisionFor(first) });
    await app.waitFor(waitsForHealth);
    const revision = await push(app.files({ replicas: 2 }));
    await waitingFor(/an operation by admin/);
    await rig.gate.sweep();
    expect(await writes()).toEqual([]);

    const following = letThrough(app, 1).then(settle);
    await Promise.race([following, letThrough(app, 2)]);
    expect((await following).end.outcome).toBe('synced');
    expect(await deployments(app)).toEqual([first, first, revision]);
  });

  test("of pathgate's own is not ended by a newer commit while it is applying", async () => {
    const { app, first, push, settle, waitingFor, writes, forgetWrites } = await rig.deployed({ files: secondWave });
    await app.scale(5);
    const older = await push(app.files({ replicas: 2 }));
    await app.waitFor(waitsForHealth);
    await forgetWrites();
    const newer = await push(app.files({ replicas: 3 }));
    await waitingFor(/an earlier sync/);
    await rig.gate.sweep();
    expect(await writes()).toEqual([]);

    await letThrough(app, 2);
    await letThrough(app, 3);
    await settle();
    expect(await deployments(app)).toEqual([first, older, newer]);
  });
});

describe.concurrent('an operation that waits to retry', () => {
  test.for([{ username: 'admin' }, { username: 'promoter', automated: true }])(
    'is never ended if $username started it',
    async (initiatedBy) => {
      const { app, fleet, first, push, settle, waitingFor, writes } = await rig.deployed(ENDLESS_RETRY);
      const broken = fleet.commit(app.files({ replicas: -1 }), { branch: 'experiment' });
      const operation = { sync: { revision: broken }, initiatedBy, ...ENDLESS_RETRY.syncPolicy };
      await app.patch({ operation, status: { operationState: null } });
      // Just after a sync, Argo CD can miss the operation until the Application is next written.
      await app.poll();
      await app.waitFor(waitsToRetry);
      const revision = await push(app.files({ replicas: 2 }));
      await waitingFor(new RegExp(`an operation by ${initiatedBy.username}`));
      await rig.gate.sweep();
      expect(await writes()).toEqual([]);

      await app.patch({ status: { operationState: { phase: 'Terminating' } } });
      await settle();
      expect(await deployments(app)).toEqual([first, revision]);
    },
  );

  test('gives way to a fix if auto-sync started it before the Application moved to mode sync', async () => {
    const scene = await rig.created({ ...ENDLESS_RETRY, mode: 'off' });
    const { app, fleet, first, push, settle, waitingFor, writes, editTemplate } = scene;
    await app.synced();
    fleet.commit(app.files({ replicas: -1 }));
    await app.poll();
    await app.waitFor(waitsToRetry);
    await editTemplate({
      metadata: { annotations: { [ANNOTATIONS.mode]: 'sync' } },
      spec: { syncPolicy: { automated: { enabled: false } } },
    });
    await waitingFor(/an operation by auto-sync/);
    expect(await writes()).toEqual([]);

    const fix = await push(app.files({ replicas: 3 }));
    await settle();
    expect((await writes())[0].status).toEqual({ operationState: { phase: 'Terminating' } });
    expect(await deployments(app)).toEqual([first, fix]);
  });
});

describe.concurrent('a failure is reported once, is not started again, and gives way to a fix', () => {
  test.for([
    { outcome: 'failed to render', files: unparsable, started: 0 },
    { outcome: 'failed to sync', files: (app) => app.files({ replicas: -1 }), started: 1 },
  ])('$outcome', async ({ outcome, files, started }) => {
    const scene = await rig.deployed({ syncPolicy: { retry: { limit: 1, backoff: { duration: '1s' } } } });
    const { app, first, push, settle, writes, operations, forgetWrites, reports } = scene;
    const broken = await push(files(app));
    expect((await settle()).end.outcome).toBe(outcome);
    expect(await operations()).toHaveLength(started);
    await forgetWrites();
    await push(UNRELATED);
    await app.poll();
    await rig.gate.sweep();
    expect(await writes()).toEqual([]);
    const cause = expect.stringMatching(/deployment\.yaml|spec\.replicas/);
    expect(reports()).toMatchObject([{ level: 'error', commit: broken, outcome, cause }]);

    const fix = await push(app.files({ replicas: 3 }));
    await settle();
    expect(await deployments(app)).toEqual([first, fix]);
    expect((await rig.gate.decisions(app)).slice(0, 2)).toMatchObject([
      { commit: fix, end: { outcome: 'synced' } },
      { commit: broken, end: { outcome, message: cause } },
    ]);
  });
});

test.concurrent('a refusal to prune everything is cleared, with no sync, once a person has pruned by hand', async () => {
  const { app, push, settle, operations } = await rig.deployed(rig.pruning());
  await push(emptied(app));
  expect((await settle()).end.outcome).toBe('refused');
  await app.sync({ prune: true });
  const { target } = await rig.gate.waitForRecord(app, ({ target }) => target.end && target.end.outcome !== 'refused');
  expect(target.end.outcome).toBe('nothing to sync');
  expect(await operations()).toEqual([]);
});
