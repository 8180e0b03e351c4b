import type { Application } from '../argocd/application.js';
import { lastDeployment, renderError, timeOf } from '../argocd/status.js';
import { type AppConfig, hasUnpinnedSource } from '../config/config.js';
import { type AppRecord, isFailure, newTarget } from '../record/schema.js';
import { transition } from '../record/staging.js';
import { offOrphans } from './orphaned-pin.js';
import { isUnrecorded, wasCrossed } from './pin-outcome.js';

/** An ended target that the live Application calls back to work; otherwise the same record. */
export function reopened(record: AppRecord, app: Application, config: AppConfig, now: number): AppRecord {
  const { target, mode } = record;
  if (!target.end || record.refusal || app.metadata.deletionTimestamp) return record;

  // A repo server that was down looks just like a broken commit, and must not lose the change.
  const verdict = app.status?.sync?.status;
  const rendersAgain = !renderError(app) && (verdict === 'Synced' || verdict === 'OutOfSync');
  if (target.end.outcome === 'failed to render' && mode !== 'refresh' && rendersAgain) {
    // Argo CD's poll may only have found old manifests in its cache, so it takes another hard refresh.
    const progress = { ...target.progress, refresh: undefined, failedToRender: true };
    return { ...record, target: { ...target, progress, end: undefined } };
  }
  const unpinned = mode === 'pin' && hasUnpinnedSource(config);
  // A person has put a failure right by hand. The mode will find the content deployed, and write no sync.
  const mended = verdict === 'Synced' && timeOf(lastDeployment(app)?.deployedAt) > target.end.at - 1000;
  if (mended && !unpinned && isFailure(target.end.outcome) && mode !== 'refresh')
    return { ...record, target: { ...target, end: undefined } };
  if (mode === 'pin' && !unpinned && wasCrossed(record, app, config)) {
    const progress = { ...target.progress, carried: undefined, recordedAfter: undefined };
    return { ...record, target: { ...target, progress, end: undefined } };
  }
  // A rollout that still watches this target must get to see a person's pin as a rollback.
  const isWatched = target.staging && !target.staging.retired;
  if (mode === 'pin' && !unpinned && !isWatched && isUnrecorded(app, config)) {
    return { ...record, target: newTarget(record.uid, target.number + 1, 'edited', now) };
  }
  if (mode === 'pin' && !unpinned) return offOrphans(record, app, config, now) ?? record;
  // Only one that has all its pins is taken over as it is.
  const hadPins = record.pinned || target.end.outcome === 'superseded' || target.cause === 'baseline';
  if (!unpinned || !hadPins) return record;
  // The pin goes back to the same content, so what the rollout knows of that still holds.
  const staging = transition(target.staging, { kind: 'edited', arrived: false });
  return { ...record, target: { ...newTarget(record.uid, target.number + 1, 'enrolled', now), staging } };
}
