import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { NotFoundError } from '../../lib/common/errors.js';
import { openLocalGit } from '../../lib/git/checkout/local-git.js';
import { githubHost } from '../../lib/git/github/host.js';
import { range } from '../hosts/support.js';
import { startGitHub } from '../rig/github.js';
import { createRepository } from '../rig/repository.js';

const REPO = 'acme/deploy';
const ODD_FILE = 'apps/ü "odd"\tname\n.yaml';
const ODD_BRANCHES = ['feature/a#b', '100%25', 'größe/🚀', '{x}&y=+z', 'nb\u00a0sp'];
const date = new Date('2024-05-06T07:08:09Z');

const repository = createRepository({ defaultBranch: 'trunk' });
const first = repository.commit({
  'apps/cart/a.yaml': 'a',
  [ODD_FILE]: 'b',
  link: { content: 'apps', mode: '120000' },
  module: { content: '1'.repeat(40), mode: '160000' },
  run: { content: 'c', mode: '100755' },
});
const side = repository.commit({ side: 'x' }, { branch: 'side' });
const merge = repository.commit({ more: 'x' }, { merge: [side], date, message: `Merge\n\nparent ${'2'.repeat(40)}` });
const annotated = repository.tag('v1.0.0', first, { annotated: true });
const nested = repository.tag('v1-nested', annotated, { annotated: true });
for (const name of ODD_BRANCHES) repository.branch(name, first);
const creations = range(130).map((n) => `create refs/tags/many/${n} ${first}\n`);
repository.git(['update-ref', '--stdin'], Buffer.from(creations.join('')));
afterAll(() => repository.remove());

const forms = {
  'local Git': () => openLocalGit(repository.dir),
  async GitHub() {
    const github = await startGitHub({ repositories: { [REPO]: repository }, token: 'secret' });
    return { ...githubHost({ apiUrl: github.apiUrl, auth: async () => 'secret' }), close: github.close };
  },
};

describe.each(Object.keys(forms))('%s', (form) => {
  let git = null;
  beforeAll(async () => {
    git = await forms[form]();
  });
  afterAll(() => git.close());

  it('names the default branch', async () => {
    expect(await git.defaultBranch(REPO)).toBe('trunk');
  });

  it.each(ODD_BRANCHES)('finds the branch %s', async (name) => {
    expect(await git.ref(REPO, `refs/heads/${name}`)).toEqual({ type: 'commit', sha: first });
  });

  it.each(['refs/heads/tru', 'refs/heads/feature', 'refs/heads/x/../trunk', 'refs/heads/t*', '--all', 'refs/\ud800'])(
    'finds no ref called %j',
    async (name) => {
      expect(await git.ref(REPO, name)).toBeUndefined();
    },
  );

  it('sees a ref appear, move and go', async () => {
    for (const sha of [first, first, merge]) {
      repository.reset('moving', sha);
      expect((await git.ref(REPO, 'refs/heads/moving')).sha).toBe(sha);
    }
    repository.deleteRef('moving');
    expect(await git.ref(REPO, 'refs/heads/moving')).toBeUndefined();
  });

  it('lists all refs with a prefix', async () => {
    expect(await git.refs(REPO, 'refs/tags/v1')).toEqual([
      { name: 'refs/tags/v1-nested', object: { type: 'tag', sha: nested } },
      { name: 'refs/tags/v1.0.0', object: { type: 'tag', sha: annotated } },
    ]);
    expect(await git.refs(REPO, 'refs/tags/')).toHaveLength(132);
    expect(await git.refs(REPO, 'refs/')).toHaveLength(repository.refs().length);
    expect(await git.refs(REPO, 'refs/heads/side/')).toEqual([]);
  });

  it('peels an annotated tag one step at a time', async () => {
    expect(await git.tag(REPO, nested)).toEqual({ type: 'tag', sha: annotated });
    expect(await git.tag(REPO, annotated)).toEqual({ type: 'commit', sha: first });
  });

  it('reads the tree, parents and date of a commit', async () => {
    const tree = repository.git(['rev-parse', `${merge}^{tree}`]);
    expect(await git.commit(REPO, merge)).toEqual({ tree, parents: [first, side], committedAt: date.getTime() });
    expect((await git.commit(REPO, first)).parents).toEqual([]);
  });

  it('lists a tree with every kind of entry and unquoted names', async () => {
    const { entries, truncated } = await git.tree(REPO, first, true);
    expect(truncated).toBe(false);
    expect(entries.map(({ mode, type, path }) => `${mode} ${type} ${path}`)).toEqual([
      '040000 tree apps',
      '040000 tree apps/cart',
      '100644 blob apps/cart/a.yaml',
      `100644 blob ${ODD_FILE}`,
      '120000 blob link',
      '160000 commit module',
      '100755 blob run',
    ]);
    expect((await git.tree(REPO, first, false)).entries).toEqual(entries.filter(({ path }) => !path.includes('/')));
    const apps = await git.tree(REPO, entries[0].sha, false);
    expect(apps.entries.map(({ path }) => `apps/${path}`)).toEqual(['apps/cart', ODD_FILE]);
  });

  it.each(['f'.repeat(40), '../../..', '--help', `${first}\n${first}`])('does not find the object %j', async (sha) => {
    await expect(git.commit(REPO, sha)).rejects.toThrow(NotFoundError);
    await expect(git.tag(REPO, sha)).rejects.toThrow(NotFoundError);
    await expect(git.tree(REPO, sha, true)).rejects.toThrow(NotFoundError);
  });

  it('does not take a commit for a tag', async () => {
    await expect(git.tag(REPO, first)).rejects.toThrow(NotFoundError);
  });
});
