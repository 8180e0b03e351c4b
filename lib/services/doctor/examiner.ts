import type { OwnerObject } from '../../core/argocd/ignore-rules.js';
import { messageOf } from '../../core/errors.js';
import type { Snapshots } from '../../core/inputs/snapshot.js';
import { ROLLOUT_KEY } from '../../core/rollout/rollout.js';
import { createExaminer, type Examiner, objectNotChecked } from '../../doctor/examine.js';
import type { ReportedFinding } from '../../doctor/finding.js';
import { type CheckedRollout, checkRollout } from '../../doctor/rollout-checks.js';
import type { FleetObject, FleetObjects } from '../fleet/open.js';
import { ownerReader, type ReadOwner } from '../fleet/owners.js';
import { parentFinder } from './parents.js';

/** Judges Applications against this fleet's rollouts and ApplicationSets. Rollouts that cannot be read are findings. */
export async function examinerFor(
  fleet: FleetObjects,
  snapshots: Snapshots,
  /** The owners that are at hand already, by the UID of what they own. */
  known: ReadonlyMap<unknown, OwnerObject> = new Map(),
): Promise<{ examine: Examiner; rolloutFindings: ReportedFinding[] }> {
  const { settings, files } = fleet;
  const rolloutFindings: ReportedFinding[] = [];
  const configMaps = await fleet.rollouts().catch((error: unknown) => {
    const unread = objectNotChecked('The list of rollouts could not be read', messageOf(error));
    rolloutFindings.push({ app: `${settings.argocdNamespace}/*`, ...unread });
    return [];
  });
  const rollouts = configMaps.map((configMap) => {
    const rollout = checkRollout(configMap.object);
    rolloutFindings.push(...faultOf(rollout, configMap));
    return rollout;
  });
  const askCluster = ownerReader(fleet.cluster, settings.argocdNamespace);
  const readOwner: ReadOwner = async (app) => known.get(app.metadata.uid) ?? askCluster(app);
  const parentOf = files && parentFinder(files.applications, snapshots, settings);
  const examine = createExaminer({ settings, snapshots, rollouts, readOwner, parentOf });
  return { examine, rolloutFindings };
}

function faultOf({ name, fault }: CheckedRollout, configMap: FleetObject): ReportedFinding[] {
  if (!fault) return [];
  if (!('file' in configMap)) return [{ app: name, ...fault.finding }];
  const { file } = configMap;
  // The text of a block scalar starts on the line after its key.
  const offset = /\.json$/i.test(file) ? 0 : (fault.line ?? 0);
  return [{ app: name, ...fault.finding, file, line: configMap.lineOf(['data', ROLLOUT_KEY]) + offset }];
}
