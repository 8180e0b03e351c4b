import { describe, expect, test } from 'vitest';
import { app, byName, cart, deployedAt, moved, permitOf, scene, URL, withSources } from './support.js';

// Bare numbers are issues of argoproj/argo-cd.

const MODES = ['guard', 'refresh'];
const inEachMode = (options = {}) => MODES.map((mode) => cart(mode, { ...options, mode }));
const GONE = '1a'.repeat(20);

describe('which refs count', () => {
  test('every form of targetRevision hears the pushes to its ref, and no others', async (context) => {
    const git = scene(context);
    git.branch('release/1');
    git.tag('v1.0.0');
    git.tag('live');
    const forms = {
      absent: undefined,
      empty: '',
      head: 'HEAD',
      short: 'main',
      full: 'refs/heads/main',
      slash: 'release/1',
      tag: 'live',
      'full-tag': 'refs/tags/live',
      range: '>=1.0.0 <2.0.0',
      'other-range': '2.*',
      fixed: git.first,
    };
    const events = [
      git.push({ 'apps/cart/cm.yaml': '2' }),
      git.push({ 'apps/cart/cm.yaml': '3' }, { branch: 'release/1' }),
    ];
    events.push(git.payload({ ref: 'refs/tags/live', before: git.first, after: git.tag('live') }));
    events.push(git.payload({ ref: 'refs/tags/v1.1.0', after: git.tag('v1.1.0') }));
    const apps = Object.entries(forms).map(([name, targetRevision]) => cart(name, { targetRevision }));

    const { decisions } = await git.replay(events, apps);
    expect([1, 2, 3, 4].map((number) => moved(decisions.filter(({ event }) => event === number)))).toEqual([
      ['absent', 'empty', 'full', 'head', 'short'],
      ['slash'],
      ['full-tag', 'tag'],
      ['range'],
    ]);
    expect(decisions.every(({ affected }) => affected)).toBe(true);
  });

  test('a force-push back with no commits takes every mode back', async (context) => {
    const git = scene(context);
    const before = git.commit({ 'apps/cart/cm.yaml': '2' });
    const event = git.payload({ before, after: git.reset('main', git.first) });
    expect(event).toMatchObject({ forced: true, commits: [] });
    const { decisions } = await git.replay([event], [...inEachMode(), app('mail'), deployedAt(cart('live'), before)]);
    expect(moved(decisions)).toEqual(['guard', 'live', 'refresh']);
    expect(permitOf(byName(decisions).guard)).toEqual([git.first]);
  });

  test('a range takes the commit of an annotated tag, and a name that is a range too is reported (21634, 20082)', async (context) => {
    const git = scene(context);
    git.tag('1.0.0', git.first, { annotated: true });
    git.branch('1.x');
    const commit = git.commit({ 'apps/cart/cm.yaml': '2' });
    const tagged = (name, sha) =>
      git.payload({ ref: `refs/tags/${name}`, after: git.tag(name, sha, { annotated: true }) });
    const events = [tagged('1.1.0', commit), tagged('1.0.1', git.first)];
    const apps = [
      cart('range', { targetRevision: '1.*' }),
      cart('named', { targetRevision: '1.x' }),
      app('mail', { targetRevision: '1.*' }),
    ];
    const { decisions } = await git.replay(events, apps);
    expect(moved(decisions)).toEqual(['range']);
    expect([decisions[0].revision, permitOf(decisions[0])]).toEqual([commit, [commit]]);
    expect(byName(decisions).range.reason).toContain('1.* resolves to 1.1.0');
    expect(byName(decisions).named).toMatchObject({ code: 'ref-ambiguous', patches: [] });
  });

  test('a name that could be a range or a short SHA is followed where it is nothing else', async (context) => {
    const git = scene(context);
    const names = ['1.x', 'facade2', '20260131', 'DEADBEEF'];
    for (const name of names) git.branch(name);
    const events = names.map((branch) => git.push({ 'apps/cart/cm.yaml': branch }, { branch }));
    const apps = names.flatMap((targetRevision, at) =>
      MODES.map((mode) => cart(`${mode}-${at}`, { mode, targetRevision })),
    );
    const { decisions } = await git.replay(events, apps);
    expect(moved(decisions)).toHaveLength(apps.length);
    expect(permitOf(byName(decisions)['guard-1'])).toEqual([events[1].after]);
  });

  test('in files, the repository tells a short SHA from a name', async (context) => {
    const git = scene(context);
    git.branch('facade2');
    const fixed = { repoURL: URL, path: 'apps/mail', targetRevision: git.first.slice(0, 8) };
    const apps = [
      cart('named', { targetRevision: 'facade2' }),
      cart('fixed', { targetRevision: fixed.targetRevision }),
      withSources('both', [cart('any').spec.source, fixed]),
    ];
    const event = git.push({ 'apps/cart/cm.yaml': '2' });
    expect(moved((await git.affected(event.before, event.after, apps)).decisions)).toEqual(['both', 'named']);
    expect((await git.replay([event], apps)).decisions).toMatchObject([{ app: 'argocd/both', outcome: 'synced' }]);
  });

  test('a tag prefix stands before a range or a version, and before no other name', async (context) => {
    const git = scene(context);
    for (const name of ['cart/v1.0.0', 'cart/v2.0.0', 'v2.0.0']) git.tag(name);
    const tagged = (name) => {
      const [ref, after] = [`refs/tags/${name}`, git.commit({ 'apps/cart/cm.yaml': name }, { branch: 'work' })];
      return git.payload({ ref, before: git.readRef(ref), after: git.tag(name, after) });
    };
    const events = ['v1.9.0', 'cart/v1.1.0', 'v2.0.0', 'cart/v2.0.0'].map(tagged);
    events.push(git.push({ 'apps/cart/cm.yaml': 'main' }));
    const apps = Object.entries({ range: 'v1.*', version: 'v2.0.0', branch: 'main' }).map(([name, targetRevision]) => {
      const application = cart(name, { targetRevision });
      application.spec.source.tagPrefix = 'cart/';
      return application;
    });
    const { decisions } = await git.replay(events, apps);
    expect(decisions.map((decision) => [decision.app, ...permitOf(decision)])).toEqual([
      ['argocd/range', events[1].after],
      ['argocd/version', events[3].after],
      ['argocd/branch', events[4].after],
    ]);
  });

  test('a branch and a tag of one name are reported, and nothing is written (25599)', async (context) => {
    const git = scene(context);
    git.tag('stable');
    git.branch('stable');
    const event = git.push({ 'apps/cart/cm.yaml': '2' }, { branch: 'stable' });
    const apps = [...inEachMode({ targetRevision: 'stable' }), cart('full', { targetRevision: 'refs/heads/stable' })];
    const { decisions, status } = await git.replay([event], apps);
    expect(status).toBe(0);
    expect(moved(decisions)).toEqual(['full']);
    for (const mode of MODES) expect(byName(decisions)[mode]).toMatchObject({ code: 'ref-ambiguous', patches: [] });
  });

  test('a new branch moves its followers, and a deleted one is reported', async (context) => {
    const git = scene(context);
    const created = git.push({ 'README.md': '2' }, { branch: 'next' });
    git.deleteRef('next');
    const deleted = git.payload({ ref: 'next', before: created.after });
    const { decisions } = await git.replay([created, deleted], inEachMode({ targetRevision: 'next' }));
    expect(decisions).toMatchObject([
      ...MODES.map(() => ({ affected: true, reason: 'its ref is new', revision: created.after })),
      ...MODES.map(() => ({ affected: false, code: 'ref-missing', patch: null })),
    ]);
  });

  test('a deployed commit that cannot be read counts as changed once, and then never again (21014)', async (context) => {
    const git = scene(context);
    const events = [git.push({ 'README.md': '2' }), git.push({ 'README.md': '3' })];
    const { decisions } = await git.replay(events, [deployedAt(cart('cart'), GONE)]);
    expect(decisions).toMatchObject([
      { affected: true, reason: expect.stringMatching(/1a1a1a1, which cannot be read.*fetch it/) },
      { affected: false },
    ]);
  });
});
