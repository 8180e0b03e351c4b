import type { FollowUp } from '../../core/follow-up.js';
import { FIRST_PASS } from '../../core/watch/inferred.js';
import type { PlanContext } from '../context.js';
import { inBackground } from './hints.js';
import { storeInferred } from './inferred-paths.js';
import type { RefRead } from './read-ref.js';
import type { Planned } from './targets.js';

interface Concluded {
  /** These two are for the cursor. */
  stamp?: string;
  resumeAt?: number;
  /** The next run of the first pass. */
  followUp?: FollowUp;
}

/** Stores what a run has found of one ref's `auto` sources, and says how the first pass goes on. */
export async function concludeInferred(
  context: PlanContext,
  found: RefRead,
  candidates: Set<string>,
  { inferred, calls }: Planned,
): Promise<Concluded> {
  const { repo, ref, cursor, followers } = found;
  // A candidate that was not read, for a limit or for want of a record, comes back by another way.
  const blank = [...candidates].map((uid) => ({ uid, paths: [] }));
  const apps = [...new Map([...blank, ...(inferred.get(ref) ?? [])].map((app) => [app.uid, app])).values()];
  const { stamp, unread } = await storeInferred(context, cursor, found.inferred, apps, followers.inferring);
  const before = found.inferred.unread.length;
  const hasGoneOn = unread + before > 0 && (calls > 0 || unread !== before);
  if (hasGoneOn) await context.report({ event: 'first pass', repo, ref, calls, left: unread });
  if (unread === 0) return { stamp };
  // One that gets nowhere is left to the sweep.
  if (!hasGoneOn) return { stamp, resumeAt: cursor.resumeAt };

  const now = context.clock.now();
  const resumeAt = Math.max(now + calls * FIRST_PASS.msPerCall, cursor.resumeAt ?? 0);
  return { stamp, resumeAt, followUp: { wake: inBackground(found), inSeconds: Math.ceil((resumeAt - now) / 1000) } };
}
