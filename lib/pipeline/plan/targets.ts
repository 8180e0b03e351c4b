import { ofTarget, type PipelineEvent, unserved } from '../../core/events.js';
import { fallbackScope } from '../../core/inputs/inference.js';
import { applyMessageFor, type Message } from '../../core/messages.js';
import { displacedEntry } from '../../core/record/decision-log.js';
import { type AppRecord, isPlanned } from '../../core/record/schema.js';
import { chunked } from '../../core/util/chunked.js';
import { memoize } from '../../core/util/memoize.js';
import type { InferredApp } from '../../core/watch/inferred.js';
import { type AppCache, openDecision, reconcileMessage } from '../../gate/cache.js';
import { appPlanner, type PlannedApp } from '../../gate/plan.js';
import { isOutOfTime, type PlanContext } from '../context.js';
import { gitProblem } from '../git/problem.js';
import { mapToTheEnd } from '../map-to-the-end.js';
import { isSameValue, type Stored } from '../store/collection.js';
import { readListId } from '../store/store.js';
import { type Decided, decide, type Postponed, type Run } from './decide.js';
import { IN_LINE } from './first-pass.js';
import { type ReadSource, sourceReader } from './read-source.js';
import { isDownToReserve } from './reserve.js';

// The second half of a plan: a new target for each candidate whose fingerprint differs.

const CHUNK = 50;
const AT_ONCE = 16;
const WRITE_ATTEMPTS = 5;

export interface Planned {
  /** The candidates' records as they are now. */
  records: AppRecord[];
  /** The same for those under the guard. */
  caches: AppCache[];
  /** By UID. */
  postponed: Map<string, Postponed>;
  /** By tracked ref, what its `auto` sources were found to watch. */
  inferred: Map<string, InferredApp[]>;
  /** How many calls the first pass has made. */
  calls: number;
}

/** The decisions of each turn's candidates are sent before the next turn begins. */
export async function planTargets(context: PlanContext, run: Run, turns: string[][]): Promise<Planned> {
  const now = context.clock.now();
  const read = sourceReader(context, run.repo, now, run.firstPass);
  const planned: Planned = { records: [], caches: [], postponed: new Map(), inferred: new Map(), calls: 0 };
  let limited: Postponed | undefined;
  const planApp = appPlanner(context, run);
  async function planGuarded(stored: Stored<AppCache>): Promise<PlannedApp | Postponed | undefined> {
    const isInDoubt = stored.value?.sources.some(
      (source) => source?.repo === run.repo && run.refs.get(source.ref) === null,
    );
    if (isInDoubt || isDownToReserve(context, run.repo, run.lane)) return { seconds: 0 };
    return planApp(stored).catch((error: unknown) => {
      const cause = gitProblem(run.repo, error);
      return { seconds: cause.retryAfterSeconds ?? 0, cause };
    });
  }

  for (const uids of turns.flatMap((candidates) => chunked(candidates, CHUNK))) {
    const stopped = limited ?? (isOutOfTime(context) ? { seconds: 0 } : undefined);
    if (stopped) {
      for (const uid of uids) planned.postponed.set(uid, stopped);
      continue;
    }
    const decisions: Message[] = [];
    const postpone = (uid: string, why: Postponed): void => {
      planned.postponed.set(uid, why);
      if (why.cause?.retryAfterSeconds) limited = why;
    };
    const note = (watching: Pick<AppRecord, 'uid' | 'sources'>, reads: PlannedApp['reads']): void => {
      for (const [ref, app] of inferredBy(watching, reads)) memoize(planned.inferred, ref, () => []).push(app);
    };
    const [guarded, others] = [uids.filter(run.isGuarded), uids.filter((uid) => !run.isGuarded(uid))];
    const caches = guarded[0] ? await context.store.appCaches.getMany(guarded) : [];
    for (const [index, result] of (await mapToTheEnd(caches, planGuarded, AT_ONCE)).entries()) {
      if (result && 'seconds' in result) postpone(guarded[index] ?? '', result);
      else if (result) {
        planned.caches.push(result.cache);
        note(result.cache, result.reads);
        if (openDecision(result.cache)) decisions.push(reconcileMessage(result.cache, run.chain));
      }
    }
    const stored = others[0] ? await context.store.records.getMany(others) : [];
    const results = await mapToTheEnd(stored, (item) => planOne(context, run, read, item, now), AT_ONCE);
    for (const [index, result] of results.entries()) {
      if (result && 'seconds' in result) postpone(others[index] ?? '', result);
      else if (result) {
        const { record } = result;
        planned.records.push(record);
        note(record, result.reads);
        const unseen = isPlanned(record) && !record.target.end && !record.target.progress.first;
        const isOrphaned = record.positions.some((position) => position?.successor);
        if (unseen || isOrphaned) decisions.push(applyMessageFor(record, run.chain));
      }
    }
    await context.outbox.send(decisions);
  }
  return { ...planned, calls: run.firstPass.spent() };
}

/** By tracked ref. */
function inferredBy(
  { uid, sources }: Pick<AppRecord, 'uid' | 'sources'>,
  reads: PlannedApp['reads'],
): Map<string, InferredApp> {
  const byRef = new Map<string, InferredApp>();
  for (const [index, { paths, fallback }] of reads.entries()) {
    const ref = sources[index]?.ref;
    if (!paths || ref === undefined) continue;
    const others = byRef.get(ref);
    byRef.set(ref, {
      uid,
      paths: [...new Set([...(others?.paths ?? []), ...paths])],
      unread: others?.unread ?? fallback?.unread,
    });
  }
  return byRef;
}

async function planOne(
  context: PlanContext,
  run: Run,
  read: ReadSource,
  first: Stored<AppRecord>,
  now: number,
): Promise<Decided | Postponed | undefined> {
  const { records, readLists } = context.store;
  for (let attempt = 0, stored = first; attempt < WRITE_ATTEMPTS; attempt++, stored = await records.get(first.id)) {
    const record = stored.value;
    if (!record || record.refusal) return undefined;
    if (isDownToReserve(context, run.repo, run.lane)) return { seconds: 0 };
    const decided = await decide(run, read, record, now);
    if ('seconds' in decided || isSameValue(decided.record, record)) return decided;

    const { record: next, reads } = decided;
    for (const [index, { readList }] of reads.entries()) {
      if (readList) await readLists.update(readListId(record.uid, index), () => readList);
    }
    const displaced = displacedEntry(record, next.target, now);
    if (displaced) await context.report({ event: 'closing', entry: displaced, displaced: true });
    if (!(await records.replace(stored, next))) continue;
    for (const event of eventsBetween(record, next)) await context.report(event);
    return decided;
  }
  return { seconds: 0 };
}

function eventsBetween(before: AppRecord, after: AppRecord): PipelineEvent[] {
  const { app, target, problem } = after;
  const events = problem ? [unserved(app, problem)] : [];
  for (const [index, position] of after.positions.entries()) {
    const earlier = before.positions[index];
    const { repo, paths } = after.sources[index] ?? {};
    if (position?.ungated && !earlier?.ungated) events.push({ event: 'ungated', app, repo, paths });
    const { fallback } = position ?? {};
    if (!fallback || fallback.cause === earlier?.fallback?.cause || fallback.cause === IN_LINE) continue;
    events.push({ event: 'fell back', app, repo, cause: fallback.cause, watches: fallbackScope(fallback) });
  }
  const { id, files, fileCount } = target;
  return id === before.target.id ? events : [...events, { event: 'decided', ...ofTarget(after), files, fileCount }];
}
