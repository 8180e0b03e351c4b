// The sweep runs every minute, and makes up for whatever was lost: a delivery, a message, or the whole table.
//
// 1. It sends a hint for each repository, so that plan finds any push whose delivery never came.
// 2. It lists the Applications, gives each a cache and a place in the index, and has those reconciled that need it.
// 3. It brings the Guard up to date, proves that the guard is in force, and tells it that pathgate is alive.
// 4. It drops what the table has on Applications and refs that are gone.
// 5. It sets the gauges, and stores its report.
//
// An error in one step does not stop the others. At the end they are stored for `status`, and the first is thrown.

import { randomUUID } from 'node:crypto';
import { splitName } from '../argocd/application.js';
import { inTurns } from '../common/collections.js';
import { messageOf } from '../common/errors.js';
import type { Indexed } from '../watch/repository-index.js';
import { reportsDue } from './commit-status/post.js';
import type { SweepContext } from './context.js';
import { updateGuard } from './guard/settings.js';
import { type Message, setMessageFor, startChain, statusMessages } from './messages.js';
import { isStaged } from './rollout/stages.js';
import { sweepSets } from './sets/sweep.js';
import { markFailed, type SweepRun, sweepApplications } from './sweeping/applications.js';
import { dropCursors, indexUpdates } from './sweeping/caches.js';
import { markOf, startFrom } from './sweeping/checkpoint.js';
import { type SweepFailure, sweepFailure } from './sweeping/failure.js';
import { finishSweep, type Swept } from './sweeping/finish.js';
import { enterControls, keepGuard } from './sweeping/guard.js';
import { valuesOf } from './table/collection.js';
import { cursorsIn } from './table/cursor.js';
import { LAST_SWEEP, UNFINISHED_SWEEP } from './table/store.js';

/** About 30 MB. */
const CACHES_HELD = 10_000;
const INTERVAL_MS = 60_000;

export interface SweepOptions {
  /** The time between sweeps, by which the guard tells an outage. A minute unless given. */
  intervalMs?: number;
  /** The name of the DynamoDB table, for commands that start from the cluster. */
  table?: string;
  /** How many caches may be in memory at once, beside a page. */
  cachesHeld?: number;
}

/** What a sweep has before it reads the cluster. */
type SweepStart = Pick<SweepRun, 'context' | 'chain' | 'tolerate'>;

/** At the context's deadline it stores a checkpoint, from which the next call goes on. */
export async function sweep(context: SweepContext, options: SweepOptions = {}): Promise<void> {
  const { store, report, settings, outbox } = context;
  const chain = startChain(`sweep-${randomUUID()}`);
  const errors: unknown[] = [];
  const tolerate = (error: unknown): undefined => void errors.push(error);
  const start = { context, chain, tolerate };

  // The hints go first, so that a lost delivery is found as soon in a large fleet as in a small one.
  const indexes = (await store.indexes.all().catch(tolerate)) ?? [];
  const sets = valuesOf((settings.applicationSets && (await store.sets.all().catch(tolerate))) || []);
  const repos = [...indexes.map(({ id }) => id), ...sets.map(({ repo }) => repo)];
  await sendHints(start, repos);

  const swept = await sweepCluster({ ...start, indexes: indexUpdates(context, indexes) }, options).catch(tolerate);

  // The messages of unfinished refreshes and commit statuses may have been lost, or have run out of requeues.
  const refreshing = (swept?.sets?.records ?? sets).filter(({ refresh }) => refresh && !settings.dryRun);
  const refreshes = refreshing.map((record): Message => ({ ...setMessageFor(record, chain), swept: true }));
  const statuses = statusMessages((await reportsDue(context).catch(tolerate)) ?? [], chain);
  await outbox.send([...refreshes, ...statuses]).catch(tolerate);

  if (swept) await finishSweep(swept, new Set(repos), options.table, errors.length > 0).catch(tolerate);
  if (errors.length === 0) return;
  const causes = [...new Set(errors.map(messageOf))];
  for (const cause of causes) await report({ event: 'sweep incomplete', delivery: chain.delivery, cause });
  await storeFailure(context, sweepFailure(causes, context.clock.now(), options.intervalMs ?? INTERVAL_MS));
  throw errors[0];
}

/** In the table and in the Guard, since either may be what has failed. The log has the causes in any case. */
async function storeFailure(context: SweepContext, failure: SweepFailure): Promise<void> {
  await Promise.allSettled([
    context.store.sweepFailures.update(LAST_SWEEP, () => failure),
    !context.settings.dryRun && updateGuard(context, (spec) => ({ ...spec, sweepFailure: failure })),
  ]);
}

/** Undefined if it has stopped at a checkpoint. */
async function sweepCluster(
  start: SweepStart & Pick<SweepRun, 'indexes'>,
  { cachesHeld = CACHES_HELD, intervalMs = INTERVAL_MS }: SweepOptions,
): Promise<Swept | undefined> {
  const { context, chain, tolerate, indexes } = start;
  const { store, settings, clock, report } = context;
  const startedAt = clock.now();
  const [controls, unfinished, { value: last }, cursors] = await Promise.all([
    enterControls(context),
    store.checkpoints.get(UNFINISHED_SWEEP),
    store.sweeps.get(LAST_SWEEP),
    store.cursors.all(),
  ]);
  const checkpoint = startFrom(unfinished.value, settings, last, startedAt);
  const [marks, repositories] = [new Set(checkpoint.marks), new Set(checkpoint.repositories)];
  const run: SweepRun = {
    ...start,
    checkpoint,
    marks,
    repositories,
    awaitedRollouts: new Set(),
    controls,
    last,
    cursorOf: cursorsIn(cursors),
  };

  const isListed = await sweepApplications(run, cachesHeld);
  const isWhole = isListed && checkpoint.unlisted.length === 0 && checkpoint.failure === undefined;
  // `serve` waits for as long as a sweep took, if that is longer than its interval.
  const everyMs = Math.max(intervalMs, 2 * (clock.now() - startedAt));
  const unguarded = settings.dryRun ? undefined : await keepGuard(run, isWhole, everyMs).catch(tolerate);
  if (unguarded)
    await report({ event: 'guard missing', delivery: chain.delivery, cause: unguarded.message, fix: unguarded.fix });
  await advanceRollouts(run);

  const isDone = isListed && (await dropDeleted(run));
  const changedRepos = (await indexes.store().catch((error: unknown) => markFailed(run, error))) ?? [];
  if (!isDone) {
    await sendHints(run, changedRepos);
    const progress = { marks: [...marks], repositories: [...repositories], stoppedAt: clock.now() };
    await store.checkpoints.replace(unfinished, { ...checkpoint, ...progress });
    const applications = checkpoint.gauges.Applications ?? 0;
    await report({ event: 'sweep interrupted', delivery: chain.delivery, applications });
    return undefined;
  }

  const sets = settings.applicationSets ? await sweepSets(context, last, tolerate).catch(tolerate) : undefined;
  const newSets = sets?.records.filter(({ generators }) => generators.some((one) => !one.fingerprint && !one.problem));
  // Plan reads what is new here at once, and not only at the next sweep.
  await sendHints(run, [...changedRepos, ...(newSets ?? []).map(({ repo }) => repo)]);
  if (cursors[0]) await dropCursors(store, cursors).catch(tolerate);
  if (unfinished.version > 0) await store.checkpoints.remove(unfinished).catch(tolerate);
  const refs = valuesOf(cursors).flatMap(({ repo, ref, problem }) => (problem ? { repo, ref, problem } : []));
  return { ...run, sets, refs, unguarded };
}

const REPOS_IN_A_TURN = 150;

/** GitHub's limit for a minute may not reach to the last of several hundred repositories, so they take turns. */
async function sendHints({ context, chain, tolerate }: SweepStart, repos: string[]): Promise<void> {
  const ordered = inTurns([...new Set(repos)], REPOS_IN_A_TURN, context.clock.now());
  await context.outbox.send(ordered.map((repo) => ({ ...chain, kind: 'hint', repo }))).catch(tolerate);
}

/** Those with a change on its way or with a new member, in case their own message was lost. */
async function advanceRollouts({ context, chain, controls, awaitedRollouts, tolerate }: SweepRun): Promise<void> {
  const moving = controls.progress.filter(({ members }) => members.some(isStaged)).map(({ rollout }) => rollout);
  const names = [...new Set([...moving, ...awaitedRollouts])];
  await context.outbox.send(names.map((name) => ({ ...chain, kind: 'advance', name, swept: true }))).catch(tolerate);
}

/** Drops the Applications that the whole list did not show. False if it ran out of time. */
async function dropDeleted({ checkpoint, marks, indexes, tolerate }: SweepRun): Promise<boolean> {
  // After a failure, one may be unmarked although it exists.
  if (checkpoint.failure !== undefined) return true;
  // One that entered an index after the sweep began may be newer than the list.
  const isGone = ({ uid, app, since }: Indexed): boolean =>
    since < checkpoint.startedAt &&
    !marks.has(markOf(checkpoint, uid)) &&
    !checkpoint.unlisted.some(({ namespace }) => namespace === splitName(app)[0]);
  return (await indexes.dropGone(isGone).catch(tolerate)) !== false;
}
