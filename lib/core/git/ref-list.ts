import { LRUCache } from 'lru-cache';
import { digest } from '../util/digest.js';
import { memoize } from '../util/memoize.js';
import { startingWith } from '../util/sorted.js';
import type { NamedRef } from './objects.js';
import { partsOf, TAGS } from './refs.js';
import { highestOf, type Ranking, rankingOf } from './semver.js';

/** A listing of refs, which answers many questions without being gone through for each. */
export interface RefList {
  get(name: string): NamedRef | undefined;
  /** The highest tag in the range. */
  highest(tracked: string): NamedRef | undefined;
}

const CACHED_VERSIONS = 200_000;

/** By the hash of the names, since tags seldom change between two sweeps. */
const rankings = new LRUCache<string, Ranking>({
  maxSize: CACHED_VERSIONS,
  sizeCalculation: ({ all }) => all.length + 10,
});

export function refListOf(refs: NamedRef[]): RefList {
  const byName = new Map(refs.map((ref) => [ref.name, ref]));
  const byPrefix = new Map<string, Ranking>();
  let names: string[] | undefined;

  function rank(start: string): Ranking {
    names ??= [...byName.keys()].sort();
    const versions = startingWith(names, start).map((name) => name.slice(start.length));
    return memoize<string, Ranking>(rankings, digest(versions), () => rankingOf(versions));
  }

  return {
    get: (name) => byName.get(name),
    highest(tracked) {
      const { revision, prefix } = partsOf(tracked);
      const start = TAGS + prefix;
      const best = highestOf(
        revision,
        memoize(byPrefix, start, () => rank(start)),
      );
      return best === undefined ? undefined : byName.get(start + best);
    },
  };
}
