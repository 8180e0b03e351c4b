import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, afterEach, expect, it, onTestFinished, vi } from 'vitest';
import { InputError } from '../../lib/common/errors.js';
import { openLocalGit } from '../../lib/git/checkout/local-git.js';
import { failureOf, range, scratch } from '../hosts/support.js';
import { createRepository } from '../rig/repository.js';

const repository = createRepository();
const first = repository.commit({ a: '1' });
const second = repository.commit(Object.fromEntries(range(3000).map((n) => [`file-${n}`, 'x'])), {});
const topic = repository.commit({ a: '2' }, { branch: 'topic' });
const url = pathToFileURL(repository.dir).href;
afterAll(() => repository.remove());
afterEach(() => vi.unstubAllEnvs());

async function opened(path) {
  const git = await openLocalGit(path);
  onTestFinished(() => git.close());
  return git;
}

function clone(...options) {
  const dir = scratch();
  repository.git(['clone', '--quiet', '--no-checkout', ...options, url, dir]);
  return dir;
}

it('resolves revisions, and never reads one as an option', async () => {
  const git = await opened(repository.dir);
  expect(await git.resolve('main~1')).toBe(first);
  expect(await git.resolve(topic.slice(0, 10))).toBe(topic);
  for (const revision of ['nope', '', '--all', '^main', 'main..topic', 'main\0']) {
    await expect(git.resolve(revision)).rejects.toThrow(InputError);
  }
  expect(await git.remoteUrls()).toEqual([]);
});

it('gives each of many readers at once its own object', async () => {
  const git = await opened(repository.dir);
  const trees = await Promise.all(range(20).map((n) => git.tree('', n % 2 ? second : first, false)));
  expect(trees.map(({ entries }) => entries.length)).toEqual(range(20).map((n) => (n % 2 ? 3001 : 1)));
});

it("falls back on origin's branches in a clone made for CI", async () => {
  const dir = clone('--branch', 'topic');
  repository.git(['-C', dir, 'remote', 'set-head', 'origin', '--delete']);
  const git = await opened(dir);
  expect(await git.defaultBranch('')).toBe('main');
  expect((await git.ref('', 'refs/heads/main')).sha).toBe(second);
  expect((await git.refs('', 'refs/heads/')).map(({ name }) => name).sort()).toEqual([
    'refs/heads/main',
    'refs/heads/topic',
  ]);
  expect(await git.resolve('main~1')).toBe(first);
  expect(await git.remoteUrls()).toEqual([url]);
});

it('names the cure for a shallow clone', async () => {
  const git = await opened(clone('--depth', '1'));
  await expect(git.resolve('HEAD~1')).rejects.toThrow(/shallow.*--unshallow/);
  await expect(git.commit('', first)).rejects.toThrow(/shallow/);
});

it.each(['repo.bundle', 'repo.fi'])('loads %s, and removes its copy on close', async (name) => {
  const file = join(scratch(), name);
  if (name.endsWith('.fi')) writeFileSync(file, `${repository.git(['fast-export', '--all'])}\n`);
  else repository.git(['bundle', 'create', file, '--all']);
  const temporary = scratch();
  vi.stubEnv('TMPDIR', temporary);
  const git = await openLocalGit(file);
  expect(await git.defaultBranch('')).toBe('main');
  expect((await git.commit('', await git.resolve('topic'))).parents).toEqual([second]);
  expect(await git.remoteUrls()).toEqual([]);
  expect(readdirSync(temporary)).toHaveLength(1);
  await git.close();
  expect(readdirSync(temporary)).toEqual([]);
});

it('explains what is not a repository', async () => {
  const dir = clone();
  mkdirSync(join(dir, 'plain'));
  for (const name of ['notes.txt', 'notes.fi']) writeFileSync(join(dir, name), 'words\n');
  for (const [path, cause] of [
    [join(dir, 'plain'), /a folder inside one/],
    [join(repository.dir, 'refs'), /a folder inside one/],
    [scratch(), /is not a Git repository/],
    [join(dir, 'typo'), /does not exist/],
    [join(dir, 'notes.txt'), /cannot be loaded/],
    [join(dir, 'notes.fi'), /cannot be loaded/],
  ]) {
    expect(await failureOf(openLocalGit(path))).toMatchObject({
      name: 'InputError',
      message: expect.stringMatching(cause),
    });
  }
  expect(existsSync(join(dir, 'typo'))).toBe(false);
});

it('ignores the repository that a Git hook points at', async () => {
  vi.stubEnv('GIT_DIR', scratch());
  expect(await (await opened(repository.dir)).resolve('main')).toBe(second);
});

it('says so when git is missing', async () => {
  vi.stubEnv('PATH', scratch());
  await expect(openLocalGit(repository.dir)).rejects.toThrow(/Install Git/);
});
