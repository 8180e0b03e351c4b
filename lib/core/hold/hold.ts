import { z } from 'zod';
import type { Problem } from '../problem.js';
import { ago, duration } from '../util/duration.js';
import { storedObject } from '../util/stored-object.js';

/** A person's stop on chosen Applications. Times are epoch milliseconds. */
export const holdSchema = storedObject({
  /** Changes when the hold is replaced. */
  id: z.string(),
  configMap: z.string(),
  by: z.string().optional(),
  reason: z.string().optional(),
  since: z.number(),
  until: z.number().optional(),
  /** Why its ConfigMap cannot be read. Such a hold has no end. */
  fault: z.string().optional(),
});

export type Hold = z.infer<typeof holdSchema>;

/** `by ana (incident 42)`, or nothing. */
export function whoAndWhy({ by, reason }: Pick<Hold, 'by' | 'reason'>): string {
  return `${by ? ` by ${by}` : ''}${reason ? ` (${reason})` : ''}`;
}

/** Completes "it was …". */
export function heldText(hold: Omit<Hold, 'id'>, now: number): string {
  const end = hold.until === undefined ? 'until "pathgate unhold"' : `for another ${duration(hold.until - now)}`;
  return `held ${ago(hold.since, now)}${whoAndWhy(hold)}, ${end}`;
}

export function unreadableHoldProblem({ configMap, fault }: Hold): Problem | undefined {
  if (fault === undefined) return undefined;
  return {
    code: 'hold-unreadable',
    message: `the hold in the ConfigMap ${configMap} cannot be read, so it holds with no end: ${fault}`,
    fix: `correct or delete the ConfigMap ${configMap}`,
  };
}
