// On AWS, one invocation may not get through a large fleet. It stores a checkpoint, and the next goes on from there.

import { z } from 'zod';
import type { Settings } from '../../common/settings.js';
import { digest, storedObject } from '../../common/values.js';
import { findingsSchema, gapSchema, noFindings, type SweepReport } from './report.js';

/** Twice the longest interval between sweeps. What was found before a longer break is not worth reporting. */
const KEPT_MS = 2 * 60 * 60 * 1000;
const MARK_LENGTH = 12;

export const checkpointSchema = storedObject({
  v: z.literal(1),
  /** A digest of the settings. */
  settings: z.string(),
  startedAt: z.number(),
  stoppedAt: z.number(),
  /** Those still to be listed, and the continue token of the first. */
  namespaces: z.array(z.string()),
  next: z.string().optional(),
  /** The namespaces that could not be listed. */
  unlisted: z.array(gapSchema),
  /** The `markOf` each Application that has been met, and has a cache. */
  marks: z.array(z.string()),
  /** For the guard: the repositories of the Applications that it serves, and one of those on which to prove it. */
  repositories: z.array(z.string()),
  probe: z.string().optional(),
  gauges: z.record(z.string(), z.number()),
  /** One of an earlier release lacks these, so its sweep starts afresh. */
  findings: findingsSchema,
  /** Why this sweep cannot count as whole. */
  failure: z.string().optional(),
});

export type Checkpoint = z.infer<typeof checkpointSchema>;

/** Goes on from `stored`, unless that is old or another sweep has ended since it began. */
export function startFrom(
  stored: Checkpoint | undefined,
  settings: Settings,
  last: SweepReport | undefined,
  now: number,
): Checkpoint {
  const isUsable =
    stored?.settings === digest(settings) && now - stored.stoppedAt < KEPT_MS && (last?.at ?? 0) <= stored.startedAt;
  if (isUsable) return structuredClone(stored);
  const found = { unlisted: [], marks: [], repositories: [], gauges: {}, findings: noFindings() };
  return {
    v: 1,
    settings: digest(settings),
    startedAt: now,
    stoppedAt: now,
    namespaces: [...settings.namespaces],
    ...found,
  };
}

/** Stands for a UID, at a third of its length. It differs between sweeps, so a collision does not last. */
export function markOf({ startedAt }: Checkpoint, uid: string): string {
  return digest([startedAt, uid]).slice(0, MARK_LENGTH);
}
