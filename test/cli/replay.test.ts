import { describe, expect, test } from 'vitest';
import { app, byName, cart, deployedAt, moved, rollout, scene } from '../cases/support.js';

const CHANGE = { 'apps/cart/cm.yaml': '2' };

describe('pathgate replay', () => {
  test('reports those that it cannot serve, with the cure, and serves the rest', async (context) => {
    const git = scene(context);
    const apps = [
      cart('good', { namespace: 'team' }),
      cart('off', { mode: 'off' }),
      cart('typo', { mode: 'pinned' }),
      cart('both', { mode: 'sync', autoSync: true }),
      cart('malformed', { path: 7 }),
      cart('malformed-elsewhere', { path: 7, repoURL: 'https://github.com/acme/other' }),
      cart('oversized', { paths: 'a;'.repeat(300) }),
    ];
    const { status, decisions } = await git.replay([git.push(CHANGE)], apps);
    expect(status).toBe(0);
    expect(decisions.map(({ app, affected, code, fix }) => [app, affected, code, Boolean(fix)])).toEqual([
      ['team/good', true, undefined, false],
      ['argocd/both', false, 'sync-with-auto-sync', true],
      ['argocd/malformed', false, 'malformed-application', true],
      ['argocd/off', false, undefined, false],
      ['argocd/oversized', false, 'over-limit', true],
      ['argocd/typo', false, 'unknown-mode', true],
    ]);
  });

  test('starts from what an Application shows, where it shows anything', async (context) => {
    const git = scene(context);
    const before = git.commit(CHANGE);
    const event = git.push({ 'README.md': '2' });
    const pinnedAt = (name, targetRevision) =>
      cart(name, { mode: 'pin', targetRevision, annotations: { 'pathgate/track': 'main' } });
    const rolledBack = deployedAt(cart('rolled-back', { mode: 'sync' }), git.first, before, git.first);
    rolledBack.status.history.at(-1).deployedAt = new Date(Date.now() + 3_600_000).toISOString();
    const apps = [
      deployedAt(cart('behind', { mode: 'sync' }), git.first),
      deployedAt(cart('current', { mode: 'pin' }), before),
      deployedAt(cart('ahead', { mode: 'refresh' }), event.after),
      { ...cart('only-compared', { mode: 'sync' }), status: { sync: { status: 'Synced', revision: before } } },
      { ...cart('empty-status', { mode: 'pin' }), status: {} },
      pinnedAt('old-pin', git.first),
      pinnedAt('short-pin', before.slice(0, 12)),
      rolledBack,
    ];
    const { decisions } = await git.replay([event], apps);
    expect(moved(decisions)).toEqual(['behind', 'old-pin']);
    expect(byName(decisions)).toMatchObject({
      behind: { reason: expect.stringContaining(`since ${git.first.slice(0, 7)}`), files: ['apps/cart/cm.yaml'] },
      current: { patch: null },
      ahead: { reason: expect.stringContaining('already') },
      'rolled-back': { reason: "a person's rollback stands" },
    });
  });

  test('a repeated delivery moves nothing, and a lost one arrives with the next', async (context) => {
    const git = scene(context);
    const first = git.push(CHANGE);
    git.push({ 'apps/mail/cm.yaml': '2' });
    const events = [first, first, git.push({ 'README.md': '2' })];
    const { decisions } = await git.replay(events, [app('cart'), app('mail')]);
    expect(decisions.filter(({ affected }) => affected)).toMatchObject([
      { app: 'argocd/cart', event: 1 },
      { app: 'argocd/mail', event: 3 },
    ]);
  });

  test('shows what holds a change: a sync window, a faulty rollout, a stage that cannot pass', async (context) => {
    const git = scene(context);
    const syncWindows = [{ kind: 'deny', schedule: '* * * * *', duration: '1h', applications: ['*'] }];
    const objects = [
      { kind: 'AppProject', metadata: { name: 'default' }, spec: { syncWindows } },
      cart('canary', { mode: 'sync', labels: { in: 'web' } }),
      cart('rest', { mode: 'pin', labels: { in: 'web' } }),
      cart('held', { mode: 'pin', labels: { in: 'broken' } }),
      rollout('selector: {matchLabels: {in: web}}\nstages: [{name: first, selector: {}, maxTargets: 1, soak: 24h}]'),
      rollout('selector: {matchLabels: {in: broken}}\nstages: 7', 'broken'),
    ];
    const { decisions } = await git.replay([git.push(CHANGE)], objects);
    expect(byName(decisions)).toMatchObject({
      canary: { affected: true, stage: 'first', patch: null, waitingFor: expect.stringContaining('sync window') },
      rest: { affected: true, stage: '(the rest)', patch: null, waitingFor: 'its stage' },
      held: { affected: true, code: 'rollout-invalid', patch: null },
    });
  });

  test("goes by the payloads' file lists where it must, and warns", async (context) => {
    const git = scene(context, { 'env/cart.yaml': '1' });
    const apps = [app('cart'), app('mail', { mode: 'sync' }), cart('file', { paths: '/env/cart.yaml' })];
    apps.push(cart('glob', { paths: '/*/*.yaml' }), cart('ignoring', { annotations: { 'pathgate/ignore': 'cm.*' } }));
    const events = [git.push({ 'README.md': '2' }), git.push(CHANGE), git.push({ 'env/cart.yaml': null })];
    events.push(
      { ...git.push({ 'README.md': '3' }), forced: true },
      { ...git.push({ 'README.md': '4' }), commits: [] },
    );
    const { decisions, stderr } = await git.replay(events, apps, { repo: null });
    const of = (number) => decisions.filter(({ event }) => event === number);
    expect(stderr).toContain("goes by the payloads' file lists");
    expect([1, 2, 3].map((number) => moved(of(number)))).toEqual([[], ['cart'], ['file', 'glob']]);
    expect(of(2)[0].files).toEqual(['apps/cart/cm.yaml']);
    expect(of(4)).toMatchObject(apps.map(() => ({ affected: true, reason: expect.stringContaining('forced') })));
    expect(of(5)).toMatchObject(
      apps.map(() => ({ affected: true, reason: expect.stringContaining('lists no files') })),
    );
  });

  test('says to fetch an "after" that --repo lacks', async (context) => {
    const git = scene(context);
    const event = { ...git.push(CHANGE), after: '2b'.repeat(20) };
    const { status, stdout, stderr } = await git.replay([event], [app('cart')]);
    expect({ status, stdout }).toEqual({ status: 1, stdout: '' });
    expect(stderr).toContain(`fetch it: git fetch origin ${event.after}`);
  });

  test('keeps a large fleet short, and control characters off the terminal', async (context) => {
    const git = scene(context);
    const event = git.push({ 'apps/cart/\u001b[2J.yaml': '1' }, { message: 'Clear \u001b[2J' });
    const apps = Array.from({ length: 300 }, (_, at) => cart(`a${at}`, { path: at % 2 ? 'apps/cart' : 'apps/mail' }));
    const { stdout } = await git.replay([event], apps, { args: [] });
    expect(stdout.split('\n').length).toBeLessThan(40);
    expect(stdout).toMatch(/120 more; --all[\s\S]*150 untouched/);
    expect(stdout).toContain('apps/cart/\\u001b[2J.yaml');
    expect(stdout).not.toContain('\u001b');
  });
});
