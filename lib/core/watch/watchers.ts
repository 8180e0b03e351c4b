import { memoize } from '../util/memoize.js';
import { startingWith } from '../util/sorted.js';
import { isPattern, mayMatchBelow, pathMatches } from './paths.js';
import { patternTrie } from './pattern-trie.js';

/** Finds who watches a path in time that grows with the path's depth, not with the fleet. */
export interface Watchers {
  /** Whether it matters which things under `dir` changed, and not only that some did. */
  looksInto(dir: string): boolean;
  /** Who may be affected by a change to this file, or to anything under this directory. */
  of(path: string): string[];
}

function selfAndParents(path: string): string[] {
  const paths = [path];
  for (let end = path.lastIndexOf('/'); end > 0; end = path.lastIndexOf('/', end - 1)) paths.push(path.slice(0, end));
  return path === '' ? paths : [...paths, ''];
}

export function indexWatchers(watches: { uid: string; paths: string[] }[]): Watchers {
  const byPath = new Map<string, string[]>();
  const byPattern = new Map<string, string[]>();
  const parents = new Set<string>();
  for (const { uid, paths } of watches) {
    for (const item of paths) {
      const path = item.endsWith('/') ? item.slice(0, -1) : item;
      memoize(byPath, path, () => []).push(uid);
      for (const dir of selfAndParents(path).slice(1)) parents.add(dir);
      if (isPattern(item)) memoize(byPattern, item, () => []).push(uid);
    }
  }
  const patternsFor = patternTrie(byPattern.keys());
  let sorted: string[] | undefined;

  /** A directory can be a submodule, whose change concerns all who watch something inside it. */
  function inside(path: string): string[] {
    if (!parents.has(path)) return [];
    sorted ??= [...byPath.keys()].sort();
    return startingWith(sorted, `${path}/`);
  }

  return {
    looksInto(dir) {
      if (parents.has(dir)) return true;
      for (const item of patternsFor(dir)) if (mayMatchBelow(item, dir)) return true;
      return false;
    },
    of: (path) => [
      ...[...selfAndParents(path), ...inside(path)].flatMap((watched) => byPath.get(watched) ?? []),
      ...[...patternsFor(path)]
        .filter((item) => pathMatches(item, path) || mayMatchBelow(item, path))
        .flatMap((item) => byPattern.get(item) ?? []),
    ],
  };
}

export function bothWatchers(first: Watchers, second: Watchers): Watchers {
  return {
    looksInto: (dir) => first.looksInto(dir) || second.looksInto(dir),
    of: (path) => [...first.of(path), ...second.of(path)],
  };
}
