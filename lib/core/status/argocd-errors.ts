import { ANNOTATIONS } from '../argocd/annotations.js';
import { type Application, annotation } from '../argocd/application.js';
import { errorsOf, failedToDiff } from '../argocd/status.js';
import type { Problem } from '../problem.js';
import { clipped } from '../util/clipped.js';

/** As Go reads a truth value. */
const SKIPPED = /^(?:1|t|T|true|True|TRUE)$/;

const SKIP_RECONCILE: Problem = {
  code: 'skip-reconcile',
  message: `Argo CD neither compares nor syncs it, since it has the annotation ${ANNOTATIONS.skipReconcile}`,
  fix: 'remove that annotation; a change that waits then goes out',
};

/** The errors that Argo CD shows on the Application, but for those of the type `known`. */
export function argocdErrors(app: Application, known?: string): Problem[] {
  // Kubernetes allows no name that a shell would read as anything but a word.
  const { namespace, name } = app.metadata;
  const refresh = `kubectl -n ${namespace} annotate --overwrite applications.argoproj.io ${name} ${ANNOTATIONS.refresh}=hard`;
  const errors = errorsOf(app)
    .filter(({ type }) => type !== known)
    .map(({ type, message }) => ({
      code: 'argocd-error',
      message: `Argo CD shows ${type}: ${clipped(message)}`,
      fix:
        type === 'ComparisonError' && failedToDiff(app)
          ? `write the whole SHA in place of a short one, on which Argo CD fails again and again; then have it compare afresh: ${refresh}`
          : 'put right what Argo CD names; it tries again at its next refresh',
    }));
  return SKIPPED.test(annotation(app, ANNOTATIONS.skipReconcile) ?? '') ? [SKIP_RECONCILE, ...errors] : errors;
}
