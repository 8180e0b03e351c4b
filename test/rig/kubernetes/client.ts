import { once } from 'node:events';
import { Agent, request as httpsRequest } from 'node:https';
import { createInterface } from 'node:readline';
import { waitUntil } from '../wait.js';

// biome-ignore lint/suspicious/noExplicitAny: tests reach freely into whatever the API server returns
export type KubeObject = Record<string, any>;

const ARGO = '/apis/argoproj.io/v1alpha1';
const RBAC = '/apis/rbac.authorization.k8s.io/v1';
const ADMISSION = '/apis/admissionregistration.k8s.io/v1';
const OWN = '/apis/pathgate.internal/v1';
const API_OF: Record<string, string> = {
  Application: ARGO,
  ApplicationSet: ARGO,
  AppProject: ARGO,
  CustomResourceDefinition: '/apis/apiextensions.k8s.io/v1',
  Deployment: '/apis/apps/v1',
  Job: '/apis/batch/v1',
  Role: RBAC,
  RoleBinding: RBAC,
  Widget: '/apis/example.com/v1',
  Guard: OWN,
  RolloutState: OWN,
  ValidatingAdmissionPolicy: ADMISSION,
  ValidatingAdmissionPolicyBinding: ADMISSION,
};
const CLUSTER_WIDE = [
  'CustomResourceDefinition',
  'Namespace',
  'ValidatingAdmissionPolicy',
  'ValidatingAdmissionPolicyBinding',
];

export const ARGOCD_NAMESPACE = 'argocd';

class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** A handler for `catch` that lets one HTTP status pass, and gives undefined for it. */
export function allowing(status: number): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof ApiError && error.status === status) return undefined;
    throw error;
  };
}

function collectionPath(kind: string, namespace = ARGOCD_NAMESPACE): string {
  const scope = CLUSTER_WIDE.includes(kind) ? '' : `/namespaces/${namespace}`;
  return `${API_OF[kind] ?? '/api/v1'}${scope}/${kind.toLowerCase().replace(/y$/, 'ie')}s`;
}

function objectPath(kind: string, key: string): string {
  const [name, namespace] = key.split('/').reverse();
  return `${collectionPath(kind, namespace)}/${name}`;
}

export type KubeClient = ReturnType<typeof kubeClient>;

/** An object's key is `namespace/name`. A bare name, or an object with no namespace, is in Argo CD's. */
export function kubeClient(url: string, ca: string, token: string) {
  const agent = new Agent({ ca, keepAlive: true, maxSockets: 32, timeout: 60_000 });

  async function request(method: string, path: string, body?: unknown): Promise<KubeObject> {
    const patchType = Array.isArray(body) ? 'application/json-patch+json' : 'application/merge-patch+json';
    const headers = {
      authorization: `Bearer ${token}`,
      'content-type': method === 'PATCH' ? patchType : 'application/json',
    };
    const [response] = await once(
      httpsRequest(url + path, { method, agent, headers }).end(JSON.stringify(body)),
      'response',
    );
    const text = Buffer.concat(await response.toArray()).toString();
    if (response.statusCode >= 300) throw new ApiError(response.statusCode, `${method} ${path}: ${text}`);
    return response.headers['content-type']?.includes('json') ? JSON.parse(text) : { text };
  }

  const get = (kind: string, key: string) => request('GET', objectPath(kind, key));
  const find = (kind: string, key: string) => get(kind, key).catch(allowing(404));

  /** Gathers every version of an object, from the present one on. The function that it returns ends that, and gives them. */
  async function watch(kind: string, key: string): Promise<() => Promise<KubeObject[]>> {
    const versions = [await get(kind, key)];
    const { name, namespace, resourceVersion } = versions[0].metadata;
    const query = `watch=true&fieldSelector=metadata.name=${name}&resourceVersion=${resourceVersion}`;
    const options = { ca, agent: false, headers: { authorization: `Bearer ${token}` } };
    const call = httpsRequest(`${url}${collectionPath(kind, namespace)}?${query}`, options).end();
    const [response] = await once(call, 'response');
    createInterface(response)
      .on('line', (line) => versions.push(JSON.parse(line).object))
      // A watch that breaks never reaches the last version, which shows below.
      .on('error', () => {});
    return async () => {
      const last = (await get(kind, key)).metadata.resourceVersion;
      const hasCaughtUp = () => versions.some(({ metadata }) => metadata.resourceVersion === last);
      await waitUntil(`the watch on ${kind} ${key} to catch up`, hasCaughtUp).finally(() => call.destroy());
      return versions;
    };
  }

  return {
    request,
    watch,
    get,
    /** As `get`, but undefined for an object that does not exist. */
    find,
    list: async (kind: string, namespace?: string): Promise<KubeObject[]> =>
      (await request('GET', collectionPath(kind, namespace))).items ?? [],
    /** `apiVersion` may be left out. */
    create(object: KubeObject): Promise<KubeObject> {
      const apiVersion = API_OF[object.kind]?.replace('/apis/', '') ?? 'v1';
      return request('POST', collectionPath(object.kind, object.metadata.namespace), { apiVersion, ...object });
    },
    /** An object is a merge patch, an array a JSON Patch. */
    patch: (kind: string, key: string, patch: object) => request('PATCH', objectPath(kind, key), patch),
    patchStatus: (kind: string, key: string, status: object) =>
      request('PATCH', `${objectPath(kind, key)}/status`, { status }),
    delete: (kind: string, key: string) => request('DELETE', objectPath(kind, key)),
    /** Returns the object once it exists and passes the test. */
    waitFor(kind: string, key: string, test: (object: KubeObject) => unknown = () => true): Promise<KubeObject> {
      let last: KubeObject | undefined;
      async function ask(): Promise<KubeObject | undefined> {
        last = await find(kind, key);
        return last && test(last) ? last : undefined;
      }
      const detail = (): string =>
        JSON.stringify(last, (name, value) => (name === 'managedFields' ? undefined : value));
      return waitUntil(`${kind} ${key} to pass ${test}`, ask, { detail });
    },
    disconnect: (): void => agent.destroy(),
  };
}
