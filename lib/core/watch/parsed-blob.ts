import { z } from 'zod';
import { storedObject } from '../util/stored-object.js';

/** What one parser made of one blob. */
export const parsedBlobSchema = storedObject({ v: z.literal(1), result: z.unknown() });

export type ParsedBlob = z.infer<typeof parsedBlobSchema>;

const YEAR_SECONDS = 365 * 24 * 60 * 60;

/** After one to two years, so that what one first pass stored does not all go on one day. */
export function expiryOf(sha: string, now: number): number {
  return Math.floor(now / 1000 + YEAR_SECONDS * (1 + Number.parseInt(sha.slice(0, 2), 16) / 256));
}
