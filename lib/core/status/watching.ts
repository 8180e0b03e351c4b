import { ANNOTATIONS } from '../argocd/annotations.js';
import { fallbackProblem } from '../inputs/inference.js';
import type { Problem } from '../problem.js';
import type { AppRecord } from '../record/schema.js';
import { staysUngated } from '../watch/change.js';

// Where an Application watches more than it was asked to.

export function watchProblems(record: AppRecord): Problem[] {
  const fallbacks = record.positions.flatMap((position) =>
    position?.fallback ? fallbackProblem(position.fallback) : [],
  );
  return [...ungatedProblems(record), ...new Map(fallbacks.map((problem) => [problem.message, problem])).values()];
}

function ungatedProblems({ positions }: AppRecord): Problem[] {
  const ungated = positions.find((position) => position?.ungated);
  if (!ungated) return [];
  return [ungatedProblem(ungated.earlier?.some(({ fingerprint }) => !staysUngated(true, fingerprint)) === true)];
}

export function ungatedProblem(wereRemoved: boolean): Problem {
  const correction = `correct ${ANNOTATIONS.paths}; "pathgate doctor" gives the right value`;
  return {
    code: 'ungated',
    message: `${wereRemoved ? 'all its watched files were removed' : 'its paths match no file'}, so every commit to the repository moves it`,
    fix: wereRemoved ? `restore them, or delete the Application; if they have moved, ${correction}` : correction,
  };
}
