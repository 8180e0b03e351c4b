import { ANNOTATIONS } from '../../lib/argocd/annotations.js';
import { ARGOCD_NAMESPACE, allowing, type KubeClient, type KubeObject } from './kubernetes/client.js';
import { DEPLOYMENT_NAME, deploymentYaml } from './manifests.js';
import { waitUntil } from './wait.js';

export interface ManualSync {
  /** By default what Argo CD last compared. */
  revision?: string;
  prune?: boolean;
  dryRun?: boolean;
  force?: boolean;
  /** Makes it a partial sync. */
  resources?: { group?: string; kind: string; name: string }[];
}

export type TestApp = ReturnType<typeof applicationHandle>;

/** Each one's Deployment with this many replicas, for one commit. */
export const filesOf = (apps: TestApp[], replicas: number): Record<string, string> =>
  Object.assign({}, ...apps.map((app) => app.files({ replicas })));

const isRefreshing = (app: KubeObject): boolean => ANNOTATIONS.refresh in (app.metadata.annotations ?? {});
const isIdle = (app: KubeObject): boolean => !isRefreshing(app) && !app.operation;

/** What a test, or a person, does with an Application that is laid out as `applicationManifest` has it. */
export function applicationHandle(kubernetes: KubeClient, name: string, namespace = ARGOCD_NAMESPACE) {
  const key = `${namespace}/${name}`;
  const deploymentKey = `${name}/${DEPLOYMENT_NAME}`;
  const get = () => kubernetes.get('Application', key);
  const patch = (change: object) => kubernetes.patch('Application', key, change);
  const waitFor = (test: (app: KubeObject) => unknown) => kubernetes.waitFor('Application', key, test);
  const historyLength = (app: KubeObject): number => (app.status?.history?.at(-1)?.id ?? -1) + 1;
  // Argo CD applies the manifests before it writes the history, so a count taken during a sync can be one short.
  const syncs = async (): Promise<number> => historyLength(await waitFor((app) => !app.operation));

  /** Patches the Application as it was read, and starts over if someone else wrote in between. */
  async function update(read: () => Promise<KubeObject>, change: (app: KubeObject) => KubeObject): Promise<void> {
    await waitUntil(`a write to ${key} without a conflict`, async () => {
      const app = await read();
      const { metadata, ...rest } = change(app);
      const { resourceVersion } = app.metadata;
      return patch({ ...rest, metadata: { ...metadata, resourceVersion } }).catch(allowing(409));
    });
  }

  /** As Argo CD's API server does it: refused while another is set, and with the last one's state cleared. */
  function startOperation(sync: (app: KubeObject) => object): Promise<void> {
    return update(get, (app) => {
      if (app.operation) throw new Error(`Another operation is already in progress on ${key}.`);
      const { syncOptions, retry } = app.spec.syncPolicy ?? {};
      const operation = { sync: { syncOptions, ...sync(app) }, initiatedBy: { username: 'admin' }, retry };
      return { operation, status: { operationState: null } };
    });
  }

  async function setHealth(healthy: boolean): Promise<void> {
    const { metadata, spec } = await kubernetes.waitFor('Deployment', deploymentKey);
    const available = healthy ? spec.replicas : 0;
    const reason = healthy ? 'NewReplicaSetAvailable' : 'ProgressDeadlineExceeded';
    await kubernetes.patchStatus('Deployment', deploymentKey, {
      observedGeneration: metadata.generation,
      replicas: spec.replicas,
      updatedReplicas: spec.replicas,
      readyReplicas: available,
      availableReplicas: available,
      conditions: [{ type: 'Progressing', status: healthy ? 'True' : 'False', reason }],
    });
  }

  return {
    name,
    /** `namespace/name` */
    key,
    /** Its directory in the repository. */
    path: `apps/${name}`,
    /** Its Deployment as a file to commit: `fleet.commit(app.files({ replicas: 2 }))`. */
    files: (deployment?: { replicas?: number; image?: string }): Record<string, string> => ({
      [`apps/${name}/deployment.yaml`]: deploymentYaml(deployment),
    }),
    get,
    patch,
    waitFor,
    annotate: (annotations: Record<string, string | null>) => patch({ metadata: { annotations } }),
    delete: () => kubernetes.delete('Application', key),
    /** Waits until no refresh is asked for and no operation is set. */
    idle: () => waitFor(isIdle),
    /** Waits until it is Synced and idle; if a commit is given, at that commit. */
    synced: (revision?: string) =>
      waitFor((app) => {
        const sync = app.status?.sync;
        const atRevision = !revision || (sync?.revisions ?? [sync?.revision]).includes(revision);
        return isIdle(app) && sync?.status === 'Synced' && atRevision;
      }),
    /**
     * Stands in for Argo CD's poll, and never overwrites another's request for a refresh.
     * A sync that the poll starts is set by the time it returns; `idle` waits for its end.
     */
    async poll(): Promise<KubeObject> {
      const refreshed = () => waitFor((app) => !isRefreshing(app));
      await update(refreshed, () => ({ metadata: { annotations: { [ANNOTATIONS.refresh]: 'normal' } } }));
      return refreshed();
    },
    /** How many full, successful syncs it has had, once any that is running has ended. */
    syncs,
    replicas: async (): Promise<number | undefined> =>
      (await kubernetes.find('Deployment', deploymentKey))?.spec.replicas,
    waitForReplicas: (replicas: number) =>
      kubernetes.waitFor('Deployment', deploymentKey, ({ spec }) => spec.replicas === replicas),
    /** Drifts from Git by hand, and waits until Argo CD has noticed: it then shows OutOfSync, or has synced again. */
    async scale(replicas: number): Promise<void> {
      const before = await syncs();
      await kubernetes.patch('Deployment', deploymentKey, { spec: { replicas } });
      await waitFor((app) => app.status?.sync?.status === 'OutOfSync' || historyLength(app) > before);
    },
    /** No workload controller runs, so a Deployment is Progressing after each change until one of these is called. */
    markHealthy: () => setHealth(true),
    markDegraded: () => setHealth(false),
    /** Starts a person's sync. */
    sync: ({ revision, force, ...rest }: ManualSync = {}) =>
      startOperation(({ spec: { source, sources }, status }) => ({
        ...(sources?.length
          ? { sources, revisions: status?.sync?.revisions }
          : { source, revision: revision ?? status?.sync?.revision }),
        syncStrategy: { hook: { force } },
        ...rest,
      })),
    /** Starts a person's rollback to an entry of the history, by default the one before the last. */
    rollback: (id?: number) =>
      startOperation((app) => {
        const automated = app.spec.syncPolicy?.automated;
        if (automated && automated.enabled !== false) throw new Error('Argo CD refuses a rollback under auto-sync.');
        const entry = app.status?.history?.find((past: KubeObject) => past.id === (id ?? historyLength(app) - 2));
        if (!entry) throw new Error(`${key} has no such entry in its history.`);
        const { revision, revisions, source, sources } = entry;
        return { revision, revisions, source, sources, syncStrategy: { apply: {} } };
      }),
  };
}
