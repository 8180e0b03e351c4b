import { describe, expect, test } from 'vitest';
import { EXAMPLE } from '../gate/rollout/support.js';
import { rolloutMap, webApps } from '../rig/fleet.js';
import { startOperator } from '../rig/operator.js';

const NAMES = ['staging-1', 'staging-2', 'staging-3', 'production-1'];
const start = (stages = EXAMPLE, names = NAMES) =>
  startOperator(webApps(...names), { configMaps: [rolloutMap(stages)] });

async function halted() {
  const rig = await start();
  const commit = await rig.push(...NAMES);
  await rig.health('staging-3', 'Degraded');
  for (const _ of [1, 2]) await rig.step();
  return { ...rig, commit };
}

describe('pathgate rollout, with only a kubeconfig', () => {
  test('status draws the stages with their progress, and a halt with its cure', async () => {
    const { pathgate, commit } = await halted();
    const { status, stdout } = await pathgate('rollout', 'status');
    expect(status).toBe(1);
    expect(stdout.split('\n')).toEqual([
      'web is halted: in the stage "staging", by argocd/staging-3: Degraded',
      expect.stringContaining('fix: push a fix; or run "pathgate rollout resume web"'),
      `  ${commit.slice(0, 7)} affects 4 of its 4 Applications.`,
      '',
      '  STAGE              PASSED           STATE',
      '  staging canary     ██████████  1/1  complete',
      '  staging            █████░░░░░  1/2  halted      failed: argocd/staging-3',
      '  production canary  ░░░░░░░░░░  0/1  waiting     soaks for 10m',
      '  production                          no targets',
      '',
    ]);
  });

  test('status shows whom each stage of an idle rollout selects', async () => {
    const { pathgate } = await start(EXAMPLE, ['staging-1', 'other-1']);
    const { status, stdout } = await pathgate('rollout', 'status', 'web');
    expect([status, stdout]).toEqual([
      0,
      expect.stringMatching(/^web is idle.*staging +1\n.*production +0\n.*\(the rest\) +1\n/s),
    ]);
  });

  test('status gives the line and the cause of an invalid rollout that selects nobody', async () => {
    const { status, stdout } = await (await start([{ name: 'a', soak: 5 }], [])).pathgate('rollout', 'status');
    expect([status, stdout]).toEqual([1, expect.stringMatching(/^web is invalid: line 6: .*write a duration/)]);
  });

  test('pause outlasts promote, and ends with resume', async () => {
    const { pathgate, json, sweep, permitted } = await halted();
    await pathgate('rollout', 'pause', 'web');
    expect((await pathgate('rollout', 'promote', 'web')).stdout).toMatch(
      /stage "staging" .*staging-3\.\nIt is still paused/,
    );
    await sweep();
    expect(await permitted()).toEqual([]);
    expect(await json('rollout', 'resume', 'web')).toEqual({
      rollout: 'web',
      paused: false,
      apps: [],
      atOnce: true,
      notices: [],
    });
    await sweep();
    expect(await permitted()).toEqual(['production-1']);
    expect((await json('rollout', 'status')).rollouts).toMatchObject([{ state: 'moving', paused: false }]);
  });

  test('resume says whom it judges afresh, and that the installation is paused', async () => {
    const { pathgate } = await halted();
    await pathgate('pause');
    expect((await pathgate('rollout', 'resume', 'web')).stdout).toMatch(
      /Judging afresh: argocd\/staging-3\..*\n\nPAUSED/,
    );
  });

  test('a wrong name gets the right ones', async () => {
    const stderr = 'pathgate: There is no rollout "wbe". There are: web.\n';
    expect(await (await start()).pathgate('rollout', 'promote', 'wbe')).toEqual({ status: 1, stdout: '', stderr });
  });
});
