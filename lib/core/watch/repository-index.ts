import { z } from 'zod';
import { storedObject } from '../util/stored-object.js';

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

/** What the index takes from an Application's record. */
interface Served extends Pick<Indexed, 'uid' | 'app' | 'seenAt'> {
  sources: ({ repo: string; ref: string; paths: string[]; auto?: true } | null)[];
  refusal?: unknown;
}

/** The Applications that are served, by the repositories that they follow. */
export function byRepository<T extends Served>(records: T[]): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const record of records) {
    if (record.refusal) continue;
    for (const repo of new Set(record.sources.flatMap((source) => source?.repo ?? []))) {
      const group = groups.get(repo);
      if (group) group.push(record);
      else groups.set(repo, [record]);
    }
  }
  return groups;
}

/** Gives back `stored` itself if it is up to date. */
export function reindex(
  stored: RepositoryIndex | undefined,
  repo: string,
  records: Served[],
  now: number,
): RepositoryIndex {
  const known = new Map(stored?.apps.map((entry) => [entry.uid, entry]));
  const version = nextVersion(stored, now);
  const apps = records.map((record) => {
    const entry = known.get(record.uid);
    return entry?.seenAt === record.seenAt ? entry : entryOf(record, repo, version);
  });
  const same = stored && apps.length === known.size && apps.every(({ since }) => since !== version);
  return same ? stored : { v: 1, repo, version, apps };
}

/** As `reindex`, for some Applications alone. Those among them that no longer follow the repository leave it. */
export function withEntries(
  stored: RepositoryIndex | undefined,
  repo: string,
  records: Served[],
  now: number,
): RepositoryIndex | undefined {
  const entries = new Map(stored?.apps.map((entry) => [entry.uid, entry]));
  const version = nextVersion(stored, now);
  const news = records.filter(({ uid, seenAt }) => seenAt > (entries.get(uid)?.seenAt ?? 0));
  const left = news.filter(({ uid }) => entries.delete(uid));
  const joining = byRepository(news).get(repo) ?? [];
  for (const record of joining) entries.set(record.uid, entryOf(record, repo, version));
  return left.length + joining.length > 0 ? { v: 1, repo, version, apps: [...entries.values()] } : stored;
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
