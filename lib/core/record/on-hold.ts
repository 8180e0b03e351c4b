import type { Application } from '../argocd/application.js';
import { revisionsIn } from '../argocd/sources.js';
import { activeOperation, byPathgate, historyId, lastDeployment } from '../argocd/status.js';
import { type AppConfig, pinsOf } from '../config/config.js';
import { wasPinnedBy } from '../config/pin-annotations.js';
import type { Holds } from '../hold/holds.js';
import { obeysHolds } from '../hold/reach.js';
import { withProgress } from './on-step.js';
import { type AppRecord, isHandedOver } from './schema.js';

/** The record with the hold that the cluster has on it; the same record if there is no news. */
export function withHold(record: AppRecord, holds: Holds): AppRecord {
  // A mistyped mode does not end a hold.
  const hold = obeysHolds(record.mode) || (record.refusal && record.hold) ? holds.on(record.app) : undefined;
  return hold?.id === record.hold?.id ? record : { ...record, hold: hold && { ...hold, seenAt: holds.at } };
}

/** As `withHold`, for storing. What people did during a hold counts as done before the change that waited for it. */
export function onHolds(record: AppRecord, app: Application, config: AppConfig, holds: Holds): AppRecord {
  const noted = withHold(record, holds);
  if (!record.hold || noted.hold || !isStillOwed(record, app)) return noted;
  const active = activeOperation(app);
  const awaited = active && { awaited: revisionsIn(active.operation.sync) };
  const first = { historyId: historyId(lastDeployment(app)), ...awaited, pins: pinsOf(config) };
  return withProgress(noted, { progress: { first } });
}

/** The target is open, and was never handed to Argo CD. A crash can keep a write off the record, so the Application is asked too. */
export function isStillOwed({ target, positions }: AppRecord, app: Application): boolean {
  if (target.end || isHandedOver(target) || wasPinnedBy(app, target.id)) return false;
  return !app.status?.history?.some(
    (entry) =>
      byPathgate(entry.initiatedBy) &&
      historyId(entry) > (target.progress.first?.historyId ?? Infinity) &&
      positions.every((position, index) => !position || position.revision === revisionsIn(entry)[index]),
  );
}
