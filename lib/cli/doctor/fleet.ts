import { ROLLOUT_LABEL } from '../../core/argocd/annotations.js';
import { messageOf } from '../../core/errors.js';
import { objectName } from '../../core/inputs/fields.js';
import type { Cluster } from '../../core/ports.js';
import type { Settings } from '../../core/settings.js';
import { objectNotChecked } from '../../doctor/examine.js';
import type { FileLine, ReportedFinding } from '../../doctor/finding.js';
import { type CheckedRollout, checkRollout } from '../../doctor/rollout-checks.js';

export interface Member {
  object: unknown;
  placeOf(field: (string | number)[]): FileLine;
}

/** The objects to examine, from files or from a cluster. */
export interface Fleet {
  applications: AsyncIterable<Member[]> | Member[][];
  rollouts: CheckedRollout[];
  applicationSet(namespace: string, name: string): Promise<unknown>;
  /** What is wrong with anything but an Application. */
  findings: ReportedFinding[];
}

export async function fleetInCluster(cluster: Cluster, settings: Settings): Promise<Fleet> {
  const { namespaces, argocdNamespace, selector } = settings;
  const findings: ReportedFinding[] = [];
  const configMaps = await cluster.listConfigMaps(argocdNamespace, `${ROLLOUT_LABEL}=true`).catch((error: unknown) => {
    findings.push({
      app: `${argocdNamespace}/*`,
      ...objectNotChecked('The list of rollouts could not be read', messageOf(error)),
    });
    return [];
  });
  const rollouts = configMaps.map(checkRollout);
  findings.push(...rollouts.flatMap(({ name, fault }) => (fault ? [{ app: name, ...fault.finding }] : [])));

  async function* applications(): AsyncIterable<Member[]> {
    // A list that expires starts over.
    const seen = new Set<string>();
    for (const namespace of namespaces) {
      for await (const page of cluster.listApplications(namespace, selector)) {
        const fresh = page.filter((object) => seen.size < seen.add(objectName(object)).size);
        yield fresh.map((object) => ({ object, placeOf: () => ({}) }));
      }
    }
  }
  return { applications: applications(), rollouts, applicationSet: cluster.getApplicationSet, findings };
}
