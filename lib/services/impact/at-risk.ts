import { type Application, autoSyncIsOn } from '../../core/argocd/application.js';
import { revisionsIn } from '../../core/argocd/sources.js';
import type { AppConfig } from '../../core/config/config.js';
import { driftShown, driftText, lastApplied } from '../../core/drift/drift.js';
import { whoAndWhy } from '../../core/hold/hold.js';
import type { Holds } from '../../core/hold/holds.js';
import { obeysHolds } from '../../core/hold/reach.js';
import type { Impact } from './impact.js';

/**
 * What only the cluster knows of an Application that would move: its hold, and its drift.
 * `isEdited`: its sources would be edited, which auto-sync deploys without asking pathgate.
 */
export async function atRisk(
  app: Application,
  config: AppConfig,
  holds: Holds,
  hasSameFiles: (index: number, one: string, other: string) => Promise<boolean>,
  isEdited: boolean,
): Promise<Pick<Impact, 'hold' | 'drift' | 'warnings'>> {
  const hold = obeysHolds(config.mode) ? holds.on(config.app) : undefined;
  const applied = lastApplied(app);
  const deployed = revisionsIn(applied);
  const isSynced = config.mode === 'sync' || autoSyncIsOn(app);
  const compared = app.status?.sync?.status === 'OutOfSync' && isSynced ? revisionsIn(app.status.sync) : [];
  const same = await Promise.all(
    compared.map(
      (revision, index) => revision === deployed[index] || hasSameFiles(index, revision, deployed[index] ?? ''),
    ),
  );
  const drift = isSynced ? driftShown(app, applied, (index) => same[index] === true) : undefined;
  const mayWait = obeysHolds(config.mode) && !(isEdited && autoSyncIsOn(app));
  const verb = config.onDrift === 'hold' && mayWait ? 'would wait for' : 'would overwrite';
  const effect = mayWait ? 'so the change would wait' : 'but auto-sync would deploy the edit';
  const warnings = [
    ...(hold ? [`is held${whoAndWhy(hold)}, ${effect}`] : []),
    ...(drift ? [`${verb} ${driftText(drift)}`] : []),
  ];
  const { by, reason, since = 0, until } = hold ?? {};
  return {
    ...(hold && { hold: { by, reason, since, until } }),
    ...(drift && { drift }),
    ...(warnings[0] && { warnings }),
  };
}
