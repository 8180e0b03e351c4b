import type { Commit } from '../../core/git/objects.js';
import { differs, type SourceAtHead } from '../../core/record/on-head.js';
import type { AppRecord, Position } from '../../core/record/schema.js';
import { memoize } from '../../core/util/memoize.js';
import { staysUngated } from '../../core/watch/change.js';
import { STALE_READ_MS } from '../../core/watch/cursor.js';
import type { PlanContext } from '../context.js';
import { branchAt, descendsFrom, unlessMissing, unlessUnreadable } from '../git/ancestry.js';
import { falseIfUnread, type SourceWatch } from '../watch/source-watch.js';
import { spareCalls } from './first-pass.js';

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

/** One source in one run. */
export interface Subject {
  record: AppRecord;
  position: Position;
  ref: Believed;
  watch: SourceWatch;
  /** What it watched until `auto` was turned off. */
  former?: SourceWatch;
  /** The position's fingerprint was not made with this watch. */
  isNew: boolean;
}

/** `too early`: the Application is ahead of the head that we read, so the read may be stale. */
export type CompareSource = (subject: Subject) => Promise<SourceAtHead | 'too early'>;

/** For a commit before the head. If it is gone, or over a limit that the head is within, it differs from the head. */
export async function at(revision: string | undefined, watch: SourceWatch): Promise<SourceAtHead['from']> {
  return { revision, fingerprint: revision && (await unlessUnreadable(watch.at(revision, false)))?.digest };
}

export function hasOrphanedPin({ record, position, ref }: Subject): boolean {
  const pin = record.mode === 'pin' ? (position.successor ?? position.revision) : undefined;
  return pin !== undefined && ref.isOrphaned?.(pin) === true;
}

/** Holds positions against the heads of one repository's refs. */
export function sourceComparer(context: PlanContext, repo: string, now: number): CompareSource {
  const { git } = context;
  const commits = new Map<string, Promise<Commit | undefined>>();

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
    // A file that cannot be read may be why it was turned off.
    if (subject.former && from.revision) return subject.former.rendersAlike(from.revision, head).catch(falseIfUnread);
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

  return async (subject) => {
    const { record, position, ref, watch, isNew } = subject;
    const atHead = await watch.at(ref.head, isNew || position.reads !== undefined);
    const from = isNew ? await at(position.revision, watch) : position;
    let reading = await restated({ head: ref.head, atHead, from, files: [], forward: ref.forward }, subject);
    if (!differs(reading)) return { ...reading, orphaned: hasOrphanedPin(subject) };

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
  };
}
