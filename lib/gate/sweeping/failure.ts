// Why the latest sweep failed. A sweep that fails stores no report, so this is all that `status` has to go by.

import { z } from 'zod';
import { clipped } from '../../common/text.js';
import { storedObject } from '../../common/values.js';

const CAUSES_KEPT = 3;

/** It is over once there is a later report. */
export const sweepFailureSchema = storedObject({
  v: z.literal(1),
  at: z.number(),
  /** The time between sweeps. */
  intervalMs: z.number(),
  /** The errors' own words, which have the cure. */
  causes: z.array(z.string()),
});

export type SweepFailure = z.infer<typeof sweepFailureSchema>;

export function sweepFailure(causes: string[], at: number, intervalMs: number): SweepFailure {
  return { v: 1, at, intervalMs, causes: causes.slice(0, CAUSES_KEPT).map((cause) => clipped(cause, 1000)) };
}
