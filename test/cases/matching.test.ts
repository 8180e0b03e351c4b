import { describe, expect, test } from 'vitest';
import { startGitHub } from '../rig/github.js';
import { annotatedScene, app, byName, cart, moved, permitOf, scene, URL, withSources } from './support.js';

// Bare numbers are issues of argoproj/argo-cd.

const chart = { repoURL: 'https://charts.example.com', chart: 'web', targetRevision: '1.0.0' };
const valuesOf = (file) => [
  { ...chart, helm: { valueFiles: [`$values/${file}`] } },
  { repoURL: URL, targetRevision: 'main', ref: 'values' },
];
const onEvent = (decisions, event) => moved(decisions.filter((decision) => decision.event === event));

describe('which files count', () => {
  test('every form of the paths annotation, in replay and in affected alike', async (context) => {
    const git = annotatedScene(context, {
      'shared/cm.yaml': '1',
      'shared/deep/cm.yaml': '1',
      'shared-too/cm.yaml': '1',
      'apps/cart/é "x".yaml': '1',
    });
    const forms = {
      absent: null,
      empty: '',
      root: '/',
      own: '.',
      file: 'cm.yaml',
      relative: '../../shared',
      absolute: '/shared',
      'final-slash': '/shared/',
      'spaced-26381': '.; /shared',
      glob: '/shared/*.yaml',
      class: '/shared/[a-d]?.yaml',
    };
    const apps = Object.entries(forms).map(([name, paths]) => cart(name, { paths }));
    const changed = ['shared/cm.yaml', 'shared/deep/cm.yaml', 'shared-too/cm.yaml', 'apps/cart/é "x".yaml'];
    const events = changed.map((file) => git.push({ [file]: '2' }));
    const always = ['absent', 'empty', 'root'];
    const shared = [...always, 'relative', 'absolute', 'final-slash', 'spaced-26381'];
    const expected = [[...shared, 'glob', 'class'], shared, always, [...always, 'own', 'spaced-26381']];

    const { decisions } = await git.replay(events, apps);
    for (const [index, { before, after }] of events.entries()) {
      expect(onEvent(decisions, index + 1)).toEqual(expected[index].toSorted());
      expect(moved((await git.affected(before, after, apps)).decisions)).toEqual(expected[index].toSorted());
    }
    expect(decisions.find(({ app, event }) => app === 'argocd/own' && event === 4).files).toEqual([changed[3]]);
  });

  test('a move, a new mode and a deletion count, and a change with its revert does not', async (context) => {
    const git = annotatedScene(context, {
      'apps/cart/old.yaml': '1',
      'apps/run/run.sh': '1',
      'apps/gone/cm.yaml': '1',
    });
    git.move('apps/cart/old.yaml', 'old.yaml');
    git.commit({ 'apps/mail/cm.yaml': '2', 'apps/run/run.sh': { content: '1', mode: '100755' }, 'apps/gone': null });
    git.commit({ 'apps/mail/cm.yaml': '1' });
    const apps = ['cart', 'mail', 'run', 'gone'].map((name) => app(name));
    const { decisions } = await git.replay([git.payload({ before: git.first })], apps);
    expect(moved(decisions)).toEqual(['cart', 'gone', 'run']);
    expect(byName(decisions).gone).toMatchObject({ files: ['apps/gone/cm.yaml'], reason: '1 watched file changed' });
  });

  test('values files: only its own moves a registry chart (19452), unless "." means all (24346)', async (context) => {
    const git = annotatedScene(context, { 'env/cart.yaml': '1', 'env/mail.yaml': '1' });
    const apps = [
      withSources('exact', valuesOf('env/cart.yaml'), { paths: '/env/cart.yaml' }),
      withSources('dot', valuesOf('env/cart.yaml'), { paths: '.' }),
    ];
    const events = [git.push({ 'env/mail.yaml': '2' }), git.push({ 'env/cart.yaml': '2' })];
    const { decisions } = await git.replay(events, apps);
    const [unrelated, relevant] = decisions.filter((decision) => decision.app === 'argocd/exact');
    expect(onEvent(decisions, 1)).toEqual(['dot']);
    expect(unrelated).toMatchObject({ patches: [], revision: git.first });
    expect(permitOf(relevant)).toEqual(['', events[1].after]);
  });

  test('paths that match nothing freeze nothing: a second repository (27727), a missing slash', async (context) => {
    const git = annotatedScene(context, { 'charts/web/Chart.yaml': '1' });
    const sources = [
      { repoURL: URL, path: 'charts/web', targetRevision: 'main' },
      { repoURL: 'https://github.com/acme/values', ref: 'values', targetRevision: 'main' },
    ];
    const apps = [withSources('chart', sources, { paths: '/env/cart' }), cart('slip', { paths: 'apps/cart' })];
    const { decisions, assumptions } = await git.replay([git.push({ 'charts/web/Chart.yaml': '2' })], apps);
    expect(moved(decisions)).toEqual(['chart', 'slip']);
    for (const { reason } of decisions) expect(reason).toContain('its paths match no file');
    expect(permitOf(byName(decisions).chart)[0]).toBe(git.head());
    expect(assumptions.join()).toContain('fffffff stands for the head of a ref that could not be read');
  });

  test('every spelling of repoURL, and no other repository', async (context) => {
    const git = scene(context);
    const same = [
      'https://github.com/acme/fleet',
      'https://github.com/ACME/Fleet.git/',
      'http://github.com/acme/fleet.git',
      'https://user@github.com:443/acme/fleet.git',
      'git@github.com:acme/fleet.git',
      'ssh://git@github.com/acme/fleet',
      'ssh://git@ssh.github.com:443/acme/fleet.git',
    ];
    const others = [
      'https://github.com/acme/fleet-two',
      'https://github.com/other/fleet',
      'https://gitlab.com/acme/fleet',
      'https://github.com.example.com/acme/fleet',
    ];
    const apps = [...same, ...others].map((repoURL, at) =>
      cart(`${at < same.length ? 'same' : 'other'}-${at}`, { repoURL }),
    );
    const { decisions } = await git.replay([git.push({ 'apps/cart/cm.yaml': '2' })], apps);
    expect(moved(decisions)).toEqual(same.map((_, at) => `same-${at}`));
    expect(decisions).toHaveLength(same.length);
  });

  test('a hydrator hydrates for its dry source, and refreshes for its sync branch', async (context) => {
    const git = scene(context);
    git.commit({ 'out/cart/manifest.yaml': '1' }, { branch: 'live' });
    const sourceHydrator = {
      drySource: { repoURL: URL, targetRevision: 'main', path: 'apps/cart' },
      syncSource: { targetBranch: 'live', path: 'out/cart' },
    };
    const events = [
      git.push({ 'apps/mail/cm.yaml': '2' }),
      git.push({ 'apps/cart/cm.yaml': '2' }),
      git.push({ 'out/mail/manifest.yaml': '2' }, { branch: 'live' }),
      git.push({ 'out/cart/manifest.yaml': '2' }, { branch: 'live' }),
    ];
    const { decisions } = await git.replay(events, [app('cart', { spec: { source: undefined, sourceHydrator } })]);
    const refresh = { 'argocd.argoproj.io/refresh': 'hard' };
    expect(decisions.map(({ patch }) => patch?.metadata.annotations)).toEqual([
      undefined,
      { ...refresh, 'argocd.argoproj.io/hydrate': 'normal' },
      undefined,
      refresh,
    ]);
  });

  test('the last of 3,001 files counts, though the payload and the tree are both cut short', async (context) => {
    const filler = (content) =>
      Object.fromEntries(Array.from({ length: 3000 }, (_, at) => [`a/${at % 30}/${at}.yaml`, content]));
    const git = annotatedScene(context, filler('1'));
    const event = git.push({ ...filler('2'), 'apps/cart/cm.yaml': '2' });
    expect(JSON.stringify(event)).not.toContain('apps/cart');
    const github = await startGitHub({ repositories: { 'acme/fleet': git }, treeLimits: { entries: 500 } });
    context.onTestFinished(github.close);
    const apps = [app('cart'), app('mail'), cart('pattern', { paths: '/a/*/2999.yaml' })];

    const env = { GITHUB_TOKEN: 'token', GITHUB_API_URL: github.apiUrl };
    const { decisions } = await git.replay([event], apps, { repo: null, env });
    expect(moved(decisions)).toEqual(['cart', 'pattern']);
    expect(byName(decisions).pattern.files).toEqual(['a/29/2999.yaml']);
    expect(github.calls.some(({ path }) => path.includes('/git/trees/') && !path.includes('recursive'))).toBe(true);
  });
});
