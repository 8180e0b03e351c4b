import type { Blocker } from '../blockers.js';
import type { MetricName } from '../ports.js';
import type { AppRecord } from '../record/schema.js';
import type { CursorOf } from '../watch/cursor.js';
import { problemOf } from './problem-of.js';

/** What the alarms watch of the fleet. `unreadable` counts records that this release cannot read. */
export function gaugesOf(
  records: AppRecord[],
  unreadable: number,
  cursorOf: CursorOf,
  blocked: (record: AppRecord) => Blocker | undefined,
  now: number,
): Partial<Record<MetricName, number>> {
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
