import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { pushPayload } from '../rig/deliveries.js';
import { type GitHub, startGitHub } from '../rig/github.js';
import { createRepository, gitEnvironment, type Repository } from '../rig/repository.js';

let repository: Repository;
let github: GitHub;
const get = (path, headers = {}) => fetch(`${github.apiUrl}/repos/acme/fleet${path}`, { headers });
const json = async (path) => (await get(path)).json();

beforeEach(async () => {
  repository = createRepository();
  github = await startGitHub({ repositories: { 'acme/fleet': repository } });
});

afterEach(async () => {
  await github.close();
  repository.remove();
});

test('a ref is 409 while empty, 304 while unchanged, and can be stale', async () => {
  expect((await get('/git/ref/heads/main')).status).toBe(409);
  const first = repository.commit({ a: '1' });
  const etag = (await get('/git/ref/heads/main')).headers.get('etag');
  expect((await get('/git/ref/heads/main', { 'if-none-match': etag })).status).toBe(304);
  const second = repository.commit({ a: '2' });
  github.staleHead('acme/fleet', 'refs/heads/main', first);
  expect((await json('/git/ref/heads/main')).object.sha).toBe(first);
  expect((await json('/git/ref/heads/main')).object.sha).toBe(second);
  expect((await json(`/git/commits/${second}`)).parents[0].sha).toBe(first);
});

test('a tree lists what Git lists, and is cut at the limit', async () => {
  const sha = repository.commit({ 'a/größe "1".yaml': 'x', 'a/b/run': { content: 'yy', mode: '100755' }, c: '' });
  const { tree } = await json(`/git/trees/${sha}?recursive=0`);
  const listed = tree.map((entry) => `${entry.mode} ${entry.type} ${entry.sha}\t${entry.path}\0`).join('');
  expect(listed).toBe(repository.git(['ls-tree', '-rtz', sha]));
  expect(tree.find(({ path }) => path === 'a/b/run').size).toBe(2);
  github.treeLimits.entries = 3;
  expect(await json(`/git/trees/${sha}?recursive=1`)).toMatchObject({ truncated: true, tree: { length: 3 } });
});

test('an annotated tag names a tag object, also after a rename and an outage', async () => {
  const sha = repository.commit({ a: '1' });
  const tag = repository.tag('1.0.0', sha, { annotated: true });
  github.rename('acme/fleet', 'acme/apps');
  await github.away();
  await expect(get('')).rejects.toThrow();
  await github.back();
  expect(await json('/git/matching-refs/tags/1')).toMatchObject([{ object: { type: 'tag', sha: tag } }]);
  expect((await json(`/git/tags/${tag}`)).object).toMatchObject({ type: 'commit', sha });
  expect(pushPayload(repository, { ref: 'refs/tags/1.0.0' })).toMatchObject({ after: tag, head_commit: { id: sha } });
});

test('a commit that a force-push removed can still be fetched', async () => {
  const first = repository.commit({ a: '1' });
  const removed = repository.commit({ a: '2' });
  repository.reset('main', first);
  const clone = createRepository();
  const options = { cwd: clone.dir, env: gitEnvironment() };
  await promisify(execFile)('git', ['fetch', github.repoUrl('acme/fleet'), removed], options);
  expect(clone.git(['show', `${removed}:a`])).toBe('2');
  clone.remove();
  expect(pushPayload(repository, { before: removed })).toMatchObject({ forced: true, commits: [], after: first });
});

test('a payload lists each commit with its files', () => {
  const before = repository.commit({ a: '1', b: '1' });
  repository.commit({ a: '2', ü: '1' });
  repository.move('b', 'c/b');
  expect(pushPayload(repository, { before }).commits).toMatchObject([
    { added: ['ü'], modified: ['a'], removed: [] },
    { added: ['c/b'], modified: [], removed: ['b'] },
  ]);
});
