import { z } from 'zod';
import { memoize } from '../../common/collections.js';
import { problemSchema } from '../../common/errors.js';
import type { Stored } from '../../common/ports.js';
import { digest, storedObject } from '../../common/values.js';
import type { Push } from '../../git/events.js';
import { type Head, headSchema } from '../../git/refs.js';

/**
 * To find that an Application is over a limit can take a walk of a huge tree. So pushes skip these, and the sweep
 * tries them ever less often.
 */
const overLimitSchema = storedObject({
  uids: z.array(z.string()),
  /** Where they were last tried. */
  commit: z.string(),
  tries: z.number(),
  retryAt: z.number(),
});

/** How far plan has got with one tracked ref. With it, a push reads only the Applications whose paths it touches. */
export const cursorSchema = storedObject({
  v: z.literal(1),
  repo: z.string(),
  ref: z.string(),
  head: headSchema.optional(),
  /** Earlier heads, newest first. Reading one of them again may be a stale read. */
  recent: z.array(z.string()),
  /** Every Application is planned for one of these commits. More than one, or none, means that a run was cut short. */
  bases: z.array(z.string()),
  /** All its Applications have been planned for `head`. */
  settled: z.boolean(),
  /**
   * While it is not settled: the message group that has claimed it, absent for the sweep's. Null once that has let it
   * go.
   */
  lane: z.string().nullish(),
  /** Applications that entered the index up to this version have been planned. */
  indexVersion: z.number(),
  /** Applications that any commit may affect. Absent if they are too many to list. */
  always: z.array(z.string()).optional(),
  /** The Applications that are over a limit. */
  overLimit: overLimitSchema.optional(),
  /** The stamp of the paths that its `auto` sources had when it last settled. */
  inferred: z.string().optional(),
  /** A read was not known to be ahead. A read at this time or later is believed. */
  doubtUntil: z.number().optional(),
  problem: problemSchema.optional(),
});

export type Cursor = z.infer<typeof cursorSchema>;
export type CursorOf = (source: { repo: string; ref: string }) => Cursor | undefined;

/** How long GitHub's API is assumed to lag at most, when no delivery backs what it says. */
export const STALE_READ_MS = 8000;
const ANNOUNCED_REWIND_MS = 2000;
const RECENT_HEADS = 30;
const MOST_BASES = 8;
const MOST_ALWAYS = 2000;
/** Any more are tried at each push, like other Applications. */
const MOST_OVER_LIMIT = 2000;
const FIRST_BACK_OFF_MS = 30_000;
const LONGEST_BACK_OFF_MS = 600_000;

export function newCursor(repo: string, ref: string): Cursor {
  return { v: 1, repo, ref, recent: [], bases: [], settled: false, indexVersion: 0, always: [] };
}

/** Whether these deliveries lead from one head to the other by fast-forwards. */
export function fastForwards(pushes: Push[], from: Head, to: Head): boolean {
  const next = new Map(
    pushes.filter((push) => !push.forced && push.ref === to.name).map((push) => [push.before, push.after]),
  );
  let at: string | undefined = from.object;
  for (let steps = next.size; at !== undefined && at !== to.object && steps > 0; steps--) at = next.get(at);
  return at === to.object;
}

/** When to believe a head that is not ahead of the cursor's: a force-push and a stale read look the same at first. */
export function believeFrom(cursor: Cursor, read: Head, pushes: Push[], now: number): number {
  const announced = pushes.some(({ before, after }) => before === cursor.head?.object && after === read.object);
  return Math.min(
    cursor.doubtUntil ?? Number.POSITIVE_INFINITY,
    now + (announced ? ANNOUNCED_REWIND_MS : STALE_READ_MS),
  );
}

/**
 * The message group whose run may be planning this ref. Only that group can take the claim over: it gets one batch
 * at a time, so it alone knows that the run has ended.
 */
export function claimantOf({ head, settled, lane }: Cursor): { group: string | undefined } | undefined {
  return !head || settled || lane === null ? undefined : { group: lane };
}

/** Gives up the claim on an unsettled cursor, so that any group can go on with it. */
export function letGo(cursor: Cursor): Cursor {
  return claimantOf(cursor) ? { ...cursor, lane: null } : cursor;
}

/** The cursor once `read` is believed, and before any Application is planned for it. */
export function claim(cursor: Cursor, read: Head, group: string | undefined): Cursor {
  const left = cursor.head && cursor.head.commit !== read.commit ? [cursor.head.commit] : [];
  const recent = [...left, ...cursor.recent.filter((commit) => commit !== read.commit)].slice(0, RECENT_HEADS);
  const bases = cursor.bases.length === 0 ? [] : [...new Set([...cursor.bases, read.commit])];
  return {
    ...cursor,
    head: read,
    recent,
    bases: bases.length > MOST_BASES ? [] : bases,
    settled: false,
    lane: group,
    doubtUntil: undefined,
    problem: undefined,
  };
}

export function settle(claimed: Cursor, read: Head, indexVersion: number, always: string[] | undefined): Cursor {
  const listed = always && always.length <= MOST_ALWAYS ? always.toSorted() : undefined;
  return { ...claimed, bases: [read.commit], settled: true, lane: undefined, indexVersion, always: listed };
}

export type OverLimit = z.infer<typeof overLimitSchema>;

export function isWorthTrying(known: OverLimit | undefined, commit: string, now: number): known is OverLimit {
  return known !== undefined && known.commit !== commit && now >= known.retryAt;
}

export function afterTry(known: OverLimit, commit: string, now: number): OverLimit {
  const retryAt = now + Math.min(FIRST_BACK_OFF_MS * 2 ** known.tries, LONGEST_BACK_OFF_MS);
  return { ...known, commit, tries: known.tries + 1, retryAt };
}

/** `uids` are all that are over a limit, now that the ref is planned for `commit`. */
export function overLimitOf(known: OverLimit | undefined, uids: string[], commit: string): OverLimit | undefined {
  if (uids.length === 0) return undefined;
  return { commit, tries: 0, retryAt: 0, ...known, uids: uids.toSorted().slice(0, MOST_OVER_LIMIT) };
}

export function cursorId({ repo, ref }: { repo: string; ref: string }): string {
  return `${repo}#${digest(ref)}`;
}

export function cursorsIn(stored: Stored<Cursor>[]): CursorOf {
  const byId = new Map(stored.map(({ id, value }) => [id, value]));
  // Thousands of Applications share a few refs, and an id is a hash.
  const ids = new Map<string, string>();
  return (source) => byId.get(memoize(ids, `${source.repo} ${source.ref}`, () => cursorId(source)));
}
