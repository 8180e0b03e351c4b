import fc from 'fast-check';
import { beforeEach, describe, expect, it, vi } from 'vitest';
import { LimitError } from '../../lib/common/errors.js';
import { digest } from '../../lib/common/values.js';
import { changedFiles, touchedWatchers } from '../../lib/watch/changes.js';
import { fingerprintAt } from '../../lib/watch/fingerprint.js';
import { ignoreMatcher } from '../../lib/watch/ignore.js';
import { isPattern, mayMatchBelow, pathMatches, watchedPaths } from '../../lib/watch/paths.js';
import { cachedTrees } from '../../lib/watch/trees/trees.js';
import { indexWatchers } from '../../lib/watch/watchers.js';
import { memoryGit } from '../rig/memory-git.js';

// The real matchers, counted.
const tried = vi.hoisted(() => ({ globs: 0, ignores: 0 }));
vi.mock('../../lib/watch/glob.js', async (original) => {
  const real = await original();
  const counted = (match) => (glob, path) => ++tried.globs && match(glob, path);
  return { ...real, globMatches: counted(real.globMatches), globMayContinue: counted(real.globMayContinue) };
});
vi.mock('../../lib/watch/ignore.js', async (original) => {
  const real = await original();
  return { ...real, ignoreMatcher: (patterns) => (file) => ++tried.ignores && real.ignoreMatcher(patterns)(file) };
});
beforeEach(() => void Object.assign(tried, { globs: 0, ignores: 0 }));

const REPO = 'acme/fleet';
const numbered = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, at) => make(at));
const filesOf = (count: number, path: (index: number) => string, text = 'old') =>
  Object.fromEntries(numbered(count, (index) => [path(index), `${text} ${index}`]));

const path = (names: string[]) =>
  fc.array(fc.constantFrom(...names), { minLength: 1, maxLength: 3 }).map((parts) => parts.join('/'));
const anyPath = path(['a', 'b', 'ab', 'a.b', 'a0', 'x.md', '[a]', '*', '€a', '"']);
const item = fc
  .tuple(
    path(['a', 'b', '*', '*', 'a*', '*b', 'a*b', '?', '[a]', '[a-b]', 'a[^x]b', '*.md', '\\a', '[', '*??*a', '.']),
    fc.constantFrom('', '', '', '/'),
  )
  .map(([written, end]) => `/${written}${end}`);
const paths = fc.array(item, { minLength: 1, maxLength: 3 }).map((items) => watchedPaths(items.join(';'), ''));
const files = fc
  .dictionary(
    anyPath,
    fc.record({ content: fc.constantFrom('1', '2'), mode: fc.constantFrom('100644', '100755', '160000') }),
    {
      minKeys: 1,
      maxKeys: 25,
    },
  )
  .map((all) =>
    Object.fromEntries(
      Object.entries(all).filter(([file]) => !Object.keys(all).some((other) => other.startsWith(`${file}/`))),
    ),
  );

/** The stored format, worked out by trying every entry. */
function plainDigest(entries, items: string[], ignore: string[]): string | undefined {
  const covers = (dir: string) => items.some((one) => one === '' || `${dir}/`.startsWith(one.replace(/\/?$/, '/')));
  const matched = entries.filter(({ path: at, type }) =>
    type === 'tree'
      ? ignore.length === 0 && covers(at)
      : items.some((one) => pathMatches(one, at) || (type === 'commit' && mayMatchBelow(one, at))),
  );
  const watched = matched
    .filter(({ path: at }) => !ignoreMatcher(ignore)(at) && !matched.some((other) => at.startsWith(`${other.path}/`)))
    .map(({ path: at, type, mode, sha }) => [at, type === 'tree' ? 'tree' : mode, sha]);
  return matched.length > 0 ? digest(watched.sort(([a], [b]) => (a < b ? -1 : 1))) : undefined;
}

describe('against trying every path', () => {
  it('a fingerprint is the same, however many share the work', async () => {
    const watch = fc.record({ paths, ignore: fc.subarray(['*.md', 'b/']) });
    const property = fc.asyncProperty(
      files,
      files,
      fc.array(watch, { minLength: 12 }),
      async (old, present, watches) => {
        const git = memoryGit({ cutAt: 20 });
        const whole = memoryGit();
        const trees = cachedTrees(git.host)(REPO);
        for (const all of [old, present]) {
          const commit = git.commit(all, { parent: null });
          const { entries } = await whole.host.tree(REPO, whole.commit(all, { parent: null }), true);
          for (const one of watches) {
            const own = plainDigest(entries, one.paths, one.ignore);
            expect(await fingerprintAt(trees, commit, one, true)).toEqual({
              digest: own ?? `all:${plainDigest(entries, [''], one.ignore)}`,
              ungated: !own,
            });
          }
        }
      },
    );
    await fc.assert(property, { seed: 7, numRuns: 200 });
  });

  it('the watchers of a path are the same', () => {
    const property = fc.property(
      fc.array(paths, { minLength: 10 }),
      fc.array(anyPath, { minLength: 10 }),
      (all, asked) => {
        const watches = all.map((items, index) => ({ uid: `${index}`, paths: items }));
        const watchers = indexWatchers(watches);
        for (const at of asked) {
          const concerns = (one: string) => pathMatches(one, at) || mayMatchBelow(one, at);
          const expected = watches.filter((watch) => watch.paths.some(concerns)).map(({ uid }) => uid);
          expect(new Set(watchers.of(at))).toEqual(new Set(expected));
          const leadsOn = (one: string) => (isPattern(one) ? mayMatchBelow(one, at) : one.startsWith(`${at}/`));
          expect(watchers.looksInto(at)).toBe(all.flat().some(leadsOn));
        }
      },
    );
    fc.assert(property, { seed: 7, numRuns: 300 });
  });
});

describe('ten times the Applications', () => {
  it.each([
    ['/envs/*/gN.yaml', 'envs/eN/gN.yaml'],
    ['/envs/*-gN.yaml', 'envs/prod-gN.yaml'],
    ['/envs/gN-*/*.yaml', 'envs/gN-prod/values.yaml'],
    ['/envs/e[0-9]*/apps/gN/*', 'envs/eN/apps/gN/values.yaml'],
  ])('with %s try at most twelve times the patterns', async (pattern, file) => {
    const counts = [];
    for (const size of [30, 300]) {
      const git = memoryGit();
      const fileOf = (index: number) => file.replaceAll('N', `${index}`);
      const [from, to] = ['old', 'new'].map((text) => git.commit(filesOf(size, fileOf, text)));
      const trees = cachedTrees(git.host)(REPO);
      const apps = numbered(size, (index) => ({ uid: `${index}`, paths: [pattern.slice(1).replace('N', `${index}`)] }));
      tried.globs = 0;
      expect((await touchedWatchers(trees, from, to, indexWatchers(apps))).size).toBe(size);
      for (const [index, app] of apps.entries()) {
        const watch = { paths: app.paths, ignore: [] };
        expect((await fingerprintAt(trees, to, watch, true)).ungated).toBe(false);
        expect(await changedFiles(trees, from, to, watch, false)).toEqual([fileOf(index)]);
      }
      counts.push(tried.globs);
    }
    expect(counts[1]).toBeLessThanOrEqual(12 * counts[0]);
  });
});

describe('a fingerprint of the whole repository, with ignore patterns', () => {
  const gone = numbered(20, (index) => ({ paths: [`gone/${index}`], ignore: ['*.md'] }));
  const vendored = filesOf(5000, (index) => `vendor/${index % 500}/${index}.yaml`);

  it('is made once for all whose folder is gone, and then only where the tree changed', async () => {
    const git = memoryGit();
    const treesOf = cachedTrees(git.host);
    async function run(commit: string) {
      tried.ignores = 0;
      const trees = treesOf(REPO);
      const all = await Promise.all(gone.map((watch) => fingerprintAt(trees, commit, watch, true)));
      return [new Set(all.map((one) => one.digest)).size, tried.ignores];
    }
    expect(await run(git.commit(vendored))).toEqual([1, 5000]);
    expect(await run(git.commit({ 'vendor/7/7.yaml': 'new' }))).toEqual([1, 10]);
  });

  it('lets the event loop run, and has the stored form in a directory of any size', async () => {
    const git = memoryGit();
    const commit = git.commit(filesOf(9000, (index) => `flat/${index}.${index % 7 ? 'yaml' : 'md'}`));
    const seen = [];
    let timer = setImmediate(function note() {
      seen.push(tried.ignores);
      timer = setImmediate(note);
    });
    const found = await fingerprintAt(cachedTrees(git.host)(REPO), commit, gone[0], true);
    clearImmediate(timer);
    expect(Math.max(...[...seen, 9000].map((count, index) => count - (seen[index - 1] ?? 0)))).toBe(2000);
    const { entries } = await git.host.tree(REPO, commit, true);
    const blobs = entries.filter(({ path: at }) => at.endsWith('.yaml'));
    expect(found.digest).toBe(`all:${digest(blobs.map(({ path: at, mode, sha }) => [at, mode, sha]))}`);
  });

  it('is refused over the limit before any file is looked at, and again without opening what is unchanged', async () => {
    const level = (depth: number) =>
      numbered(1000, (index) => ({
        path: `${index}`,
        mode: '100644',
        type: depth < 3 ? 'tree' : 'blob',
        sha: `${depth + 1}`,
      }));
    const git = {
      tree: async (_, sha, recursive) => ({ entries: recursive ? [] : level(Number(sha) || 0), truncated: recursive }),
    };
    const trees = cachedTrees(git)(REPO);
    const open = vi.spyOn(trees, 'open');
    for (const commit of ['first', 'second']) {
      open.mockClear();
      await expect(fingerprintAt(trees, commit, gone[0], true)).rejects.toThrow(LimitError);
    }
    expect([tried.ignores, new Set(open.mock.calls.map(([sha]) => sha))]).toEqual([0, new Set(['second'])]);
  });
});
