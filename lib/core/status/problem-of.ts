import type { Problem } from '../problem.js';
import type { AppRecord } from '../record/schema.js';
import type { CursorOf } from '../watch/cursor.js';

/** What keeps an Application from being served, if anything. */
export function problemOf(record: AppRecord, cursorOf: CursorOf): Problem | undefined {
  const { end } = record.target;
  const refused =
    end?.outcome === 'refused' ? { code: 'refused', message: end.message, fix: end.fix ?? '' } : undefined;
  const ofRef = record.sources.map((source) => source && cursorOf(source)?.problem).find(Boolean);
  return record.refusal ?? record.problem ?? ofRef ?? record.held ?? refused;
}
