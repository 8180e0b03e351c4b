import { describe, expect, onTestFinished, test } from 'vitest';
import { PATHGATE, runPathgate } from '../rig/cli.js';
import { ensureRelease, hasRelease, RELEASE } from '../rig/release.js';
import { stageScene, TWO_STAGES } from './rollout-scene.js';
import { startGate } from './serve-driver.js';
import { useWorld } from './set-up.js';

describe.runIf(hasRelease() || process.env.PATHGATE_REQUIRE_CLUSTER === '1')(`a state folder of ${RELEASE}`, () => {
  const world = useWorld({ validated: [] });

  test('is carried on from the middle of its rollouts, and stays readable to that release', async () => {
    const released = [await ensureRelease()];
    const gate = await startGate(world, { entry: released, args: ['--commit-status'] });
    onTestFinished(gate.stop);
    const stages = [TWO_STAGES[0], { ...TWO_STAGES[1], maxParallel: 1 }];
    const scene = (mode) => stageScene(world, gate, mode, stages, ['staging', 'production', 'production']);
    const [halted, ...moving] = await Promise.all(['sync', 'pin', 'sync'].map(scene));
    const each = (step) => Promise.all(moving.map(step));
    await each(async ({ fleet, apps, push, pass }) => {
      await push(2);
      await pass(apps[0], 2);
      await gate.settle(apps[1], fleet);
    });
    await halted.push(2);
    await halted.apps[0].waitForReplicas(2);
    await halted.apps[0].markDegraded();
    await halted.halted();
    await gate.sweep();
    await gate.serve.kill();

    const json = async (entry, ...args) => {
      const env = { KUBECONFIG: world.kubernetes.kubeconfig };
      return JSON.parse((await runPathgate([...args, '--json', '--state', gate.serve.state], { entry, env })).stdout);
    };
    async function expectSameAnswers() {
      for (const args of [['status'], ['rollout', 'status']]) {
        expect(await json(PATHGATE, ...args)).toMatchObject(await json(released, ...args));
      }
      const { answer: _, ...explained } = await json(released, 'explain', halted.apps[1].key);
      expect(await json(PATHGATE, 'explain', halted.apps[1].key)).toMatchObject(explained);
    }
    await expectSameAnswers();

    await gate.restart({ entry: PATHGATE });
    await each(async ({ fleet, apps, pass, atRest, status }) => {
      expect(await atRest()).toEqual({ replicas: [2, 2, 1], admitted: [true, true, false] });
      await pass(apps[1], 2);
      await pass(apps[2], 2);
      await status(fleet.head(), 'success');
      expect(await Promise.all(apps.map((app) => app.syncs()))).toEqual([2, 2, 2]);
    });
    expect(await halted.atRest()).toEqual({ replicas: [2, 1, 1], admitted: [true, false, false] });
    await gate.serve.kill();
    await expectSameAnswers();
  });
});
