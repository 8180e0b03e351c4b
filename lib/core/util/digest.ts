import { createHash } from 'node:crypto';

/** A 128-bit hash of a JSON value. Stored digests are compared across releases, so this must never change. */
export function digest(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 32);
}
