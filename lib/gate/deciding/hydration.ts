// A source hydrator renders its dry source and commits the result to the branch that Argo CD syncs. That branch is
// guarded like any other. What is left is to see that each change to the dry source gets there: Argo CD 3.4 hydrates
// only on request, and erases a request that arrives during a hydration or a refresh.

import { type Application, DRY_SOURCE } from '../../argocd/application.js';
import { hydratedCommit, messageIn, missingFolder, refreshIsPending, timeOf } from '../../argocd/status.js';
import type { Problem } from '../../common/errors.js';
import { shortSha } from '../../git/objects.js';
import { openDecision } from '../table/cache.js';
import { type Verdict, type View, waiting } from './facts.js';
import { hydratePatch } from './patches.js';
import { isTooSoon, PROMPT_REPEATS } from './permit.js';

/** Argo CD tries a failed or abandoned hydration again when it polls. Past this time it is taken not to poll. */
const RETRY_MS = 10 * 60_000;
const LONGEST_PAUSE_SECONDS = 3600;
const MAY_BE_OFF = 'check that its hydrator is on (hydrator.enabled in argocd-cmd-params-cm)';

/** `sync` is the verdict on the synced branch. A reconcile has one write and one reason, so the two take turns. */
export function withHydration(view: View, sync: Verdict): Verdict {
  const { app, cache } = view;
  if (!app.spec.sourceHydrator || app.metadata.deletionTimestamp) return sync;
  const hydration = hydrationStep(view);
  const isDry = isDryDecision(view);
  // A new Application has no folder on the synced branch until its first hydration gets there.
  const isEarly = sync.end?.outcome === 'failed to render' && missingFolder(app) !== undefined;
  // A merge may never come, so the wait for one must not hide a failure or a rollback.
  const isAmiss = (sync.state === 'failed' && !isEarly) || sync.state === 'rolled back';
  if (!hydration || (hydration.blocker === 'merge' && isAmiss))
    return isDry && sync.end && sync.end.outcome !== 'synced' ? hydrated(view, sync) : sync;

  // A decision on the synced branch ends in its own way first.
  if (sync.end && openDecision(cache) && !isDry && !isEarly) return { ...sync, requeue: true };
  const requeue = sync.requeue ?? hydration.requeue;
  // A request for a hydration brings a refresh along.
  if (sync.write && (sync.write.kind !== 'refresh' || !hydration.write)) return { ...sync, end: undefined, requeue };
  // A hold, a stage or a failing sync stops no hydration, since that deploys nothing and may bring the fix.
  if (sync.requeue ?? sync.blocker ?? sync.asksApi) {
    return { ...sync, requeue, ...(hydration.write && { write: hydration.write, isOfDrySource: true }) };
  }
  return { ...hydration, drift: sync.drift, isOfDrySource: true };
}

/** Undefined if the synced branch has all that the dry source says. */
export function hydrationStep(view: View): Verdict | undefined {
  const { app, cache, dryHead, now } = view;
  if (!app.spec.sourceHydrator) return undefined;
  const last = app.status?.sourceHydrator?.currentOperation;
  const failure = hydrationFailure(app);
  const isRunning = last?.phase === 'Hydrating';
  // Until its first hydration the synced branch may be missing, and then only plan's last finding gives a head.
  const head = dryHead ?? cache.heads[DRY_SOURCE]?.commit;
  if (!failure && !lacksHydration(view) && !(isRunning && isDryDecision(view))) return awaitMerge(view);

  const awaited = `Argo CD to hydrate ${head ? shortSha(head) : 'its dry source'}`;
  const underWay = waiting(awaited, { requeue: true, owes: 'change' });
  const isRecent = now < timeOf(last?.finishedAt ?? last?.startedAt) + RETRY_MS;
  if (refreshIsPending(app) || (isRunning && (isRecent || !head))) return underWay;

  const detail = `asked for a hydration of ${shortSha(head ?? '')}`;
  const asked = cache.decision?.writes.filter((write) => write.detail === detail) ?? [];
  // A failure often names no commit. It is of this one if it began after the request, in Argo CD's whole seconds.
  const isOfHead = last?.drySHA === head || timeOf(last?.startedAt) + 1000 > (asked.at(-1)?.at ?? Infinity);
  if (failure && (!head || (isOfHead && isRecent))) {
    const { message, fix } = failure;
    return { state: 'failed', reason: message, end: { outcome: 'failed to render', message, fix } };
  }
  // A hydrator that is on makes the first hydration unasked.
  if (!head || (isUntried(app) && (asked[0] || !isDryDecision(view))))
    return waiting(`its first hydration; if that does not come, ${MAY_BE_OFF}`);

  const write = { kind: 'refresh', detail, patch: hydratePatch(app) } as const;
  const request = { write, ...(asked[0] && { headIsInDoubt: true as const }) };
  if (asked.length < PROMPT_REPEATS || failure) return { ...underWay, ...request };
  const unanswered = waiting(`${awaited}; it passes pathgate's requests over, so ${MAY_BE_OFF}`, {
    blocker: 'back-off',
    owes: 'change',
  });
  return isTooSoon(view, write, LONGEST_PAUSE_SECONDS) ? unanswered : { ...unanswered, ...request };
}

/** For `status`, in which a hold or a missing branch must not hide these. */
export function hydrationProblems(app: Application): Problem[] {
  const isOff = app.spec.sourceHydrator && app.status?.reconciledAt && isUntried(app);
  if (isOff) return [{ code: 'not-hydrated', message: 'Argo CD has never tried to hydrate it', fix: MAY_BE_OFF }];
  return [hydrationFailure(app) ?? []].flat();
}

function isUntried(app: Application): boolean {
  return !app.status?.sourceHydrator?.currentOperation && !hydratedCommit(app);
}

/** A hydration that Applications share fails for all if it fails for one. */
function hydrationFailure(app: Application): Problem | undefined {
  const last = app.spec.sourceHydrator && app.status?.sourceHydrator?.currentOperation;
  if (last?.phase !== 'Failed') return undefined;
  return {
    code: 'failed-to-render',
    message: messageIn(app, last) ?? 'its hydration failed',
    fix: 'push a fix to the dry source; if the cause lies elsewhere, the change follows within ten minutes of its end',
  };
}

function lacksHydration({ app, cache, dryHead, isLikeHead }: View): boolean {
  const commit = hydratedCommit(app);
  if (!commit) return true;
  if (!dryHead || commit === dryHead) return false;
  // Argo CD 3.4 hydrates a commit only once. An Application that was made or edited since needs the next, whatever it is.
  const mayBeSkipped = missingFolder(app) !== undefined || commit === cache.hydrator?.editedAt;
  return mayBeSkipped || !isLikeHead(DRY_SOURCE, commit);
}

/** With `hydrateTo`, a person or another tool takes the hydrated commit on to the synced branch. */
function awaitMerge({ app, isBlind, hasHead }: View): Verdict | undefined {
  const { hydrateTo, syncSource } = app.spec.sourceHydrator ?? {};
  const commit = app.status?.sourceHydrator?.lastSuccessfulOperation?.hydratedSHA;
  if (!hydrateTo || !commit || isBlind || hasHead([commit])) return undefined;
  const reason = `the branch ${hydrateTo.targetBranch} to be merged into ${syncSource?.targetBranch}`;
  return waiting(reason, { blocker: 'merge', owes: 'change' });
}

/** Whether the open decision is on a commit of the dry source. */
function isDryDecision({ cache }: View): boolean {
  const decision = openDecision(cache);
  return decision !== undefined && decision.commit === cache.heads[DRY_SOURCE]?.commit;
}

/** The hydrated commit gets a decision of its own, once plan has read it. */
function hydrated({ app, heads }: View, sync: Verdict): Verdict {
  const commit = app.status?.sourceHydrator?.lastSuccessfulOperation?.hydratedSHA;
  const message = `Argo CD has hydrated it${commit ? `, and its manifests are those of ${shortSha(commit)}` : ''}`;
  return { ...sync, end: { outcome: 'compared', message }, ...(commit !== heads[0] && { headIsInDoubt: true }) };
}
