import { z } from 'zod';
import { storedObject } from '../util/stored-object.js';

// Finding that an Application is over a limit can take a walk of a huge tree. So pushes pass over those that are known
// to be, and the sweep tries them ever less often.

export const OVER_LIMIT = 'over-limit';
/** Any more are tried at each push, like other Applications. */
const MOST_LISTED = 2000;
const FIRST_REST_MS = 30_000;
const LONGEST_REST_MS = 600_000;

export const overLimitSchema = storedObject({
  uids: z.array(z.string()),
  /** Where they were last tried. */
  commit: z.string(),
  tries: z.number(),
  retryAt: z.number(),
});

export type OverLimit = z.infer<typeof overLimitSchema>;

export function isWorthTrying(known: OverLimit | undefined, commit: string, now: number): known is OverLimit {
  return known !== undefined && known.commit !== commit && now >= known.retryAt;
}

export function afterTry(known: OverLimit, commit: string, now: number): OverLimit {
  const retryAt = now + Math.min(FIRST_REST_MS * 2 ** known.tries, LONGEST_REST_MS);
  return { ...known, commit, tries: known.tries + 1, retryAt };
}

/** `uids` are all that are over a limit, now that the ref is planned for `commit`. */
export function overLimitOf(known: OverLimit | undefined, uids: string[], commit: string): OverLimit | undefined {
  if (uids.length === 0) return undefined;
  return { commit, tries: 0, retryAt: 0, ...known, uids: uids.toSorted().slice(0, MOST_LISTED) };
}
