import { z } from 'zod';
import { storedObject } from '../common/values.js';
import { indexWatchers, type Watchers } from './watchers.js';

const indexed = storedObject({
  uid: z.string(),
  app: z.string(),
  seenAt: z.number(),
  /** The version of the index in which this entry last changed. */
  since: z.number(),
  sources: z.array(storedObject({ ref: z.string(), paths: z.array(z.string()), auto: z.literal(true).optional() })),
});

/** Who watches what in one repository: all that plan needs to find the Applications that a push may concern. */
export const indexSchema = storedObject({
  v: z.literal(1),
  repo: z.string(),
  version: z.number(),
  apps: z.array(indexed),
});

export type Indexed = z.infer<typeof indexed>;
export type RepositoryIndex = z.infer<typeof indexSchema>;

/** What the index takes from an Application's cache. */
export interface Served extends Pick<Indexed, 'uid' | 'app' | 'seenAt'> {
  sources: ({ repo: string; ref: string; paths: string[]; auto?: true } | null)[];
}

function isServedFrom({ sources }: Served, repo: string): boolean {
  return sources.some((source) => source?.repo === repo);
}

/** Whether the index must change for this Application. An entry with a later `seenAt` is newer, and stays. */
export function isOutdated(entry: Indexed | undefined, served: Served, repo: string): boolean {
  if (!entry) return isServedFrom(served, repo);
  return entry.seenAt < served.seenAt || (entry.seenAt === served.seenAt && !isServedFrom(served, repo));
}

/** Enters these Applications, and drops those among them that do not follow the repository. May give back `stored`. */
export function withEntries(
  stored: RepositoryIndex | undefined,
  repo: string,
  all: Served[],
  now: number,
): RepositoryIndex | undefined {
  const entries = new Map(stored?.apps.map((entry) => [entry.uid, entry]));
  const version = nextVersion(stored, now);
  const news = all.filter((served) => isOutdated(entries.get(served.uid), served, repo));
  for (const served of news) {
    if (isServedFrom(served, repo)) entries.set(served.uid, entryOf(served, repo, version));
    else entries.delete(served.uid);
  }
  return news.length > 0 ? { v: 1, repo, version, apps: [...entries.values()] } : stored;
}

/** From the clock, so that it still grows after a repository's index was dropped and made again. */
function nextVersion(stored: RepositoryIndex | undefined, now: number): number {
  return Math.max(now, (stored?.version ?? 0) + 1);
}

function entryOf({ uid, app, seenAt, sources }: Served, repo: string, since: number): Indexed {
  const here = sources.flatMap((source) =>
    source?.repo === repo ? { ref: source.ref, paths: source.paths, auto: source.auto } : [],
  );
  return { uid, app, seenAt, since, sources: here };
}

export interface Followers {
  apps: Indexed[];
  /** The UIDs of those with `auto`. */
  inferring: Set<string>;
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
    watchers: () => (watchers ??= indexWatchers(apps.map((app) => ({ uid: app.uid, paths: pathsOf(app) })))),
  };
}
