import type { Blocker } from '../blockers.js';
import type { MetricName } from '../ports.js';
import type { AppRecord } from '../record/schema.js';
import type { CursorOf } from '../watch/cursor.js';
import { problemOf } from './problem-of.js';

export type Gauges = Partial<Record<MetricName, number>>;

/** What the alarms watch of the fleet. `unreadable` counts records that this release cannot read. */
export function gaugesOf(
  records: AppRecord[],
  unreadable: number,
  cursorOf: CursorOf,
  blocked: (record: AppRecord) => Blocker | undefined,
  now: number,
): Gauges {
  const waiting = records.filter(({ target }) => !target.end);
  const oldest = waiting
    .filter((record) => !blocked(record)?.intended)
    .reduce((since, { target }) => Math.min(since, target.staging?.admittedAt ?? target.createdAt), now);
  const holds = records.flatMap(({ hold }) => hold ?? []);
  // One that has an end cannot be forgotten.
  const heldSince = holds.reduce((first, { since, until }) => (until ? first : Math.min(first, since)), now);
  return {
    Applications: records.length + unreadable,
    ApplicationsWaiting: waiting.length,
    ApplicationsUnserved:
      records.filter((record) => problemOf(record, cursorOf) ?? record.caveat ?? record.hold?.fault).length +
      unreadable,
    OldestWaitSeconds: Math.round((now - oldest) / 1000),
    ApplicationsHeld: holds.length,
    OldestHoldSeconds: Math.round((now - heldSince) / 1000),
  };
}

export const NO_APPLICATIONS = gaugesOf(
  [],
  0,
  () => undefined,
  () => undefined,
  0,
);

/** Of two parts of the fleet together. */
export function addGauges(first: Gauges, second: Gauges): Gauges {
  const sum = { ...first };
  for (const [name, value] of Object.entries(second) as [MetricName, number][]) {
    sum[name] = name.startsWith('Oldest') ? Math.max(sum[name] ?? 0, value) : (sum[name] ?? 0) + value;
  }
  return sum;
}
