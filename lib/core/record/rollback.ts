import type { Application } from '../argocd/application.js';
import { revisionsIn } from '../argocd/sources.js';
import { byAutomation, finishedOperation, historyId, isFullSync, lastDeployment, timeOf } from '../argocd/status.js';
import type { AppRecord } from './schema.js';

// What a person has done with an Application since its target ended.

/** The positions of the sources that a person has taken off the target. `pins` are the spec's, by position. */
export function rolledBackSources(record: AppRecord, app: Application, pins: (string | undefined)[]): number[] {
  if (!record.target.end) return [];
  return record.positions.flatMap((position, index) => {
    if (!position?.revision) return [];
    const pin = pins[index];
    if (record.mode === 'pin') return pin && !position.revision.startsWith(pin) ? [index] : [];
    return record.mode === 'sync' && wentBack(record, app, index) ? [index] : [];
  });
}

/** A person's sync of the branch's head is no rollback, so only a return to an earlier deployment counts. */
function wentBack(record: AppRecord, app: Application, index: number): boolean {
  if (!deployedSinceDecision(record, app) || byAutomation(lastDeployment(app)?.initiatedBy)) return false;
  const revisions = (app.status?.history ?? []).map((entry) => revisionsIn(entry)[index]);
  const present = revisions.at(-1);
  const lastOther = revisions.findLastIndex((revision) => revision !== present);
  const returned = lastOther > 0 && revisions.slice(0, lastOther).includes(present);
  return returned && present !== record.positions[index]?.revision;
}

/** Whether the target was deployed after all, as by a person's sync after a failure. */
export function wasSyncedSince(record: AppRecord, app: Application): boolean {
  if (!deployedSinceDecision(record, app) || failedAfterDeployment(record, app)) return false;
  const deployed = revisionsIn(lastDeployment(app));
  const atTarget = record.positions.every((position, index) => !position || deployed[index] === position.revision);
  // In mode `sync` a person syncs the branch's head, which may be a later commit with the same files.
  return atTarget || (record.mode === 'sync' && app.status?.sync?.status === 'Synced');
}

/** A pin can be synced from old manifests, and then fail on its own. */
function failedAfterDeployment({ target: { end } }: AppRecord, app: Application): boolean {
  if (end?.outcome !== 'failed to sync') return false;
  const last = finishedOperation(app);
  const isLastFailed = last !== undefined && last.phase !== 'Succeeded' && isFullSync(last.operation);
  return isLastFailed || timeOf(lastDeployment(app)?.deployedAt) <= end.at - 1000;
}

export function deployedSinceDecision({ target }: AppRecord, app: Application): boolean {
  return historyId(lastDeployment(app)) > (target.progress.first?.historyId ?? -1);
}
