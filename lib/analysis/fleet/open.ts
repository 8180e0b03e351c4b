import { ROLLOUT_LABEL } from '../../argocd/annotations.js';
import type { Cluster } from '../../common/ports.js';
import type { Settings } from '../../common/settings.js';
import { fieldsOf, mapsOf, metadataOf } from '../../common/values.js';
import { openLocalGit } from '../../git/checkout/local-git.js';
import { isCommitSha, mayBeSha } from '../../git/objects.js';
import { BRANCHES, TAGS } from '../../git/refs.js';
import { memoryCluster } from '../../hosts/memory/cluster.js';
import { type Located, type Manifests, readManifests } from '../files/manifests.js';
import { FileError } from '../files/text.js';
import { type FleetFiles, type HelmOptions, withCharts } from './charts.js';
import { isSelected } from './sets.js';

/**
 * Which objects in the files count. With the first two scopes, the files stand in for one cluster.
 * `as written` is doctor's: it also takes repeated names, and rollouts in any namespace.
 */
export type FileScope = 'named namespaces' | 'all namespaces' | 'as written';

export type FleetOrigin =
  /** Set `mayListSets` to false where the right to list ApplicationSets is known to be missing. */
  { cluster: Cluster; mayListSets?: boolean } | { path: string; scope: FileScope; repo?: string; helm?: HelmOptions };

/** An object that may be malformed. It has a file and a line only in the scope `as written`. */
export type FleetObject = Located | { object: unknown };

/** A fleet's objects. A cluster is not asked until they are. */
export interface FleetObjects {
  /** As given, or with the namespaces of the files. */
  settings: Settings;
  /** The real cluster, or one that holds what the files do. */
  cluster(): Cluster;
  /** Page by page. A list that expires starts over, so an object of a cluster can come twice. */
  applications(): AsyncIterable<FleetObject[]> | FleetObject[][];
  /** Their ConfigMaps. */
  rollouts(): Promise<FleetObject[]>;
  /** All that the files hold, whether it counts or not. */
  files?: FleetFiles;
}

export async function openFleet(origin: FleetOrigin, settings: Settings): Promise<FleetObjects> {
  if ('cluster' in origin) return inCluster(origin.cluster, settings);
  const { path, scope, repo, helm } = origin;
  const namespace = settings.argocdNamespace;
  const reading = readManifests(path, { namespace });
  const read = await (scope === 'as written' ? reading.catch(asUnreadable) : reading);
  const all = helm ? await withCharts(read, path, helm, namespace) : read;
  const files = scope === 'as written' ? withRepeated(all) : all;
  if (repo !== undefined) await spellOutShas(files.applications, repo);
  if (scope === 'as written') return asWritten(files, settings);
  const written = namespacesOf([...files.applications, ...files.applicationSets]);
  const namespaces = scope === 'named namespaces' ? settings.namespaces : written;
  return { ...inCluster(clusterOf(files), { ...settings, namespaces }), files };
}

function inCluster(cluster: Cluster, settings: Settings): FleetObjects {
  const { namespaces, argocdNamespace, selector } = settings;
  const wrapped = (objects: unknown[]): FleetObject[] => objects.map((object) => ({ object }));
  return {
    settings,
    cluster: () => cluster,
    async *applications() {
      for (const namespace of namespaces) {
        for await (const page of cluster.listApplications(namespace, selector)) yield wrapped(page);
      }
    },
    rollouts: async () => wrapped(await cluster.listConfigMaps(argocdNamespace, `${ROLLOUT_LABEL}=true`)),
  };
}

function asWritten(files: FleetFiles, settings: Settings): FleetObjects {
  return {
    settings,
    cluster: () => clusterOf(files),
    applications: () => [files.applications.filter(({ object }) => isSelected(object, settings))],
    rollouts: async () => files.rollouts,
    files,
  };
}

function clusterOf(files: FleetFiles): Cluster {
  return memoryCluster({
    applications: objectsOf(files.applications),
    configMaps: objectsOf(files.rollouts),
    projects: objectsOf(files.projects),
    applicationSets: objectsOf(files.applicationSets),
  });
}

export function objectsOf(found: FleetObject[]): unknown[] {
  return found.map(({ object }) => object);
}

function namespacesOf(found: FleetObject[]): string[] {
  return [...new Set(found.map(({ object }) => String(metadataOf(object).namespace)))];
}

/** A repository for several clusters repeats names. */
function withRepeated(files: FleetFiles): FleetFiles {
  const again = files.unreadable.flatMap(({ duplicate }) => (duplicate?.group === 'applications' ? duplicate : []));
  return { ...files, applications: [...files.applications, ...again] };
}

/** Turns a fault inside the file into a finding. A path that cannot be opened still fails the command. */
function asUnreadable(error: unknown): Manifests {
  if (!(error instanceof FileError) || error.line === undefined) throw error;
  const unreadable = [{ file: error.file, line: error.line, cause: error.reason }];
  return { applications: [], rollouts: [], projects: [], applicationSets: [], unreadable, nearMisses: [] };
}

/** A file does not show whether `facade2` is a ref or a short SHA. This writes out those that are SHAs in `repo`. */
async function spellOutShas(applications: Located[], repo: string): Promise<void> {
  const sources = applications
    .map(({ object }) => fieldsOf(fieldsOf(object).spec))
    .flatMap(({ source, sources }) => mapsOf([source, sources].flat()))
    .filter(({ targetRevision: at }) => typeof at === 'string' && mayBeSha(at) && !isCommitSha(at));
  if (sources.length === 0) return;
  const git = await openLocalGit(repo);
  try {
    for (const source of sources) {
      const name = String(source.targetRevision);
      const isRef = (await git.ref('', BRANCHES + name)) ?? (await git.ref('', TAGS + name));
      if (!isRef) source.targetRevision = await git.resolve(name).catch(() => name);
    }
  } finally {
    await git.close();
  }
}
