import type { Application } from '../../lib/argocd/application.js';
import { keeping, restorePatch } from '../../lib/argocd/ignore-rules.js';
import { inspect } from '../../lib/drift/inspect.js';
import { type JudgedEdit, rulesFor } from '../../lib/drift/keep.js';
import { argoApi } from '../../lib/hosts/argocd.js';
import type { KubeObject } from '../rig/kubernetes/client.js';
import { applicationManifest } from '../rig/manifests.js';
import { waitUntil } from '../rig/wait.js';
import type { World } from '../rig/world.js';

/** `namespace` is the Application's name too. Its first sync has ended. */
export async function deploy(world: World, namespace: string, manifests: KubeObject[], syncOptions: string[]) {
  const { kubernetes } = world;
  const argo = argoApi({ server: new URL(world.argo.webhookUrl).origin, token: 'none' });
  const fleet = await world.createFleet();
  const app = await fleet.prepareApp(namespace);
  const read = async () => (await app.idle()) as Application;
  const commit = (all: KubeObject[]): string =>
    fleet.commit({ [`${app.path}/deployment.yaml`]: all.map((one) => `---\n${JSON.stringify(one)}\n`).join('') });
  let deployed = commit(manifests);

  function pathOf({ apiVersion, kind, metadata }: KubeObject): string {
    const api = apiVersion.includes('/') ? `/apis/${apiVersion}` : `/api/${apiVersion}`;
    const scope = /^Cluster|Definition$/.test(kind) ? '' : `/namespaces/${namespace}`;
    return `${api}${scope}/${kind.toLowerCase()}s/${metadata.name}`;
  }
  const get = (object: KubeObject) => kubernetes.request('GET', pathOf(object));

  /** What would become of each edit if `revision` were synced, once Argo CD has seen all that the cluster has. */
  function edits(revision = deployed): Promise<JudgedEdit[]> {
    return waitUntil('Argo CD to compare what is live', async () => {
      await app.poll();
      const lives = (await argo.managedResources(await read())).flatMap(({ live }) => (live as KubeObject) ?? []);
      const versions = await Promise.all(lives.map(async (live) => (await get(live)).metadata.resourceVersion));
      const isCurrent = lives.every(({ metadata }, at) => metadata.resourceVersion === versions[at]);
      return isCurrent ? (await inspect(argo, await read(), [[deployed]], [revision])).edits : undefined;
    });
  }

  /** Returns Argo CD's message for each resource that it failed to apply, by name. */
  async function sync(revision: string, judged: JudgedEdit[]): Promise<Map<string, string>> {
    const operation = { sync: { revision, syncOptions }, initiatedBy: { username: 'test' } };
    await app.patch({ ...keeping(await read(), operation, rulesFor(judged)), status: { operationState: null } });
    const ended: KubeObject = await read();
    await app.patch(restorePatch(ended as Application) ?? {});
    deployed = revision;
    const { phase, message, syncResult } = ended.status.operationState;
    const failed = (syncResult?.resources ?? []).filter(({ status }: KubeObject) => status === 'SyncFailed');
    if (phase !== 'Succeeded' && failed.length === 0) throw new Error(`The sync ended in ${phase}: ${message}`);
    return new Map(failed.map(({ name, message }: KubeObject) => [name, message]));
  }

  await kubernetes.create(applicationManifest(namespace, fleet.url, { autoSync: false, syncPolicy: { syncOptions } }));
  await app.waitFor(({ status }) => status?.sync?.revision === deployed);
  const failures = await sync(deployed, []);
  if (failures.size > 0) throw new Error(`The first sync failed: ${[...failures.values()].join('\n')}`);

  return {
    commit,
    edits,
    sync,
    get,
    delete: app.delete,
    save: (object: KubeObject, manager: string) =>
      kubernetes.request('PUT', `${pathOf(object)}?fieldManager=${manager}`, object),
  };
}
