import pMap from 'p-map';
import { LimitError, UnavailableError } from '../../core/errors.js';
import { ofTarget, type PipelineEvent, unserved } from '../../core/events.js';
import { applyMessageFor, type Chain } from '../../core/messages.js';
import { displacedEntry } from '../../core/record/decision-log.js';
import { onHead, type SourceAtHead } from '../../core/record/on-head.js';
import { type AppRecord, isPlanned } from '../../core/record/schema.js';
import { STALE_READ_MS } from '../../core/watch/cursor.js';
import { isOutOfTime, type PlanContext } from '../context.js';
import { isSameValue, type Stored } from '../store/collection.js';
import { gitProblem, type RefState } from './read-ref.js';
import { type Believed, type ReadSource, sourceReader } from './read-source.js';

// The second half of a plan: a new target for each candidate whose fingerprint differs.

const CHUNK = 50;
const AT_ONCE = 16;
const WRITE_ATTEMPTS = 5;

export interface Run {
  repo: string;
  /** By tracked ref. Null for one that was looked at and will be again shortly. */
  refs: Map<string, (Believed & { chain: Chain }) | null>;
  chain: Chain;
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
}

export async function planTargets(context: PlanContext, run: Run, candidates: string[]): Promise<Planned> {
  const now = context.clock.now();
  const read = sourceReader(context, run.repo, now);
  const planned: Planned = { records: [], postponed: new Map() };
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
      planned.records.push(result);
      const unseen = isPlanned(result) && !result.target.end && !result.target.progress.first;
      const isOrphaned = result.positions.some((position) => position?.successor);
      return unseen || isOrphaned ? applyMessageFor(result, run.chain) : [];
    });
    await context.outbox.send(decisions);
  }
  return planned;
}

async function planOne(
  context: PlanContext,
  run: Run,
  read: ReadSource,
  first: Stored<AppRecord>,
  now: number,
): Promise<AppRecord | Postponed | undefined> {
  const { records } = context.store;
  for (let attempt = 0, stored = first; attempt < WRITE_ATTEMPTS; attempt++, stored = await records.get(first.id)) {
    const record = stored.value;
    if (!record || record.refusal) return undefined;
    const next = await decide(run, read, record, now);
    if ('seconds' in next || isSameValue(next, record)) return next;

    const displaced = displacedEntry(record, next.target, now);
    if (displaced) await context.report({ event: 'closing', entry: displaced, displaced: true });
    if (!(await records.replace(stored, next))) continue;
    for (const event of eventsBetween(record, next)) await context.report(event);
    return next;
  }
  return { seconds: 0 };
}

async function decide(run: Run, read: ReadSource, record: AppRecord, now: number): Promise<AppRecord | Postponed> {
  const refs = record.sources.map((source) => (source?.repo === run.repo ? run.refs.get(source.ref) : undefined));
  // Sources of one repository move in one write, so all wait while one ref is in doubt.
  if (refs.includes(null)) return { seconds: 0 };
  try {
    const readings: (SourceAtHead | undefined)[] = [];
    for (const [index, ref] of refs.entries()) {
      const reading = ref ? await read(record, index, ref) : undefined;
      if (reading === 'too early') return { seconds: (record.seenAt + STALE_READ_MS - now) / 1000 };
      readings.push(reading);
    }
    return onHead(record, readings, { repo: run.repo, delivery: refs.find(Boolean)?.chain.delivery, now });
  } catch (error) {
    const cause = gitProblem(run.repo, error);
    if (error instanceof LimitError) return { ...record, problem: cause.problem };
    return { seconds: error instanceof UnavailableError ? (error.retryAfterSeconds ?? 0) : 0, cause };
  }
}

function eventsBetween(before: AppRecord, after: AppRecord): PipelineEvent[] {
  const { app, target, problem } = after;
  const events = problem ? [unserved(app, problem)] : [];
  for (const [index, position] of after.positions.entries()) {
    if (!position?.ungated || before.positions[index]?.ungated) continue;
    const { repo, paths } = after.sources[index] ?? {};
    events.push({ event: 'ungated', app, repo, paths });
  }
  const { id, files, fileCount } = target;
  return id === before.target.id ? events : [...events, { event: 'decided', ...ofTarget(after), files, fileCount }];
}
