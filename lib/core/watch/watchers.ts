import { isPattern, mayMatchBelow, pathMatches } from './paths.js';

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

function append<T>(lists: Map<string, T[]>, key: string, value: T): void {
  const list = lists.get(key);
  if (list) list.push(value);
  else lists.set(key, [value]);
}

export function indexWatchers(watches: { uid: string; paths: string[] }[]): Watchers {
  const literal = new Map<string, string[]>();
  const patternsUnder = new Map<string, { uid: string; item: string }[]>();
  const parents = new Set<string>();
  for (const { uid, paths } of watches) {
    for (const item of paths) {
      const path = item.endsWith('/') ? item.slice(0, -1) : item;
      const [, ...above] = selfAndParents(path);
      append(literal, path, uid);
      for (const dir of above) parents.add(dir);
      if (isPattern(item)) append(patternsUnder, above.find((dir) => !isPattern(dir)) ?? '', { uid, item });
    }
  }
  const patternsFor = (path: string): { uid: string; item: string }[] =>
    selfAndParents(path).flatMap((dir) => patternsUnder.get(dir) ?? []);
  // A directory can be a submodule, whose change concerns all who watch something inside it.
  const inside = (path: string): string[] =>
    parents.has(path) ? [...literal].flatMap(([item, uids]) => (item.startsWith(`${path}/`) ? uids : [])) : [];

  return {
    looksInto: (dir) => parents.has(dir) || patternsFor(dir).some(({ item }) => mayMatchBelow(item, dir)),
    of: (path) => [
      ...selfAndParents(path).flatMap((dir) => literal.get(dir) ?? []),
      ...patternsFor(path).flatMap(({ uid, item }) =>
        pathMatches(item, path) || mayMatchBelow(item, path) ? uid : [],
      ),
      ...inside(path),
    ],
  };
}

export function bothWatchers(first: Watchers, second: Watchers): Watchers {
  return {
    looksInto: (dir) => first.looksInto(dir) || second.looksInto(dir),
    of: (path) => [...first.of(path), ...second.of(path)],
  };
}
