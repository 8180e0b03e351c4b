import { ANNOTATIONS } from '../argocd/annotations.js';
import { type Application, annotation, autoSyncIsOn } from '../argocd/application.js';
import { revisionsIn } from '../argocd/sources.js';
import { byAutomation, lastDeployment } from '../argocd/status.js';
import { isRolledBack } from '../config/pin-annotations.js';
import { type Drift, driftShown, lastApplied } from '../drift/drift.js';
import type { Settings } from '../settings.js';
import { configAsServed, obeysHolds } from './reach.js';

// What `unhold` can tell from the Application alone. It does not know the installation's defaults, or whether a change waits.

/** What a change would overwrite. */
export function driftAtStake(app: Application, settings: Settings): Drift | undefined {
  const mayBeInSync = annotation(app, ANNOTATIONS.mode) === undefined && !autoSyncIsOn(app);
  if (!mayBeInSync && !obeysHolds(configAsServed(app, settings).mode)) return undefined;
  return driftShown(app, lastApplied(app), () => false);
}

export function mayWaitForDrift(app: Application, settings: Settings): boolean {
  // The guard also waits where it cannot tell, whatever the annotation says.
  if (configAsServed(app, settings).mode === 'guard') return autoSyncIsOn(app) && app.status?.sync?.status !== 'Synced';
  return annotation(app, ANNOTATIONS.onDrift)?.trim() !== 'revert' && driftAtStake(app, settings) !== undefined;
}

/** The revisions of a person's rollback, if it runs one. */
export function staysBackAt(app: Application): string[] | undefined {
  const last = lastDeployment(app);
  const present = revisionsIn(last);
  const isReturn = app.status?.history?.slice(0, -2).some((entry) => revisionsIn(entry).join() === present.join());
  return isRolledBack(app) || (isReturn && !byAutomation(last?.initiatedBy)) ? present : undefined;
}
