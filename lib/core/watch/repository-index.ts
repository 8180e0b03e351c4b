import { z } from 'zod';
import { storedObject } from '../util/stored-object.js';

const indexed = storedObject({
  uid: z.string(),
  app: z.string(),
  seenAt: z.number(),
  /** The version of the index in which this entry last changed. */
  since: z.number(),
  /** It has a cache, and no record. */
  guarded: z.literal(true).optional(),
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
export interface Served extends Pick<Indexed, 'uid' | 'app' | 'seenAt' | 'guarded'> {
  sources: ({ repo: string; ref: string; paths: string[]; auto?: true } | null)[];
  refusal?: unknown;
}

function isServedFrom({ sources, refusal }: Served, repo: string): boolean {
  return !refusal && sources.some((source) => source?.repo === repo);
}

/** Whether the index must change for this record. An entry that is ahead of the record is from a later look. */
export function isOutdated(entry: Indexed | undefined, record: Served, repo: string): boolean {
  if (!entry) return isServedFrom(record, repo);
  return entry.seenAt < record.seenAt || (entry.seenAt === record.seenAt && !isServedFrom(record, repo));
}

/** Enters these Applications, and drops those among them that no longer follow the repository. May give back `stored`. */
export function withEntries(
  stored: RepositoryIndex | undefined,
  repo: string,
  records: Served[],
  now: number,
): RepositoryIndex | undefined {
  const entries = new Map(stored?.apps.map((entry) => [entry.uid, entry]));
  const version = nextVersion(stored, now);
  const news = records.filter((record) => isOutdated(entries.get(record.uid), record, repo));
  for (const record of news) {
    if (isServedFrom(record, repo)) entries.set(record.uid, entryOf(record, repo, version));
    else entries.delete(record.uid);
  }
  return news.length > 0 ? { v: 1, repo, version, apps: [...entries.values()] } : stored;
}

/** From the clock, so that it still grows after a repository's index was dropped and made again. */
function nextVersion(stored: RepositoryIndex | undefined, now: number): number {
  return Math.max(now, (stored?.version ?? 0) + 1);
}

function entryOf({ uid, app, seenAt, sources, guarded }: Served, repo: string, since: number): Indexed {
  const here = sources.flatMap((source) =>
    source?.repo === repo ? { ref: source.ref, paths: source.paths, auto: source.auto } : [],
  );
  return { uid, app, seenAt, since, sources: here, ...(guarded && { guarded }) };
}
