import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { LimitError } from '../../lib/common/errors.js';
import { changedFiles, touchedWatchers } from '../../lib/watch/changes.js';
import { fingerprintAt } from '../../lib/watch/fingerprint.js';
import { ignoreMatcher } from '../../lib/watch/ignore.js';
import { pathMatches, watchedPaths } from '../../lib/watch/paths.js';
import { cachedTrees } from '../../lib/watch/trees/trees.js';
import { indexWatchers } from '../../lib/watch/watchers.js';
import { memoryGit } from '../rig/memory-git.js';

const path = (names: string[]) =>
  fc.array(fc.constantFrom(...names), { minLength: 1, maxLength: 3 }).map((parts) => parts.join('/'));
/** No file may also be a directory. */
const files = fc
  .dictionary(path(['a', 'b', 'ab', 'x.md', '[a]', 'é']), fc.constantFrom('1', '2'), { minKeys: 1, maxKeys: 8 })
  .map((all) =>
    Object.fromEntries(
      Object.entries(all).filter(([file]) => !Object.keys(all).some((other) => other.startsWith(`${file}/`))),
    ),
  );
const annotation = fc
  .array(path(['a', 'b', '*', 'a*', '?', '[a]', 'a[^x]b', '*.md', '.', 'é']), { maxLength: 3 })
  .map((items) => items.map((item) => `/${item}`).join(';'));

describe('the walks, against a plain comparison of every file', () => {
  it('agree on what changed, whom it touches and whether the fingerprint moves, on whole and on cut trees', async () => {
    const property = fc.asyncProperty(
      files,
      files,
      annotation,
      fc.subarray(['*.md', 'b/']),
      fc.boolean(),
      async (before, after, written, ignore, cut) => {
        const git = memoryGit(cut ? { cutAt: 6 } : {});
        const [from, to] = [git.commit(before), git.commit(after, { parent: null })];
        const trees = cachedTrees(git.host)('acme/fleet');
        const watch = { paths: watchedPaths(written, ''), ignore };
        const matches = (file) => watch.paths.some((item) => pathMatches(item, file));
        const differing = Object.keys({ ...before, ...after }).filter(
          (file) => before[file] !== after[file] && !ignoreMatcher(ignore)(file),
        );
        const expected = differing.filter(matches).sort();

        expect(await changedFiles(trees, from, to, watch, false)).toEqual(expected);
        const touched = await touchedWatchers(trees, from, to, indexWatchers([{ uid: 'app', paths: watch.paths }]));
        if (expected.length > 0) expect([...touched]).toEqual(['app']);

        const [old, present] = [
          await fingerprintAt(trees, from, watch, false),
          await fingerprintAt(trees, to, watch, true),
        ];
        expect([old.ungated, present.ungated]).toEqual([before, after].map((tree) => !Object.keys(tree).some(matches)));
        if (old.ungated !== present.ungated) expect(old.digest).not.toBe(present.digest);
        else expect(old.digest !== present.digest).toBe((old.ungated ? differing : expected).length > 0);
      },
    );
    await fc.assert(property, { seed: 20, numRuns: 500 });
  });

  it('refuse a few trees that name each other so often that they hold billions of files', async () => {
    const level = (depth: number) =>
      Array.from({ length: 1000 }, (_, index) => ({
        path: `${index}.md`,
        mode: '100644',
        type: depth < 3 ? 'tree' : 'blob',
        sha: `${depth + 1}`,
      }));
    const git = {
      tree: async (_, sha, recursive) => ({ entries: recursive ? [] : level(Number(sha)), truncated: recursive }),
    };
    await expect(
      fingerprintAt(cachedTrees(git)('acme/bomb'), '0', { paths: ['*/*/*/x'], ignore: [] }, true),
    ).rejects.toThrow(LimitError);
  });
});
