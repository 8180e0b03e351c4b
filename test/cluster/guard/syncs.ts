import { expect, test } from 'vitest';
import { holdFetches } from '../../rig/slow-git.js';
import { ENDLESS_RETRY, type GuardRig, PRUNES, refusalOn } from './scene.js';

/** For `argocd-cm`: projects with the label `inherits: global` get the windows of the project `global`. */
export const globalProjects = JSON.stringify([
  { projectName: 'global', labelSelector: { matchLabels: { inherits: 'global' } } },
]);

/** A permitted change that Argo CD cannot sync at once. */
export function syncs({ world, gate, scene, json, waitForCache }: GuardRig) {
  test.concurrent('ends a sync that keeps failing when its fix arrives', async () => {
    const { app, push, deploy } = await scene(ENDLESS_RETRY);
    await push(app.files({ replicas: -1 }));
    await app.waitFor(({ status }) => status.operationState?.retryCount > 0);
    await deploy(2);
    expect(refusalOn(await app.synced())).toBeUndefined();
  });

  test.concurrent('reports a commit that does not render, and deploys its fix', async () => {
    const { app, fleet, push, deploy, events } = await scene();
    await push({ [`${app.path}/deployment.yaml`]: 'apiVersion: v1\nkind: [\nmetadata:' });
    await waitForCache(app, fleet, ({ decision }) => decision?.end);
    expect(await json('explain', app.name)).toMatchObject({
      state: 'failed',
      problems: [{ code: 'failed-to-render' }],
    });
    await deploy(2);
    expect(await events('DeployFailed')).toMatchObject([{ type: 'Warning' }]);
  });

  test.concurrent('reports a commit that would prune everything, which follows once that is allowed', async ({
    expect,
  }) => {
    const { app, fleet, push } = await scene(PRUNES);
    await push({ [`${app.path}/deployment.yaml`]: null, [`${app.path}/README.md`]: 'Retired.\n' });
    const { decision } = await waitForCache(app, fleet, (cache) => cache.decision?.end);
    expect([decision.end.fix, await app.replicas()]).toEqual([expect.stringContaining('allowEmpty'), 1]);
    await app.patch({ spec: { syncPolicy: { automated: { allowEmpty: true } } } });
    await expect.poll(() => app.poll().then(app.replicas)).toBeUndefined();
  });

  test.concurrent('deploys a commit that lands while Argo CD slowly renders the one before', async () => {
    const { app, fleet, push, settled } = await scene({ paths: '.' });
    const slow = holdFetches(world.github, fleet.name);
    await push(app.files({ replicas: 2 }));
    await slow.reached();
    await push(app.files({ replicas: 3 }));
    await gate.sweep().finally(slow.release);
    await app.waitForReplicas(3);
    await settled();
  });

  test.concurrent("waits for a person's running sync, and then deploys with no further push", async () => {
    const metadata = { name: 'late', annotations: { 'argocd.argoproj.io/sync-wave': '1' } };
    const { app, fleet, push } = await scene();
    // The second wave keeps a sync running until the Deployment is healthy.
    fleet.branch('waves');
    const late = { [`${app.path}/late.yaml`]: JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata }) };
    await app.sync({ revision: fleet.commit(late, { branch: 'waves' }) });
    await app.waitFor(({ status }) => /waiting for healthy state/.test(status.operationState?.message));
    await push({ ...late, ...app.files({ replicas: 2 }) });
    await waitForCache(app, fleet, ({ standing }) => standing?.reason.includes('an operation by admin'));
    await app.markHealthy();
    await app.waitForReplicas(2);
  });

  test.concurrent("says that a change waits for a global project's window, and deploys it when that opens", async ({
    expect,
  }) => {
    const { spec } = await world.kubernetes.get('AppProject', 'default');
    await world.kubernetes.create({ kind: 'AppProject', metadata: { name: 'global' }, spec: {} });
    await world.kubernetes.create({
      kind: 'AppProject',
      metadata: { name: 'heir', labels: { inherits: 'global' } },
      spec,
    });
    const { app, push, blockedBy, afterPoll } = await scene({ spec: { project: 'heir' } });
    const setWindows = (syncWindows) => world.kubernetes.patch('AppProject', 'global', { spec: { syncWindows } });
    await setWindows([{ kind: 'deny', schedule: '* * * * *', duration: '1h', applications: ['*'] }]);
    // Argo CD keeps a project's merged windows until that project changes.
    const touch = (touched: string) => world.kubernetes.patch('AppProject', 'heir', { spec: { description: touched } });
    await touch('closed');
    await gate.sweep();
    await push(app.files({ replicas: 2 }));
    await blockedBy('sync-window');
    expect(await afterPoll()).toBe(1);
    await setWindows(null);
    await touch('open');
    await expect.poll(() => afterPoll()).toBe(2);
  });
}
