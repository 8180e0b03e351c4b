import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { get } from 'node:https';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { type Argo, type ArgoOptions, startArgo } from '../../../test/rig/argo.js';
import type { KubeObject } from '../../../test/rig/kubernetes/client.js';
import { type Kubernetes, startKubernetes } from '../../../test/rig/kubernetes.js';
import { applicationManifest, deploymentYaml } from '../../../test/rig/manifests.js';
import { undoOnFailure } from '../../../test/rig/processes.js';
import { range } from '../../support/statistics.js';
import { PATIENCE_MS, patiently } from '../../support/wait.js';
import { type Files, nameOf } from '../layout.js';
import { type Addresses, startOrigin } from '../origin/origin.js';
import type { Payload } from '../origin/pusher.js';

const NAMESPACE = 'workloads';
const DEPLOYMENTS = `/apis/apps/v1/namespaces/${NAMESPACE}/deployments`;
const WRITES_AT_ONCE = 8;
const LIST_PAUSE_MS_EACH = 10;
const FIRST_SYNCS_MS = 20 * 60_000;

/** A repository, a cluster and a whole Argo CD, which has synced each Application's one Deployment. */
export interface RunningFleet {
  kubernetes: Kubernetes;
  argo: Argo;
  github: Addresses;
  pushImage(app: number, image: string): Promise<Payload>;
  /** Starts a watch. `seen` is the `performance.now()` at which the Deployment first has the image. */
  watchFor(app: number, image: string): Promise<{ seen: Promise<number> }>;
  /** By hand. It returns once Argo CD has noticed. */
  scale(app: number, replicas: number): Promise<void>;
  /** Waits until the commit's sync has ended and Argo CD says `status`, and gives the Deployment. */
  rested(app: number, commit: string, status: 'Synced' | 'OutOfSync'): Promise<KubeObject>;
  stop(): Promise<void>;
}

const keyOf = (app: number): string => `${NAMESPACE}/${nameOf(app)}`;

const workload = (app: number, image: string): Files => ({
  [`apps/${nameOf(app)}/deployment.yaml`]: deploymentYaml({ name: nameOf(app), image }),
});

const filesOf = (app: number): Files => ({
  ...workload(app, 'web:first'),
  [`apps/${nameOf(app)}/kustomization.yaml`]: `labels:\n- pairs:\n    part-of: ${nameOf(app)}\nresources:\n- deployment.yaml\n`,
});

/** `paths` is the paths annotation of all, or null for none. */
export async function startRunningFleet(
  size: number,
  paths: string | null,
  options: ArgoOptions,
): Promise<RunningFleet> {
  const started: { stop(): unknown }[] = [];
  async function stop(): Promise<void> {
    for (const one of started.splice(0).reverse()) await one.stop();
  }
  async function own<T extends { stop(): unknown }>(starting: Promise<T>): Promise<T> {
    const one = await starting;
    started.push(one);
    return one;
  }

  return undoOnFailure(stop, async () => {
    const origin = await own(startOrigin());
    const github = await origin.addresses();
    await origin.commit(Object.assign({}, ...range(0, size).map(filesOf)));
    const kubernetes = await own(startKubernetes({ hasRights: false }));
    await kubernetes.ensureNamespace(NAMESPACE);
    const argo = await own(startArgo(kubernetes, options));
    await argo.registerRepository(github.repoUrl);

    const spec = { destination: { server: 'https://kubernetes.default.svc', namespace: NAMESPACE } };
    const create = (app: number) =>
      kubernetes.create(applicationManifest(nameOf(app), github.repoUrl, { paths, spec }));
    await pMap(range(0, size), create, { concurrency: WRITES_AT_ONCE });
    await firstSyncs(kubernetes, size);

    return {
      ...{ kubernetes, argo, github, stop },
      pushImage: (app, image) => origin.push(workload(app, image)),
      watchFor: (app, image) => watchFor(kubernetes, app, image),
      async scale(app, replicas) {
        await kubernetes.request('PATCH', `${DEPLOYMENTS}/${nameOf(app)}?fieldManager=kubectl`, { spec: { replicas } });
        await kubernetes.waitFor('Application', nameOf(app), ({ status }) => status.sync.status === 'OutOfSync');
      },
      async rested(app, commit, wanted) {
        await kubernetes.waitFor(
          'Application',
          nameOf(app),
          ({ operation, spec, status }) =>
            !operation &&
            !spec.ignoreDifferences &&
            status.history.at(-1).revision === commit &&
            status.sync.status === wanted,
        );
        return kubernetes.get('Deployment', keyOf(app));
      },
    };
  });
}

async function firstSyncs(kubernetes: Kubernetes, size: number): Promise<void> {
  const isSynced = ({ operation, status }: KubeObject): boolean =>
    !operation && status?.operationState?.phase === 'Succeeded' && status.sync.status === 'Synced';
  // A list is costly, and would slow the syncs.
  async function areSynced(): Promise<boolean> {
    await sleep(size * LIST_PAUSE_MS_EACH);
    return (await kubernetes.list('Application')).every(isSynced);
  }
  await patiently(`Argo CD to sync ${size} Applications`, areSynced, FIRST_SYNCS_MS);
}

async function watchFor(kubernetes: Kubernetes, app: number, image: string): Promise<{ seen: Promise<number> }> {
  const { clusters, users } = JSON.parse(readFileSync(kubernetes.adminKubeconfig, 'utf8'));
  const query = `watch=1&resourceVersion=0&fieldSelector=metadata.name=${nameOf(app)}`;
  const request = get(`${kubernetes.url}${DEPLOYMENTS}?${query}`, {
    ca: atob(clusters[0].cluster['certificate-authority-data']),
    headers: { authorization: `Bearer ${users[0].user.token}` },
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  const [response] = await once(request, 'response');
  if (response.statusCode !== 200) throw new Error(`The watch was refused with ${response.statusCode}.`);

  async function seen(): Promise<number> {
    for await (const line of createInterface({ input: response }).on('error', () => {})) {
      const at = performance.now();
      const { type, object } = JSON.parse(line);
      if (type === 'ERROR') throw new Error(`The watch failed: ${object.message}`);
      if (object.spec.template.spec.containers[0].image === image) return at;
    }
    throw new Error(`The watch ended before ${nameOf(app)} had the image ${image}.`);
  }
  return { seen: seen().finally(() => request.destroy()) };
}
