// The `Cluster` interface on a real API server.

import type { KubeConfig } from '@kubernetes/client-node';
import { InputError, UnavailableError } from '../../common/errors.js';
import { hasNullInList, mergePatch } from '../../common/merge-patch.js';
import {
  type ApplicationChange,
  type Cluster,
  type ConfigMap,
  type ConfigMapWriter,
  type EventWriter,
  OWN_GROUP,
  OWN_KINDS,
  OWN_VERSION,
  type Page,
  type Patch,
  type RightsReview,
} from '../../common/ports.js';
import { fieldsOf, mapsOf, metadataOf } from '../../common/values.js';
import {
  type ApiAnswer,
  type Attempt,
  type ConnectionOptions,
  connectTo,
  failure,
  isDenial,
  isMissingObject,
  serverMessage,
} from './connection.js';

const ARGO = '/apis/argoproj.io/v1alpha1';
const OWN = `/apis/${OWN_GROUP}/${OWN_VERSION}`;
const COLLECTIONS = {
  'applications.argoproj.io': [ARGO, 'applications'],
  'appprojects.argoproj.io': [ARGO, 'appprojects'],
  'applicationsets.argoproj.io': [ARGO, 'applicationsets'],
  configmaps: ['/api/v1', 'configmaps'],
  events: ['/api/v1', 'events'],
  guards: [OWN, 'guards'],
  rolloutstates: [OWN, 'rolloutstates'],
} as const;
type Resource = keyof typeof COLLECTIONS;
const APPLICATIONS = 'applications.argoproj.io';
const SETS = 'applicationsets.argoproj.io';
/** A cluster need not have these. */
const OPTIONAL_KINDS: Resource[] = [SETS, 'guards', 'rolloutstates'];

type Body = { items?: unknown; metadata?: { continue?: string; resourceVersion?: string } } | null | undefined;

type Named = Pick<ConfigMap, 'metadata'>;

const ACCESS_REVIEWS = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
const MANAGER = '?fieldManager=pathgate';
const PAGE_SIZE = 250;
const MAX_LIST_RESTARTS = 3;

export type KubernetesCluster = Cluster & ConfigMapWriter & EventWriter & RightsReview;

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
      if (OPTIONAL_KINDS.includes(resource) && answer.status === 404 && !query.has('continue')) return;
      if (answer.status !== 200 || !Array.isArray(page?.items)) {
        throw failure({ verb: 'list', resource, namespace }, answer);
      }
      yield next ? Object.assign(page.items, { next }) : page.items;
      if (!next) return;
      query.set('continue', next);
    }
  }

  async function get(resource: Resource, namespace: string, name: string): Promise<unknown> {
    if (!isName(namespace) || !isName(name)) return undefined;
    const answer = await call({ path: pathTo(resource, namespace, name) });
    if (answer.status === 200 && (answer.json as Body)?.metadata) return answer.json;
    if (isMissingObject(answer) || (OPTIONAL_KINDS.includes(resource) && answer.status === 404)) return undefined;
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

  async function listAll(resource: Resource, namespace: string, labelSelector?: string): Promise<unknown[]> {
    // A list that starts over repeats objects.
    const byName = new Map<unknown, unknown>();
    for await (const page of list(resource, namespace, labelSelector)) {
      for (const item of page) byName.set((item as { metadata?: { name?: string } })?.metadata?.name ?? item, item);
    }
    return [...byName.values()];
  }

  async function put<T extends Named>(resource: Resource, object: T): Promise<'written' | 'conflict'> {
    const { namespace, name, resourceVersion } = object.metadata;
    const path = pathTo(resource, namespace, resourceVersion ? name : undefined) + MANAGER;
    const answer = await call({ method: resourceVersion ? 'PUT' : 'POST', path, body: object });
    if (resourceVersion && isMissingObject(answer)) return 'conflict';
    return outcomeOf({ verb: resourceVersion ? 'update' : 'create', resource, namespace }, answer);
  }

  async function remove(resource: Resource, { metadata }: Named): Promise<'written' | 'conflict'> {
    const { namespace, name, resourceVersion } = metadata;
    const body = { preconditions: { resourceVersion } };
    const answer = await call({ method: 'DELETE', path: pathTo(resource, namespace, name), body });
    return isMissingObject(answer) ? 'written' : outcomeOf({ verb: 'delete', resource, namespace }, answer);
  }

  return {
    listApplications: (...asked) => list(APPLICATIONS, ...asked),
    getApplication: (...asked) => get(APPLICATIONS, ...asked),
    getProject: (namespace, name) => get('appprojects.argoproj.io', namespace, name),
    patchApplication: patcher(APPLICATIONS),
    listApplicationSets: (namespace) => list(SETS, namespace),
    getApplicationSet: (namespace, name) => get(SETS, namespace, name),
    patchApplicationSet: patcher(SETS),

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

    async tryPatchApplication(namespace, name, body) {
      const path = `${pathTo(APPLICATIONS, namespace, name)}${MANAGER}&dryRun=All`;
      const answer = await call({ method: 'PATCH', path, body });
      if (isDenial(answer)) return serverMessage(answer);
      if (answer.status === 200) return undefined;
      if (isMissingObject(answer)) throw new UnavailableError(`The Application ${namespace}/${name} has just gone.`);
      throw failure({ verb: 'patch', resource: APPLICATIONS, namespace }, answer);
    },

    listConfigMaps: (namespace, labelSelector) => listAll('configmaps', namespace, labelSelector),
    putConfigMap: (configMap) => put('configmaps', configMap),
    deleteConfigMap: (configMap) => remove('configmaps', configMap),

    getOwn: get,
    listOwn: listAll,
    putOwn: (kind, object) =>
      put(kind, { apiVersion: `${OWN_GROUP}/${OWN_VERSION}`, kind: OWN_KINDS[kind], ...object }),
    deleteOwn: remove,

    async review(right) {
      const answer = await call({
        method: 'POST',
        path: ACCESS_REVIEWS,
        body: { spec: { resourceAttributes: right } },
      });
      const { allowed } = fieldsOf(fieldsOf(answer.json).status);
      if (typeof allowed === 'boolean') return { isAllowed: allowed, cure: answer.cure };
      throw failure({ verb: 'create', resource: 'selfsubjectaccessreviews', namespace: right.namespace }, answer);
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
