import { execFile } from 'node:child_process';
import { createHash, randomUUID } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { ARGOCD_ACCOUNT } from '../../lib/argocd/account.js';
import { generateToken } from './argo/account.js';
import { type Component, planComponents } from './argo/components.js';
import { deliver, WEBHOOK_SECRET } from './deliveries.js';
import { allowing } from './kubernetes/client.js';
import type { Kubernetes } from './kubernetes.js';
import { type RunningProcess, startProcess, undoOnFailure } from './processes.js';
import { ARGO_VERSIONS } from './tools.js';
import { waitUntil } from './wait.js';

export interface ArgoOptions {
  version?: string;
  /** On unless false. */
  controller?: boolean;
  applicationSet?: boolean;
  /** The source hydrator, with its commit server. */
  hydrator?: boolean;
  /** The API server, which has Argo CD's own webhook. `serial` takes one delivery at a time, for `webhookIdle`. */
  server?: boolean | 'serial';
  /** Starts the API server with authentication on, and with pathgate's account as the manual has it. See `apiEnv`. */
  auth?: boolean;
  /** Where Applications may live. By default those that the cluster was started with. */
  namespaces?: string[];
  /** Entries for `argocd-cm`. */
  config?: Record<string, string>;
  env?: NodeJS.ProcessEnv;
}

export type Argo = Awaited<ReturnType<typeof startArgo>>;

/** A real Argo CD, as plain processes. It looks at Git only when it is told to. */
export async function startArgo(kubernetes: Kubernetes, options: ArgoOptions = {}) {
  const { version = ARGO_VERSIONS[0], auth, hydrator, namespaces = kubernetes.namespaces } = options;
  const dir = mkdtempSync(join(tmpdir(), 'pathgate-argo-'));
  const env = { ...(options.server === 'serial' && { ARGOCD_SERVER_WEBHOOK_PARALLELISM_LIMIT: '1' }), ...options.env };
  const plans = await planComponents({
    version,
    dir,
    kubeconfig: kubernetes.adminKubeconfig,
    namespaces,
    auth,
    hydrator,
    env,
  });
  const running = new Map<Component, RunningProcess>();
  const serverUrl = `http://127.0.0.1:${plans.server.port}`;
  const webhookUrl = `${serverUrl}/api/webhook`;
  const log = (component: Component): string => readFileSync(plans[component].logFile, 'utf8');

  async function startComponent(component: Component): Promise<void> {
    if (!running.has(component)) running.set(component, await startProcess(plans[component]));
  }

  async function stopComponent(component: Component): Promise<void> {
    await running.get(component)?.stop();
    running.delete(component);
  }

  async function stop(): Promise<void> {
    await Promise.all([...running.keys()].map(stopComponent));
    rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  }

  const apiEnv = await undoOnFailure(stop, async () => {
    await configure(kubernetes, namespaces, options);
    await startComponent('redis');
    await startComponent('repo-server');
    if (options.server || auth) await startComponent('server');
    if (hydrator) await startComponent('commit-server');
    if (options.controller !== false) await startComponent('application-controller');
    if (options.applicationSet) await startComponent('applicationset-controller');
    if (!auth) return undefined;
    return {
      ARGOCD_SERVER: serverUrl,
      ARGOCD_AUTH_TOKEN: await generateToken(kubernetes, serverUrl, ARGOCD_ACCOUNT.name),
    };
  });

  return {
    version,
    webhookUrl,
    /** With `auth`, the variables that connect pathgate. */
    apiEnv,
    log,
    startComponent,
    stopComponent,
    stop,
    /** Without this, 3.4.3 sees no changes in Applications that have the paths annotation. */
    async registerRepository(url: string): Promise<void> {
      const name = `repository-${createHash('sha256').update(url).digest('hex').slice(0, 12)}`;
      const metadata = { name, labels: { 'argocd.argoproj.io/secret-type': 'repository' } };
      await kubernetes.create({ kind: 'Secret', metadata, stringData: { type: 'git', url } }).catch(allowing(409));
    },
    /** Empties the cache of every Application. */
    async flushRedis(): Promise<void> {
      const { command, port } = plans.redis;
      await promisify(execFile)(join(dirname(command), 'redis-cli'), ['-e', '-p', `${port}`, 'flushall']);
    },
    /** The sum of a metric's series that have the given labels; 0 if there is none yet. */
    async metric(component: Component, name: string, labels: Record<string, string> = {}): Promise<number> {
      const text = await (await fetch(`http://127.0.0.1:${plans[component].metricsPort}/metrics`)).text();
      const wanted = Object.entries(labels).map(([key, value]) => `,${key}="${value}"`);
      return [...text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)]
        .filter(([, found, pairs]) => found === name && wanted.every((pair) => `,${pairs}`.includes(pair)))
        .reduce((sum, series) => sum + Number(series[3]), 0);
    },
    /** Posts to Argo CD's own webhook, which answers before it acts. */
    async deliver(payload: object): Promise<void> {
      const { status, body } = await deliver(webhookUrl, payload);
      if (status !== 200) throw new Error(`Argo CD's webhook answered ${status}: ${body}`);
    },
    /**
     * Waits until the webhook can reuse cached manifests, as in an Argo CD that has run for a while. That takes the
     * cluster's API versions, which the controller publishes every ten seconds once it has had an Application.
     */
    async webhookWarm(): Promise<void> {
      await waitUntil("Argo CD to publish the cluster's API versions", async () => {
        const { items } = await (await fetch(new URL('/api/v1/clusters', webhookUrl))).json();
        return items?.[0]?.info?.apiVersions?.length;
      });
    },
    /** Waits until the webhook has acted on all deliveries so far: it logs a last one, which concerns no Application. */
    async webhookIdle(): Promise<void> {
      if (options.server !== 'serial') throw new Error("webhookIdle needs the option server: 'serial'.");
      const marker = randomUUID();
      await deliver(webhookUrl, {
        ref: 'refs/heads/main',
        repository: { html_url: `http://127.0.0.1:1/idle/${marker}` },
      });
      await waitUntil("Argo CD's webhook to be idle", () => log('server').includes(marker));
    },
  };
}

async function configure(kubernetes: Kubernetes, namespaces: string[], { config, auth }: ArgoOptions): Promise<void> {
  const named = (name: string) => ({ name, labels: { 'app.kubernetes.io/part-of': 'argocd' } });
  const secrets = { 'server.secretkey': randomUUID(), 'webhook.github.secret': WEBHOOK_SECRET };
  const project = {
    sourceRepos: ['*'],
    sourceNamespaces: namespaces,
    destinations: [{ server: '*', namespace: '*' }],
    clusterResourceWhitelist: [{ group: '*', kind: '*' }],
  };
  const objects = [
    { kind: 'ConfigMap', metadata: named('argocd-cm'), data: { ...(auth && ARGOCD_ACCOUNT.config), ...config } },
    { kind: 'ConfigMap', metadata: named('argocd-rbac-cm'), data: auth ? ARGOCD_ACCOUNT.rbac : {} },
    { kind: 'Secret', metadata: named('argocd-secret'), stringData: secrets },
    { kind: 'AppProject', metadata: { name: 'default' }, spec: project },
  ];
  await Promise.all(namespaces.map(kubernetes.ensureNamespace));
  await Promise.all(objects.map((object) => kubernetes.create(object).catch(allowing(409))));
}
