import type { Application } from '../argocd/application.js';
import { deployedInFull } from '../argocd/short-sha.js';
import { errorsOf } from '../argocd/status.js';
import { fixedCommits } from '../config/pin-annotations.js';
import { isCommitSha } from '../git/objects.js';
import type { Problem } from '../problem.js';
import { clipped } from '../util/clipped.js';

/** The errors that Argo CD shows on the Application, but for those of the type `known`. */
export function argocdErrors(app: Application, known?: string): Problem[] {
  const short = fixedCommits(app).find((commit) => commit && !isCommitSha(commit));
  return errorsOf(app)
    .filter(({ type }) => type !== known)
    .map(({ type, message }) => ({
      code: 'argocd-error',
      message: `Argo CD shows ${type}: ${clipped(message)}`,
      fix:
        short && type === 'ComparisonError'
          ? `Argo CD needs the whole SHA: set targetRevision to ${deployedInFull(app, short) ?? `what "git rev-parse ${short}" prints`}`
          : 'put right what Argo CD names; it tries again at its next refresh',
    }));
}
