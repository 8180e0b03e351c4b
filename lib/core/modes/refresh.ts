import { ANNOTATIONS } from '../argocd/annotations.js';
import { annotation } from '../argocd/application.js';
import { comparedRevisions, renderError } from '../argocd/status.js';
import { isTargetContent, type Situation } from '../record/situation.js';
import { end, type Step, wait } from '../record/step.js';
import { refreshStep, untilCompared } from './comparison.js';

const DRY_SOURCE = 1;

/** Mode `refresh`: see to it that Argo CD compares the change. What follows is up to Argo CD. */
export function refreshMode(situation: Situation): Step {
  const { app, record, hasTargetContent } = situation;
  const { target } = record;
  const revisions = comparedRevisions(app);
  const hydrated = app.spec.sourceHydrator !== undefined;
  // The hydrator may rightly skip a commit, so only the branch that it writes to can be waited for.
  const compared = (): boolean =>
    hydrated ? !record.positions[0] || hasTargetContent(0, revisions[0]) : isTargetContent(situation, revisions);

  // Argo CD looks at a new Application by itself. It only needs telling if it looked before the last push.
  if (target.cause !== 'changed' && target.writes.length === 0) {
    if (compared()) return end('compared', 'Argo CD had compared this content already');
    if (revisions.length === 0 && !renderError(app)) return wait("Argo CD's first comparison");
  }

  const hasPaths = Boolean(annotation(app, ANNOTATIONS.paths)?.trim());
  const ask = refreshStep(situation, hasPaths ? 'hard' : 'normal', hydrated && target.moved.includes(DRY_SOURCE));
  return untilCompared(situation, compared, ask) ?? end('compared', `Argo CD says ${app.status?.sync?.status}`);
}
