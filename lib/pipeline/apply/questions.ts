import { LimitError, NotFoundError, UnavailableError } from '../../core/errors.js';
import type { AppRecord } from '../../core/record/schema.js';
import {
  type Answered,
  type Question,
  type Sighting,
  type Situation,
  suspendable,
} from '../../core/record/situation.js';
import type { PlanContext } from '../context.js';
import { descendsFrom, unlessMissing, unlessUnreadable } from '../git/ancestry.js';
import { falseIfUnread, hasSameFiles, type SourceWatch } from '../watch/source-watch.js';
import { watchesIn } from '../watch/watches.js';

const ANCESTRY_STEPS = 50;

/** Runs a decision to its end, asking Git only what it turns out to need. */
export type Decide = <T>(decision: (situation: Situation) => T) => Promise<T>;

/** Decisions about one sighting share their answers. */
export function decider(context: PlanContext, sighting: Sighting): Decide {
  const answers: Answered[] = [];
  return async (decision) => {
    for (;;) {
      const run = suspendable(sighting, answers, decision);
      if ('result' in run) return run.result;
      answers.push({ ...run.question, yes: await askGit(context, sighting.record, run.question) });
    }
  };
}

async function askGit(context: PlanContext, record: AppRecord, question: Question): Promise<boolean> {
  const { about, index, revision, other = '' } = question;
  const [source, position] = [record.sources[index], record.positions[index]];
  if (!source || !position?.revision) return false;
  if (about === 'ancestry') return descendsFrom(context.git, source.repo, revision, position.revision, ANCESTRY_STEPS);
  const watches = watchesIn(context, source.repo);
  // It bears only on what is said of drift, so it must not keep a change waiting for GitHub.
  if (about === 'likeness') return hasSameFiles(watches(record, index), other, revision).catch(falseIfAway);
  const standIn = position.fallback?.unread && position.fallback;
  const watch = watches(record, index, standIn);
  const own = position.successor ?? position.revision;
  const found = await unlessUnreadable(watch.at(revision, false));
  if (!found) return false;
  if (found.digest !== position.fingerprint) return isAlike(watch, own, revision);
  // The change may lie outside the annotation that stands in for its files, so now they have to be read.
  return !standIn || standIn.whole || isAlike(watches(record, index), own, revision);
}

async function isAlike(watch: SourceWatch, from: string, to: string): Promise<boolean> {
  return (await unlessMissing(watch.rendersAlike(from, to)).catch(falseIfUnread)) === true;
}

function falseIfAway(error: unknown): false {
  if ([UnavailableError, NotFoundError, LimitError].some((kind) => error instanceof kind)) return false;
  throw error;
}
