import { memoize, rangeOf, startingWith } from '../common/collections.js';
import { isPattern, mayMatchBelow, pathMatches, type Segment, segmentsOf } from './paths.js';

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

interface Branch {
  /** The patterns that end here, and those that cannot be followed further name by name. */
  items: string[];
  /** By the text of the next segment. */
  next?: Map<string, Branch>;
  /** Of `next`, those with a wildcard: by the lengths of their prefix and suffix, and then by these. */
  wild?: Map<string, Shape>;
}

interface Shape {
  start: number;
  end: number;
  byEnds: Map<string, { segment: Segment; branch: Branch }[]>;
}

/** Gives the patterns that may match a path or something under it, and a few more, without trying the others. */
function patternTrie(items: Iterable<string>): (path: string) => Iterable<string> {
  const root: Branch = { items: [] };
  for (const item of items)
    (segmentsOf(item.replace(/\/$/, '')) ?? plainStart(item)).reduce(grow, root).items.push(item);

  return function* (path) {
    let reached = [root];
    for (const name of path === '' ? [] : path.split('/')) {
      for (const branch of reached) yield* branch.items;
      reached = reached.flatMap((branch) => [...follow(branch, name)]);
    }
    for (const branch of reached) yield* allUnder(branch);
  };
}

function plainStart(item: string): Segment[] {
  const names = item.split('/');
  return names.slice(0, names.findIndex(isPattern)).flatMap((name) => segmentsOf(name) ?? []);
}

function grow(from: Branch, segment: Segment): Branch {
  from.next ??= new Map();
  return memoize(from.next, segment.text, () => {
    const branch: Branch = { items: [] };
    if (!segment.isPattern) return branch;
    const { prefix, suffix } = segment;
    const [start, end] = [prefix.length, suffix.length];
    from.wild ??= new Map();
    const { byEnds } = memoize(from.wild, `${start} ${end}`, (): Shape => ({ start, end, byEnds: new Map() }));
    memoize(byEnds, prefix + suffix, () => []).push({ segment, branch });
    return branch;
  });
}

function follow({ next, wild }: Branch, name: string): Set<Branch> {
  // A pattern also stands for the directory of that very name.
  const same = next?.get(name);
  const found = new Set(same ? [same] : []);
  for (const { start, end, byEnds } of wild?.values() ?? []) {
    const alike = byEnds.get(name.slice(0, start) + name.slice(name.length - end)) ?? [];
    for (const { segment, branch } of alike) if (segment.mayTake(name)) found.add(branch);
  }
  return found;
}

/** Not by recursion, since a pattern can have thousands of segments. */
function* allUnder(branch: Branch): Generator<string> {
  const pending = [[branch].values() as Iterator<Branch>];
  for (let top = pending.at(-1); top; top = pending.at(-1)) {
    const { done, value } = top.next();
    if (done) {
      pending.pop();
      continue;
    }
    yield* value.items;
    if (value.next) pending.push(value.next.values());
  }
}

const backwards = (text: string): string => text.split('').reverse().join('');

/** Finds the names that a pattern may take by how it starts or ends, whichever leaves fewer to try. */
export function nameIndex(names: Iterable<string>): (segment: Segment) => string[] {
  const sorted = [...names].sort();
  let reversed: string[] | undefined;

  return ({ prefix, suffix, mayTake }) => {
    const [start, end] = rangeOf(sorted, prefix);
    if (suffix !== '' && end - start > 1) {
      reversed ??= sorted.map(backwards).sort();
      const [first, last] = rangeOf(reversed, backwards(suffix));
      if (last - first < end - start) return reversed.slice(first, last).map(backwards).filter(mayTake);
    }
    return sorted.slice(start, end).filter(mayTake);
  };
}
