import type { Application } from '../argocd/application.js';
import type { AppConfig } from '../config/config.js';
import type { SameFiles } from '../drift/drift.js';
import { isCommitSha } from '../git/objects.js';
import type { AppRecord } from './schema.js';

// What a decision about one Application may look at. Some of it only Git knows, and asking for that suspends the decision.

export interface Sighting {
  app: Application;
  config: AppConfig;
  record: AppRecord;
  now: number;
}

export interface Situation extends Sighting {
  /** Whether source `index` has the target's watched files at `revision`. */
  hasTargetContent(index: number, revision: string | undefined): boolean;
  /** Whether `revision` descends from the target's commit of source `index`. */
  isAheadOfTarget(index: number, revision: string): boolean;
  hasSameFiles: SameFiles;
}

export interface Question {
  about: 'content' | 'ancestry' | 'likeness';
  index: number;
  revision: string;
  /** For `likeness`. The others are asked of the target. */
  other?: string;
}

export type Answered = Question & { yes: boolean };

/** With a question there is no result yet: answer it, and decide again. */
export type Suspendable<T> = { result: T } | { question: Question };

class Unanswered {
  constructor(readonly question: Question) {}
}

/** Runs `decide` up to the first question that neither the record nor `answers` settles. */
export function suspendable<T>(
  sighting: Sighting,
  answers: Answered[],
  decide: (situation: Situation) => T,
): Suspendable<T> {
  function ask(about: Question['about'], index: number, revision: string, other?: string): boolean {
    const answer = answers.find(
      (one) => one.about === about && one.index === index && one.revision === revision && one.other === other,
    );
    if (!answer) throw new Unanswered({ about, index, revision, other });
    return answer.yes;
  }
  const situation: Situation = {
    ...sighting,
    hasTargetContent(index, revision) {
      const position = sighting.record.positions[index];
      if (!position || !isCommitSha(revision)) return false;
      if (revision === position.revision) return true;
      // Until its files are read, equal fingerprints prove nothing.
      const known = position.fallback?.unread ? [] : position.earlier;
      const earlier = known?.find((other) => other.revision === revision);
      return earlier ? earlier.fingerprint === position.fingerprint : ask('content', index, revision);
    },
    isAheadOfTarget: (index, revision) => ask('ancestry', index, revision),
    hasSameFiles: (index, one, other) => isCommitSha(one) && isCommitSha(other) && ask('likeness', index, one, other),
  };
  try {
    return { result: decide(situation) };
  } catch (thrown) {
    if (thrown instanceof Unanswered) return { question: thrown.question };
    throw thrown;
  }
}

/** Whether every gated source has the target's content at these revisions. */
export function isTargetContent({ record, hasTargetContent }: Situation, revisions: string[]): boolean {
  return record.positions.every((position, index) => !position || hasTargetContent(index, revisions[index]));
}
