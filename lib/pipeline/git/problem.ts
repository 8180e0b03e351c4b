import { LimitError, messageOf, NotFoundError, UnavailableError } from '../../core/errors.js';
import type { Problem } from '../../core/problem.js';
import { clipped } from '../../core/util/clipped.js';
import { GITHUB_UNAVAILABLE } from '../../core/watch/cursor.js';
import { OVER_LIMIT } from '../../core/watch/over-limit.js';

export interface GitProblem {
  kind: 'problem';
  problem: Problem;
  /** Set if it may pass by itself. */
  retryAfterSeconds?: number;
}

/** Turns a failure to read Git into a finding. Any other error is a fault of ours, and is thrown on. */
export function gitProblem(repo: string, error: unknown): GitProblem {
  const message = clipped(messageOf(error));
  if (error instanceof UnavailableError) {
    const problem = { code: GITHUB_UNAVAILABLE, message, fix: 'nothing is lost: pathgate keeps trying' };
    return { kind: 'problem', problem, retryAfterSeconds: error.retryAfterSeconds ?? 0 };
  }
  if (error instanceof NotFoundError) {
    const fix = `check repoURL, and that pathgate's credentials may read ${repo}`;
    return { kind: 'problem', problem: { code: 'repository-unreadable', message, fix } };
  }
  if (error instanceof LimitError) {
    return {
      kind: 'problem',
      problem: { code: OVER_LIMIT, message, fix: 'narrow the watched paths, or split the directory' },
    };
  }
  throw error;
}
