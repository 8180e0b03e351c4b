import { ROLLOUT_LABEL } from '../../argocd/annotations.js';
import { memoize } from '../../common/collections.js';
import type { Cluster } from '../../common/ports.js';
import type { Settings } from '../../common/settings.js';
import { fieldsOf, mapsOf, metadataOf } from '../../common/values.js';
import { openLocalGit } from '../../git/checkout/local-git.js';
import { isCommitSha, mayBeSha } from '../../git/objects.js';
import { BRANCHES, TAGS } from '../../git/refs.js';
import { memoryCluster } from '../../hosts/memory/cluster.js';
import { type Located, type Manifests, readManifests, type Unreadable } from '../files/manifests.js';
import { FileError } from '../files/text.js';
import { type HelmOptions, withCharts } from './charts.js';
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
  const [namespace, keepsRepeated] = [settings.argocdNamespace, scope === 'as written'];
  const read = await (keepsRepeated ? readAsWritten : readManifests)(path, { namespace });
  const files = helm ? await withCharts(read, path, helm, { namespace, keepsRepeated }) : read;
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

export interface FleetFiles extends Manifests {
  /** `duplicate` is set where nothing is wrong but that another file has taken the object's name. */
  unreadable: (Unreadable & { duplicate?: Located })[];
  /** The folders of the charts that were rendered. */
  charts?: string[];
}

type Defaults = { namespace: string };
type ByLine = Map<number, { located: Located; isApplication: boolean }>;

/**
 * Keeps Applications whose name is repeated, as it is in a repository for several clusters. An object that was left out
 * of the folder, and yet is found when its file is read alone, is such a repeat.
 */
async function readAsWritten(path: string, defaults: Defaults): Promise<FleetFiles> {
  const manifests = await readManifests(path, defaults).catch(asUnreadable);
  const files: FleetFiles = { ...manifests, unreadable: [] };
  const alone = new Map<string, Promise<ByLine>>();
  for (const fault of manifests.unreadable) {
    const found = (await memoize(alone, fault.file, () => readAlone(fault.file, defaults))).get(fault.line);
    if (found?.isApplication) files.applications.push(found.located);
    files.unreadable.push({ ...fault, duplicate: found?.located });
  }
  return files;
}

/** Turns a fault inside the file into a finding. A path that cannot be opened still fails the command. */
function asUnreadable(error: unknown): Manifests {
  if (!(error instanceof FileError) || error.line === undefined) throw error;
  const unreadable = [{ file: error.file, line: error.line, cause: error.reason }];
  return { applications: [], rollouts: [], projects: [], applicationSets: [], unreadable, nearMisses: [] };
}

async function readAlone(file: string, defaults: Defaults): Promise<ByLine> {
  const manifests = await readManifests(file, defaults).catch(() => undefined);
  const { applications = [], applicationSets = [], projects = [] } = manifests ?? {};
  const all = [...applications, ...applicationSets, ...projects];
  return new Map(all.map((located, index) => [located.line, { located, isApplication: index < applications.length }]));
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
