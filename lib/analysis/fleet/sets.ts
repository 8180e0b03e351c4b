import pMap from 'p-map';
import { ForbiddenError, messageOf, UnavailableError, UnreadError } from '../../common/errors.js';
import type { Cluster } from '../../common/ports.js';
import { parseSelector, selects } from '../../common/selector.js';
import type { Settings } from '../../common/settings.js';
import { firstFew } from '../../common/text.js';
import { digest, type Fields, fieldsOf, mapsOf, metadataOf, objectName } from '../../common/values.js';
import { objectNotChecked } from '../doctor/examine.js';
import {
  type FileLine,
  type Finding,
  finding,
  type ReportedFinding,
  type Sifted,
  siftWaived,
} from '../doctor/finding.js';
import type { NotExpanded } from '../expansion/errors.js';
import { type Expansion, expandSet, type GeneratorFiles } from '../expansion/expand.js';
import type { Located } from '../files/manifests.js';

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

/** Lists the ApplicationSets. If that is forbidden, it falls back on `owners`, the sets that live Applications name. */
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
    // With a selector, only the sets that own a selected Application matter.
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
  ...objectNotChecked('', 'Run "pathgate install --application-sets", and turn on that option.'),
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

const CAUSES_SHOWN = 3;
const GIVE_THEM = 'Add the output of "argocd appset generate -o yaml" to --apps, or run this on the cluster.';

export const GENERATES_NOTHING = finding(
  'applicationset-not-expanded',
  'This ApplicationSet generates no Application here.',
  'Nothing, if that is meant. Otherwise check its generators.',
);

/** A set's Applications, each with a UID. Throws only if the Git host is away. */
export async function expand(set: FleetSet, filesOf: GeneratorFiles): Promise<Expansion> {
  const { generators, template } = fieldsOf(fieldsOf(set.object).spec);
  // A kustomize patch for a set lacks these fields, and is not an error.
  if (!generators || !template) return nothingBut('unsupported', 'it lacks generators or a template, as a patch does');
  try {
    const { applications, notExpanded } = await expandSet(set.object, filesOf);
    const withUid = (application: Fields): Fields => {
      const uid = digest([set.name, set.file, objectName(application)]);
      return { ...application, metadata: { ...metadataOf(application), uid } };
    };
    return { applications: applications.map(withUid), notExpanded };
  } catch (error) {
    if (error instanceof UnavailableError && !(error instanceof UnreadError)) throw error;
    return nothingBut('no files', messageOf(error));
  }
}

export function nothingBut(why: NotExpanded['why'], cause: string): Expansion {
  return { applications: [], notExpanded: [{ why, cause }] };
}

export function isSelected(application: unknown, { selector = '' }: Settings): boolean {
  const parsed = parseSelector(selector);
  const labels = fieldsOf(metadataOf(application).labels) as Record<string, string>;
  return 'error' in parsed || selects(parsed.selector, labels);
}

export function faultsIn({ notExpanded }: Expansion): NotExpanded[] {
  return notExpanded.filter(({ why }) => why === 'invalid');
}

export function causesOf(gaps: NotExpanded[]): string {
  return firstFew([...new Set(gaps.map(({ cause }) => cause.replace(/\.$/, '')))], CAUSES_SHOWN);
}

export function invalidSet(faults: NotExpanded[], lead = 'Argo CD fails on this ApplicationSet'): Finding {
  return finding('applicationset-invalid', `${lead}: ${causesOf(faults)}.`, 'Correct its generators or its template.');
}

/** What an expansion leaves out. With `standIns`, the fleet has the set's Applications, so only errors count. */
export function gapFinding(expansion: Expansion, standIns: boolean): Finding | undefined {
  const { applications, notExpanded } = expansion;
  if (faultsIn(expansion).length > 0) return invalidSet(faultsIn(expansion));
  if (standIns || notExpanded.length === 0) return undefined;
  const what = applications.length > 0 ? 'expanded only in part, so some of its' : 'not expanded, so its';
  const lacksFiles = notExpanded.every(({ why }) => why === 'no files');
  return finding(
    'applicationset-not-expanded',
    `This ApplicationSet was ${what} Applications were left out: ${causesOf(notExpanded)}.`,
    lacksFiles ? `Give --repo the repository of its generator. Or: ${GIVE_THEM}` : GIVE_THEM,
  );
}

export function aboutSet({ name, object, file, line }: FleetSet, findings: Finding[]): Sifted<ReportedFinding> {
  const place = file === undefined ? {} : { file, line };
  return siftWaived(
    findings.map((found): ReportedFinding => ({ app: name, ...found, ...place })),
    object,
  );
}
