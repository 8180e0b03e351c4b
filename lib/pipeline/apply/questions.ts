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
import { fingerprintAt } from '../git/walks.js';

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

async function askGit({ git, trees }: PlanContext, record: AppRecord, question: Question): Promise<boolean> {
  const { about, index, revision } = question;
  const [source, position] = [record.sources[index], record.positions[index]];
  if (!source || !position?.revision) return false;
  if (about === 'ancestry') return descendsFrom(git, source.repo, revision, position.revision, ANCESTRY_STEPS);
  const watch = { paths: source.paths, ignore: record.ignore };
  const found = await unlessMissing(fingerprintAt(trees(source.repo), revision, watch, false));
  return found !== undefined && found.digest === position.fingerprint;
}
