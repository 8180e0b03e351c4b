// Telling a broken webhook from bad luck. GitHub reports no failure to us, and anyone can send a wrong signature. What
// gives it away is that branches keep moving, and no delivery for their repository ever arrives.

import { z } from 'zod';
import type { Problem } from '../../common/errors.js';
import { storedObject } from '../../common/values.js';
import type { DeliveryRecord } from './record.js';

/** So many misses in a row, with no delivery in between, mean a broken webhook. */
export const MISSES = 3;
/** Misses closer together than this count as one, so that a short outage is one however busy the repository. */
const MISS_SPACING_MS = 10 * 60_000;
/** A delivery can come minutes after the sweep has found its push. */
const LATE_DELIVERY_MS = 5 * 60_000;

/** A repository whose pushes only the sweep finds. */
export const undeliveredSchema = storedObject({
  repo: z.string(),
  since: z.number(),
  renamedTo: z.string().optional(),
  /** It is public and nothing shows it to be the user's, so it may be one that can have no webhook. */
  isForeign: z.boolean(),
});

export type Undelivered = z.infer<typeof undeliveredSchema>;

export function isNewMiss(record: DeliveryRecord | undefined, now: number): boolean {
  const last = record?.missed?.at(-1);
  return last === undefined || now >= last + MISS_SPACING_MS;
}

/** The first misses are kept, by which it is judged, and the latest. */
export function withMiss(record: DeliveryRecord | undefined, now: number): DeliveryRecord & { missed: number[] } {
  return { ...record, v: 1, missed: [...(record?.missed ?? []).slice(0, MISSES), now] };
}

export function undeliveredOf(repo: string, record: DeliveryRecord | undefined, now: number): Undelivered | undefined {
  const { last, missed = [], described } = record ?? {};
  const [since, deciding] = [missed[0], missed[MISSES - 1]];
  if (since === undefined || deciding === undefined || now < deciding + LATE_DELIVERY_MS) return undefined;
  const renamedTo = described && described.name !== repo ? described.name : undefined;
  return { repo, since, renamedTo, isForeign: !last && described?.isOwn === false };
}

/** `isOnAws`: the cure names the stack's settings, and otherwise those of `serve`. */
export function webhookProblem({ renamedTo }: Pick<Undelivered, 'renamedTo'>, isOnAws: boolean): Omit<Problem, 'code'> {
  if (renamedTo) {
    return {
      message: `the repository is now ${renamedTo}, and GitHub delivers its pushes under that name`,
      fix: `put ${renamedTo} in repoURL`,
    };
  }
  const [address, doWithout] = isOnAws
    ? ["the stack's WebhookUrl and its secret", 'set webhookEndpoint to none']
    : ['the address of /webhook and GITHUB_WEBHOOK_SECRET', 'unset GITHUB_WEBHOOK_SECRET'];
  return {
    message: 'the webhook is missing or broken',
    fix: `give GitHub's webhook for push events ${address}, and redeliver a push; "pathgate check" says what is wrong. To go without a webhook, ${doWithout}`,
  };
}
