import { hasPathsAnnotation } from '../../argocd/application.js';
import { refreshIsPending } from '../../argocd/status.js';
import { openDecision } from '../table/cache.js';
import type { Decision } from '../table/decisions.js';
import { type Verdict, type View, waiting } from './facts.js';
import { HARD_REFRESH } from './patches.js';

// Beside a paths annotation, Argo CD reuses old manifests for a commit in which its own diff shows no change. So such a
// change gets a hard refresh of its own, ahead of any permit.

/** The open decision, unless the heads have changed again since the cache was read. */
function decisionOnHeads({ cache, hasHead }: View): Decision | undefined {
  const decision = openDecision(cache);
  const revisions = decision?.revisions.map((revision) => revision ?? '');
  return hasHead(revisions, true) ? decision : undefined;
}

function mayBeHidden(view: View): boolean {
  return hasPathsAnnotation(view.app) && !decisionOnHeads(view)?.inAnnotation;
}

function hasAsked(view: View): boolean {
  return decisionOnHeads(view)?.writes.some(({ kind }) => kind === 'permit' || kind === 'refresh') === true;
}

/** Also for a change inside the annotation: Argo CD may have compared a commit in between, and seen none since. */
export function mayShowOldManifests(view: View): boolean {
  return hasPathsAnnotation(view.app) && (!hasAsked(view) || refreshIsPending(view.app));
}

/** With a permit, a refresh that is already under way could start the sync, and that would apply the old manifests. */
export function waitForRender(view: View): Verdict | undefined {
  const mustWait = mayBeHidden(view) && mayShowOldManifests(view);
  return mustWait ? waiting('Argo CD to refresh', { requeue: true }) : undefined;
}

/** Also for a change that has to wait, so that Argo CD shows it and a sync by hand deploys it. */
export function withHardRefresh(view: View, verdict: Verdict): Verdict {
  const { app, cache, isBlind } = view;
  const isDue = (openDecision(cache) ?? verdict.owes) && mayBeHidden(view) && !hasAsked(view);
  if (!isDue || isBlind || refreshIsPending(app)) return verdict;
  return { ...verdict, write: { kind: 'refresh', detail: 'asked for a hard refresh', patch: HARD_REFRESH } };
}
