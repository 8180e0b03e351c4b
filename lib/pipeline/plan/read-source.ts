import { UnreadError } from '../../core/errors.js';
import type { Commit } from '../../core/git/objects.js';
import type { Fallback } from '../../core/inputs/inference.js';
import { type ReadList, readListOf } from '../../core/inputs/read-list.js';
import { differs, type SourceAtHead } from '../../core/record/on-head.js';
import { type AppRecord, awaitsFirstRead, type Position } from '../../core/record/schema.js';
import { clipped } from '../../core/util/clipped.js';
import { memoize } from '../../core/util/memoize.js';
import { staysUngated } from '../../core/watch/change.js';
import { STALE_READ_MS } from '../../core/watch/cursor.js';
import type { PlanContext } from '../context.js';
import { branchAt, descendsFrom, unlessMissing } from '../git/ancestry.js';
import type { SourceWatch } from '../watch/source-watch.js';
import { watchesIn } from '../watch/watches.js';
import { type FirstPass, spareCalls } from './first-pass.js';

const ANCESTRY_STEPS = 50;

/** A ref whose head is believed. */
export interface Believed {
  head: string;
  forward: boolean;
  /** The head that was last planned for. Its trees are at hand, which those of an old pin are not. */
  base?: string;
  /** Present after a force-push. */
  isOrphaned?: (commit: string) => boolean;
}

export interface SourceRead {
  /** Absent if the source is left as it is until its files are read. */
  reading?: SourceAtHead;
  /** With `auto`. */
  paths?: string[];
  fallback?: Fallback;
  /** Present if it is not the one that is stored. */
  readList?: ReadList;
}

/**
 * `too early`: the Application is ahead of the head that we read, so the read may be stale.
 * `urgent`: the Application has to move, so the source is not left to wait for its files.
 */
export type ReadSource = (
  record: AppRecord,
  index: number,
  ref: Believed,
  urgent: boolean,
) => Promise<SourceRead | 'too early'>;

/** One source in one run. */
interface Subject {
  record: AppRecord;
  position: Position;
  ref: Believed;
  watch: SourceWatch;
  /** What it watched until `auto` was turned off. */
  former?: SourceWatch;
  /** The position's fingerprint was not made with this watch. */
  isNew: boolean;
}

/** Reads sources of one repository for one run, in which Applications share the work. */
export function sourceReader(context: PlanContext, repo: string, now: number, firstPass: FirstPass): ReadSource {
  const { git } = context;
  const [watches, pacedWatches] = [watchesIn(context, repo), watchesIn(context, repo, firstPass.pace)];
  const commits = new Map<string, Promise<Commit | undefined>>();

  const at = async (revision: string | undefined, watch: SourceWatch): Promise<SourceAtHead['from']> => ({
    revision,
    fingerprint: revision && (await unlessMissing(watch.at(revision, false)))?.digest,
  });

  /** Where the branch stood when a person rolled back, if they did. Changes up to there have been overruled. */
  async function overruledUpTo({ left, revision }: Position, head: string): Promise<string | undefined> {
    if (!left || !revision) return undefined;
    const wentBack = left.returned || (await descendsFrom(git, repo, left.from, revision, ANCESTRY_STEPS));
    return wentBack ? branchAt(git, repo, head, left.at, left.from, ANCESTRY_STEPS) : undefined;
  }

  /** The newest commit that is known to have the position's files. */
  async function startOf({ from }: SourceAtHead, { ref, watch }: Subject): Promise<string | undefined> {
    const sameAtBase = ref.base !== undefined && (await at(ref.base, watch)).fingerprint === from.fingerprint;
    return sameAtBase ? ref.base : from.revision;
  }

  /** After edits that cannot change the render, the head's fingerprint stands for the position's revision too. */
  async function restated(reading: SourceAtHead, subject: Subject): Promise<SourceAtHead> {
    const { from, atHead } = reading;
    const isAlike = from.fingerprint && differs(reading) && (await unlessMissing(rendersAlike(reading, subject)));
    return isAlike ? { ...reading, from: { revision: from.revision, fingerprint: atHead.digest } } : reading;
  }

  async function rendersAlike(reading: SourceAtHead, subject: Subject): Promise<boolean> {
    const { from, atHead, head } = reading;
    if (subject.former && from.revision) return subject.former.rendersAlike(from.revision, head);
    // To count a comment costs one needless sync. To spend the allowance stops every deployment.
    const mayCompare = atHead.reads !== undefined && (subject.isNew || spareCalls(context, repo) > 0);
    const start = mayCompare ? await startOf(reading, subject) : undefined;
    return start !== undefined && subject.watch.rendersAlike(start, head);
  }

  /** The files and the commits that made the change. */
  async function behind(reading: SourceAtHead, subject: Subject): Promise<Partial<SourceAtHead>> {
    const { head, from, atHead } = reading;
    const start = await startOf(reading, subject);
    if (!start) return {};
    const [files, commit, chains] = await Promise.all([
      subject.watch.changes(start, head, staysUngated(atHead.ungated, from.fingerprint)),
      memoize(commits, head, () => git.commit(repo, head).catch(() => undefined)),
      subject.watch.chains(head),
    ]);
    return { files, chains, since: { commit: start, isParent: commit?.parents[0] === start } };
  }

  async function compare(subject: Subject): Promise<SourceAtHead | 'too early'> {
    const { record, position, ref, watch, isNew } = subject;
    const atHead = await watch.at(ref.head, isNew || position.reads !== undefined);
    const from = isNew ? await at(position.revision, watch) : position;
    let reading = await restated({ head: ref.head, atHead, from, files: [], forward: ref.forward }, subject);
    const pin = record.mode === 'pin' ? (position.successor ?? position.revision) : undefined;
    if (!differs(reading)) return { ...reading, orphaned: pin !== undefined && ref.isOrphaned?.(pin) };

    if (isNew && from.revision) {
      const justSeen = now < record.seenAt + STALE_READ_MS;
      if (justSeen && (await descendsFrom(git, repo, from.revision, ref.head, ANCESTRY_STEPS))) return 'too early';
      const overruled = await overruledUpTo(position, ref.head);
      if (overruled)
        reading = await restated({ ...reading, from: await at(overruled, watch), rolledBack: true }, subject);
      if (!differs(reading)) return reading;
    }
    // This only explains the decision, so a failure must not hold the change up.
    return { ...reading, ...(await behind(reading, subject).catch(() => ({}))) };
  }

  async function read(subject: Subject): Promise<SourceRead | 'too early'> {
    const reading = await compare(subject);
    if (reading === 'too early') return reading;
    const { paths, fallback, reads } = await subject.watch.at(reading.head, false);
    const isListed = reads === undefined || reads === subject.position.reads;
    const readList = isListed ? undefined : readListOf(await subject.watch.chains(reading.head));
    return { reading, paths, fallback, readList };
  }

  /** Meanwhile a commit moves it as if `auto` had fallen back. What Git held before is for the first pass to judge. */
  async function readMeanwhile(subject: Subject, urgent: boolean): Promise<SourceRead | 'too early'> {
    const { position, ref, watch } = subject;
    const { digest, paths, fallback } = await watch.at(ref.head, true);
    const isQuiet = async (): Promise<boolean> => !ref.base || (await at(ref.base, watch)).fingerprint === digest;
    const waits = position.fingerprint === undefined && position.revision && !urgent && (await isQuiet());
    return waits ? { paths, fallback } : read(subject);
  }

  return async (record, index, ref, urgent) => {
    const position = record.positions[index];
    if (!position) return {};
    const isFirst = awaitsFirstRead(record, index);
    const subject = { record, position, ref, isNew: isFirst || position.fingerprint === undefined };
    if (!record.sources[index]?.auto) {
      const sources = record.sources.map((source) => source && { ...source, auto: true as const });
      const former = position.wasAuto && watches({ ...record, sources }, index);
      return read({ ...subject, watch: watches(record, index), former });
    }
    try {
      if (isFirst) firstPass.check();
      return await read({ ...subject, watch: (isFirst ? pacedWatches : watches)(record, index) });
    } catch (error) {
      if (!(error instanceof UnreadError)) throw error;
      // A source that has been read before may well read more than its annotation says.
      const whole = !isFirst || (position.fallback?.unread === true && position.fallback.whole);
      const watch = watches(record, index, { cause: clipped(error.message), whole, unread: true });
      return readMeanwhile({ ...subject, watch, isNew: !position.fallback?.unread || !position.fingerprint }, urgent);
    }
  };
}
