import type { PushReport } from '../../core/status/commit-status.js';
import type { BaseContext } from '../context.js';
import { valuesOf } from '../store/collection.js';

/** The open commit statuses, without those whose repository is not to be posted to now. */
export async function reportsDue({ store, clock }: BaseContext): Promise<PushReport[]> {
  const reports = valuesOf(await store.reports.all());
  if (reports.length === 0) return [];
  const held = (await store.statusHolds.all()).filter(({ value }) => value && clock.now() < value.until);
  return reports.filter(({ repo }) => !held.some(({ id }) => id === repo));
}
