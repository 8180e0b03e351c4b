import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { type GitHub, startGitHub } from './github.js';
import { createRepository, gitEnvironment, type Repository } from './repository.js';

// These hold the stand-in for GitHub against real Git. The tests that use it cover the rest.

let repository: Repository;
let github: GitHub;

beforeEach(async () => {
  repository = createRepository();
  github = await startGitHub({ repositories: { 'acme/fleet': repository } });
});

afterEach(async () => {
  await github.close();
  repository.remove();
});

test('a tree lists what Git lists', async () => {
  const sha = repository.commit({ 'a/größe "1".yaml': 'x', 'a/b/run': { content: 'yy', mode: '100755' }, c: '' });
  const { tree } = await (await fetch(`${github.apiUrl}/repos/acme/fleet/git/trees/${sha}?recursive=0`)).json();
  const listed = tree.map((entry) => `${entry.mode} ${entry.type} ${entry.sha}\t${entry.path}\0`).join('');
  expect(listed).toBe(repository.git(['ls-tree', '-rtz', sha]));
  expect(`${tree.find(({ path }) => path === 'a/b/run').size}`).toBe(
    repository.git(['cat-file', '-s', `${sha}:a/b/run`]),
  );
});

test('Git can fetch a commit that a force-push removed', async () => {
  const first = repository.commit({ a: '1' });
  const removed = repository.commit({ a: '2' });
  repository.reset('main', first);
  const clone = createRepository();
  const options = { cwd: clone.dir, env: gitEnvironment() };
  await promisify(execFile)('git', ['fetch', github.repoUrl('acme/fleet'), removed], options);
  expect(clone.git(['show', `${removed}:a`])).toBe('2');
  clone.remove();
});
