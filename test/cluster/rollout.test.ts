import { setTimeout as sleep } from 'node:timers/promises';
import { describe, test } from 'vitest';
import { githubHost } from '../../lib/git/github/host.js';
import { kubernetesCluster } from '../../lib/hosts/kubernetes/cluster.js';
import { localKubeConfig } from '../../lib/hosts/kubernetes/config.js';
import { testContext } from '../rig/context.js';
import { refusal } from '../rig/github/http.js';
import { configMapYaml } from '../rig/manifests.js';
import { waitUntil } from '../rig/wait.js';
import { environment, stageScene, TWO_STAGES } from './rollout-scene.js';
import { useGate, useWorld } from './set-up.js';

const MODES = ['pin', 'sync'];

const EXAMPLE = [
  { name: 'staging canary', selector: environment('staging'), maxTargets: 1 },
  { name: 'staging', selector: environment('staging'), maxParallel: 2 },
  { name: 'production canary', selector: environment('production'), maxTargets: 1, soak: '3s' },
  { name: 'production', selector: environment('production'), maxParallel: '25%' },
];

const world = useWorld({ validated: [] });
const gate = useGate(world, { args: ['--commit-status'] });

const scene = (mode, stages, environments) => stageScene(world, gate, mode, stages, environments);
const staging = async (app) => (await gate.record(app)).target.staging;

/** More workers on the same table, in another process than `serve`. Returns the function that stops them. */
function competeFor(name: string) {
  const table = openDiskTable(gate.serve.state);
  // What they would queue is left to the sweep, as after a crash.
  const { context } = testContext({
    table,
    settings: { githubServerUrl: world.github.url },
    cluster: kubernetesCluster(localKubeConfig({ KUBECONFIG: world.kubernetes.kubeconfig })),
    git: githubHost({ apiUrl: world.github.apiUrl, auth: async () => 'token' }),
    clock: Date,
  });
  let running = true;
  const workers = Array.from({ length: 4 }, async () => {
    while (running) {
      await advanceRollout(context, { v: 1, kind: 'rollout', name, delivery: 'rival', hops: 0 });
      await sleep(250);
    }
  });
  return async () => {
    running = false;
    await Promise.all(workers);
    await table.close();
  };
}

describe.concurrent.each(MODES)('a rollout in mode %s', (mode) => {
  test('moves stage by stage, within maxParallel, whatever the number of workers', async ({
    expect,
    onTestFinished,
  }) => {
    const environments = ['production', 'production', 'staging', 'staging', 'staging', 'staging'];
    const { name, apps, push, pass, atRest, status, statuses } = await scene(mode, EXAMPLE, environments);
    const [productionCanary, production, canary, first, second, third] = apps;
    onTestFinished(competeFor(name));

    const commit = await push(2);
    await canary.waitForReplicas(2);
    // It was Healthy before the change, which must count for nothing.
    expect(await atRest()).toEqual({
      replicas: [1, 1, 2, 1, 1, 1],
      admitted: [false, false, true, false, false, false],
    });
    await pass(canary, 2);
    await Promise.all([first.waitForReplicas(2), second.waitForReplicas(2)]);
    expect(await atRest()).toEqual({ replicas: [1, 1, 2, 2, 2, 1], admitted: [false, false, true, true, true, false] });
    await pass(second, 2);
    await pass(third, 2);
    expect((await atRest()).admitted).toEqual([false, false, true, true, true, true]);
    await pass(first, 2);
    await pass(productionCanary, 2);
    await pass(production, 2);

    expect((await staging(production)).admittedAt).toBeGreaterThanOrEqual(
      (await staging(productionCanary)).passedAt + 3000,
    );
    expect(await status(commit, 'success')).toMatchObject({
      context: 'pathgate',
      description: '6 of 6 Applications synced',
    });
    expect(statuses(commit).map(({ state }) => state)).toEqual(['pending', 'success']);
  });

  test('finishes the example with one production Application and no staging', async ({ expect }) => {
    const { apps, push, pass, status } = await scene(mode, EXAMPLE, ['production']);
    const commit = await push(2);
    await pass(apps[0], 2);
    await gate.waitForRecord(apps[0], ({ target }) => target.staging.retired);
    expect(await staging(apps[0])).toMatchObject({ stage: 'production canary' });
    await status(commit, 'success');
  });

  test('halts on a Degraded canary, and a fix commit takes over', async ({ expect }) => {
    const { apps, push, pass, atRest, halted, status, statuses } = await scene(mode, TWO_STAGES, [
      'staging',
      'production',
    ]);
    const [canary, production] = apps;
    const broken = await push(2);
    await canary.waitForReplicas(2);
    await canary.markDegraded();
    expect(await halted()).toContain(`${canary.key}: Degraded`);
    expect((await status(broken, 'failure')).description).toBe('1 of 2 Applications failed; the rollout is halted');
    expect(await atRest()).toEqual({ replicas: [2, 1], admitted: [true, false] });

    const fix = await push(3);
    await canary.waitForReplicas(3);
    expect(await atRest()).toEqual({ replicas: [3, 1], admitted: [true, false] });
    await pass(canary, 3);
    await pass(production, 3);
    await status(fix, 'success');
    expect(await production.syncs()).toBe(2);
    expect(statuses(fix).map(({ state }) => state)).toEqual(['pending', 'success']);
    expect(statuses(broken).at(-1).state).toBe('failure');
  });

  test('stays halted when an image in its spec makes the canary Healthy, until promote', async ({ expect }) => {
    const { name, fleet, apps, push, pass, atRest, halted, pathgate } = await scene(mode, TWO_STAGES, [
      'staging',
      'production',
    ]);
    const [canary, production] = apps;
    await gate.deliver(fleet.push({ [`${canary.path}/kustomization.yaml`]: 'resources: [deployment.yaml]\n' }));
    await gate.settle(canary, fleet);
    await push(2);
    await canary.waitForReplicas(2);
    await canary.markDegraded();
    await halted();

    await canary.patch({ spec: { source: { kustomize: { images: ['web:good'] } } } });
    await canary.waitFor(({ status }) => status.history.at(-1).source.kustomize && status.sync.status === 'Synced');
    await canary.markHealthy();
    await canary.waitFor(({ status }) => status.health.status === 'Healthy');
    await gate.waitForRecord(canary, ({ target }) => target.cause === 'edited' && target.end);
    expect(await atRest()).toEqual({ replicas: [2, 1], admitted: [true, false] });
    expect(await halted()).toContain(`${canary.key}: Degraded`);

    await pathgate('rollout', 'promote', name);
    await pass(production, 2);
  });

  test('holds a production-only hotfix behind a halted canary until promote', async ({ expect }) => {
    const { name, apps, push, pass, atRest, halted, status, pathgate } = await scene(mode, TWO_STAGES, [
      'staging',
      'production',
    ]);
    const [canary, production] = apps;
    await push(2);
    await canary.waitForReplicas(2);
    await canary.markDegraded();
    await halted();

    const hotfix = await push(4, [production]);
    expect((await status(hotfix, 'failure')).description).toBe('1 of 2 Applications held by a halted rollout');
    expect(await atRest()).toEqual({ replicas: [2, 1], admitted: [true, false] });

    const promoted = await pathgate('rollout', 'promote', name);
    expect(promoted).toMatchObject({ status: 0, stdout: expect.stringContaining(canary.key) });
    await pass(production, 4);
    await status(hotfix, 'success');
  });

  test('is held while it is invalid, and goes on past a canary that is deleted', async ({ expect }) => {
    const { apps, push, pass, atRest, edit, rollout } = await scene(mode, TWO_STAGES, [
      'staging',
      'staging',
      'production',
    ]);
    const [canary, standIn, production] = apps;
    await edit([{ ...TWO_STAGES[0], maxTargets: 0 }, TWO_STAGES[1]]);
    expect(await waitUntil('the fault to be found', async () => (await rollout()).error)).toMatchObject({ line: 9 });
    await push(2);
    expect(await atRest()).toEqual({ replicas: [1, 1, 1], admitted: [false, false, false] });

    await edit(TWO_STAGES);
    await canary.waitForReplicas(2);
    // In one mode it goes at once, and in the other a finalizer that nobody serves keeps it.
    if (mode === 'sync') await canary.patch({ metadata: { finalizers: ['example.com/slow'] } });
    await canary.delete();
    await standIn.waitForReplicas(2);
    expect(await atRest([standIn, production])).toEqual({ replicas: [2, 1], admitted: [true, false] });
    await pass(standIn, 2);
    await production.waitForReplicas(2);
  });
});

describe.concurrent('a rollout', () => {
  test('keeps production waiting until the canary is Healthy on the newest content, drift or not', async ({
    expect,
  }) => {
    const { apps, push, atRest } = await scene('sync', TWO_STAGES, ['staging', 'production']);
    const [canary, production] = apps;
    await push(2);
    await canary.waitForReplicas(2);
    await push(3);
    await canary.waitForReplicas(3);
    await canary.synced();
    expect(await atRest()).toEqual({ replicas: [3, 1], admitted: [true, false] });

    await canary.scale(7);
    await canary.markHealthy();
    await production.waitForReplicas(3);
    expect([await canary.replicas(), await production.syncs()]).toEqual([7, 2]);
  });

  test('halts on a commit that does not render, and finishes when it is reverted', async ({ expect }) => {
    const { fleet, apps, push, halted, status } = await scene('pin', TWO_STAGES, ['staging', 'production']);
    await gate.deliver(
      fleet.push(
        Object.fromEntries(
          apps.map((app) => [`${app.path}/deployment.yaml`, 'apiVersion: apps/v1\nkind: Deployment\nmetadata: [']),
        ),
      ),
    );
    expect(await halted()).toContain('failed to render');
    await status(await push(1), 'success');
    expect(await Promise.all(apps.map((app) => app.syncs()))).toEqual([1, 1]);
  });

  test('does not blame a fix for the ill health that it is meant to cure', async ({ expect }) => {
    const { fleet, apps, push, atRest, halted } = await scene('sync', TWO_STAGES, ['staging', 'production']);
    const [canary, production] = apps;
    await push(2);
    await canary.waitForReplicas(2);
    await canary.markDegraded();
    await halted();
    // Argo CD's times have whole seconds.
    const since = Date.parse((await canary.get()).status.health.lastTransitionTime);
    await waitUntil('the next second', () => Date.now() > since + 1000);

    // The Deployment is untouched, and so stays Degraded through the sync.
    await gate.deliver(fleet.push({ [`${canary.path}/settings.yaml`]: configMapYaml('settings') }));
    await gate.settle(canary, fleet);
    await canary.synced(fleet.head());
    expect((await atRest()).replicas).toEqual([2, 1]);
    expect((await staging(canary)).failure).toBeUndefined();
    await canary.markHealthy();
    await production.waitForReplicas(2);
  });

  test('halts at its time-out, and goes on after resume once the canary is Healthy', async ({ expect }) => {
    const stages = [{ ...TWO_STAGES[0], timeout: '1s' }, TWO_STAGES[1]];
    const { name, apps, push, pass, atRest, halted, edit, rollout, pathgate } = await scene('pin', stages, [
      'staging',
      'production',
    ]);
    await push(2);
    expect(await halted()).toContain('past the time-out');
    await pass(apps[0], 2);
    await edit(TWO_STAGES);
    await waitUntil('the longer time-out', async () => (await rollout()).spec.stages[0].timeoutSeconds > 1);
    expect((await atRest()).replicas).toEqual([2, 1]);
    await pathgate('rollout', 'resume', name);
    await apps[1].waitForReplicas(2);
  });

  test('goes on past a canary that is set to off, and one that is relabelled', async ({ expect }) => {
    const { apps, push } = await scene('sync', TWO_STAGES, ['staging', 'staging', 'production']);
    const [first, second, production] = apps;
    await push(2);
    await first.waitForReplicas(2);
    await first.annotate({ 'pathgate/mode': 'off' });
    await second.waitForReplicas(2);
    expect(await production.replicas()).toBe(1);
    await second.patch({ metadata: { labels: { rollout: null } } });
    await production.waitForReplicas(2);
  });

  test('goes on while GitHub refuses its status, which is posted afterwards', async ({ expect }) => {
    const { fleet, apps, push, pass, status, statuses } = await scene('pin', TWO_STAGES, ['staging', 'production']);
    const isStatus = ({ method, path }) => method === 'POST' && path.startsWith(`/repos/${fleet.name}/statuses/`);
    const relent = world.github.intercept((request) => (isStatus(request) ? refusal(500, 'Server Error') : undefined));
    const commit = await push(2);
    for (const app of apps) await pass(app, 2);
    await gate.serve.waitForLog((line) => line.message === 'could not post a commit status' && line.commit === commit);
    expect(statuses(commit)).toEqual([]);
    relent();
    await status(commit, 'success');
  });
});

test('rollouts in both modes go on in order after a crash half-way', async ({ expect }) => {
  const stages = [TWO_STAGES[0], { ...TWO_STAGES[1], maxParallel: 1 }];
  const scenes = await Promise.all(MODES.map((mode) => scene(mode, stages, ['staging', 'production', 'production'])));
  const each = (step) => Promise.all(scenes.map(step));
  await each(async ({ apps, push, pass }) => {
    await push(2);
    await pass(apps[0], 2);
    await apps[1].waitForReplicas(2);
  });
  await gate.serve.kill();
  await gate.restart();

  await each(async ({ fleet, apps, pass, atRest, status }) => {
    expect(await atRest()).toEqual({ replicas: [2, 2, 1], admitted: [true, true, false] });
    await pass(apps[1], 2);
    await pass(apps[2], 2);
    await status(fleet.head(), 'success');
    expect(await Promise.all(apps.map((app) => app.syncs()))).toEqual([2, 2, 2]);
  });
});
