import { z } from 'zod';
import { type Rollout, rolloutSchema } from '../rollout/rollout.js';
import type { Settings } from '../settings.js';
import { digest } from '../util/digest.js';
import { storedObject } from '../util/stored-object.js';
import { gapSchema, type Heartbeat } from './state.js';

/** Twice the longest interval between sweeps. What was found before a longer break is no longer worth reporting. */
const KEPT_MS = 2 * 60 * 60 * 1000;
const MARK_LENGTH = 12;

/** Where a sweep stopped, and what it had found by then. It is stored only if one invocation is not enough. */
export const bookmarkSchema = storedObject({
  v: z.literal(1),
  /** A digest of the settings. */
  settings: z.string(),
  startedAt: z.number(),
  stoppedAt: z.number(),
  /** As they were at the start, with the members found so far. Absent if they could not be listed. */
  rollouts: z.array(rolloutSchema).optional(),
  /** Those still to be listed, and where the list of the first goes on. */
  namespaces: z.array(z.string()),
  next: z.string().optional(),
  /** The records up to this UID have been pruned. */
  prunedTo: z.string().optional(),
  pruned: z.literal(true).optional(),
  /** The namespaces that could not be listed. */
  unlisted: z.array(gapSchema),
  /** The first few Applications that could not be taken in. */
  gaps: z.array(gapSchema),
  /** The `markOf` each record that stays. */
  marks: z.array(z.string()),
  /** The ids of their refs' cursors. */
  followed: z.array(z.string()),
  /** For the guard: the repositories of the Applications that it serves, and one of those on which to prove it. */
  repositories: z.array(z.string()).optional(),
  probe: z.string().optional(),
  gauges: z.record(z.string(), z.number()),
  /** Why this sweep cannot count as whole. */
  failure: z.string().optional(),
});

export type Bookmark = z.infer<typeof bookmarkSchema>;

export function newBookmark(settings: Settings, rollouts: Rollout[] | undefined, now: number): Bookmark {
  const found = { unlisted: [], gaps: [], marks: [], followed: [], gauges: {} };
  // Without the rollouts the cluster is not read, since an Application might then be let past its stages.
  const namespaces = rollouts ? [...settings.namespaces] : [];
  return { v: 1, settings: digest(settings), startedAt: now, stoppedAt: now, rollouts, namespaces, ...found };
}

/** Not if another sweep has ended since it began, as that of an earlier release may have. */
export function mayGoOn(bookmark: Bookmark, settings: Settings, last: Heartbeat | undefined, now: number): boolean {
  const isOvertaken = last !== undefined && last.at > bookmark.startedAt;
  return bookmark.settings === digest(settings) && now - bookmark.stoppedAt < KEPT_MS && !isOvertaken;
}

/** A third as long as a UID. It differs between sweeps, so two Applications cannot share one for long. */
export function markOf({ startedAt }: Bookmark, uid: string): string {
  return digest([startedAt, uid]).slice(0, MARK_LENGTH);
}
