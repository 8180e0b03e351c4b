import { randomUUID } from 'node:crypto';
import { troubleOf } from '../../core/application-set/record.js';
import { type Blocker, blockerOf } from '../../core/blockers.js';
import { messageOf, UnavailableError } from '../../core/errors.js';
import {
  applyMessageFor,
  type Message,
  rolloutMessages,
  setMessageFor,
  startChain,
  statusMessages,
} from '../../core/messages.js';
import type { AppRecord } from '../../core/record/schema.js';
import { gaugesOf } from '../../core/status/gauges.js';
import { byRepository } from '../../core/watch/repository-index.js';
import type { SweepContext } from '../context.js';
import { listHolds } from '../holds.js';
import { valuesOf } from '../store/collection.js';
import { cursorsIn, HEARTBEAT_ID, readPause } from '../store/store.js';
import { listRollouts, pruneCursors, storeIndexes, storeRollouts } from './indexes.js';
import { catchUp, sweepRecords } from './records.js';
import { reportsDue } from './reports.js';
import { reportNewSetGaps, sweepSets } from './sets.js';
import type { Tolerate } from './tolerate.js';

/** The heartbeat is one item, and a person needs only the first few. */
const GAPS_KEPT = 20;

export interface SweepOptions {
  /** A namespace or Application that cannot be read is noted in the heartbeat, and is no failure of the whole. */
  leavesGaps?: boolean;
  /** For the heartbeat, from queues that know. */
  resting?: string[];
}

/**
 * Reads the fleet into the table, and queues a look at every repository and at everything unfinished.
 * It does all that it can before it throws for what it could not.
 */
export async function sweep(context: SweepContext, { leavesGaps, resting }: SweepOptions = {}): Promise<void> {
  const { store, outbox, report, settings, clock } = context;
  const chain = startChain(`sweep-${randomUUID()}`);
  const errors: unknown[] = [];
  const tolerate: Tolerate = (error) => void errors.push(error);

  const rollouts = await listRollouts(context).catch(tolerate);
  const holds = await listHolds(context).catch(tolerate);
  const swept = await sweepRecords(context, rollouts, holds, tolerate);
  const sets = settings.applicationSets ? await sweepSets(context, tolerate).catch(tolerate) : undefined;
  const indexes = settings.applicationSets ? await catchUp(context, swept).catch(tolerate) : undefined;
  const stored = [...swept.records.values()];
  const records = valuesOf(stored);
  const followers = byRepository(records);
  if (rollouts) await storeRollouts(context, rollouts, stored, tolerate).catch(tolerate);
  await storeIndexes(context, followers, indexes, tolerate).catch(tolerate);
  const repos = new Set([...followers.keys(), ...(sets?.records ?? []).map(({ repo }) => repo)]);
  await outbox.send([...repos].map((repo) => ({ ...chain, kind: 'hint', repo }))).catch(tolerate);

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
    ...(sets?.records ?? [])
      .filter(({ refresh }) => refresh && !settings.dryRun)
      .map((record): Message => ({ ...setMessageFor(record, chain), swept: true })),
    ...statusMessages((await reportsDue(context).catch(tolerate)) ?? [], chain),
  ];
  await outbox.send(messages).catch(tolerate);

  const pause = await readPause(store).catch(tolerate);
  const facts = { now: clock.now(), dryRun: settings.dryRun };
  const blocked = (record: AppRecord): Blocker | undefined =>
    swept.blockers.has(record.uid) ? swept.blockers.get(record.uid) : blockerOf(record, facts);
  const ofFleet = gaugesOf(records, stored.length - records.length, cursorsIn(cursors), blocked, facts.now);
  const isStopped = settings.dryRun || pause?.paused === true;
  const troubledSets = [
    ...(sets?.records ?? []).filter((record) => troubleOf(record, facts.now, isStopped)),
    ...(sets?.gaps ?? []).filter(({ set }) => !set),
  ];
  const gauges = {
    ...ofFleet,
    // Nobody knows how many Applications a gap hides, but it must raise the alarm.
    ApplicationsUnserved: (ofFleet.ApplicationsUnserved ?? 0) + swept.gaps.length + troubledSets.length,
    ...(states && { RolloutsHalted: stopped.filter(({ value }) => value?.halted !== undefined).length }),
    ...(pause && { Paused: Number(pause.paused) }),
  };
  await report({ event: 'sweep measured', gauges });

  const { delivery } = chain;
  const gaps = swept.gaps.slice(0, GAPS_KEPT);
  for (const gap of gaps) await report({ event: 'sweep left out', delivery, ...gap });
  const setGaps = sets?.gaps.slice(0, GAPS_KEPT);
  if (setGaps?.[0]) await reportNewSetGaps(context, setGaps).catch(tolerate);
  for (const cause of new Set(errors.map(messageOf))) await report({ event: 'sweep incomplete', delivery, cause });
  if (errors.length > 0) throw errors[0];
  if (gaps[0] && !leavesGaps) throw new UnavailableError(gaps[0].cause);
  const { dryRun, namespaces, argocdNamespace, selector, defaultMode, githubServerUrl } = settings;
  const scope = { namespaces, argocdNamespace, selector, defaultMode, githubServerUrl };
  const ofSets = sets && { sets: { gaps: setGaps ?? [] } };
  const at = clock.now();
  const heartbeat = { v: 1, at, dryRun, scope, gaps: ifAny(gaps), resting: ifAny(resting), ...ofSets } as const;
  await store.heartbeat.update(HEARTBEAT_ID, (last) => ({ ...heartbeat, afterMs: last && at - last.at }));
  await report({ event: 'sweep completed', delivery });
}

function ifAny<T>(list: T[] | undefined): T[] | undefined {
  return list?.length ? list : undefined;
}
