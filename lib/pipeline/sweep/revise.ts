import { holdEvents, unserved } from '../../core/events.js';
import type { Problem } from '../../core/problem.js';
import { displacedEntry, logEntry } from '../../core/record/decision-log.js';
import type { AppRecord } from '../../core/record/schema.js';
import type { SweepContext } from '../context.js';
import { isSameValue, type Stored } from '../store/collection.js';
import { readListId } from '../store/store.js';

// Writing and dropping one record, with all that goes with it.

export type Change = (stored: AppRecord | undefined) => AppRecord;

export async function revise(
  context: SweepContext,
  known: Stored<AppRecord>,
  change: Change,
): Promise<Stored<AppRecord>> {
  const { records } = context.store;
  for (let stored = known; ; stored = await records.get(known.id)) {
    const before = stored.value;
    // Another sweep has seen this Application since we began, or a later release has.
    if (stored.newer || (before && before.seenAt !== known.value?.seenAt)) return stored;
    const after = change(before);
    if (after === before) return stored;

    const displaced = before && displacedEntry(before, after.target, context.clock.now());
    if (displaced) await context.report({ event: 'closing', entry: displaced, displaced: true });
    if (after.refusal) await context.report({ event: 'closing', entry: logEntry(after) });
    const written = await records.replace(stored, after);
    if (!written) continue;
    await dropReadLists(context, before, after);
    const ifNew = (field: 'refusal' | 'held' | 'caveat'): Problem | undefined =>
      isSameValue(after[field], before?.[field]) ? undefined : after[field];
    const problem = ifNew('refusal') ?? ifNew('held') ?? ifNew('caveat');
    if (problem) await context.report(unserved(after.app, problem));
    for (const event of holdEvents(before, after)) await context.report(event);
    return written;
  }
}

/** False if the record has changed meanwhile. */
export async function forget(context: SweepContext, stored: Stored<AppRecord>): Promise<boolean> {
  const displaced = stored.value && displacedEntry(stored.value, undefined, context.clock.now());
  if (displaced) await context.report({ event: 'closing', entry: displaced, displaced: true });
  await dropReadLists(context, stored.value, undefined);
  return context.store.records.remove(stored);
}

async function dropReadLists({ store }: SweepContext, before?: AppRecord, after?: AppRecord): Promise<void> {
  for (const [index, source] of before?.sources.entries() ?? []) {
    if (!before || !source?.auto || (after?.sources[index]?.auto && !after.refusal)) continue;
    await store.readLists.remove(await store.readLists.get(readListId(before.uid, index)));
  }
}
