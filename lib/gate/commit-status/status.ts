// What a commit's status says, from the decisions that its push caused.

import { z } from 'zod';
import { ForbiddenError, UnavailableError } from '../../common/errors.js';
import { storedObject } from '../../common/values.js';
import type { CommitStatus } from '../../git/host.js';
import type { Staging } from '../rollout/stages.js';
import { type End, isFailure } from '../table/decisions.js';

/** How long after its push a commit's status is kept up to date. */
export const FOLLOWED_MS = 7 * 24 * 60 * 60 * 1000;

/** A commit whose status is still to be posted or may still change. */
export const pushReportSchema = storedObject({
  v: z.literal(1),
  repo: z.string(),
  commit: z.string(),
  delivery: z.string(),
  createdAt: z.number(),
  posted: z.enum(['pending', 'success', 'failure']).optional(),
  /** One run posts at a time, or a late `pending` could land on top of the result. */
  postingUntil: z.number().optional(),
});

/** The decisions that one push caused. */
export const pushSubjectsSchema = storedObject({
  v: z.literal(1),
  /** How many Applications follow each tracked ref that moved to this commit. */
  following: z.record(z.string(), z.number()),
  decisions: z.array(storedObject({ uid: z.string(), app: z.string(), number: z.number(), createdAt: z.number() })),
});

export type PushReport = z.infer<typeof pushReportSchema>;
export type PushSubjects = z.infer<typeof pushSubjectsSchema>;

/** `blocked` is pending behind another Application's failure. `halted` is a failure that an operator can still lift. */
export type Fate = 'pending' | 'blocked' | 'halted' | 'failed' | 'synced' | 'refreshed' | 'unchanged' | 'superseded';

/** How a decision stands. `staging` is present while a rollout has its Application's change in hand. */
export function fateOf(end: End | undefined, staging: Staging | undefined): Fate {
  const watched = staging && !staging.promoted;
  if (staging?.failure !== undefined) return watched ? 'halted' : 'failed';
  if (watched && staging.passedAt === undefined) return isFailure(end?.outcome) ? 'halted' : 'pending';
  if (!end) return 'pending';
  // It passes after a failure once a person has synced it by hand.
  if (isFailure(end.outcome)) return staging?.passedAt === undefined ? 'failed' : 'synced';
  if (end.outcome === 'synced' || end.outcome === 'superseded') return end.outcome;
  return end.outcome === 'compared' ? 'refreshed' : 'unchanged';
}

export function mayStillChange(fates: Fate[]): boolean {
  return fates.some((fate) => fate === 'pending' || fate === 'blocked' || fate === 'halted');
}

export function statusOf(installation: string, fates: Fate[], total: number): CommitStatus {
  const context = installation === 'default' ? 'pathgate' : `pathgate/${installation}`;
  const count = (...kinds: Fate[]): number => fates.filter((fate) => kinds.includes(fate)).length;
  const of = (part: number): string => `${part} of ${total} Application${total === 1 ? '' : 's'}`;
  const also = (...others: Fate[]): string =>
    others.map((fate) => (count(fate) > 0 ? `, ${count(fate)} ${fate}` : '')).join('');

  if (count('failed', 'halted') > 0) {
    const halt = count('halted') > 0 ? '; the rollout is halted' : '';
    return {
      context,
      state: 'failure',
      description: `${of(count('failed', 'halted'))} failed${also('synced')}${halt}`,
    };
  }
  if (count('blocked') > 0) {
    return { context, state: 'failure', description: `${of(count('blocked'))} held by a halted rollout` };
  }
  if (count('pending') > 0) return { context, state: 'pending', description: `${of(fates.length)} affected` };
  const order: Fate[] = ['synced', 'refreshed', 'unchanged', 'superseded'];
  const [lead, ...rest] = order.filter((fate) => count(fate) > 0);
  return {
    context,
    state: 'success',
    description: lead ? `${of(count(lead))} ${lead}${also(...rest)}` : `${of(0)} affected`,
  };
}

/**
 * Posting to a repository has failed. All its statuses wait, and one of them at a time finds out whether it works
 * again.
 */
export const statusBackOffSchema = storedObject({
  v: z.literal(1),
  since: z.number(),
  until: z.number(),
  /** It lasts until a person grants the right, unlike an outage or a rate limit. */
  refused: z.boolean(),
});

export type StatusBackOff = z.infer<typeof statusBackOffSchema>;

const SHORTEST_MS = { outage: 2000, refusal: 60_000 };
const LONGEST_MS = 30 * 60_000;

/** It waits as long as it has been failing, so each wait doubles. */
export function backOffAfter(error: unknown, before: StatusBackOff | undefined, now: number): StatusBackOff {
  const mayPass = error instanceof UnavailableError && !(error instanceof ForbiddenError);
  const since = before?.refused === !mayPass ? before.since : now;
  const askedMs = mayPass ? (error.retryAfterSeconds ?? 0) * 1000 : 0;
  const waitMs = Math.max(Math.min(now - since, LONGEST_MS), SHORTEST_MS[mayPass ? 'outage' : 'refusal'], askedMs);
  return { v: 1, since, until: now + waitMs, refused: !mayPass };
}
