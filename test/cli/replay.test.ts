import { describe, expect, test } from 'vitest';
import {
  app,
  byName,
  cart,
  deployedAt,
  moved,
  permitOf,
  pinnedAt,
  rollout,
  scene,
  URL,
  withSources,
} from '../cases/support.js';

const CHANGE = { 'apps/cart/cm.yaml': '2' };

describe('pathgate replay', () => {
  test('reports each mistake with its cure, and serves all that it can', async (context) => {
    const git = scene(context);
    const apps = [
      cart('good', { namespace: 'team' }),
      cart('off', { mode: 'off' }),
      cart('typo', { mode: 'pinned' }),
      cart('malformed', { path: 7 }),
      cart('malformed-elsewhere', { path: 7, repoURL: 'https://github.com/acme/other' }),
      cart('oversized', { paths: 'a;'.repeat(300) }),
    ];
    const { status, decisions } = await git.replay([git.push(CHANGE)], apps);
    expect(status).toBe(0);
    expect(decisions.map(({ app, affected, code, fix }) => [app, affected, code, Boolean(fix)])).toEqual([
      ['argocd/oversized', true, 'over-limit', true],
      ['argocd/typo', true, 'unknown-mode', true],
      ['team/good', true, undefined, false],
      ['argocd/malformed', false, 'malformed-application', true],
      ['argocd/off', false, undefined, false],
    ]);
  });

  test('starts from what an Application shows, where it shows anything', async (context) => {
    const git = scene(context);
    const before = git.commit(CHANGE);
    const event = git.push({ 'README.md': '2' });
    const rolledBack = deployedAt(cart('rolled-back'), git.first, before, git.first);
    const { history, operationState } = rolledBack.status;
    history[2].initiatedBy = { username: 'admin (pathgate rollback)' };
    operationState.operation.info = [{ name: 'pathgate/rollback', value: '1' }];
    const apps = [
      rolledBack,
      deployedAt(cart('behind'), git.first),
      deployedAt(cart('current'), before),
      deployedAt(cart('ahead', { mode: 'refresh' }), event.after),
      { ...cart('only-compared'), status: { sync: { status: 'Synced', revision: before } } },
      { ...cart('empty-status'), status: {} },
      pinnedAt('old-pin', git.first),
      pinnedAt('current-pin', before),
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
      cart('canary', { labels: { in: 'web' } }),
      cart('rest', { labels: { in: 'web' } }),
      cart('held', { labels: { in: 'broken' } }),
      rollout('selector: {matchLabels: {in: web}}\nstages: [{name: first, selector: {}, maxTargets: 1, soak: 24h}]'),
      rollout('selector: {matchLabels: {in: broken}}\nstages: 7', 'broken'),
    ];
    const { decisions } = await git.replay([git.push(CHANGE)], objects);
    expect(byName(decisions)).toMatchObject({
      canary: { affected: true, stage: 'first', waitingFor: expect.stringContaining('sync window') },
      rest: { affected: true, stage: '(the rest)', patch: null, waitingFor: expect.stringContaining('stage') },
      held: { affected: true, code: 'rollout-invalid', patch: null },
    });
  });

  test('plays an Application whose second repository is not at hand, and says so', async (context) => {
    const git = scene(context, { 'apps/web/Chart.yaml': 'name: web' });
    const other = { repoURL: 'https://github.com/acme/other', targetRevision: 'main' };
    const own = cart('any').spec.source;
    const chart = { repoURL: URL, targetRevision: 'main', path: 'apps/web', helm: { valueFiles: ['$values/a.yaml'] } };
    const deployed = withSources('deployed', [own, { ...other, path: 'a' }]);
    deployed.status = { sync: { status: 'Synced', revisions: [git.first, '3c'.repeat(20)] } };
    const apps = [
      withSources('branch', [own, { ...other, path: 'a' }]),
      withSources('head', [own, { ...other, path: 'a', targetRevision: 'HEAD' }]),
      withSources('range', [own, { ...other, path: 'a', targetRevision: '1.*' }]),
      withSources('tag', [own, { ...other, path: 'a', targetRevision: 'refs/tags/live' }]),
      withSources('values', [chart, { ...other, ref: 'values' }]),
      deployed,
    ];
    const events = [git.push({ 'README.md': '2' }), git.push({ ...CHANGE, 'apps/web/values.yaml': 'a: 1' })];
    const { decisions, assumptions, stderr } = await git.replay(events, apps);
    const of = (number) => decisions.filter(({ event }) => event === number);
    expect(decisions.filter(({ code }) => code)).toEqual([]);
    expect([moved(of(1)), moved(of(2)).length, stderr]).toEqual([[], apps.length, '']);
    for (const decision of of(2))
      expect([decision.outcome, permitOf(decision)[0]]).toEqual(['synced', events[1].after]);
    expect(assumptions.join()).toContain('fffffff stands for the head of a ref that could not be read');
  });

  test('asks for a clone or a token, since a payload does not list every file', async (context) => {
    const git = scene(context);
    const { status, stderr } = await git.replay([git.push(CHANGE)], [app('cart')], { repo: null });
    expect([status, stderr]).toEqual([1, expect.stringContaining('Give --repo a clone, or set GITHUB_TOKEN')]);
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
