import { type Application, autoSyncIsOn, type OperationState } from '../argocd/application.js';
import { recordsPresentSources, revisionsIn } from '../argocd/sources.js';
import {
  byAutomation,
  comparedRevisions,
  finishedOperation,
  historyId,
  isFullSync,
  lastDeployment,
  operationMarker,
  operationRevisions,
  refreshIsPending,
  renderError,
  syncNeed,
  timeOf,
} from '../argocd/status.js';
import { type AppConfig, hasUnpinnedSource, pinsOf, prunePolicy } from '../config/config.js';
import type { AppRecord } from '../record/schema.js';
import type { Situation } from '../record/situation.js';
import { end, type Step, wait } from '../record/step.js';
import { failedToRender, guardedAgainst, NO_DIFFERENCE, refreshStep, untilCompared } from './comparison.js';
import { type Pins, rearmPatch, syncResultPatch } from './pin-patches.js';

/** Whether these revisions are the pins, or have the same watched files. */
export function matchesPins({ record, hasTargetContent }: Situation, pins: Pins, revisions: string[]): boolean {
  return pins.every((pin, index) => {
    if (!pin || revisions[index]?.startsWith(pin)) return true;
    return pin === record.positions[index]?.revision && hasTargetContent(index, revisions[index]);
  });
}

export function areThePins(pins: Pins, revisions: string[]): boolean {
  return revisions.length === pins.length && pins.every((pin, index) => !pin || revisions[index]?.startsWith(pin));
}

/** With the pins in place and no operation running: follow Argo CD until they are synced and recorded. */
export function followPin(situation: Situation, pins: Pins): Step {
  const { app, record } = situation;
  const { progress, cause } = record.target;
  const compared = comparedRevisions(app);
  const last = finishedOperation(app);
  // Auto-sync's own test for "this was already synced".
  const recorded =
    last?.syncResult !== undefined &&
    areThePins(pins, revisionsIn(last.syncResult)) &&
    recordsPresentSources(app, last.syncResult);
  if (progress.carried && recorded) return end('nothing to sync', 'the pinned content is deployed already');

  const uncompared =
    cause === 'edited'
      ? untilArgoCompares(situation, areThePins(pins, compared))
      : afterRefresh(situation, pins, compared);
  if (uncompared) return uncompared;
  if (!autoSyncIsOn(app)) return end('compared', `auto-sync is off; Argo CD says ${app.status?.sync?.status}`);

  const need = syncNeed(app, prunePolicy(app));
  if (last && recorded) return afterAttempt(situation, pins, last, need === 'sync');
  if (need === 'sync') {
    // Auto-sync takes an operation that ended without a result for an attempt at any revision.
    return last && !last.syncResult && !progress.rearmed ? rearm(situation) : wait("Argo CD's auto-sync");
  }
  // With self-heal, calling a failed sync "this revision" would stop the healing.
  const keepsDrift = last?.phase === 'Succeeded' || !last || !app.spec.syncPolicy?.automated?.selfHeal;
  if ((need === 'none' || need === 'only pruning') && keepsDrift) {
    if (cause === 'edited' && mayBeOutdated(situation, pins)) return refreshStep(situation);
    return recordStep(situation, pins);
  }
  return guardedAgainst(need) ?? wait("Argo CD's auto-sync");
}

function recordStep({ app, now }: Situation, pins: Pins): Step {
  const patch = syncResultPatch(app, pins, comparedRevisions(app), now);
  const progress = { recordedAfter: historyId(lastDeployment(app)) };
  return {
    kind: 'write',
    write: 'record',
    detail: 'recorded the pin as synced',
    patch,
    progress,
    deploysNothing: true,
  };
}

/** A pin that renders nothing new starts no sync, and `syncResult` would lag until the next drift. */
export function isUnrecorded(app: Application, config: AppConfig): boolean {
  const last = finishedOperation(app);
  if (last?.phase !== 'Succeeded' || app.operation) return false;
  const pins = pinsOf(config);
  const inSync = app.status?.sync?.status === 'Synced' && areThePins(pins, comparedRevisions(app));
  return inSync && autoSyncIsOn(app) && !areThePins(pins, revisionsIn(last.syncResult));
}

/**
 * Auto-sync had decided on an older pin, and synced it after ours was recorded. It would put that right by itself, but
 * takes a person's dry run or partial sync for its attempt.
 */
export function wasCrossed(record: AppRecord, app: Application, config: AppConfig): boolean {
  const [last, deployment, pins] = [finishedOperation(app), lastDeployment(app), pinsOf(config)];
  const { recordedAfter = Infinity } = record.target.progress;
  if (!last || isFullSync(last.operation) || historyId(deployment) <= recordedAfter) return false;
  const isOther = byAutomation(deployment?.initiatedBy) && !areThePins(pins, revisionsIn(deployment));
  return isOther && app.status?.sync?.status === 'OutOfSync';
}

/** What the present pins still need to keep drift, while the target may not replace them. */
export function keepPins(situation: Situation): Step | undefined {
  const { app, config, record } = situation;
  if (record.mode !== 'pin' || hasUnpinnedSource(config) || !isUnrecorded(app, config)) return undefined;
  if (refreshIsPending(app)) return wait('Argo CD to refresh');
  const pins = pinsOf(config);
  // Argo CD may say Synced of manifests that it had cached for an older commit.
  if (record.target.progress.refreshedFrom === pins.join()) return recordStep(situation, pins);
  return { ...refreshStep(situation), progress: { refreshedFrom: pins.join() }, deploysNothing: true };
}

/** Nobody asked for this comparison. It may be from before the last sync, or of manifests cached for an older commit. */
function mayBeOutdated(situation: Situation, pins: Pins): boolean {
  const { app, record } = situation;
  if (record.target.progress.refreshedAfter === operationMarker(app)) return false;
  const areOurs = pins.every((pin, index) => !pin || pin === record.positions[index]?.revision);
  const isUndeployed = areOurs && !matchesPins(situation, pins, revisionsIn(lastDeployment(app)));
  return isUndeployed || timeOf(finishedOperation(app)?.finishedAt) >= timeOf(app.status?.reconciledAt);
}

function afterRefresh(situation: Situation, pins: Pins, compared: string[]): Step | undefined {
  const step = untilCompared(situation, () => areThePins(pins, compared));
  // We crashed after writing the pin, and cannot know whether its refresh was erased.
  const { refresh, mayBeStale } = situation.record.target.progress;
  const unknown = refresh === undefined && mayBeStale === undefined;
  return step?.kind === 'write' && unknown ? { ...step, progress: { ...step.progress, mayBeStale: true } } : step;
}

/** Argo CD compares an edited spec without being asked. */
function untilArgoCompares(situation: Situation, compared: boolean): Step | undefined {
  const { app } = situation;
  const error = renderError(app);
  if (error) return failedToRender(situation, error, 'correct the Application or its manifests');
  return compared && !refreshIsPending(app) ? undefined : wait('Argo CD to compare the edited Application');
}

/** Auto-sync counts the pins as attempted and will not try them again. Was that attempt the real thing? */
function afterAttempt(situation: Situation, pins: Pins, last: OperationState, outOfSync: boolean): Step {
  const { app, record } = situation;
  const { progress, createdAt, moved, writes } = record.target;
  const ranThePins = areThePins(pins, operationRevisions(last)) && revisionsIn(last.operation?.sync).length > 0;
  const full = isFullSync(last.operation);
  const deployed = matchesPins(situation, pins, revisionsIn(lastDeployment(app)));
  const sinceDecision = timeOf(last.startedAt) > createdAt - 1000;

  // A person's dry run or partial sync got in before auto-sync.
  const deployment = lastDeployment(app);
  const isOwed = deployment && !(deployed && recordsPresentSources(app, deployment, record.sources));
  if (outOfSync && !full && isOwed) return rearm(situation);
  // After an edit the target is younger than its pin, and may be younger than the pin's sync.
  const inheritsDoubt = progress.mayBeStale && progress.pinWritten && !writes.some(({ kind }) => kind === 'pin');
  if (outOfSync && moved.length > 0 && (sinceDecision || inheritsDoubt)) {
    if (!full) return rearm(situation);
    if (progress.mayBeStale && ranThePins && !progress.rearmed) {
      return progress.refreshedAfter === operationMarker(app) ? rearm(situation) : refreshStep(situation);
    }
  }
  if (last.phase !== 'Succeeded' && full && (ranThePins || outOfSync) && app.status?.sync?.status !== 'Synced') {
    return end(
      'failed to sync',
      last.message ?? 'the sync failed',
      'push a fix, or sync by hand once the cause is gone',
    );
  }
  if (ranThePins && sinceDecision && deployed) return end('synced', last.message ?? 'synced');
  return end('nothing to sync', NO_DIFFERENCE);
}

function rearm({ app, record, now }: Situation): Step {
  return {
    kind: 'write',
    write: 're-arm',
    detail: 'made auto-sync try the pin again',
    patch: rearmPatch(app, record, now),
    progress: { rearmed: true },
  };
}
