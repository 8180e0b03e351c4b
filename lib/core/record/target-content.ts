import { isCommitSha } from '../git/objects.js';
import type { AppRecord } from './schema.js';

// Whether a commit has the target's watched files. The record knows that of a few commits, and only Git of the others.

export type HasTargetContent = (index: number, revision: string | undefined) => boolean;

/** A source, by its position, at a commit. */
export interface Question {
  index: number;
  revision: string;
}

export type Answer = Question & { hasTargetContent: boolean };

/** With a question there is no result yet: answer it, and decide again. */
export type Suspendable<T> = { result: T } | { question: Question };

class Unanswered {
  constructor(readonly question: Question) {}
}

/** Runs `decide` up to the first commit that it asks about and that neither the record nor `answers` covers. */
export function suspendable<T>(
  { positions }: AppRecord,
  answers: Answer[],
  decide: (hasTargetContent: HasTargetContent) => T,
): Suspendable<T> {
  const hasTargetContent: HasTargetContent = (index, revision) => {
    const position = positions[index];
    if (!position || !isCommitSha(revision)) return false;
    if (revision === position.revision) return true;
    const earlier = position.earlier?.find((other) => other.revision === revision);
    if (earlier) return earlier.fingerprint === position.fingerprint;
    const answer = answers.find((other) => other.index === index && other.revision === revision);
    if (!answer) throw new Unanswered({ index, revision });
    return answer.hasTargetContent;
  };
  try {
    return { result: decide(hasTargetContent) };
  } catch (thrown) {
    if (thrown instanceof Unanswered) return { question: thrown.question };
    throw thrown;
  }
}
