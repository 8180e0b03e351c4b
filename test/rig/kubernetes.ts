import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { rbacObjects } from '../../lib/gate/guard/manifests.js';
import { type AuditedCall, readAudit } from './kubernetes/audit.js';
import { ARGOCD_NAMESPACE, allowing, kubeClient } from './kubernetes/client.js';
import { startApiServer, startEtcd } from './kubernetes/control-plane.js';
import { installCrds } from './kubernetes/crds.js';
import { startProxy } from './kubernetes/proxy.js';
import { undoOnFailure } from './processes.js';
import { CLUSTER_TOOL, ensureTool } from './tools.js';
import { waitUntil } from './wait.js';

export type Kubernetes = Awaited<ReturnType<typeof startKubernetes>>;

const USER = 'pathgate';

/**
 * A real etcd and kube-apiserver with Argo CD's CRDs. Its methods act as an administrator.
 * `namespaces` are created, and are those in which pathgate's user may see Applications.
 * Without `hasRights`, that user has none until a test runs `pathgate install`.
 */
export async function startKubernetes({
  namespaces = [ARGOCD_NAMESPACE],
  validated = ['Application', 'AppProject'],
  serverFlags = [],
  hasRights = true,
} = {}) {
  const bin = await ensureTool(CLUSTER_TOOL);
  const dir = mkdtempSync(join(tmpdir(), 'pathgate-kubernetes-'));
  const undo: (() => unknown)[] = [() => rmSync(dir, { recursive: true, force: true })];
  async function stop(): Promise<void> {
    for (const step of undo.splice(0).reverse()) await step();
  }

  return undoOnFailure(stop, async () => {
    const etcd = await startEtcd(bin, dir);
    undo.push(etcd.stop);
    const {
      url,
      port,
      ca,
      tokens,
      auditFile,
      stop: stopServer,
    } = await startApiServer(bin, dir, etcd.url, USER, serverFlags);
    undo.push(stopServer);
    const proxy = await startProxy(port);
    const admin = kubeClient(url, ca, tokens.admin);
    undo.push(proxy.away, admin.disconnect);

    function writeKubeconfig(name: string, server: string, token: string): string {
      const config = {
        apiVersion: 'v1',
        kind: 'Config',
        'current-context': name,
        clusters: [{ name, cluster: { server, 'certificate-authority-data': btoa(ca) } }],
        users: [{ name, user: { token } }],
        contexts: [{ name, context: { cluster: name, user: name, namespace: ARGOCD_NAMESPACE } }],
      };
      const file = join(dir, `${name}.kubeconfig`);
      writeFileSync(file, JSON.stringify(config));
      return file;
    }

    async function ensureNamespace(name: string): Promise<void> {
      await admin.create({ kind: 'Namespace', metadata: { name } }).catch(allowing(409));
    }

    async function mayList(namespace: string): Promise<boolean> {
      const resourceAttributes = { namespace, verb: 'list', group: 'argoproj.io', resource: 'applications' };
      const review = { spec: { user: USER, resourceAttributes } };
      return (await admin.request('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', review)).status.allowed;
    }

    await Promise.all([installCrds(admin, validated), ...[ARGOCD_NAMESPACE, ...namespaces].map(ensureNamespace)]);
    const rbac = rbacObjects({ namespaces, argocdNamespace: ARGOCD_NAMESPACE, subject: { kind: 'User', name: USER } });
    if (hasRights) {
      await Promise.all(rbac.map(admin.create));
      for (const namespace of namespaces) await waitUntil(`the rights in ${namespace}`, () => mayList(namespace));
    }

    return {
      ...admin,
      url,
      /** Holds the servers' logs. */
      dir,
      namespaces,
      ensureNamespace,
      /** The path of a kubeconfig for pathgate's user, who has the rights of `rbacObjects` and no others. */
      kubeconfig: writeKubeconfig(USER, `https://127.0.0.1:${proxy.port}`, tokens.user),
      /** The same without the proxy behind `away`, for measuring. */
      directKubeconfig: writeKubeconfig(`${USER}-direct`, url, tokens.user),
      /** For a member of the group `on-call`, which has no rights until a test gives it some. */
      onCallKubeconfig: writeKubeconfig('on-call', url, tokens.onCall),
      adminKubeconfig: writeKubeconfig('admin', url, tokens.admin),
      /** For the stand-in for EKS, whose calls for the functions are audited too. */
      authenticatorToken: tokens.authenticator,
      /** Every call that pathgate's user has made, as the API server logged it. */
      audit: (): AuditedCall[] => readAudit(auditFile),
      /** Those of the calls that tried to change something, or to change one `namespace/name`. */
      writes: (key?: string): AuditedCall[] =>
        readAudit(auditFile).filter(
          (call) =>
            !['get', 'list', 'watch'].includes(call.verb) &&
            !call.uri.includes('dryRun=All') &&
            // Questions about the caller, of which nothing is stored.
            !['selfsubjectaccessreviews', 'selfsubjectreviews'].includes(call.resource ?? '') &&
            (!key || call.key === key),
        ),
      /** Cuts off whoever uses `kubeconfig`, until `back`. Argo CD and the test keep their access. */
      away: proxy.away,
      back: proxy.back,
      stop,
    };
  });
}
