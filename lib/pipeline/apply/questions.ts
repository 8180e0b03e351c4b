import type { AppRecord } from '../../core/record/schema.js';
import {
  type Answered,
  type Question,
  type Sighting,
  type Situation,
  suspendable,
} from '../../core/record/situation.js';
import type { PlanContext } from '../context.js';
import { descendsFrom, unlessMissing } from '../git/ancestry.js';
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
  const { about, index, revision } = question;
  const [source, position] = [record.sources[index], record.positions[index]];
  if (!source || !position?.revision) return false;
  if (about === 'ancestry') return descendsFrom(context.git, source.repo, revision, position.revision, ANCESTRY_STEPS);
  const watch = watchesIn(context, source.repo)(record, index, position.fallback?.unread && position.fallback);
  const found = await unlessMissing(watch.at(revision, false));
  if (!found || found.digest === position.fingerprint) return found !== undefined;
  return (await unlessMissing(watch.rendersAlike(position.successor ?? position.revision, revision))) === true;
}
