import { randomUUID } from 'node:crypto';
import { problemOf } from '../../core/blockers.js';
import { messageOf } from '../../core/errors.js';
import { type Message, startChain } from '../../core/messages.js';
import { type AppRecord, awaitsItsStage } from '../../core/record/schema.js';
import type { Cursor } from '../../core/watch/cursor.js';
import type { SweepContext } from '../context.js';
import { applyMessageFor, rolloutMessages, send } from '../outbox.js';
import { CONTROL_ID, cursorId, HEARTBEAT_ID, stateOf, valuesOf } from '../store/store.js';
import { listRollouts, pruneCursors, storeIndexes, storeRollouts } from './indexes.js';
import { readFleet } from './records.js';

/**
 * Reads the fleet into the table, and queues a look at every repository and at everything unfinished.
 * It does all that it can before it throws for what it could not.
 */
export async function sweep(context: SweepContext): Promise<void> {
  const state = stateOf(context.table);
  const chain = startChain(`sweep-${randomUUID()}`);
  const errors: unknown[] = [];
  const rollouts = await listRollouts(context).catch((error: unknown) => void errors.push(error));
  const fleet = await readFleet(context, rollouts);
  errors.push(...fleet.errors);
  const records = valuesOf([...fleet.records.values()]);

  if (rollouts) await storeRollouts(context, rollouts, records);
  const repos = await storeIndexes(context, records);
  const cursors = await pruneCursors(context, records);
  const stopped = (await state.rolloutStates.all()).filter(({ value }) => value?.halted ?? value?.doubt);
  const halted = stopped.filter(({ value }) => value?.halted !== undefined);
  const staged = records.filter(({ target }) => target.staging && !target.staging.retired);
  const reports = valuesOf(await state.reports.all());

  await send(context, [
    ...repos.map((repo): Message => ({ ...chain, kind: 'hint', repo })),
    ...records
      .filter(({ uid }) => fleet.unfinished.has(uid))
      .map((record): Message => ({ ...applyMessageFor(record, chain), swept: true })),
    ...rolloutMessages(staged, chain),
    ...stopped.map(({ id }): Message => ({ ...chain, kind: 'rollout', name: id })),
    ...reports.map(
      ({ repo, commit, delivery }): Message => ({ ...chain, kind: 'status', delivery, repo, commit, swept: true }),
    ),
  ]);

  context.metrics.record('RolloutsHalted', halted.length);
  await measure(context, records, cursors, fleet.records.size - records.length);
  for (const cause of new Set(errors.map(messageOf)))
    context.log.error('the sweep is incomplete', { delivery: chain.delivery, cause });
  if (errors.length > 0) throw errors[0];
  const { dryRun, namespaces, selector, defaultMode, githubServerUrl } = context.settings;
  const scope = { namespaces, selector, defaultMode, githubServerUrl };
  const at = context.clock.now();
  await state.heartbeat.update(HEARTBEAT_ID, (last) => ({ v: 1, at, afterMs: last && at - last.at, dryRun, scope }));
  context.metrics.record('SweepsCompleted', 1);
}

async function measure(
  context: SweepContext,
  records: AppRecord[],
  cursors: Map<string, Cursor | undefined>,
  unreadable: number,
): Promise<void> {
  const { metrics, clock, settings, table } = context;
  const troubled = [...cursors.values()].some((cursor) => cursor?.problem);
  const unserved = records.filter((record) =>
    problemOf(record, (source) => (troubled ? cursors.get(cursorId(source)) : undefined)),
  );
  const waiting = records.filter(({ target }) => !target.end);
  // Waiting for a stage or for the end of a dry run is what was asked for.
  const overdue = settings.dryRun ? [] : waiting.filter((record) => !awaitsItsStage(record));
  const now = clock.now();
  const oldest = overdue.reduce(
    (since, { target }) => Math.min(since, target.staging?.admittedAt ?? target.createdAt),
    now,
  );

  metrics.record('Applications', records.length + unreadable);
  metrics.record('ApplicationsWaiting', waiting.length);
  metrics.record('ApplicationsUnserved', unserved.length + unreadable);
  metrics.record('OldestWaitSeconds', Math.round((now - oldest) / 1000));
  metrics.record('Paused', (await stateOf(table).control.get(CONTROL_ID)).value?.paused ? 1 : 0);
}
