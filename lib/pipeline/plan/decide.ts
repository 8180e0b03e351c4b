import { LimitError, UnavailableError } from '../../core/errors.js';
import type { Chain } from '../../core/messages.js';
import { differs, isUrgent, onHead, withUnread } from '../../core/record/on-head.js';
import type { AppRecord } from '../../core/record/schema.js';
import { STALE_READ_MS } from '../../core/watch/cursor.js';
import { OVER_LIMIT } from '../../core/watch/over-limit.js';
import { type GitProblem, gitProblem } from '../git/problem.js';
import type { Believed } from './compare-source.js';
import type { FirstPass } from './first-pass.js';
import type { ReadSource, SourceRead } from './read-source.js';

// What one Application's record should be, once all its sources in the repository are read.

export interface Run {
  repo: string;
  lane: string | undefined;
  /** By tracked ref. Null for one that was looked at and will be again shortly. */
  refs: Map<string, (Believed & { chain: Chain }) | null>;
  /** The UIDs that are passed over while their records say that they are over a limit. */
  overLimit: ReadonlySet<string>;
  isGuarded(uid: string): boolean;
  chain: Chain;
  firstPass: FirstPass;
}

/** Why an Application was left for a later run. */
export interface Postponed {
  seconds: number;
  cause?: GitProblem;
}

/** A record as it should be, and what was read for that, by position of the source. */
export interface Decided {
  record: AppRecord;
  reads: SourceRead[];
}

export async function decide(run: Run, read: ReadSource, record: AppRecord, now: number): Promise<Decided | Postponed> {
  if (run.overLimit.has(record.uid) && record.problem?.code === OVER_LIMIT) return { record, reads: [] };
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
    const readings = reads.map(({ reading }) => reading);
    const waiting = reads.map(({ reading, fallback }) => (reading ? undefined : fallback));
    const occasion = { repo: run.repo, delivery: refs.find(Boolean)?.chain.delivery, now };
    return { record: onHead(withUnread(record, waiting), readings, occasion), reads };
  } catch (error) {
    const cause = gitProblem(run.repo, error);
    if (error instanceof LimitError) return { record: { ...record, problem: cause.problem }, reads: [] };
    return { seconds: error instanceof UnavailableError ? (error.retryAfterSeconds ?? 0) : 0, cause };
  }
}
