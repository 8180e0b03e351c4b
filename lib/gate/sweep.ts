// The sweep makes up for whatever was lost: a delivery, a message, the table. It runs every minute, and does all that
// it can before it throws for what it could not.

import { randomUUID } from 'node:crypto';
import { splitName } from '../argocd/application.js';
import { messageOf, type Problem, UnavailableError } from '../common/errors.js';
import type { Indexed } from '../watch/repository-index.js';
import { reportsDue } from './commit-status/post.js';
import { type BaseContext, isOutOfTime, type SweepContext } from './context.js';
import { isSwept, updateGuard } from './guard/settings.js';
import { type Chain, type Message, setMessageFor, startChain, statusMessages } from './messages.js';
import { dropFormerItems } from './migrate/table.js';
import { isStaged } from './rollout/stages.js';
import { troubleOf } from './sets/record.js';
import { type SweptSets, sweepSets } from './sets/sweep.js';
import { type SweepRun, spoil, sweepApplications } from './sweeping/applications.js';
import { dropCursors, indexUpdates } from './sweeping/caches.js';
import { markOf, startFrom } from './sweeping/checkpoint.js';
import { enterControls, keepGuard } from './sweeping/guard.js';
import { addGauges, type Gauges, type SweepReport, sweepReportSchema } from './sweeping/report.js';
import { valuesOf } from './table/collection.js';
import { cursorsIn } from './table/cursor.js';
import { LAST_SWEEP, reposDownToReserve, UNFINISHED_SWEEP } from './table/store.js';

/** About 30 MB. */
const CACHES_HELD = 10_000;
/** The report is one item, and a person needs only the first few. */
const GAPS_KEPT = 20;

const NO_APPLICATIONS: Gauges = {
  Applications: 0,
  ApplicationsWaiting: 0,
  ApplicationsUnserved: 0,
  OldestWaitSeconds: 0,
  ApplicationsHeld: 0,
  OldestHoldSeconds: 0,
};

export interface SweepOptions {
  /** The time between sweeps, by which the guard tells an outage. A minute unless given. */
  intervalMs?: number;
  /** The name of the DynamoDB table, for commands that start from the cluster. */
  table?: string;
  /** How many caches may be in memory at once, beside a page. */
  cachesHeld?: number;
}

/** At the context's deadline it stores a checkpoint, from which the next call goes on. */
export async function sweep(context: SweepContext, options: SweepOptions = {}): Promise<void> {
  const { store, report, settings, outbox } = context;
  const chain = startChain(`sweep-${randomUUID()}`);
  const errors: unknown[] = [];
  const tolerate = (error: unknown): undefined => void errors.push(error);

  // The hints go first, so that a lost delivery is found as soon in a large fleet as in a small one.
  const indexes = await store.indexes.all().catch(tolerate);
  const sets = valuesOf((settings.applicationSets && (await store.sets.all().catch(tolerate))) || []);
  await hintAt(context, [...(indexes ?? []).map(({ id }) => id), ...sets.map(({ repo }) => repo)], chain).catch(
    tolerate,
  );

  const start = { context, chain, tolerate, indexes: indexUpdates(context, indexes ?? []) };
  const swept = await sweepCluster(start, options).catch(tolerate);
  const refreshes = (swept?.sets?.records ?? sets).filter(({ refresh }) => refresh && !settings.dryRun);
  await outbox
    .send([
      ...refreshes.map((record): Message => ({ ...setMessageFor(record, chain), swept: true })),
      ...statusMessages((await reportsDue(context).catch(tolerate)) ?? [], chain),
    ])
    .catch(tolerate);

  if (swept) await finish(swept, options, () => errors.length === 0).catch(tolerate);
  for (const cause of new Set(errors.map(messageOf)))
    await report({ event: 'sweep incomplete', delivery: chain.delivery, cause });
  if (errors.length > 0) throw errors[0];
}

function hintAt({ outbox }: BaseContext, repos: string[], chain: Chain): Promise<void> {
  return outbox.send([...new Set(repos)].map((repo) => ({ ...chain, kind: 'hint', repo })));
}

/** A sweep that has been through all Applications. */
interface Swept extends SweepRun {
  sets?: SweptSets;
  refs: NonNullable<SweepReport['refs']>;
  unguarded?: Problem;
}

/** Undefined if it has stopped at a checkpoint. */
async function sweepCluster(
  start: Pick<SweepRun, 'context' | 'chain' | 'tolerate' | 'indexes'>,
  { cachesHeld = CACHES_HELD, intervalMs = 60_000 }: SweepOptions,
): Promise<Swept | undefined> {
  const { context, chain, tolerate, indexes } = start;
  const { store, settings, clock, report } = context;
  const startedAt = clock.now();
  const [controls, stored, { value: last }, cursors] = await Promise.all([
    enterControls(context),
    store.checkpoints.get(UNFINISHED_SWEEP),
    store.sweeps.get(LAST_SWEEP),
    store.cursors.all(),
  ]);
  const checkpoint = startFrom(stored.value, settings, last, startedAt);
  const [marks, repositories] = [new Set(checkpoint.marks), new Set(checkpoint.repositories)];
  const run = {
    ...start,
    checkpoint,
    marks,
    repositories,
    joined: new Set<string>(),
    controls,
    last,
    cursorOf: cursorsIn(cursors),
  };

  const isListed = await sweepApplications(run, cachesHeld);
  // `serve` rests for as long as a sweep took, if that is longer than its interval.
  const everyMs = Math.max(intervalMs, 2 * (clock.now() - startedAt));
  const isComplete = isListed && checkpoint.unlisted.length === 0 && checkpoint.failure === undefined;
  const unguarded = settings.dryRun ? undefined : await keepGuard(run, isComplete, everyMs).catch(tolerate);
  if (unguarded)
    await report({ event: 'guard missing', delivery: chain.delivery, cause: unguarded.message, fix: unguarded.fix });
  const moving = controls.progress.filter(({ members }) => members.some(isStaged)).map(({ rollout }) => rollout);
  const advances = [...new Set([...moving, ...run.joined])].map(
    (name): Message => ({ ...chain, kind: 'advance', name, swept: true }),
  );
  await context.outbox.send(advances).catch(tolerate);

  // One that entered an index after the sweep began may be newer than the list.
  const isGone = ({ uid, app, since }: Indexed): boolean =>
    since < checkpoint.startedAt &&
    !marks.has(markOf(checkpoint, uid)) &&
    !checkpoint.unlisted.some(({ namespace }) => namespace === splitName(app)[0]);
  const isDone =
    isListed && (checkpoint.failure !== undefined || (await indexes.dropGone(isGone).catch(tolerate)) !== false);
  const changed = (await indexes.store().catch((error: unknown) => spoil(run, error))) ?? [];
  if (!isDone) {
    await hintAt(context, changed, chain).catch(tolerate);
    await store.checkpoints.replace(stored, {
      ...checkpoint,
      marks: [...marks],
      repositories: [...repositories],
      stoppedAt: clock.now(),
    });
    const applications = checkpoint.gauges.Applications ?? 0;
    return void (await report({ event: 'sweep interrupted', delivery: chain.delivery, applications }));
  }

  const sets = settings.applicationSets ? await sweepSets(context, last, tolerate).catch(tolerate) : undefined;
  const unread = sets?.records.filter(({ generators }) => generators.some((one) => !one.fingerprint && !one.problem));
  await hintAt(context, [...changed, ...(unread ?? []).map(({ repo }) => repo)], chain).catch(tolerate);
  if (cursors[0]) await dropCursors(store, cursors).catch(tolerate);
  if (stored.version > 0) await store.checkpoints.remove(stored).catch(tolerate);
  const refs = valuesOf(cursors).flatMap(({ repo, ref, problem }) => (problem ? { repo, ref, problem } : []));
  return { ...run, sets, refs, unguarded };
}

/** Sets the gauges; and if nothing has failed, stores the report, by which the sweep counts as completed. */
async function finish(swept: Swept, { table }: SweepOptions, isFlawless: () => boolean): Promise<void> {
  const { context, chain, checkpoint, controls, sets, unguarded, last } = swept;
  const { store, settings, clock, report } = context;
  const { delivery } = chain;
  const at = clock.now();
  const paused = controls.pause?.paused === true;
  const gaps = checkpoint.unlisted.length < settings.namespaces.length ? checkpoint.unlisted.slice(0, GAPS_KEPT) : [];
  const troubles = (sets?.records ?? []).flatMap((record) => {
    const trouble = troubleOf(record, at, settings.dryRun || paused)?.replace(/\.$/, '');
    return trouble ? `Pushes to ${record.repo} may not reach the ApplicationSet ${record.set}: ${trouble}.` : [];
  });
  const [unwatched, refusals] = await Promise.all([reposDownToReserve(store, at), store.eventRefusals.all()]);
  const gauges = addGauges(
    { ...NO_APPLICATIONS, ...checkpoint.gauges },
    {
      // Nobody knows how many Applications each of these hides, but it must raise the alarm.
      ApplicationsUnserved:
        gaps.length + troubles.length + unwatched.length + (sets?.gaps.filter(({ set }) => !set).length ?? 0),
      RolloutsHalted: controls.progress.filter(({ halted }) => halted !== undefined).length,
      GuardMissing: Number(unguarded !== undefined),
      Paused: Number(paused),
    },
  );
  await report({ event: 'sweep measured', gauges });
  for (const gap of gaps) await report({ event: 'sweep left out', delivery, ...gap });
  if (!isFlawless()) return;
  if (checkpoint.failure !== undefined) throw new UnavailableError(checkpoint.failure);

  const ifAny = <T>(list: T[]): T[] | undefined => (list[0] ? list.slice(0, GAPS_KEPT) : undefined);
  const lastSweep = sweepReportSchema.parse({
    ...{ v: 1, at, afterMs: last && at - last.at, dryRun: settings.dryRun, paused, scope: settings, table },
    ...{ guard: controls.guard?.metadata.uid, unguarded, findings: checkpoint.findings, refs: ifAny(swept.refs) },
    ...{ gaps: ifAny(gaps), unwatched: ifAny(unwatched), refusingEvents: ifAny(refusals.map(({ id }) => id)) },
    sets: sets && { gaps: sets.gaps.slice(0, GAPS_KEPT), troubles: ifAny(troubles) },
  });
  await store.sweeps.update(LAST_SWEEP, () => lastSweep);
  if (isSwept(controls.guard) && !settings.dryRun) {
    await updateGuard(context, (spec) => ({ ...spec, lastSweep }));
    if (gaps.length === 0) await dropFormerItems(store.former, () => !isOutOfTime(context));
  }
  await report({ event: 'sweep completed', delivery });
}
