import { memoize } from '../util/memoize.js';
import { isPattern } from './paths.js';
import { type Segment, segmentsOf } from './segments.js';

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
export function patternTrie(items: Iterable<string>): (path: string) => Iterable<string> {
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
