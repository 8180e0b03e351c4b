import { z } from 'zod';
import { storedObject } from '../util/stored-object.js';

/** The part of GitHub's hourly allowance that only pushes may spend. */
export const PUSH_RESERVE = 0.2;
/** GitHub renews the allowance within this time. */
export const RESERVE_LASTS_MS = 60 * 60 * 1000;

/** The sweep's look at a repository has stopped, since only the reserve is left. */
export const reserveSchema = storedObject({ v: z.literal(1), at: z.number(), limit: z.number() });

export type Reserve = z.infer<typeof reserveSchema>;

export function isCurrent(reserve: Reserve | undefined, now: number): boolean {
  return reserve !== undefined && now < reserve.at + RESERVE_LASTS_MS;
}
