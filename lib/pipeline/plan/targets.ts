import { ofTarget, type PipelineEvent, unserved } from '../../core/events.js';
import { fallbackScope } from '../../core/inputs/inference.js';
import { applyMessageFor } from '../../core/messages.js';
import { displacedEntry } from '../../core/record/decision-log.js';
import { type AppRecord, isPlanned } from '../../core/record/schema.js';
import { chunked } from '../../core/util/chunked.js';
import { memoize } from '../../core/util/memoize.js';
import type { InferredApp } from '../../core/watch/inferred.js';
import { isOutOfTime, type PlanContext } from '../context.js';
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
  const planned: Planned = { records: [], postponed: new Map(), inferred: new Map(), calls: 0 };
  let limited: Postponed | undefined;

  for (const uids of turns.flatMap((candidates) => chunked(candidates, CHUNK))) {
    const stopped = limited ?? (isOutOfTime(context) ? { seconds: 0 } : undefined);
    if (stopped) {
      for (const uid of uids) planned.postponed.set(uid, stopped);
      continue;
    }
    const stored = await context.store.records.getMany(uids);
    const results = await mapToTheEnd(stored, (item) => planOne(context, run, read, item, now), AT_ONCE);
    const decisions = results.flatMap((result, index) => {
      if (!result) return [];
      if ('seconds' in result) {
        planned.postponed.set(uids[index] ?? '', result);
        if (result.cause?.retryAfterSeconds) limited = result;
        return [];
      }
      const { record } = result;
      planned.records.push(record);
      for (const [ref, app] of inferredBy(result)) memoize(planned.inferred, ref, () => []).push(app);
      const unseen = isPlanned(record) && !record.target.end && !record.target.progress.first;
      const isOrphaned = record.positions.some((position) => position?.successor);
      return unseen || isOrphaned ? applyMessageFor(record, run.chain) : [];
    });
    await context.outbox.send(decisions);
  }
  return { ...planned, calls: run.firstPass.spent() };
}

/** By tracked ref. */
function inferredBy({ record: { uid, sources }, reads }: Decided): Map<string, InferredApp> {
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
