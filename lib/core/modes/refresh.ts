import { ANNOTATIONS } from '../argocd/annotations.js';
import { annotation, autoSyncIsOn } from '../argocd/application.js';
import { comparedRevisions, renderError } from '../argocd/status.js';
import { isTargetContent, type Situation } from '../record/situation.js';
import { end, type Step, wait } from '../record/step.js';
import { mayEscapeAnnotation, refreshStep, untilCompared } from './comparison.js';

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
  return (
    untilCompared(situation, compared, ask) ??
    forAutoSync(situation) ??
    end('compared', `Argo CD says ${app.status?.sync?.status}`)
  );
}

/** Auto-sync passes over a comparison in which the annotation saw no change, and acts on the next one. */
function forAutoSync(situation: Situation): Step | undefined {
  const { app, record } = situation;
  const isPassedOver = autoSyncIsOn(app) && app.status?.sync?.status === 'OutOfSync' && !app.operation;
  if (!isPassedOver || !mayEscapeAnnotation(record) || record.target.progress.askedAgain) return undefined;
  const again = refreshStep(situation, 'normal');
  return { ...again, progress: { ...again.progress, askedAgain: true } };
}
