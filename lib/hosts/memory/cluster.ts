// A cluster in memory, for commands that read Applications from files.

import { mergePatch } from '../../common/merge-patch.js';
import type { Cluster, OwnObject, Patch } from '../../common/ports.js';
import { parseSelector, selects } from '../../common/selector.js';
import { labelsOf, metadataOf } from '../../common/values.js';

export interface ClusterObjects {
  applications?: unknown[];
  projects?: unknown[];
  applicationSets?: unknown[];
  configMaps?: unknown[];
}

export interface MemoryCluster extends Cluster {
  /** Creates an Application, or replaces the one of that name. */
  put(application: unknown): void;
}

/** A cluster with no controllers, over objects that need not be well formed. */
export function memoryCluster(objects: ClusterObjects = {}): MemoryCluster {
  const applications = new Map<string, unknown>();
  const own = new Map<string, OwnObject>();
  let version = 0;

  function put(application: unknown): void {
    const { namespace, name, uid } = metadataOf(application);
    const key = `${namespace}/${typeof name === 'string' ? name : `#${uid}`}`;
    applications.set(key, mergePatch(application, { metadata: { resourceVersion: String(++version) } }));
  }
  for (const application of objects.applications ?? []) put(application);

  const named = (all: unknown[] | undefined, namespace: string, name: string): unknown =>
    listed(all ?? [], namespace).find((object) => metadataOf(object).name === name);

  return {
    put,
    async *listApplications(namespace, labelSelector) {
      yield listed([...applications.values()], namespace, labelSelector);
    },
    getApplication: async (namespace, name) => applications.get(`${namespace}/${name}`),
    async patchApplication(namespace: string, name: string, resourceVersion: string, patch: Patch) {
      const present = applications.get(`${namespace}/${name}`);
      if (present === undefined) return 'gone';
      if (metadataOf(present).resourceVersion !== resourceVersion) return 'conflict';
      put(mergePatch(present, patch));
      return 'written';
    },
    getProject: async (namespace, name) => named(objects.projects, namespace, name),
    getApplicationSet: async (namespace, name) => named(objects.applicationSets, namespace, name),
    async *listApplicationSets(namespace) {
      yield listed(objects.applicationSets ?? [], namespace);
    },
    async patchApplicationSet(namespace, name, resourceVersion, patch) {
      const sets = objects.applicationSets ?? [];
      const present = named(sets, namespace, name);
      if (present === undefined) return 'gone';
      if (metadataOf(present).resourceVersion !== resourceVersion) return 'conflict';
      const metadata = { resourceVersion: String(++version) };
      sets[sets.indexOf(present)] = mergePatch(mergePatch(present, patch), { metadata });
      return 'written';
    },
    applicationsVersion: async () => String(version),
    watchApplications: async (namespace, from, labelSelector) =>
      listed([...applications.values()], namespace, labelSelector)
        .map(metadataOf)
        .filter(({ resourceVersion }) => Number(resourceVersion) > Number(from))
        .map((metadata) => ({ type: 'MODIFIED', metadata })),
    listConfigMaps: async (namespace, labelSelector) => listed(objects.configMaps ?? [], namespace, labelSelector),
    // It has no admission control.
    tryPatchApplication: async () => undefined,
    getOwn: async (kind, namespace, name) => own.get(`${kind}/${namespace}/${name}`),
    listOwn: async (kind, namespace) =>
      [...own].flatMap(([key, object]) => (key.startsWith(`${kind}/${namespace}/`) ? object : [])),
    async putOwn(kind, object) {
      const key = keyOf(kind, object);
      if (own.get(key)?.metadata.resourceVersion !== object.metadata.resourceVersion) return 'conflict';
      own.set(key, { ...object, metadata: { ...object.metadata, resourceVersion: String(++version) } });
      return 'written';
    },
    async deleteOwn(kind, object) {
      own.delete(keyOf(kind, object));
      return 'written';
    },
  };
}

function keyOf(kind: string, { metadata }: OwnObject): string {
  return `${kind}/${metadata.namespace}/${metadata.name}`;
}

function listed(objects: unknown[], namespace: string, labelSelector = ''): unknown[] {
  const parsed = parseSelector(labelSelector);
  if ('error' in parsed) return [];
  return objects.filter(
    (object) => String(metadataOf(object).namespace) === namespace && selects(parsed.selector, labelsOf(object)),
  );
}
