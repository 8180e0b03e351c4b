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
  return {
    Applications: records.length + unreadable,
    ApplicationsWaiting: waiting.length,
    ApplicationsUnserved: records.filter((record) => problemOf(record, cursorOf) ?? record.caveat).length + unreadable,
    OldestWaitSeconds: Math.round((now - oldest) / 1000),
  };
}
