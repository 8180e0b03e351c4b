import pMap from 'p-map';
import { LimitError, UnavailableError } from '../../core/errors.js';
import { ofTarget, type PipelineEvent, unserved } from '../../core/events.js';
import { fallbackScope } from '../../core/inputs/inference.js';
import { applyMessageFor, type Chain } from '../../core/messages.js';
import { displacedEntry } from '../../core/record/decision-log.js';
import { differs, isUrgent, onHead, withUnread } from '../../core/record/on-head.js';
import { type AppRecord, isPlanned } from '../../core/record/schema.js';
import { memoize } from '../../core/util/memoize.js';
import { STALE_READ_MS } from '../../core/watch/cursor.js';
import type { InferredApp } from '../../core/watch/inferred.js';
import { isOutOfTime, type PlanContext } from '../context.js';
import { isSameValue, type Stored } from '../store/collection.js';
import { readListId } from '../store/store.js';
import { type FirstPass, IN_LINE } from './first-pass.js';
import { gitProblem, type RefState } from './read-ref.js';
import { type Believed, type ReadSource, type SourceRead, sourceReader } from './read-source.js';

// The second half of a plan: a new target for each candidate whose fingerprint differs.

const CHUNK = 50;
const AT_ONCE = 16;
const WRITE_ATTEMPTS = 5;

export interface Run {
  repo: string;
  /** By tracked ref. Null for one that was looked at and will be again shortly. */
  refs: Map<string, (Believed & { chain: Chain }) | null>;
  chain: Chain;
  firstPass: FirstPass;
}

/** Why an Application was left for a later run. */
export interface Postponed {
  seconds: number;
  cause?: RefState & { kind: 'problem' };
}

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

/** A record as it should be, and what was read for that, by position of the source. */
interface Decided {
  record: AppRecord;
  reads: SourceRead[];
}

export async function planTargets(context: PlanContext, run: Run, candidates: string[]): Promise<Planned> {
  const now = context.clock.now();
  const read = sourceReader(context, run.repo, now, run.firstPass);
  const planned: Planned = { records: [], postponed: new Map(), inferred: new Map(), calls: 0 };
  let limited: Postponed | undefined;

  for (let start = 0; start < candidates.length; start += CHUNK) {
    const uids = candidates.slice(start, start + CHUNK);
    const stopped = limited ?? (isOutOfTime(context) ? { seconds: 0 } : undefined);
    if (stopped) {
      for (const uid of uids) planned.postponed.set(uid, stopped);
      continue;
    }
    const stored = await context.store.records.getMany(uids);
    const results = await pMap(stored, (item) => planOne(context, run, read, item, now), { concurrency: AT_ONCE });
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

async function decide(run: Run, read: ReadSource, record: AppRecord, now: number): Promise<Decided | Postponed> {
  const refs = record.sources.map((source) => (source?.repo === run.repo ? run.refs.get(source.ref) : undefined));
  // Sources of one repository move in one write, so all wait while one ref is in doubt.
  if (refs.includes(null)) return { seconds: 0 };
  /** Undefined if it is too early. */
  async function readAll(urgent: boolean): Promise<SourceRead[] | undefined> {
    const reads: SourceRead[] = [];
    for (const [index, ref] of refs.entries()) {
      const one = ref ? await read(record, index, ref, urgent) : {};
      if (one === 'too early') return undefined;
      reads.push(one);
    }
    return reads;
  }
  try {
    let reads = await readAll(isUrgent(record));
    // A target is acted on only once all its sources have been read.
    const moves = reads?.some(({ reading }) => reading && differs(reading));
    if (moves && reads?.some(({ reading, fallback }) => fallback && !reading)) reads = await readAll(true);
    if (!reads) return { seconds: (record.seenAt + STALE_READ_MS - now) / 1000 };
    const waiting = withUnread(
      record,
      reads.map(({ reading, fallback }) => (reading ? undefined : fallback)),
    );
    const occasion = { repo: run.repo, delivery: refs.find(Boolean)?.chain.delivery, now };
    return {
      record: onHead(
        waiting,
        reads.map(({ reading }) => reading),
        occasion,
      ),
      reads,
    };
  } catch (error) {
    const cause = gitProblem(run.repo, error);
    if (error instanceof LimitError) return { record: { ...record, problem: cause.problem }, reads: [] };
    return { seconds: error instanceof UnavailableError ? (error.retryAfterSeconds ?? 0) : 0, cause };
  }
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
