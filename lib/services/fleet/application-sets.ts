import pMap from 'p-map';
import type { Located } from '../../adapters/files/manifests.js';
import { ForbiddenError } from '../../core/errors.js';
import { mapsOf, metadataOf, objectName } from '../../core/inputs/fields.js';
import type { Cluster } from '../../core/ports.js';
import type { Settings } from '../../core/settings.js';
import { objectNotChecked } from '../../doctor/examine.js';
import type { FileLine, ReportedFinding } from '../../doctor/finding.js';

/** An ApplicationSet. It may be malformed. */
export interface FleetSet extends FileLine {
  /** `namespace/name`. */
  name: string;
  object: unknown;
}

const READ_AT_ONCE = 8;

export function setInFile({ object, file, line }: Located): FleetSet {
  return { name: objectName(object), object, file, line };
}

/** `namespace/name` of the ApplicationSet that owns an Application, which may be malformed. */
export function setOf(application: unknown): string | undefined {
  const { namespace, ownerReferences } = metadataOf(application);
  const owner = mapsOf(ownerReferences).find(({ kind }) => kind === 'ApplicationSet');
  return owner && objectName({ metadata: { namespace, name: owner.name } });
}

/** Without the right to list them, these are the `owners`: those that live Applications name. */
export async function setsInCluster(
  { cluster, mayListSets = true }: { cluster: Cluster; mayListSets?: boolean },
  { namespaces, selector }: Settings,
  owners: Iterable<string>,
): Promise<{ sets: FleetSet[]; findings: ReportedFinding[] }> {
  const sets: FleetSet[] = [];
  const findings: ReportedFinding[] = [];
  const named = [...new Set(owners)];
  for (const namespace of namespaces) {
    const listed = mayListSets ? await listSets(cluster, namespace).catch(unlessForbidden) : undefined;
    // Whoever selects Applications does not ask about sets that have none.
    if (!listed && !selector) findings.push({ app: `${namespace}/*`, ...UNLISTED });
    const read = async (name: string): Promise<FleetSet[]> => {
      try {
        const object = await cluster.getApplicationSet(namespace, name.slice(namespace.length + 1));
        return object === undefined ? [] : [{ name, object }];
      } catch (error) {
        if (!(error instanceof ForbiddenError)) throw error;
        findings.push({ app: name, ...objectNotChecked('This ApplicationSet could not be read', error.message) });
        return [];
      }
    };
    const own = named.filter((name) => name.startsWith(`${namespace}/`));
    sets.push(...(listed ?? (await pMap(own, read, { concurrency: READ_AT_ONCE })).flat()));
  }
  return { sets, findings };
}

const UNLISTED = {
  ...objectNotChecked('', 'Apply what "pathgate rbac --application-sets" prints, and turn on that option.'),
  message: 'pathgate may not list ApplicationSets, so any that have no Application yet were not seen.',
};

async function listSets(cluster: Cluster, namespace: string): Promise<FleetSet[]> {
  // A list that starts over repeats objects.
  const byName = new Map<string, unknown>();
  for await (const page of cluster.listApplicationSets(namespace)) {
    for (const object of page) byName.set(objectName(object), object);
  }
  return [...byName].map(([name, object]) => ({ name, object }));
}

function unlessForbidden(error: unknown): undefined {
  if (!(error instanceof ForbiddenError)) throw error;
}
