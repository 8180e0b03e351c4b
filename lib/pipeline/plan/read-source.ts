import type { Commit } from '../../core/git/objects.js';
import { differs, type SourceAtHead } from '../../core/record/on-head.js';
import type { AppRecord, Position } from '../../core/record/schema.js';
import { memoize } from '../../core/util/memoize.js';
import { staysUngated } from '../../core/watch/change.js';
import { STALE_READ_MS } from '../../core/watch/cursor.js';
import type { Fingerprint, Watch } from '../../core/watch/fingerprint.js';
import type { PlanContext } from '../context.js';
import { branchAt, descendsFrom, unlessMissing } from '../git/ancestry.js';
import { changedFiles, fingerprintAt } from '../git/walks.js';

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

/** `too early`: the Application is ahead of the head that we read, so the read may be stale. */
export type ReadSource = (
  record: AppRecord,
  index: number,
  ref: Believed,
) => Promise<SourceAtHead | 'too early' | undefined>;

/** Reads sources of one repository for one run, in which Applications with the same paths share the work. */
export function sourceReader({ git, trees: treesOf }: PlanContext, repo: string, now: number): ReadSource {
  const trees = treesOf(repo);
  const fingerprints = new Map<string, Promise<Fingerprint>>();
  const commits = new Map<string, Promise<Commit | undefined>>();
  const listings = new Map<string, Promise<string[]>>();

  const fingerprint = (commit: string, watch: Watch, ahead: boolean): Promise<Fingerprint> =>
    memoize(fingerprints, JSON.stringify([commit, watch]), () => fingerprintAt(trees, commit, watch, ahead));
  const at = async (revision: string | undefined, watch: Watch): Promise<SourceAtHead['from']> => ({
    revision,
    fingerprint: revision && (await unlessMissing(fingerprint(revision, watch, false)))?.digest,
  });

  /** Where the branch stood when a person rolled back, if they did. Changes up to there have been overruled. */
  async function overruledUpTo({ left, revision }: Position, head: string): Promise<string | undefined> {
    if (!left || !revision) return undefined;
    const wentBack = left.returned || (await descendsFrom(git, repo, left.from, revision, ANCESTRY_STEPS));
    return wentBack ? branchAt(git, repo, head, left.at, left.from, ANCESTRY_STEPS) : undefined;
  }

  /** The files and the commits that made the change. */
  async function behind(
    { from, atHead }: SourceAtHead,
    { head, base }: Believed,
    watch: Watch,
  ): Promise<Partial<SourceAtHead>> {
    const sameAtBase = base !== undefined && (await at(base, watch)).fingerprint === from.fingerprint;
    const start = sameAtBase ? base : from.revision;
    if (!start) return {};
    const whole = staysUngated(atHead.ungated, from.fingerprint);
    const [files, commit] = await Promise.all([
      memoize(listings, JSON.stringify([start, head, watch, whole]), () =>
        changedFiles(trees, start, head, watch, whole),
      ),
      memoize(commits, head, () => git.commit(repo, head).catch(() => undefined)),
    ]);
    return { files, since: { commit: start, isParent: commit?.parents[0] === start } };
  }

  return async (record, index, ref) => {
    const source = record.sources[index];
    const position = record.positions[index];
    if (!source || !position) return undefined;
    const watch = { paths: source.paths, ignore: record.ignore };
    const isNew = position.fingerprint === undefined;
    const atHead = await fingerprint(ref.head, watch, isNew);
    const from = isNew ? await at(position.revision, watch) : position;
    let reading: SourceAtHead = { head: ref.head, atHead, from, files: [], forward: ref.forward };
    const pin = record.mode === 'pin' ? (position.successor ?? position.revision) : undefined;
    if (!differs(reading)) return { ...reading, orphaned: pin !== undefined && ref.isOrphaned?.(pin) };

    if (isNew && from.revision) {
      const justSeen = now < record.seenAt + STALE_READ_MS;
      if (justSeen && (await descendsFrom(git, repo, from.revision, ref.head, ANCESTRY_STEPS))) return 'too early';
      const overruled = await overruledUpTo(position, ref.head);
      if (overruled) reading = { ...reading, from: await at(overruled, watch), rolledBack: true };
      if (!differs(reading)) return reading;
    }
    // This only explains the decision, so a failure must not hold the change up.
    return { ...reading, ...(await behind(reading, ref, watch).catch(() => ({}))) };
  };
}
