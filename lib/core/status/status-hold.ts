import { z } from 'zod';
import { ForbiddenError, UnavailableError } from '../errors.js';
import { storedObject } from '../util/stored-object.js';

/** Posting to a repository has failed. All its statuses wait, and one of them at a time finds out whether it works again. */
export const statusHoldSchema = storedObject({
  v: z.literal(1),
  since: z.number(),
  until: z.number(),
  /** It takes a person, unlike an outage or a rate limit. */
  refused: z.boolean(),
});

export type StatusHold = z.infer<typeof statusHoldSchema>;

const SHORTEST_MS = { outage: 2000, refusal: 60_000 };
const LONGEST_MS = 30 * 60_000;

/** It waits as long as it has been failing, so each wait doubles. */
export function holdAfter(error: unknown, before: StatusHold | undefined, now: number): StatusHold {
  const mayPass = error instanceof UnavailableError && !(error instanceof ForbiddenError);
  const since = before?.refused === !mayPass ? before.since : now;
  const askedMs = mayPass ? (error.retryAfterSeconds ?? 0) * 1000 : 0;
  const waitMs = Math.max(Math.min(now - since, LONGEST_MS), SHORTEST_MS[mayPass ? 'outage' : 'refusal'], askedMs);
  return { v: 1, since, until: now + waitMs, refused: !mayPass };
}
