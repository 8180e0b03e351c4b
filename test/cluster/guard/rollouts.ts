import { afterAll, beforeAll, expect, test } from 'vitest';
import { ROLLOUT_LABEL } from '../../../lib/argocd/annotations.js';
import { ROLLOUT_KEY } from '../../../lib/gate/rollout/definition.js';
import { filesOf, type TestApp } from '../../rig/applications.js';
import { refusal } from '../../rig/github/http.js';
import { configMapYaml } from '../../rig/manifests.js';
import { waitUntil } from '../../rig/wait.js';
import type { AppOptions, GuardRig } from './scene.js';

const selector = (environment: string) => ({ matchLabels: { environment } });
const member = (environment: string, options: AppOptions = {}): AppOptions => ({ labels: { environment }, ...options });

const CANARY = { name: 'canary', selector: selector('staging'), maxTargets: 1 };
const PRODUCTION = { name: 'production', selector: selector('production') };
export const TWO_STAGES = [CANARY, PRODUCTION];

const OWNED = [
  member('staging', { owner: 'generated' }),
  member('production', { owner: 'parent-owned', syncPolicy: { automated: { selfHeal: true } } }),
];
const PLAIN = [member('staging'), member('production')];
const WITH_STAND_IN = [member('staging'), ...PLAIN];

/** A rollout whose members are Healthy. By default a generated canary, and a parent-owned, self-healing production. */
export async function stagedScene({ world, scene }: GuardRig, name: string, wanted = OWNED, stages = TWO_STAGES) {
  const made = await scene(...wanted.map((one) => ({ ...one, labels: { ...one.labels, rollout: name } })));
  const { apps } = made;
  for (const app of apps) await app.markHealthy();
  const data = (list: object[]) => ({
    [ROLLOUT_KEY]: JSON.stringify({ selector: { matchLabels: { rollout: name } }, stages: list }),
  });
  const metadata = { name, labels: { [ROLLOUT_LABEL]: 'true' } };
  await world.kubernetes.create({ kind: 'ConfigMap', metadata, data: data(stages) });
  const progress = (check) => world.kubernetes.waitFor('RolloutState', `default.${name}`, ({ spec }) => check(spec));
  await progress(({ members }) => members.length === apps.length);
  return {
    ...{ ...made, canary: apps[0], production: apps.at(-1), progress },
    change: (replicas: number, changed = apps) => made.push(filesOf(changed, replicas)),
    halted: async (): Promise<string> => (await progress(({ halted }) => halted)).spec.halted,
    edit: (list: object[]) => world.kubernetes.patch('ConfigMap', name, { data: data(list) }),
  };
}

/** Waits for the change to reach it, and lets it become Healthy. */
export async function pass(app: TestApp, replicas: number): Promise<void> {
  await app.waitForReplicas(replicas);
  await app.markHealthy();
}

export function rollouts(rig: GuardRig) {
  const { world, gate, ask, succeeds } = rig;
  beforeAll(() => gate.restart({ args: ['--commit-status'] }));
  afterAll(() => gate.restart());

  const statuses = (commit: string) => world.github.statuses.filter(({ sha }) => sha === commit);
  async function status(commit: string, state: string): Promise<string> {
    const detail = () => JSON.stringify(statuses(commit));
    await waitUntil(`the status ${state}`, () => statuses(commit).at(-1)?.state === state, { detail });
    return statuses(commit).at(-1).description;
  }

  test.concurrent('deploys stage by stage, halts on a Degraded canary, and lets a fix take over', async () => {
    const { canary, production, change, atRest, progress, halted, events } = await stagedScene(rig, 'fixed');
    const broken = await change(2);
    await canary.waitForReplicas(2);
    expect(await atRest(production)).toBe(1);
    expect(await ask('explain', production.name)).toMatchObject({ stdout: expect.stringContaining('canary') });
    await canary.markDegraded();
    expect(await halted()).toContain(`${canary.key}: Degraded`);
    // The third is production's parent.
    expect(await status(broken, 'failure')).toBe('1 of 3 Applications failed; the rollout is halted');
    expect(await atRest(production)).toBe(1);
    expect(await events('RolloutHalted')).toMatchObject([{ type: 'Warning' }]);

    const fix = await change(3);
    await pass(canary, 3);
    await pass(production, 3);
    await progress(({ members }) => members.every(({ staging }) => !staging));
    expect(await production.syncs()).toBe(2);
    expect(await status(fix, 'success')).toBe('2 of 3 Applications synced');
    expect(statuses(fix).map(({ state }) => state)).toEqual(['pending', 'success']);
  });

  test.concurrent('can be paused, resumed and promoted', async () => {
    const { canary, production, change, atRest } = await stagedScene(rig, 'steered');
    const steer = async (verb: string) => expect(await ask('rollout', verb, 'steered')).toMatchObject({ status: 0 });
    await steer('pause');
    await change(2);
    expect(await atRest(canary)).toBe(1);
    await steer('resume');
    await canary.waitForReplicas(2);
    expect((await ask('rollout', 'status', 'steered')).stdout).toContain(canary.name);
    await steer('promote');
    await production.waitForReplicas(2);
  });

  test.concurrent('soaks, keeps to maxParallel, and goes on while GitHub refuses its status', async () => {
    const stages = [
      { ...CANARY, soak: '3s' },
      { ...PRODUCTION, maxParallel: 1 },
    ];
    const { fleet, apps, change, atRest, progress } = await stagedScene(rig, 'paced', [...PLAIN, PLAIN[1]], stages);
    const [canary, first, second] = apps;
    const isStatus = ({ method, path }) => method === 'POST' && path.startsWith(`/repos/${fleet.name}/statuses/`);
    const relent = world.github.intercept((call) => (isStatus(call) ? refusal(500, 'Server Error') : undefined));
    const commit = await change(2);
    await pass(canary, 2);
    await first.waitForReplicas(2);
    expect(await atRest(second)).toBe(1);
    const { members } = (await progress(() => true)).spec;
    const stagingOf = ({ key }) => members.find(({ app }) => app === key).staging;
    expect(stagingOf(first).admittedAt).toBeGreaterThanOrEqual(stagingOf(canary).passedAt + 3000);
    relent();
    await pass(first, 2);
    await pass(second, 2);
    await status(commit, 'success');
  });

  test.concurrent('stays halted when an edit makes the canary Healthy, also for a hotfix, until promote', async () => {
    const { canary, production, change, halted, atRest } = await stagedScene(rig, 'edited', PLAIN);
    await change(2);
    await canary.waitForReplicas(2);
    await canary.markDegraded();
    await halted();
    await canary.patch({ spec: { source: { directory: { recurse: true } } } });
    await canary.markHealthy();
    const hotfix = await change(4, [production]);
    await status(hotfix, 'failure');
    expect(await atRest(production)).toBe(1);
    await succeeds('rollout', 'promote', 'edited');
    await pass(production, 4);
    await status(hotfix, 'success');
  });

  test.concurrent('does not blame a fix for the ill health that it is meant to cure', async ({ skip }) => {
    skip(world.argo.version.startsWith('2.'), 'Argo CD says since when an Application is Degraded from 2.14 on.');
    const { fleet, canary, production, push, change, halted, atRest, progress } = await stagedScene(rig, 'ill', PLAIN);
    await change(2);
    await canary.waitForReplicas(2);
    await canary.markDegraded();
    await halted();
    // Argo CD's times have whole seconds.
    const since = Date.parse((await canary.get()).status.health.lastTransitionTime);
    await waitUntil('the next second', () => Date.now() > since + 1000);

    // The Deployment is untouched, and so stays Degraded through the sync.
    await push({ [`${canary.path}/settings.yaml`]: configMapYaml('settings') });
    await canary.synced(fleet.head());
    expect(await atRest(production)).toBe(1);
    expect((await progress(() => true)).spec.halted).toBeUndefined();
    await canary.markHealthy();
    await production.waitForReplicas(2);
  });

  test.concurrent('halts on a commit that does not render, and finishes when it is reverted', async () => {
    const { apps, push, change, halted } = await stagedScene(rig, 'unrendered', PLAIN);
    await push(
      Object.fromEntries(apps.map(({ path }) => [`${path}/deployment.yaml`, 'apiVersion: v1\nkind: [\nmetadata:'])),
    );
    expect(await halted()).toContain('failed to render');
    await status(await change(1), 'success');
    expect(await Promise.all(apps.map((app) => app.syncs()))).toEqual([1, 1]);
  });

  test.concurrent('halts at its time-out, and after resume waits for the end of a hold on the canary', async () => {
    const stages = [{ ...CANARY, timeout: '1s' }, PRODUCTION];
    const { canary, production, change, halted, edit, atRest } = await stagedScene(rig, 'late', PLAIN, stages);
    await change(2);
    expect(await halted()).toContain('past the time-out');
    await pass(canary, 2);
    await edit(TWO_STAGES);
    await succeeds('hold', canary.name, '--reason', 'looking');
    await succeeds('rollout', 'resume', 'late');
    expect(await atRest(production)).toBe(1);
    expect((await ask('rollout', 'status', 'late')).stdout).toContain(`while ${canary.key} is held`);
    await succeeds('unhold', canary.name);
    await production.waitForReplicas(2);
  });

  test.concurrent('waits while it is invalid, and goes on past a canary that is deleted or relabelled', async () => {
    const { apps, change, edit, atRest } = await stagedScene(rig, 'leaving', WITH_STAND_IN);
    const [canary, standIn, production] = apps;
    await edit([{ ...CANARY, maxTargets: 0 }, PRODUCTION]);
    await change(2);
    expect(await Promise.all(apps.map(atRest))).toEqual([1, 1, 1]);
    await edit(TWO_STAGES);
    await canary.waitForReplicas(2);
    await canary.delete();
    await standIn.waitForReplicas(2);
    expect(await atRest(production)).toBe(1);
    await standIn.patch({ metadata: { labels: { rollout: null } } });
    await production.waitForReplicas(2);
  });
}
