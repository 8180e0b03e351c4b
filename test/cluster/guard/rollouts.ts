import { expect, test } from 'vitest';
import { ROLLOUT_LABEL } from '../../../lib/argocd/annotations.js';
import { ROLLOUT_KEY } from '../../../lib/gate/rollout/definition.js';
import { TWO_STAGES } from '../rollout-scene.js';
import type { GuardRig } from './scene.js';

/** A generated canary and a parent-owned, self-healing production Application, both Healthy. */
export async function stagedScene({ world, scene }: GuardRig, name: string) {
  const labels = (environment: string) => ({ rollout: name, environment });
  const made = await scene(
    { owner: 'generated', labels: labels('staging') },
    { owner: 'parent-owned', labels: labels('production'), syncPolicy: { automated: { selfHeal: true } } },
  );
  for (const app of made.apps) await app.markHealthy();
  await world.kubernetes.create({
    kind: 'ConfigMap',
    metadata: { name, labels: { [ROLLOUT_LABEL]: 'true' } },
    data: { [ROLLOUT_KEY]: JSON.stringify({ selector: { matchLabels: { rollout: name } }, stages: TWO_STAGES }) },
  });
  const progress = (check) => world.kubernetes.waitFor('RolloutState', `default.${name}`, ({ spec }) => check(spec));
  await progress(({ members }) => members.length === 2);
  const [canary, production] = made.apps;
  const change = (replicas: number) => made.push({ ...canary.files({ replicas }), ...production.files({ replicas }) });
  return { ...made, canary, production, progress, change };
}

export function rollouts(rig: GuardRig) {
  test.concurrent('deploys stage by stage, halts on a Degraded canary, and lets a fix take over', async () => {
    const { canary, production, change, atRest, progress } = await stagedScene(rig, 'fixed');
    await change(2);
    await canary.waitForReplicas(2);
    expect(await atRest(production)).toBe(1);
    expect(await rig.ask('explain', production.name)).toMatchObject({ stdout: expect.stringContaining('canary') });
    await canary.markDegraded();
    expect((await progress(({ halted }) => halted)).spec.halted).toContain(`${canary.key}: Degraded`);
    expect(await atRest(production)).toBe(1);

    await change(3);
    await canary.waitForReplicas(3);
    await canary.markHealthy();
    await production.waitForReplicas(3);
    await production.markHealthy();
    await progress(({ members }) => members.every(({ staging }) => !staging));
    expect(await production.syncs()).toBe(2);
  });

  test.concurrent('can be paused, resumed and promoted', async () => {
    const { canary, production, change, atRest } = await stagedScene(rig, 'steered');
    const steer = async (verb: string) =>
      expect(await rig.ask('rollout', verb, 'steered')).toMatchObject({ status: 0 });
    await steer('pause');
    await change(2);
    expect(await atRest(canary)).toBe(1);
    await steer('resume');
    await canary.waitForReplicas(2);
    expect((await rig.ask('rollout', 'status', 'steered')).stdout).toContain(canary.name);
    await steer('promote');
    await production.waitForReplicas(2);
  });
}
