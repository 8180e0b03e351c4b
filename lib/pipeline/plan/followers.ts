import type { Indexed, RepositoryIndex } from '../../core/watch/repository-index.js';
import { indexWatchers, type Watchers } from '../../core/watch/watchers.js';

export interface Followers {
  apps: Indexed[];
  /** The UIDs of those with `auto`. */
  inferring: Set<string>;
  /** The UIDs of those under the guard. */
  guarded: Set<string>;
  /** Of the sources without `auto`. */
  watchers(): Watchers;
}

const followersByIndex = new WeakMap<RepositoryIndex, Map<string, Followers>>();

/** The index by tracked ref, worked out once for each version of it. */
export function followersOf(index: RepositoryIndex): Map<string, Followers> {
  const known = followersByIndex.get(index);
  if (known) return known;
  const byRef = new Map<string, Followers>();
  for (const app of index.apps) {
    for (const ref of new Set(app.sources.map((source) => source.ref))) {
      const followers = byRef.get(ref) ?? newFollowers(ref);
      followers.apps.push(app);
      if (app.sources.some((source) => source.ref === ref && source.auto)) followers.inferring.add(app.uid);
      if (app.guarded) followers.guarded.add(app.uid);
      byRef.set(ref, followers);
    }
  }
  followersByIndex.set(index, byRef);
  return byRef;
}

function newFollowers(ref: string): Followers {
  const apps: Indexed[] = [];
  let watchers: Watchers | undefined;
  const pathsOf = ({ sources }: Indexed): string[] =>
    sources.flatMap((source) => (source.ref === ref && !source.auto ? source.paths : []));
  return {
    apps,
    inferring: new Set(),
    guarded: new Set(),
    watchers: () => (watchers ??= indexWatchers(apps.map((app) => ({ uid: app.uid, paths: pathsOf(app) })))),
  };
}
