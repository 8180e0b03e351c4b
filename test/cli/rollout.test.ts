import { describe, expect, test } from 'vitest';
import { stateFolder } from '../gate/rollout/operator-support.js';
import { EXAMPLE, memberOf, recordOf, rolloutOf, synced } from '../gate/rollout/support.js';

const rollout = rolloutOf(EXAMPLE);
const rollouts = [rollout];

const halted = () => [
  memberOf(rollout, 'staging-1', { stage: 'staging canary', admittedAt: 1, passedAt: 2 }, { end: synced(1) }),
  memberOf(rollout, 'staging-2', { stage: 'staging', admittedAt: 3, passedAt: 4 }, { end: synced(3) }),
  memberOf(rollout, 'staging-3', { stage: 'staging', admittedAt: 3, failure: 'Degraded' }, { end: synced(3) }),
  memberOf(rollout, 'production-1'),
];

describe('pathgate rollout', () => {
  test('status draws the stages with their progress, and a halt with its cure', async () => {
    const { pathgate } = await stateFolder(halted(), { rollouts });
    const { status, stdout } = await pathgate('rollout', 'status');
    expect(status).toBe(1);
    expect(stdout.split('\n')).toEqual([
      'web is halted: in the stage "staging", by argocd/staging-3: Degraded',
      expect.stringContaining('fix: push a fix; or run "pathgate rollout resume web"'),
      '  c2c2c2c affects 4 of its 4 Applications.',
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
    const records = ['staging-1', 'other-1'].map((name) => memberOf(rollout, name, { retired: true }));
    const { pathgate } = await stateFolder(records, { rollouts });
    const { status, stdout } = await pathgate('rollout', 'status', 'web');
    expect([status, stdout]).toEqual([
      0,
      expect.stringMatching(/^web is idle.*staging +1\n.*production +0\n.*\(the rest\) +1\n/s),
    ]);
  });

  test('status gives the line and the cause of an invalid rollout that selects nobody', async () => {
    const { pathgate } = await stateFolder([recordOf('cart')], { rollouts: [rolloutOf([{ name: 'a', soak: 5 }])] });
    const { status, stdout } = await pathgate('rollout', 'status');
    expect([status, stdout]).toEqual([1, expect.stringMatching(/^web is invalid: line 6: .*write a duration/)]);
  });

  test('pause outlasts promote, and ends with resume', async () => {
    const { pathgate, json } = await stateFolder(halted(), { rollouts });
    await pathgate('rollout', 'pause', 'web');
    expect((await pathgate('rollout', 'promote', 'web')).stdout).toMatch(
      /stage "staging" .*staging-3\.\nIt is still paused/,
    );
    await pathgate('rollout', 'resume', 'web');
    expect((await json('rollout', 'status')).rollouts).toMatchObject([{ state: 'moving', paused: false }]);
  });

  test('a wrong name gets the right ones', async () => {
    const { pathgate } = await stateFolder([], { rollouts });
    const stderr = 'pathgate: There is no rollout "wbe". There are: web.\n';
    expect(await pathgate('rollout', 'promote', 'wbe')).toEqual({ status: 1, stdout: '', stderr });
  });
});
