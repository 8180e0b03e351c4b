import { randomUUID } from 'node:crypto';
import { type Blocker, blockerOf } from '../../core/blockers.js';
import { messageOf } from '../../core/errors.js';
import { applyMessageFor, type Message, rolloutMessages, startChain, statusMessages } from '../../core/messages.js';
import type { AppRecord } from '../../core/record/schema.js';
import { gaugesOf } from '../../core/status/gauges.js';
import { byRepository } from '../../core/watch/repository-index.js';
import type { SweepContext } from '../context.js';
import { valuesOf } from '../store/collection.js';
import { cursorsIn, HEARTBEAT_ID, readPause } from '../store/store.js';
import { listRollouts, pruneCursors, storeIndexes, storeRollouts } from './indexes.js';
import { sweepRecords } from './records.js';
import type { Tolerate } from './tolerate.js';

/**
 * Reads the fleet into the table, and queues a look at every repository and at everything unfinished.
 * It does all that it can before it throws for what it could not.
 */
export async function sweep(context: SweepContext): Promise<void> {
  const { store, outbox, report, settings, clock } = context;
  const chain = startChain(`sweep-${randomUUID()}`);
  const errors: unknown[] = [];
  const tolerate: Tolerate = (error) => void errors.push(error);

  const rollouts = await listRollouts(context).catch(tolerate);
  const swept = await sweepRecords(context, rollouts, tolerate);
  const stored = [...swept.records.values()];
  const records = valuesOf(stored);
  const followers = byRepository(records);
  if (rollouts) await storeRollouts(context, rollouts, stored, tolerate).catch(tolerate);
  await storeIndexes(context, followers, tolerate).catch(tolerate);
  await outbox.send([...followers.keys()].map((repo) => ({ ...chain, kind: 'hint', repo }))).catch(tolerate);

  const cursors = (await pruneCursors(context, records, tolerate).catch(tolerate)) ?? [];
  const states = await store.rolloutStates.all().catch(tolerate);
  const stopped = states?.filter(({ value }) => value?.halted ?? value?.doubt) ?? [];
  const staged = records.filter(({ target }) => target.staging && !target.staging.retired);
  const messages: Message[] = [
    ...records
      .filter(({ uid }) => swept.unfinished.has(uid))
      .map((record): Message => ({ ...applyMessageFor(record, chain), swept: true })),
    ...rolloutMessages(staged, chain),
    ...stopped.map(({ id }): Message => ({ ...chain, kind: 'rollout', name: id })),
    ...statusMessages(valuesOf((await store.reports.all().catch(tolerate)) ?? []), chain),
  ];
  await outbox.send(messages).catch(tolerate);

  const pause = await readPause(store).catch(tolerate);
  const facts = { now: clock.now(), dryRun: settings.dryRun };
  const blocked = (record: AppRecord): Blocker | undefined =>
    swept.blockers.has(record.uid) ? swept.blockers.get(record.uid) : blockerOf(record, facts);
  const gauges = {
    ...gaugesOf(records, stored.length - records.length, cursorsIn(cursors), blocked, facts.now),
    ...(states && { RolloutsHalted: stopped.filter(({ value }) => value?.halted !== undefined).length }),
    ...(pause && { Paused: Number(pause.paused) }),
  };
  await report({ event: 'sweep measured', gauges });

  const { delivery } = chain;
  for (const cause of new Set(errors.map(messageOf))) await report({ event: 'sweep incomplete', delivery, cause });
  if (errors.length > 0) throw errors[0];
  const { dryRun, namespaces, selector, defaultMode, githubServerUrl } = settings;
  const scope = { namespaces, selector, defaultMode, githubServerUrl };
  const at = clock.now();
  await store.heartbeat.update(HEARTBEAT_ID, (last) => ({ v: 1, at, afterMs: last && at - last.at, dryRun, scope }));
  await report({ event: 'sweep completed', delivery });
}
