import { describe, expect, test } from 'vitest';
import {
  annotatedScene,
  app,
  byName,
  cart,
  moved,
  pinnedAt,
  rollout,
  scene,
  URL,
  withSources,
} from '../cases/support.js';

const CHANGE = { 'apps/cart/cm.yaml': '2' };

describe('pathgate affected', () => {
  test('has an entry for each follower of the repository, with its ref and files', async (context) => {
    const git = scene(context);
    const head = git.commit({ ...CHANGE, 'apps/mail/README.md': '1' });
    const apps = [
      app('cart'),
      app('mail', { annotations: { 'pathgate/ignore': '*.md' } }),
      pinnedAt('pinned', '1a'.repeat(20), '1.*'),
      cart('off', { mode: 'off' }),
      cart('typo', { mode: 'pinned' }),
      cart('elsewhere', { repoURL: 'https://github.com/acme/other' }),
    ];
    expect(moved((await git.affected('main~1', 'main', apps)).decisions)).toEqual([
      'cart',
      'elsewhere',
      'pinned',
      'typo',
    ]);

    git.git(['remote', 'add', 'origin', 'git@work-alias:Acme/fleet.git']);
    const { status, decisions } = await git.affected('main~1', 'main', apps);
    expect(status).toBe(0);
    expect(decisions).toMatchObject([
      {
        app: 'argocd/cart',
        affected: true,
        refs: ['main'],
        files: ['apps/cart/cm.yaml'],
        fileCount: 1,
        revision: head,
      },
      { app: 'argocd/pinned', affected: true, refs: ['1.*'] },
      { app: 'argocd/typo', affected: true, code: 'unknown-mode' },
      { app: 'argocd/mail', affected: false, revision: git.first },
      { app: 'argocd/off', affected: false, reason: 'its mode is off' },
    ]);
  });

  test('--ref keeps those that follow it, however they spell it', async (context) => {
    const git = scene(context);
    git.commit(CHANGE);
    const refs = { head: 'HEAD', short: 'main', full: 'refs/heads/main', other: 'next', range: '1.*' };
    const apps = Object.entries(refs).map(([name, targetRevision]) => cart(name, { targetRevision }));
    const following = (ref) => git.affected('main~1', 'main', apps, { args: ['--json', '--ref', ref] });
    expect(moved((await following('main')).decisions)).toEqual(['full', 'head', 'short']);
    expect(moved((await following('v1.2.0')).decisions)).toEqual(['range']);
    expect(await following('mian')).toMatchObject({
      decisions: [],
      stderr: expect.stringContaining('No Application follows mian'),
    });
  });

  test('gives the stages that replay does, counting only those that move', async (context) => {
    const git = scene(context);
    const event = git.push(CHANGE);
    const labels = { app: 'web' };
    const objects = [
      cart('a-unmoved', { labels, path: 'apps/mail' }),
      cart('b-refresh', { mode: 'refresh', labels }),
      ...['c', 'd'].map((name) => cart(name, { labels })),
      rollout(`selector: {matchLabels: {app: web}}
stages:
  - {name: empty, selector: {matchLabels: {environment: staging}}}
  - {name: canary, selector: {}, maxTargets: 1}`),
    ];
    const stagesIn = ({ decisions }) =>
      decisions.flatMap(({ app, stage, stageNumber }) => (stage ? [[app, stage, stageNumber]] : []));
    const expected = [
      ['argocd/c', 'canary', 2],
      ['argocd/d', '(the rest)', 3],
    ];
    expect(stagesIn(await git.affected('main~1', 'main', objects))).toEqual(expected);
    expect(stagesIn(await git.replay([event], objects))).toEqual(expected);

    const twice = [...objects, rollout(objects.at(-1).data['rollout.yaml'], 'again')];
    const { decisions } = await git.affected('main~1', 'main', twice);
    expect(byName(decisions).c).toMatchObject({ affected: true, code: 'rollout-overlap' });
  });

  test("Markdown keeps a path as text, and a large fleet within GitHub's limit", async (context) => {
    const git = scene(context);
    git.commit({ 'apps/cart/a|b @all <img> [x](y)\n.yaml': '1' });
    const apps = Array.from({ length: 1500 }, (_, at) => cart(`a${at}`));
    const { stdout } = await git.affected('main~1', 'main', apps, { args: ['--markdown'] });
    expect(stdout).toContain('### 1,500 of 1,500 Applications would move');
    expect(stdout).toContain('| `argocd/a0` | guard | `main` | `apps/cart/a\\|b @all <img> [x](y)\\n.yaml` |\n');
    expect(stdout).toMatch(/… and [\d,]+ more\./);
    expect(stdout.length).toBeLessThan(65_536);
  });

  test('says when any commit would do, and takes a commit with no files', async (context) => {
    const git = annotatedScene(context);
    git.commit({ apps: null, 'README.md': null });
    const apps = [app('cart'), cart('all', { paths: null }), cart('slip', { paths: 'apps/cart' })];
    expect((await git.affected('main~1', 'main', apps)).decisions.map(({ reason }) => reason)).toEqual([
      '3 watched files changed: one of its sources watches the whole repository',
      '1 watched file changed',
      '3 watched files changed: its paths match no file, so it watches the whole repository',
    ]);
  });

  test('counts a file once for all sources, and lists twenty', async (context) => {
    const git = annotatedScene(context);
    git.commit(Object.fromEntries(Array.from({ length: 25 }, (_, at) => [`apps/cart/${at}.yaml`, '1'])));
    const at = (source) => ({ repoURL: URL, targetRevision: 'main', ...source });
    const chart = (valueFiles) => at({ path: 'apps/cart', helm: { valueFiles } });
    const options = { paths: '.' };
    const twice = withSources('twice', [chart([]), chart([])], options);
    const tied = withSources('tied', [chart(['$values/a.yaml']), at({ ref: 'values' })], options);
    const { decisions } = await git.affected('main~1', 'main', [twice, tied]);
    expect(byName(decisions)).toMatchObject({
      twice: { reason: '25 watched files changed', fileCount: 25, files: { length: 20 } },
      tied: { reason: '25 watched files changed: one of its sources watches the whole repository' },
    });
  });

  test('wrong input names its cause', async (context) => {
    const git = scene(context);
    const failure = (status, cause) => ({ status, stdout: '', stderr: expect.stringContaining(cause) });
    expect(await git.affected('nope', 'main', [app('cart')])).toMatchObject(failure(1, 'no commit called "nope"'));
    expect(await git.affected('main', 'main', [])).toMatchObject(failure(1, 'holds no Application'));
    const both = { args: ['--json', '--markdown'] };
    expect(await git.affected('main', 'main', [app('cart')], both)).toMatchObject(failure(2, 'cannot be used with'));
  });
});

test('affected and replay go by what is read, and not by the annotation', async (context) => {
  const git = scene(context, {
    'apps/cart/kustomization.yaml': 'resources: [../../base/db.yaml]',
    'base/db.yaml': 'a: 1',
  });
  const push = git.push({ 'base/db.yaml': 'a: 2', 'apps/mail/cm.yaml': '# why\n1' });
  const apps = [app('cart'), app('mail')];
  for (const { decisions } of [await git.affected('main~1', 'main', apps), await git.replay([push], apps)]) {
    expect(decisions).toMatchObject([
      {
        app: 'argocd/cart',
        affected: true,
        through: [{ file: 'base/db.yaml', chain: ['apps/cart/kustomization.yaml'] }],
      },
      { app: 'argocd/mail', affected: false },
    ]);
  }
});
