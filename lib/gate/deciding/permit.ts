// A permit's life: it is given, followed until Argo CD syncs, and replaced with a note if there is nothing to sync.
import { ANNOTATIONS } from '../../argocd/annotations.js';
import { annotation, hasPathsAnnotation } from '../../argocd/application.js';
import {
  failedToDiff,
  missingFolder,
  refreshIsPending,
  renderError,
  sawTwoHeads,
  showsCachedError,
  syncNeed,
} from '../../argocd/status.js';
import { revisionsText } from '../../git/objects.js';
import { openDecision } from '../table/cache.js';
import { type Verdict, type View, type Write, waitForWindow, waiting } from './facts.js';
import { permitPatch, type RefreshType, refreshTypeFor, settlePatch, withdrawPatch } from './patches.js';
import { nothingToSync } from './rest.js';

/** How often a write is repeated with no pause. */
export const PROMPT_REPEATS = 3;
const LONGEST_BACK_OFF_SECONDS = 300;
/** How long a burst of pushes may keep Argo CD from reading one head twice, before that counts as a failure. */
const BURST_MS = 60_000;

type Grant = Pick<Write, 'isMissed' | 'edits'> & { endsRetry?: boolean };

export function grant(view: View, { endsRetry = false, ...about }: Grant = {}): Verdict {
  const { app, heads, deployed, compared, now } = view;
  const isRefreshing = refreshIsPending(app);
  const isHardPending = annotation(app, ANNOTATIONS.refresh) === 'hard';
  const refresh = isHardPending ? 'hard' : refreshForPermit(view);
  // Argo CD erases a request that arrives during another refresh. So that one must be hard, or an earlier permit's and enough.
  if (isRefreshing && !isHardPending && !(view.permit && refresh === 'normal'))
    return waiting('Argo CD to refresh', { requeue: true });
  const refreshAgain = (isRefreshing || endsRetry) && hasPathsAnnotation(app);
  const patch = permitPatch(
    app,
    { revisions: heads, deployed: deployed?.revisions ?? compared, refresh, refreshAgain, endsRetry },
    now,
  );
  const detail = `${endsRetry ? 'ended the failing sync, and ' : ''}permitted ${revisionsText(heads.filter(Boolean))}`;
  return waiting('Argo CD to refresh', { write: { kind: 'permit', detail, patch, ...about }, requeue: true });
}

function refreshForPermit({ app, heads, compared, isSynced, areSame }: View): RefreshType {
  // The guard takes a permit for a commit that is Synced to be spent, unless a hard refresh is still to come.
  const looksSpent = isSynced && areSame(compared, heads);
  // Argo CD's webhook treats a hydrated folder as if it had a paths annotation.
  return looksSpent || app.spec.sourceHydrator ? 'hard' : refreshTypeFor(app);
}

export function followPermit(view: View, permit: string[]): Verdict {
  const { app, heads, compared, notes, refusal, areSame } = view;
  const isRefreshing = refreshIsPending(app);
  const error = isRefreshing ? undefined : renderError(app);
  // Argo CD read the ref twice and got two heads, could not diff against a commit that is gone, or did not try.
  if (error && mayPass(view)) return grant(view);
  // The cause may go at any time, and the permit would then overwrite the edits that were made meanwhile.
  if (error)
    return { ...failedToRender(view, error), ...(view.isConnected && view.guardsDrift && { write: withdrawal(view) }) };
  if (!areSame(permit, heads)) return grant(view);
  if (isRefreshing) return waiting('Argo CD to refresh', { requeue: true });
  if (!areSame(compared, heads)) return { ...grant(view), headIsInDoubt: true };
  if (notes.refreshAgain ?? refusal) return grant(view);

  const need = syncNeed(app);
  if (need === 'only pruning') return settle(view, compared, 'only pruning is left, and pruning is off');
  if (need === 'would prune everything') {
    const fix = 'restore the manifests, or allow it with syncPolicy.automated.allowEmpty';
    const end = { outcome: 'refused', message: 'the sync would prune every resource', fix } as const;
    return { state: 'failed', reason: end.message, end };
  }
  return waitForWindow(view) ?? waiting('Argo CD to start the sync', { requeue: true, asksWindow: true });
}

export function mayPass({ app, cache, now }: View): boolean {
  const tries = openDecision(cache)?.writes;
  if (!tries) return false;
  if (sawTwoHeads(app) && now < (tries[0]?.at ?? now) + BURST_MS) return true;
  return (sawTwoHeads(app) || failedToDiff(app) || showsCachedError(app)) && tries.length < PROMPT_REPEATS;
}

/** A write that does not stick is repeated ever less often, so that nothing can draw pathgate into a tight loop. */
export function isTooSoon({ cache, now }: View, write: Write, longestSeconds = LONGEST_BACK_OFF_SECONDS): boolean {
  const earlier = openDecision(cache)?.writes.filter(({ detail }) => detail === write.detail) ?? [];
  const seconds = Math.min(2 ** (earlier.length - PROMPT_REPEATS + 1), longestSeconds);
  return earlier.length >= PROMPT_REPEATS && now < (earlier.at(-1)?.at ?? 0) + seconds * 1000;
}

export function failedToRender({ app }: View, error: string): Verdict {
  const folder = missingFolder(app);
  const [message, fix] =
    folder === undefined
      ? [error, 'push a fix; if the cause lies elsewhere, the change follows once it is gone']
      : [`its folder is not in Git: ${folder}`, 'restore the folder, or delete the Application'];
  return {
    state: 'failed',
    reason: `failed to render: ${message}`,
    end: { outcome: 'failed to render', message, fix },
  };
}

export function withdrawal({ app, now }: View): Write {
  return { kind: 'withdraw', detail: 'withdrew its permit', patch: withdrawPatch(app, now) };
}

/** A permit that stayed would let the next drift be reverted. */
export function settle(view: View, revisions: string[], message?: string): Verdict {
  const patch = settlePatch(view.app, revisions, view.now);
  const write = {
    kind: 'settle',
    detail: `noted that ${revisionsText(revisions)} needs no sync`,
    patch,
    settled: revisions,
  } as const;
  const end = nothingToSync(view, message);
  return { state: view.isSynced ? 'up to date' : 'drifted', reason: end.message, write, end };
}
