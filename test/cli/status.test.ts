import { tmpdir } from 'node:os';
import { describe, expect, test } from 'vitest';
import { setPaused } from '../../lib/gate/guard/settings.js';
import { openStore } from '../../lib/gate/table/store.js';
import { runHere, stateFolder } from '../gate/rollout/operator-support.js';
import { cursorAt, MINUTE, memberOf, NOW, recordOf, rolloutOf, synced } from '../gate/rollout/support.js';

const ended = { end: synced(NOW) };
const failedWith = (message) => ({ end: { outcome: 'failed to sync', at: NOW, message, fix: 'push a fix' } });

describe('pathgate status', () => {
  test('works without a cluster, says what it cannot show, and takes no wait or pause for a problem', async () => {
    const records = [recordOf('cart', ended), recordOf('search')];
    const { pathgate, table } = await stateFolder(records, { heartbeat: { dryRun: true } });
    await setPaused(openStore(table), true, Date.now(), { by: 'kim', reason: 'incident\u001b[2J' });
    const { status, stdout } = await pathgate('status');
    expect(status).toBe(0);
    expect(stdout).toContain('1 waiting, 1 up to date');
    expect(stdout).toMatch(
      /PAUSED .* by kim \(incident\\u001b\[2J\).*\nDRY RUN.*\n.*drift and rollbacks are not shown.*no kubeconfig/,
    );
    expect(stdout).toMatch(
      /argocd\/search +sync +main +\? +c2c2c2c +\? +waiting +for "pathgate resume"\nargocd\/cart /,
    );
  });

  test('lists holds first, as the last sweep saw them where it has no cluster', async () => {
    const hold = {
      id: '1',
      configMap: 'freeze',
      by: 'kim',
      reason: 'incident\u001b[2J',
      since: Date.now() - 120 * MINUTE,
      seenAt: 0,
    };
    const records = [recordOf('cart', ended, { hold }), recordOf('search', { behind: [C1] }, { hold })];
    const { status, stdout } = await (await stateFolder(records)).pathgate('status');
    expect([
      status,
      stdout
        .split('\n\n')[1]
        .split('\n')
        .map((line) => line.split(/ {2,}/)),
    ]).toEqual([
      0,
      [
        ['HELD', 'BY', 'SINCE', 'ENDS', 'WAITING', 'REASON'],
        [
          'argocd/search',
          'kim',
          expect.stringMatching(/^2h.* ago$/),
          'at unhold',
          'c1c1c1c, c2c2c2c',
          'incident\\u001b[2J',
        ],
        ['argocd/cart', 'kim', expect.any(String), 'at unhold', 'nothing', expect.any(String)],
      ],
    ]);
  });

  test('gives each problem with its cure, and exit status 1', async () => {
    const invalid = rolloutOf([{ name: 'all', maxParallel: 0 }]);
    const records = [
      recordOf('cart', failedWith('replicas is invalid')),
      recordOf('search', ended, { positions: [{ revision: C2, fingerprint: 'f', ungated: true }] }),
      memberOf(invalid, 'staging-1'),
    ];
    const { pathgate } = await stateFolder(records, { rollouts: [invalid] });
    const { status, stdout } = await pathgate('status');
    expect(status).toBe(1);
    expect(stdout).toContain('failed-to-sync argocd/cart\n  failed to sync: replicas is invalid\n  fix: push a fix');
    expect(stdout).toMatch(/ungated argocd\/search\n.*\n {2}fix: correct argocd.argoproj.io/);
    expect(stdout).toMatch(/rollout-invalid argocd\/staging-1\n.*rollout.yaml:6: .*from 1 up/);
  });

  test('prints only JSON with --json, and counts a sweep that stopped as a problem', async () => {
    const heartbeat = { at: Date.now() - 120 * MINUTE };
    const { pathgate } = await stateFolder([recordOf('cart', ended)], { heartbeat });
    const { status, stdout } = await pathgate('status', '--json');
    expect(status).toBe(1);
    expect(JSON.parse(stdout)).toMatchObject({
      paused: false,
      notices: [{ code: 'sweep-overdue', message: expect.stringContaining('ended 2h') }, { code: 'no-cluster' }],
      counts: { 'up to date': 1, failed: 0 },
      applications: [{ app: 'argocd/cart', mode: 'sync', sources: [{ ref: 'main', head: C2, relevant: C2 }] }],
    });
  });

  test('fits 10,000 Applications on two screens, the rare problem among them, and lists all on request', async () => {
    const kinds = [ended, {}, ended, ended];
    const records = Array.from({ length: 10_000 }, (_, index) =>
      recordOf(`app-${index}`, index < 500 ? failedWith(`fault ${index}`) : kinds[index % 4]),
    );
    records[9999].problem = { code: 'write-rejected', message: 'denied', fix: 'allow it' };
    const { pathgate } = await stateFolder(records);
    const { stdout } = await pathgate('status');
    expect(stdout).toContain('1 not served, 500 failed, 2,375 waiting, 7,124 up to date');
    expect(stdout).toContain('write-rejected argocd/app-9999');
    expect(stdout.split('\n').length).toBeLessThan(60);
    expect((await pathgate('status', '--all')).stdout.match(/^argocd\//gm)).toHaveLength(10_000);
  });

  test('reports a ref that cannot be read once, for all who follow it', async () => {
    const cursor = cursorAt(C2, { problem: { code: 'repository-unreadable', message: 'not found', fix: 'check it' } });
    const { pathgate } = await stateFolder(
      [...'abcde'].map((name) => recordOf(name, ended)),
      { cursor },
    );
    expect((await pathgate('status')).stdout).toContain(
      'repository-unreadable argocd/a, argocd/b, argocd/c and 2 more\n',
    );
  });

  test.for([
    [['--state', `${tmpdir()}/pathgate-no-such-folder`], 1, 'holds no pathgate state'],
    [['--state', 'a', '--table', 'b'], 2, 'cannot be used with'],
    [['--installation', ''], 2, 'must not be empty'],
  ])('refuses %j', async ([args, status, message]) => {
    expect(await runHere('status', ...args)).toEqual({ status, stdout: '', stderr: expect.stringContaining(message) });
  });
});
