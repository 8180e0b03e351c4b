import { UnreadError } from '../../core/errors.js';
import type { Fallback } from '../../core/inputs/inference.js';
import { type ReadList, readListOf } from '../../core/inputs/read-list.js';
import { differs, type SourceAtHead } from '../../core/record/on-head.js';
import { type AppRecord, awaitsFirstRead } from '../../core/record/schema.js';
import { clipped } from '../../core/util/clipped.js';
import type { PlanContext } from '../context.js';
import type { SourceWatch } from '../watch/source-watch.js';
import { ownDirectory, watchesIn } from '../watch/watches.js';
import { at, type Believed, hasOrphanedPin, type Subject, sourceComparer } from './compare-source.js';
import { type FirstPass, IN_LINE } from './first-pass.js';

export interface SourceRead {
  /** Absent if the source is left as it is until its files are read. */
  reading?: SourceAtHead;
  /** With `auto`. */
  paths?: string[];
  fallback?: Fallback;
  /** Present if it is not the one that is stored. */
  readList?: ReadList;
}

/** `urgent`: the Application has to move, so the source is not left to wait for its files. */
export type ReadSource = (
  record: AppRecord,
  index: number,
  ref: Believed,
  urgent: boolean,
) => Promise<SourceRead | 'too early'>;

/** Reads sources of one repository for one run, each with the watch that it has now. */
export function sourceReader(context: PlanContext, repo: string, now: number, firstPass: FirstPass): ReadSource {
  const [watches, pacedWatches] = [watchesIn(context, repo), watchesIn(context, repo, firstPass.pace)];
  const compare = sourceComparer(context, repo, now);

  async function read(subject: Subject): Promise<SourceRead | 'too early'> {
    const compared = await compare(subject);
    if (compared === 'too early') return compared;
    const reading = subject.position.watched
      ? { ...compared, byCommit: await isByCommit(subject, compared) }
      : compared;
    const { paths, fallback, reads } = await subject.watch.at(reading.head, false);
    const isListed = reads === undefined || reads === subject.position.reads;
    const readList = isListed ? undefined : readListOf(await subject.watch.chains(reading.head));
    return { reading, paths, fallback, readList };
  }

  /** Only a commit can end a rollout's halt. What a source with `auto` reads does not depend on its annotations. */
  async function isByCommit({ record, position: { watched } }: Subject, reading: SourceAtHead): Promise<boolean> {
    if (!watched || record.rollouts.length === 0 || !differs(reading)) return false;
    if (record.sources.some((source) => source?.auto)) return true;
    const before = watches({ sources: [{ repo, ref: '', paths: watched.paths }], ignore: watched.ignore }, 0);
    return (await at(reading.from.revision, before)).fingerprint !== (await before.at(reading.head, false)).digest;
  }

  /** What Git held before is for the first pass to judge. Meanwhile a commit moves it as if `auto` had fallen back. */
  async function readMeanwhile(
    subject: Subject,
    index: number,
    cause: string,
    urgent: boolean,
  ): Promise<SourceRead | 'too early'> {
    const { record, position, ref } = subject;
    const wasUnread = position.fallback?.unread === true;
    // A source that has been read before may well read more than its annotation says.
    const whole = wasUnread ? position.fallback?.whole === true : position.fingerprint !== undefined;
    const watch = watches(record, index, { cause, whole, unread: true });
    const { paths, fallback } = await watch.at(ref.head, true);
    const isFingerprinted = position.fingerprint !== undefined;
    if (!isFingerprinted && position.revision && !urgent) {
      // To wait a minute or two is better than to revert drift for any commit at all.
      const isPatient = fallback?.whole && cause === IN_LINE && firstPass.endsSoon;
      const telling = isPatient ? watches(ownDirectory(record, index), 0) : watch;
      if (await isQuiet(telling, ref)) return { paths, fallback };
    }
    // It goes to the head even if nothing differs, and the annotation cannot vouch that nothing does.
    if (isStagedEdit(subject) || hasOrphanedPin(subject)) {
      return read({ ...subject, watch: watches(record, index, { cause, whole: true, unread: true }), isNew: true });
    }
    return read({ ...subject, watch, isNew: !(wasUnread && isFingerprinted) });
  }

  return async (record, index, ref, urgent) => {
    const position = record.positions[index];
    if (!position) return {};
    const isFirst = awaitsFirstRead(record, index);
    const isPaced = isFirst && !isStagedEdit({ record, position });
    const watch = (isPaced ? pacedWatches : watches)(record, index);
    const subject = { record, position, ref, watch, isNew: isFirst || position.fingerprint === undefined };
    if (!record.sources[index]?.auto) {
      const withAuto = (): AppRecord['sources'] => record.sources.map((source) => source && { ...source, auto: true });
      return read({ ...subject, former: position.wasAuto && watches({ ...record, sources: withAuto() }, index) });
    }
    try {
      if (isPaced) firstPass.check();
      return await read(subject);
    } catch (error) {
      if (!(error instanceof UnreadError)) throw error;
      return readMeanwhile(subject, index, clipped(error.message), urgent);
    }
  };
}

/** An edit in mode `sync` deploys the head, so a rollout has to know exactly what comes with it. */
function isStagedEdit({ record, position }: Pick<Subject, 'record' | 'position'>): boolean {
  return record.mode === 'sync' && position.takeHead === true && record.rollouts.length > 0;
}

/** Whether nothing that it watches has changed since the ref was last planned. */
async function isQuiet(watch: SourceWatch, { base, head }: Believed): Promise<boolean> {
  return !base || (await at(base, watch)).fingerprint === (await watch.at(head, true)).digest;
}
