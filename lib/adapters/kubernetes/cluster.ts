import type { KubeConfig } from '@kubernetes/client-node';
import { InputError } from '../../core/errors.js';
import { mapsOf, metadataOf } from '../../core/inputs/fields.js';
import { hasNullInList, mergePatch } from '../../core/kubernetes/merge-patch.js';
import type { ApplicationChange, Cluster, ConfigMapWriter, EventWriter, Page, Patch } from '../../core/ports.js';
import { type ApiAnswer, type ConnectionOptions, connectTo } from './connection.js';
import { type Attempt, failure, isDenial, isMissingObject } from './failures.js';

const ARGO = '/apis/argoproj.io/v1alpha1';
const COLLECTIONS = {
  'applications.argoproj.io': [ARGO, 'applications'],
  'appprojects.argoproj.io': [ARGO, 'appprojects'],
  'applicationsets.argoproj.io': [ARGO, 'applicationsets'],
  configmaps: ['/api/v1', 'configmaps'],
  events: ['/api/v1', 'events'],
} as const;
type Resource = keyof typeof COLLECTIONS;
const APPLICATIONS = 'applications.argoproj.io';
/** Argo CD can be installed without it. */
const OPTIONAL_KIND = 'applicationsets.argoproj.io';

type Body = { items?: unknown; metadata?: { continue?: string; resourceVersion?: string } } | null | undefined;

const MANAGER = '?fieldManager=pathgate';
const PAGE_SIZE = 250;
const MAX_LIST_RESTARTS = 3;

export type KubernetesCluster = Cluster & ConfigMapWriter & EventWriter;

export function kubernetesCluster(config: KubeConfig, options: ConnectionOptions = {}): KubernetesCluster {
  const call = connectTo(config, options);

  async function* list(
    resource: Resource,
    namespace: string,
    labelSelector?: string,
    from?: string,
  ): AsyncGenerator<Page> {
    if (!isName(namespace)) throw new InputError(`${JSON.stringify(namespace)} is not the name of a namespace.`);
    const query = new URLSearchParams({ limit: String(PAGE_SIZE), ...(labelSelector && { labelSelector }) });
    if (from) query.set('continue', from);
    for (let restarts = 0; ; ) {
      const answer = await call({ path: `${pathTo(resource, namespace)}?${query}`, compressed: true });
      const page = answer.json as Body;
      const next = page?.metadata?.continue;
      // A token from before an upgrade of the server may be refused as malformed.
      const isExpired = answer.status === 410 || (answer.status === 400 && query.get('continue') === from);
      if (isExpired && restarts++ < MAX_LIST_RESTARTS) {
        // The refusal has a token that goes on from the same name, with the objects as they are now.
        if (next) query.set('continue', next);
        else query.delete('continue');
        continue;
      }
      if (resource === OPTIONAL_KIND && answer.status === 404 && !query.has('continue')) return;
      if (answer.status !== 200 || !Array.isArray(page?.items)) {
        throw failure({ verb: 'list', resource, namespace }, answer);
      }
      yield next ? Object.assign(page.items, { next }) : page.items;
      if (!next) return;
      query.set('continue', next);
    }
  }

  async function get(resource: Resource, namespace: string, name: string, cached = false): Promise<unknown> {
    if (!isName(namespace) || !isName(name)) return undefined;
    const answer = await call({ path: pathTo(resource, namespace, name) + (cached ? '?resourceVersion=0' : '') });
    if (answer.status === 200 && (answer.json as Body)?.metadata) return answer.json;
    if (isMissingObject(answer) || (resource === OPTIONAL_KIND && answer.status === 404)) return undefined;
    throw failure({ verb: 'get', resource, namespace }, answer);
  }

  const patcher =
    (resource: Resource): Cluster['patchApplication'] =>
    async (namespace, name, resourceVersion, patch) => {
      // The server would take an empty version as leave to write unconditionally.
      if (!resourceVersion) throw new Error(`A write to ${namespace}/${name} needs a resourceVersion.`);
      if (!isName(namespace) || !isName(name)) return 'gone';
      let body: object = { ...patch, metadata: { ...(patch.metadata as Patch | undefined), resourceVersion } };
      if (hasNullInList(patch)) {
        const present = await get(resource, namespace, name);
        if (present === undefined) return 'gone';
        body = asJsonPatch(present, body);
      }
      const answer = await call({ method: 'PATCH', path: pathTo(resource, namespace, name) + MANAGER, body });
      if (answer.status === 200 && (answer.json as Body)?.metadata) return 'written';
      if (answer.status === 409 && !isDenial(answer)) return 'conflict';
      if (isMissingObject(answer)) return 'gone';
      throw failure({ verb: 'patch', resource, namespace }, answer);
    };

  return {
    listApplications: (...asked) => list(APPLICATIONS, ...asked),
    getApplication: (...asked) => get(APPLICATIONS, ...asked),
    getProject: (namespace, name) => get('appprojects.argoproj.io', namespace, name),
    patchApplication: patcher(APPLICATIONS),
    listApplicationSets: (namespace) => list(OPTIONAL_KIND, namespace),
    getApplicationSet: (namespace, name) => get(OPTIONAL_KIND, namespace, name),
    patchApplicationSet: patcher(OPTIONAL_KIND),

    async applicationsVersion(namespace) {
      // No Application can have this name, so the server looks up one key.
      const answer = await call({ path: `${pathTo(APPLICATIONS, namespace)}?fieldSelector=metadata.name%3D-` });
      const version = answer.status === 200 && (answer.json as Body)?.metadata?.resourceVersion;
      if (version) return version;
      throw failure({ verb: 'list', resource: APPLICATIONS, namespace }, answer);
    },

    async watchApplications(namespace, resourceVersion, labelSelector = '') {
      const query = new URLSearchParams({ watch: 'true', timeoutSeconds: '1', resourceVersion, labelSelector });
      const answer = await call({ path: `${pathTo(APPLICATIONS, namespace)}?${query}`, watch: true });
      if (answer.status === 410) return undefined;
      if (!Array.isArray(answer.json)) throw failure({ verb: 'watch', resource: APPLICATIONS, namespace }, answer);
      const events = mapsOf(answer.json);
      if (events.some(({ type }) => type === 'ERROR')) return undefined;
      return events.map(({ type, object }) => ({
        type: type as ApplicationChange['type'],
        metadata: metadataOf(object),
      }));
    },

    async listConfigMaps(namespace, labelSelector) {
      // A list that starts over repeats objects.
      const byName = new Map<unknown, unknown>();
      for await (const page of list('configmaps', namespace, labelSelector)) {
        for (const item of page) byName.set((item as { metadata?: { name?: string } })?.metadata?.name ?? item, item);
      }
      return [...byName.values()];
    },

    async putConfigMap(configMap) {
      const { namespace, name, resourceVersion } = configMap.metadata;
      const path = pathTo('configmaps', namespace, resourceVersion ? name : undefined) + MANAGER;
      const answer = await call({ method: resourceVersion ? 'PUT' : 'POST', path, body: configMap });
      if (resourceVersion && isMissingObject(answer)) return 'conflict';
      return outcomeOf({ verb: resourceVersion ? 'update' : 'create', resource: 'configmaps', namespace }, answer);
    },

    async deleteConfigMap({ metadata: { namespace, name, resourceVersion } }) {
      const body = { preconditions: { resourceVersion } };
      const answer = await call({ method: 'DELETE', path: pathTo('configmaps', namespace, name), body });
      if (isMissingObject(answer)) return 'written';
      return outcomeOf({ verb: 'delete', resource: 'configmaps', namespace }, answer);
    },

    async createEvent(event) {
      const { namespace } = event.metadata;
      const answer = await call({ method: 'POST', path: pathTo('events', namespace) + MANAGER, body: event });
      outcomeOf({ verb: 'create', resource: 'events', namespace }, answer);
    },
  };
}

function outcomeOf(attempt: Attempt, answer: ApiAnswer): 'written' | 'conflict' {
  if (answer.status < 300 && (answer.json as Body)?.metadata) return 'written';
  if (answer.status === 409 && !isDenial(answer)) return 'conflict';
  throw failure(attempt, answer);
}

/** Sets each top-level field that the merge patch touches to its merged value. The precondition goes along in `metadata`. */
function asJsonPatch(present: unknown, patch: object): object[] {
  const merged = mergePatch(present, patch) as Patch;
  return Object.keys(patch).map((field) => ({ op: 'add', path: `/${field}`, value: merged[field] ?? null }));
}

/** Whether any object could be called so. Other text could address a collection or a different object. */
function isName(text: string): boolean {
  return !/^\.{0,2}$|[/%\p{Surrogate}]/u.test(text);
}

function pathTo(resource: Resource, namespace: string, name?: string): string {
  const [api, plural] = COLLECTIONS[resource];
  const collection = `${api}/namespaces/${encodeURIComponent(namespace)}/${plural}`;
  return name === undefined ? collection : `${collection}/${encodeURIComponent(name)}`;
}
