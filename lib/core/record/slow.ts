import type { AppRecord } from './schema.js';

// A call that fails slowly holds a write slot all the while. So an Application with such calls is tried ever less
// often, and apart from the others. One that fails at once costs nobody anything.

export const SLOW_MS = 2000;
const FIRST_REST_MS = 5000;
const LONGEST_REST_MS = 120_000;

export function onSlowFailure<T extends Pick<AppRecord, 'slow'>>(record: T, now: number): T {
  const failures = (record.slow?.failures ?? 0) + 1;
  return {
    ...record,
    slow: { failures, retryAt: now + Math.min(FIRST_REST_MS * 2 ** (failures - 1), LONGEST_REST_MS) },
  };
}

export function isResting({ slow }: Pick<AppRecord, 'slow'>, now: number): boolean {
  return slow !== undefined && now < slow.retryAt;
}

export function withoutSlowness(record: AppRecord | undefined): AppRecord | undefined {
  return record?.slow ? { ...record, slow: undefined } : record;
}
