import { z } from 'zod';
import type { Push } from '../messages.js';
import { problemSchema } from '../problem.js';
import { storedObject } from '../util/stored-object.js';
import { overLimitSchema } from './over-limit.js';

const head = storedObject({
  /** The full name that the tracked ref resolved to. */
  name: z.string(),
  /** What the ref points at, which for an annotated tag is not the commit. */
  object: z.string(),
  commit: z.string(),
});

/** How far plan has got with one tracked ref. It lets a push look only at the Applications whose paths it touches. */
export const cursorSchema = storedObject({
  v: z.literal(1),
  repo: z.string(),
  ref: z.string(),
  head: head.optional(),
  /** Earlier heads, newest first. Reading one of them again may be a stale read. */
  recent: z.array(z.string()),
  /** Every Application is planned for one of these commits. More than one, or none, means that a run was cut short. */
  bases: z.array(z.string()),
  settled: z.boolean(),
  /** While it is not settled: the lane that has claimed it, absent for the sweep's. Null once that has let it go. */
  lane: z.string().nullish(),
  /** Applications that entered the index up to this version have been planned. */
  indexVersion: z.number(),
  /** Applications that any commit may affect. Absent if they are too many to list. */
  always: z.array(z.string()).optional(),
  overLimit: overLimitSchema.optional(),
  /** The stamp of the paths that its `auto` sources had when it last settled. */
  inferred: z.string().optional(),
  /** The first pass rests until then. */
  resumeAt: z.number().optional(),
  /** A read was not known to be ahead. A read at this time or later is believed. */
  doubtUntil: z.number().optional(),
  problem: problemSchema.optional(),
});

export type Head = z.infer<typeof head>;
export type Cursor = z.infer<typeof cursorSchema>;
export type CursorOf = (source: { repo: string; ref: string }) => Cursor | undefined;

/** The one problem of a ref that passes by itself. */
export const GITHUB_UNAVAILABLE = 'github-unavailable';

/** How long GitHub's API is assumed to lag at most, when no delivery backs what it says. */
export const STALE_READ_MS = 8000;
const ANNOUNCED_REWIND_MS = 2000;
const RECENT_HEADS = 30;
const MOST_BASES = 8;
const MOST_ALWAYS = 2000;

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
 * The lane whose run may be writing targets for this ref. Only that lane can take the claim over: its queue group hands
 * out one batch at a time, so it alone knows that the run has ended.
 */
export function ownerOf({ head, settled, lane }: Cursor): { lane: string | undefined } | undefined {
  return !head || settled || lane === null ? undefined : { lane };
}

/** Unsettled as it is, for any lane to go on with. */
export function letGo(cursor: Cursor): Cursor {
  return ownerOf(cursor) ? { ...cursor, lane: null } : cursor;
}

/** The cursor once `read` is believed, and before any target is written for it. */
export function claim(cursor: Cursor, read: Head, lane: string | undefined): Cursor {
  const left = cursor.head && cursor.head.commit !== read.commit ? [cursor.head.commit] : [];
  const recent = [...left, ...cursor.recent.filter((commit) => commit !== read.commit)].slice(0, RECENT_HEADS);
  const bases = cursor.bases.length === 0 ? [] : [...new Set([...cursor.bases, read.commit])];
  return {
    ...cursor,
    head: read,
    recent,
    bases: bases.length > MOST_BASES ? [] : bases,
    settled: false,
    lane,
    doubtUntil: undefined,
    problem: undefined,
  };
}

export function settle(claimed: Cursor, read: Head, indexVersion: number, always: string[] | undefined): Cursor {
  const listed = always && always.length <= MOST_ALWAYS ? always.toSorted() : undefined;
  return { ...claimed, bases: [read.commit], settled: true, lane: undefined, indexVersion, always: listed };
}
