import { beforeAll, expect, test } from 'vitest';
import { runPathgate } from '../../rig/cli.js';
import type { World } from '../../rig/world.js';
import { NO_SWEEPS } from '../serve-driver.js';
import { useGate } from '../set-up.js';
import { stagedScene } from './rollouts.js';
import { asAdmin, type GuardRig, guardRig } from './scene.js';

/** Someone with no state folder and no AWS account, and only the rights of `install --on-call`. */
export function onCall(world: World) {
  const gate = useGate(world);
  const rig: GuardRig = guardRig(world, gate);
  let [plain, staged] = [];

  const pathgate = (...args: string[]) =>
    runPathgate(args, {
      env: {
        KUBECONFIG: world.kubernetes.onCallKubeconfig,
        AWS_ACCESS_KEY_ID: undefined,
        AWS_SECRET_ACCESS_KEY: undefined,
      },
    });

  async function json(...args: string[]) {
    const { status, stdout, stderr } = await pathgate(...args, '--json');
    expect([status, stderr], stdout).toEqual([0, '']);
    return JSON.parse(stdout);
  }

  beforeAll(async () => {
    [plain, staged] = await Promise.all([rig.scene(), stagedScene(rig, 'shop')]);
    // From here on, only a delivery or a command can be what moves an Application.
    await gate.restart({ sweepInterval: NO_SWEEPS });
  });

  test('is told which rights are missing, and gets them from install --on-call', async () => {
    const refused = await pathgate('hold', plain.app.name, '--reason', 'test');
    expect([refused.status, refused.stdout + refused.stderr]).toEqual([1, expect.stringMatching(/pathgate\s+install/)]);
    expect(await asAdmin(world, 'install', '--on-call', '--group', 'on-call')).toMatchObject({ status: 0 });
    await expect.poll(() => pathgate('status')).toMatchObject({ status: 0 });
  });

  test('sees drift in status and explain', async () => {
    const { app } = plain;
    await app.scale(5);
    const drifted = { app: app.key, state: 'drifted', drift: ['Deployment/web'] };
    expect((await json('status')).applications).toContainEqual(expect.objectContaining(drifted));
    expect(await json('explain', app.name)).toMatchObject(drifted);
  });

  test('holds an Application, sees what waits, and lets it go', async () => {
    const { app, push, blockedBy, afterPoll } = plain;
    await json('hold', app.name, '--reason', 'incident 42');
    const commit = await push(app.files({ replicas: 2 }));
    await blockedBy('hold');
    expect(await afterPoll()).toBe(5);
    await gate.sweep();
    expect(await json('explain', app.name)).toMatchObject({
      state: 'waiting',
      hold: { reason: 'incident 42', waiting: [commit] },
    });
    await json('unhold', app.name);
    await app.waitForReplicas(2);
  });

  test('pauses, and resumes', async () => {
    const { app, push, settled, blockedBy, afterPoll } = plain;
    await settled();
    await json('pause', '--reason', 'game day');
    await push(app.files({ replicas: 3 }));
    await blockedBy('paused');
    expect(await afterPoll()).toBe(2);
    expect((await pathgate('status')).stdout).toMatch(/PAUSED.*game day/);
    await json('resume');
    await app.waitForReplicas(3);
  });

  test('rolls back', async () => {
    await plain.settled();
    await json('hold', plain.app.name, '--reason', 'incident 43');
    expect(await pathgate('rollback', plain.app.name, '--yes')).toMatchObject({ status: 0 });
    expect(await plain.afterPoll()).toBe(2);
  });

  test('sees where a rollout stands, and promotes it', async () => {
    const { canary, production, change, afterPoll } = staged;
    await change(2);
    await canary.waitForReplicas(2);
    expect((await json('rollout', 'status', 'shop')).rollouts[0].stages).toMatchObject([
      { name: 'canary', state: 'moving', applications: [{ app: canary.key }] },
      { name: 'production', state: 'waiting', applications: [{ app: production.key }] },
    ]);
    expect(await afterPoll(production)).toBe(1);
    await json('rollout', 'promote', 'shop');
    await production.waitForReplicas(2);
  });
}
