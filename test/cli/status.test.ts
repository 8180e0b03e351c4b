import { tmpdir } from 'node:os';
import { describe, expect, test } from 'vitest';
import { setPaused } from '../../lib/gate/guard/settings.js';
import { HOUR, MINUTE, REPO, rolloutMap, webApps } from '../rig/fleet.js';
import { runHere, startOperator } from '../rig/operator.js';

const short = (sha: string) => sha.slice(0, 7);
const pause = (rig) => setPaused(rig.access, { paused: true, by: 'kim', reason: 'incident\u001b[2J' });

describe('pathgate status', () => {
  test('asks for the folder of a dry run of serve, which leaves no report in the cluster', async () => {
    const env = { AWS_REGION: '', AWS_DEFAULT_REGION: '' };
    const rig = await startOperator({ cart: {} }, { env, settings: { dryRun: true }, onDisk: true });
    expect((await rig.pathgate('status')).stdout).toContain('give --state the folder of "pathgate serve"');
    expect((await rig.pathgate('status', ...rig.state)).stdout).toContain('DRY RUN');
  });

  test('has the documented fields in its JSON', async () => {
    const rig = await startOperator(webApps('cart'), { configMaps: [rolloutMap([{ name: 'all' }])], onDisk: true });
    const note = { by: 'sre', reason: 'incident', since: rig.clock.now(), until: rig.clock.now() + HOUR };
    await rig.hold(['cart'], note);
    const [relevant, head] = [await rig.push('cart'), await rig.push()];
    await rig.step();
    const hold = { configMap: 'pathgate-hold.argocd.cart', ...note, waiting: [relevant] };
    expect(await rig.json('status', ...rig.state)).toEqual({
      paused: false,
      dryRun: false,
      connected: false,
      sweptAt: rig.clock.now(),
      sweepAlone: false,
      lastDelivery: { delivery: 'push-1', event: 'push', repo: REPO, at: expect.any(Number) },
      census: { seen: 1, served: 1, passedOver: 0, reasons: [] },
      coverage: { total: 1, kept: 1, exceptions: [] },
      holds: [{ app: 'argocd/cart', ...hold }],
      notices: [],
      counts: { 'not served': 0, failed: 0, waiting: 1, 'rolled back': 0, drifted: 0, 'up to date': 0 },
      rollouts: [expect.objectContaining({ name: 'web', state: 'held' })],
      applications: [
        {
          app: 'argocd/cart',
          mode: 'guard',
          state: 'waiting',
          reason: 'for the end of the hold by sre (incident)',
          sources: [{ repo: REPO, ref: 'main', paths: [''], auto: true, head, relevant, deployed: rig.first }],
          live: { sync: 'OutOfSync', health: 'Healthy' },
          drift: [],
          rolledBackTo: [],
          waitingFor: 'the end of the hold by sre (incident)',
          blocker: 'hold',
          hold,
          rollout: { name: 'web', stage: 'all', state: 'held' },
          problems: [],
        },
      ],
    });
  });

  test('lists holds first, escapes what people wrote, and takes no hold or pause for a problem', async () => {
    const rig = await startOperator({ cart: {}, search: {} });
    await rig.hold(['cart', 'search'], { by: 'kim', reason: 'load\u001b[2J', since: rig.clock.now() - 2 * HOUR });
    const commits = [await rig.push('search'), await rig.push('search')].map(short);
    await pause(rig);
    await rig.sweep();
    const { status, stdout } = await rig.pathgate('status');
    const [, counts, holds, notices, listing] = stdout.split('\n\n');
    expect([status, counts]).toEqual([0, expect.stringContaining('1 waiting, 1 up to date')]);
    expect(holds.split('\n').map((line) => line.split(/ {2,}/))).toEqual([
      ['HELD', 'BY', 'SINCE', 'ENDS', 'WAITING', 'REASON'],
      ['argocd/search', 'kim', '2h ago', 'at unhold', commits.join(', '), 'load\\u001b[2J'],
      ['argocd/cart', 'kim', '2h ago', 'at unhold', 'nothing', 'load\\u001b[2J'],
    ]);
    expect(notices).toMatch(/^PAUSED .* by kim \(incident\\u001b\[2J\)/);
    expect(listing).toMatch(`argocd/search  guard  main  ${short(rig.first)}   -        Healthy  waiting`);
  });

  test('gives each problem with its cure, and exit status 1', async () => {
    const search = { paths: '/nowhere', annotations: { 'pathgate/paths': 'annotation' } };
    const configMaps = [rolloutMap([{ name: 'all', maxParallel: 0 }])];
    const rig = await startOperator({ search, ...webApps('staging-1') }, { configMaps });
    const { status, stdout } = await rig.pathgate('status');
    expect(status).toBe(1);
    expect(stdout).toMatch(/ungated argocd\/search\n.*\n {2}fix: correct argocd.argoproj.io/);
    expect(stdout).toMatch(/rollout-invalid argocd\/staging-1\n.*rollout.yaml:6: .*from 1 up/);
  });

  test('counts it as a problem that pathgate has stopped', async () => {
    const rig = await startOperator({ cart: {} });
    rig.clock.time += 11 * MINUTE;
    const { status, stdout } = await rig.pathgate('status', '--json');
    const codes = JSON.parse(stdout).notices.map(({ code }) => code);
    expect([status, ...codes]).toEqual([1, 'sweep-overdue', 'guard-alone', 'no-table']);
  });

  test('fits a large fleet on two screens, without a kubeconfig, the rare problem among them', async () => {
    const rig = await startOperator({ cart: {} }, { onDisk: true });
    const cache = await rig.cache('cart');
    const failed = (at: number) => ({ standing: { state: 'failed', reason: `fault ${at}` } });
    const caches = Array.from({ length: 1000 }, (_, at) => ({
      ...cache,
      uid: `${at}`,
      app: `argocd/app-${at}`,
      ...(at < 500 && failed(at)),
    }));
    caches[999].problem = { code: 'write-rejected', message: 'denied', fix: 'allow it' };
    await Promise.all(caches.map((one) => rig.store.caches.update(one.uid, () => one)));
    const pathgate = (...args: string[]) => runHere([...args, ...rig.state]);
    const { stdout } = await pathgate('status');
    expect(stdout).toContain('1 not served, 500 failed, 500 up to date');
    expect(stdout).toContain('write-rejected argocd/app-999');
    expect(stdout.split('\n').length).toBeLessThan(60);
    expect((await pathgate('status', '--all')).stdout.match(/^argocd\//gm)).toHaveLength(1001);
  });

  test.for([
    [['--state', `${tmpdir()}/pathgate-no-such-folder`], 1, 'holds no pathgate state'],
    [['--state', 'a', '--table', 'b'], 2, 'cannot be used with'],
    [['--installation', ''], 2, 'must not be empty'],
  ])('refuses %j', async ([args, status, message]) => {
    expect(await runHere(['status', ...args])).toEqual({
      status,
      stdout: '',
      stderr: expect.stringContaining(message),
    });
  });
});
