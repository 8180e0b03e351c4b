import { ANNOTATIONS } from '../argocd/annotations.js';
import type { Application } from '../argocd/application.js';
import { errorsOf, failedToDiff } from '../argocd/status.js';
import type { Problem } from '../problem.js';
import { clipped } from '../util/clipped.js';

/** The errors that Argo CD shows on the Application, but for those of the type `known`. */
export function argocdErrors(app: Application, known?: string): Problem[] {
  // Kubernetes allows no name that a shell would read as anything but a word.
  const { namespace, name } = app.metadata;
  const refresh = `kubectl -n ${namespace} annotate --overwrite applications.argoproj.io ${name} ${ANNOTATIONS.refresh}=hard`;
  return errorsOf(app)
    .filter(({ type }) => type !== known)
    .map(({ type, message }) => ({
      code: 'argocd-error',
      message: `Argo CD shows ${type}: ${clipped(message)}`,
      fix:
        type === 'ComparisonError' && failedToDiff(app)
          ? `write the whole SHA in place of a short one, on which Argo CD fails again and again; then have it compare afresh: ${refresh}`
          : 'put right what Argo CD names; it tries again at its next refresh',
    }));
}
