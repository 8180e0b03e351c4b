import { ANNOTATIONS } from '../argocd/annotations.js';
import { type Application, annotation, autoSyncIsOn, type Operation, sourcesOf } from '../argocd/application.js';
import { asRecorded, revisionsIn, sourcesIn } from '../argocd/sources.js';
import {
  type ActiveOperation,
  activeOperation,
  byAutomation,
  comparedRevisions,
  failedToDiff,
  finishedOperation,
  infoOf,
  isFullSync,
  lastDeployment,
  OPERATION_INFO,
  operationMarker,
  refreshIsPending,
  renderError,
  syncNeed,
  waitsToRetry,
} from '../argocd/status.js';
import { type AppConfig, pinsOf, prunePolicy } from '../config/config.js';
import { holdsNull } from '../kubernetes/merge-patch.js';
import { awaitOther, terminateStep } from '../modes/operations.js';
import { areThePins } from '../modes/pin-outcome.js';
import { type Pins, pinnedSpec, syncResultPatch } from '../modes/pin-patches.js';
import type { Patch } from '../ports.js';
import { clipped } from '../util/clipped.js';
import { firstFew } from '../util/first-few.js';
import { type RollbackPlan, revisionsText } from './plan.js';

// A rollback, one look at a time. It writes what a person would, so the installation takes it for a person's.

const HARD_REFRESH = { metadata: { annotations: { [ANNOTATIONS.refresh]: 'hard' } } };
const NAMES_SHOWN = 5;

export interface Rollback {
  plan: RollbackPlan;
  /** Marks its operation. */
  id: string;
  by: string;
  /** Further notes for its operation. */
  info?: Operation['info'];
  done: Done;
}

/** The writes that have gone through. */
export interface Done {
  /** The last operation at the time of the pin. */
  pinnedAfter?: string;
  synced?: true;
  refreshed?: true;
}

export type RollbackStep =
  | { kind: 'write'; patch: Patch; done?: Done }
  /** `reason` completes "waiting for …". */
  | { kind: 'wait'; reason: string }
  | { kind: 'succeeded'; synced: boolean; warnings: string[] }
  | { kind: 'failed'; cause: string };

const wait = (reason: string): RollbackStep => ({ kind: 'wait', reason });
const failed = (cause: string): RollbackStep => ({ kind: 'failed', cause: clipped(cause) });

export function nextRollbackStep(app: Application, config: AppConfig, rollback: Rollback, now: number): RollbackStep {
  return config.mode === 'pin' ? byPin(app, config, rollback, now) : bySync(app, rollback);
}

function bySync(app: Application, rollback: Rollback): RollbackStep {
  const { plan, id, done } = rollback;
  const [active, last] = [activeOperation(app), finishedOperation(app)];
  if (active) return infoOf(active.operation, 'rollback') === id ? awaitSync(active) : makeWay(active);
  if (!done.synced && infoOf(last?.operation, 'rollback') !== id) return syncStep(app, rollback);
  if (infoOf(last?.operation, 'rollback') !== id) return failed('another operation has taken its place');
  if (last?.phase !== 'Succeeded') return failed(`the sync failed: ${last?.message}`);

  // Only a fresh rendering of the head shows whether the cluster still has that.
  if (!done.refreshed) return { kind: 'write', patch: HARD_REFRESH, done: { refreshed: true } };
  if (refreshIsPending(app)) return wait('Argo CD to compare the result');
  const compared = comparedRevisions(app).join();
  const wasRunning =
    compared !== plan.to.join() &&
    (compared === plan.syncedAt?.join() || (plan.mustChange && compared === plan.from.join()));
  const results = (last.syncResult?.resources ?? []).filter(
    ({ hookType, status }) => !hookType && status !== 'PruneSkipped',
  );
  const changedNothing = results.length > 0 && results.every(({ message }) => message?.endsWith(' unchanged'));
  const stillRuns = (wasRunning && app.status?.sync?.status === 'Synced') || (plan.mustChange && changedNothing);
  return stillRuns ? nothingChanged(plan) : succeeded(app);
}

function byPin(app: Application, config: AppConfig, rollback: Rollback, now: number): RollbackStep {
  const { plan, done } = rollback;
  const pins: Pins = plan.to.map((revision, index) => (config.sources[index] ? revision : null));
  const active = activeOperation(app);
  const isOurs = (revisions: string[]): boolean => areThePins(pins, revisions);
  if (done.pinnedAfter === undefined) {
    // Auto-sync must not get to try the present pin again, so that goes in the same write.
    const ending = active && !isOurs(revisionsIn(active.operation.sync)) ? makeWay(active) : undefined;
    if (ending && ending.kind !== 'write') return ending;
    // Argo CD would erase ours along with the request that it is serving.
    if (refreshIsPending(app)) return wait('Argo CD to refresh');
    const patch = { ...HARD_REFRESH, spec: pinnedSpec(app, pins), ...ending?.patch };
    return { kind: 'write', patch, done: { pinnedAfter: operationMarker(app) } };
  }
  if (pinsOf(config).join() !== pins.join()) {
    return failed(`${config.owner ? `the ${config.owner.kind} ${config.owner.name}` : 'something'} has undone the pin`);
  }
  if (active) return isOurs(revisionsIn(active.operation.sync)) ? awaitSync(active) : makeWay(active);
  if (refreshIsPending(app)) return wait('Argo CD to compare the old commit');
  const error = renderError(app);
  if (error && failedToDiff(app) && !done.refreshed)
    return { kind: 'write', patch: HARD_REFRESH, done: { refreshed: true } };
  if (error) return failed(`Argo CD cannot render it: ${error}`);
  if (!isOurs(comparedRevisions(app))) return wait('Argo CD to compare the old commit');

  const last = finishedOperation(app);
  const isRecorded = last !== undefined && isOurs(revisionsIn(last.syncResult)) && isFullSync(last.operation);
  const isNew = operationMarker(app) !== done.pinnedAfter;
  if (isRecorded && last.phase !== 'Succeeded' && isNew) return failed(`the sync failed: ${last.message}`);
  const isInHistory = isOurs(revisionsIn(lastDeployment(app)));
  if (isRecorded && last.phase === 'Succeeded') {
    if (!isInHistory && plan.mustChange) return nothingChanged(plan);
    return isNew ? succeeded(app) : { kind: 'succeeded', synced: false, warnings: [] };
  }
  const need = syncNeed(app, prunePolicy(app));
  if (need === 'would prune everything') return failed('the sync would prune every resource');
  if (need === 'unknown') return wait('Argo CD to compare the old commit');
  if (need !== 'sync' && !isInHistory) {
    // Otherwise auto-sync would take the pin for new, and revert the next drift.
    if (autoSyncIsOn(app) && !done.synced)
      return { kind: 'write', patch: syncResultPatch(app, pins, plan.to, now), done: { synced: true } };
    return plan.mustChange ? nothingChanged(plan) : { kind: 'succeeded', synced: false, warnings: [] };
  }
  // Auto-sync is off, or has declined. A sync also clears the record of one that failed.
  return done.synced
    ? failed('another operation has taken its place')
    : syncStep(app, { ...rollback, plan: { ...plan, to: comparedRevisions(app) } }, true);
}

/** An automated sync of the bad version may wait for its health for ever. A person's is theirs to end. */
function makeWay(active: ActiveOperation): RollbackStep {
  const mayEnd = byAutomation(active.operation.initiatedBy) && active.state?.phase === 'Running';
  return mayEnd ? { kind: 'write', patch: terminateStep(active).patch } : wait(awaitOther(active).reason);
}

function awaitSync(active: ActiveOperation): RollbackStep {
  const message = active.state?.message;
  if (waitsToRetry(active)) return failed(`the sync failed, and Argo CD goes on trying it: ${message}`);
  return wait(
    active.state ? `the sync to finish${message ? `: ${clipped(message)}` : ''}` : 'Argo CD to start the sync',
  );
}

function syncStep(
  app: Application,
  { plan: { to, entry }, id, by, info = [] }: Rollback,
  isPinned = false,
): RollbackStep {
  const old = isPinned ? [] : sourcesIn(entry);
  const { source, ...rest } =
    old.length > 0
      ? { ...(entry?.sources?.length ? { revisions: to, sources: old } : { revision: to[0], source: old[0] }) }
      : asRecorded(app, to, sourcesOf(app));
  const { syncOptions } = app.spec.syncPolicy ?? {};
  const prune = prunePolicy(app).prune && entry !== undefined;
  const operation = {
    sync: { ...rest, ...(source && !holdsNull(source) && { source }), prune, ...(syncOptions && { syncOptions }) },
    initiatedBy: { username: by },
    info: [{ name: OPERATION_INFO.rollback, value: id }, ...info],
  };
  // Where the annotation shows no change since the compared commit, Argo CD would sync that commit's manifests instead.
  const forget = !isPinned && annotation(app, ANNOTATIONS.paths) && { sync: { revision: null, revisions: null } };
  return { kind: 'write', patch: { operation, status: { operationState: null, ...forget } }, done: { synced: true } };
}

function succeeded(app: Application): RollbackStep {
  const left = (finishedOperation(app)?.syncResult?.resources ?? []).filter(({ status }) => status === 'PruneSkipped');
  const names = firstFew(
    left.map(({ kind, name }) => `${kind}/${name}`),
    NAMES_SHOWN,
  );
  return {
    kind: 'succeeded',
    synced: true,
    warnings: names ? [`The old version lacks ${names}, which was not pruned.`] : [],
  };
}

function nothingChanged({ to }: RollbackPlan): RollbackStep {
  return failed(
    `nothing changed in the cluster: for ${revisionsText(to)}, Argo CD has the manifests that were running. Name an older commit with --to`,
  );
}
