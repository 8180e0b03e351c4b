import { z } from 'zod';
import type { CommitStatus } from './ports.js';
import { isFailure, type Target } from './record.js';

/** A commit whose status is still to be posted or may still change. */
export const pushReportSchema = z.object({
  v: z.literal(1),
  repo: z.string(),
  commit: z.string(),
  delivery: z.string(),
  createdAt: z.number(),
  posted: z.enum(['pending', 'success', 'failure']).optional(),
});

/** The decisions that one push caused. */
export const pushSubjectsSchema = z.object({
  v: z.literal(1),
  /** How many Applications follow each tracked ref that moved to this commit. */
  following: z.record(z.string(), z.number()),
  decisions: z.array(z.object({ uid: z.string(), app: z.string(), number: z.number(), createdAt: z.number() })),
});

export type PushReport = z.infer<typeof pushReportSchema>;
export type PushSubjects = z.infer<typeof pushSubjectsSchema>;

export type Fate = 'pending' | 'failed' | 'synced' | 'refreshed' | 'unchanged' | 'superseded';

/** How a decision stands. Without a target, its Application has been deleted or switched off. */
export function fateOf(target: Pick<Target, 'end' | 'staging'> | undefined, inRollout: boolean): Fate {
  if (!target) return 'superseded';
  const { end, staging } = target;
  const staged = inRollout && staging && !staging.promoted ? staging : undefined;
  if (isFailure(end?.outcome) || staged?.failure !== undefined) return 'failed';
  if (!end || (staged && staged.passedAt === undefined)) return 'pending';
  if (end.outcome === 'synced' || end.outcome === 'superseded') return end.outcome;
  return end.outcome === 'compared' ? 'refreshed' : 'unchanged';
}

/** `blocked` says that a halted rollout holds some of the pending ones. */
export function statusOf(installation: string, fates: Fate[], total: number, blocked: boolean): CommitStatus {
  const context = installation === 'default' ? 'pathgate' : `pathgate/${installation}`;
  const count = (fate: Fate): number => fates.filter((other) => other === fate).length;
  const of = (part: number): string => `${part} of ${total} Application${total === 1 ? '' : 's'}`;
  const also = (...others: Fate[]): string =>
    others.map((fate) => (count(fate) > 0 ? `, ${count(fate)} ${fate}` : '')).join('');

  if (count('failed') > 0) {
    return { context, state: 'failure', description: `${of(count('failed'))} failed${also('synced', 'pending')}` };
  }
  if (blocked) return { context, state: 'failure', description: `${of(count('pending'))} held by a halted rollout` };
  if (count('pending') > 0) return { context, state: 'pending', description: `${of(fates.length)} affected` };
  const order: Fate[] = ['synced', 'refreshed', 'unchanged', 'superseded'];
  const [lead, ...rest] = order.filter((fate) => count(fate) > 0);
  return {
    context,
    state: 'success',
    description: lead ? `${of(count(lead))} ${lead}${also(...rest)}` : `${of(0)} affected`,
  };
}
