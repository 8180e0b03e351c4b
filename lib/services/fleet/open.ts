import { memoryCluster } from '../../adapters/embedded/memory-cluster.js';
import { type Located, readManifests } from '../../adapters/files/manifests.js';
import type { HelmOptions } from '../../adapters/helm/template.js';
import { ROLLOUT_LABEL } from '../../core/argocd/annotations.js';
import { metadataOf } from '../../core/inputs/fields.js';
import type { Cluster } from '../../core/ports.js';
import type { Settings } from '../../core/settings.js';
import { type FleetFiles, readAsWritten } from './as-written.js';
import { withCharts } from './charts.js';
import { isSelected } from './expand.js';
import { spellOutShas } from './short-shas.js';

/**
 * How much of the files counts. With the first two, they stand in for a cluster.
 * `as written` also takes what no one cluster would serve: repeated names, and rollouts in any namespace.
 */
export type FileScope = 'named namespaces' | 'all namespaces' | 'as written';

export type FleetOrigin =
  /** Set `mayListSets` to false where the right to list ApplicationSets is known to be missing. */
  { cluster: Cluster; mayListSets?: boolean } | { path: string; scope: FileScope; repo?: string; helm?: HelmOptions };

/** It may be malformed. Only one that is taken as written has a file and a line. */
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

export function namespacesOf(found: FleetObject[]): string[] {
  return [...new Set(found.map(({ object }) => String(metadataOf(object).namespace)))];
}
