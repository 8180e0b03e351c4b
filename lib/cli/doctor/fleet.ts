import { type Located, readManifests } from '../../adapters/files/manifests.js';
import { FileError } from '../../adapters/files/text.js';
import { ROLLOUT_LABEL } from '../../core/annotations.js';
import { objectNotChecked } from '../../core/doctor/examine.js';
import { type Finding, type Place, remark } from '../../core/doctor/finding.js';
import { fieldsOf } from '../../core/doctor/inputs/fields.js';
import { checkTemplate } from '../../core/doctor/owner-checks.js';
import { ROLLOUT_KEY, type Rollout, readRollout } from '../../core/doctor/rollout-checks.js';
import { messageOf } from '../../core/errors.js';
import type { Cluster } from '../../core/ports.js';
import { parseSelector, selects } from '../../core/selector.js';
import type { Settings } from '../../core/settings.js';

export interface Member {
  object: unknown;
  placeOf(field: (string | number)[]): Place;
}

/** The objects to examine, from files or from a cluster. */
export interface Fleet {
  applications: AsyncIterable<Member[]> | Member[][];
  rollouts: Rollout[];
  applicationSet(namespace: string, name: string): Promise<unknown>;
  /** What is wrong with anything but an Application. */
  findings: Finding[];
}

export async function fleetInFiles(path: string, settings: Settings): Promise<Fleet> {
  const manifests = await readManifests(path, { namespace: settings.argocdNamespace }).catch((error: unknown) => {
    if (!(error instanceof FileError) || error.line === undefined) throw error;
    const unreadable = [{ file: error.file, line: error.line, cause: error.reason }];
    return { applications: [], rollouts: [], applicationSets: [], unreadable };
  });
  const generators = new Map(manifests.applicationSets.map((located) => [nameOf(located.object), located]));
  const generated = new Set(manifests.applications.flatMap(({ object }) => ownersOf(object)));
  const rollouts = manifests.rollouts.map((located) => ({ located, rollout: readRollout(located.object) }));
  const parsed = parseSelector(settings.selector ?? '');
  const isSelected = ({ object }: Located): boolean =>
    'error' in parsed || selects(parsed.selector, fieldsOf(metadataOf(object).labels) as Record<string, string>);

  return {
    applications: [
      manifests.applications.filter(isSelected).map((located) => ({
        object: located.object,
        placeOf: (field) => ({ file: located.file, line: located.lineOf(field) }),
      })),
    ],
    rollouts: rollouts.map(({ rollout }) => rollout),
    applicationSet: async (namespace, name) => generators.get(`${namespace}/${name}`)?.object,
    findings: [
      ...manifests.unreadable.map(({ file, line, cause }) => {
        const found = remark('file-unreadable', `${file}:${line}: ${cause}`, 'Repair the file; it was not checked.');
        return { app: file, ...found, file, line };
      }),
      ...rollouts.flatMap(({ located, rollout: { name, fault } }) => {
        // The text of a block scalar starts on the line after its key.
        const line = located.lineOf(['data', ROLLOUT_KEY]) + (fault?.line ?? 0);
        return fault ? [{ app: name, ...fault.remark, file: located.file, line }] : [];
      }),
      ...[...generators].flatMap(([app, { object, file, line }]) =>
        generated.has(app) ? [] : checkTemplate(object, settings).map((found) => ({ app, ...found, file, line })),
      ),
    ],
  };
}

export async function fleetInCluster(cluster: Cluster, settings: Settings): Promise<Fleet> {
  const { namespaces, argocdNamespace, selector } = settings;
  const findings: Finding[] = [];
  const configMaps = await cluster.listConfigMaps(argocdNamespace, `${ROLLOUT_LABEL}=true`).catch((error: unknown) => {
    findings.push({ app: `${argocdNamespace}/*`, ...objectNotChecked('No rollout could be read', messageOf(error)) });
    return [];
  });
  const rollouts = configMaps.map(readRollout);
  findings.push(...rollouts.flatMap(({ name, fault }) => (fault ? [{ app: name, ...fault.remark }] : [])));

  async function* applications(): AsyncIterable<Member[]> {
    // A list that expires starts over.
    const seen = new Set<string>();
    for (const namespace of namespaces) {
      for await (const page of cluster.listApplications(namespace, selector)) {
        const fresh = page.filter((object) => seen.size < seen.add(nameOf(object)).size);
        yield fresh.map((object) => ({ object, placeOf: () => ({}) }));
      }
    }
  }
  return { applications: applications(), rollouts, applicationSet: cluster.getApplicationSet, findings };
}

function metadataOf(object: unknown): Record<string, unknown> {
  return fieldsOf(fieldsOf(object).metadata);
}

function nameOf(object: unknown): string {
  const { namespace, name } = metadataOf(object);
  return `${namespace}/${name}`;
}

function ownersOf(object: unknown): string[] {
  const { namespace, ownerReferences } = metadataOf(object);
  return [ownerReferences].flat().map((owner) => `${namespace}/${fieldsOf(owner).name}`);
}
