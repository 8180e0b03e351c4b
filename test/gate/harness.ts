import { onTestFinished } from 'vitest';
import { notesOn } from '../../lib/argocd/notes.js';
import { DEFAULT_SETTINGS } from '../../lib/common/settings.js';
import { readGuard } from '../../lib/gate/guard/settings.js';
import { receive } from '../../lib/gate/receive.js';
import { explain } from '../../lib/gate/status/explain.js';
import { readFleetStatus } from '../../lib/gate/status/fleet.js';
import { readOverview } from '../../lib/gate/status/overview.js';
import { sweep } from '../../lib/gate/sweep.js';
import { LAST_SWEEP, openStore } from '../../lib/gate/table/store.js';
import { githubHost } from '../../lib/git/github/host.js';
import { memoryCluster } from '../../lib/hosts/memory/cluster.js';
import { memoryTable } from '../../lib/hosts/memory/table.js';
import { guardedCluster, testContext } from '../rig/context.js';
import { type DeliveryOptions, signedDelivery, WEBHOOK_SECRET } from '../rig/deliveries.js';
import { type GitHubOptions, startGitHub } from '../rig/github.js';
import { type ApplicationOptions, applicationManifest } from '../rig/manifests.js';
import { memoryRepository } from '../rig/memory-git.js';

export const REPO = 'acme/fleet';
const REFRESH = 'argocd.argoproj.io/refresh';

export type Harness = Awaited<ReturnType<typeof startPipeline>>;

/** Records each call's name and arguments, and lets a test put a fault in its way. */
function observed(service, calls, faults) {
  return new Proxy(service, {
    get:
      (_, name) =>
      (...args) => {
        calls.push([name, ...args]);
        return faults[name]?.(...args) ?? service[name](...args);
      },
  });
}

/**
 * The pipeline over a repository in memory behind the GitHub stand-in, a guarded cluster with no controllers and a
 * virtual clock.
 */
export async function startPipeline(
  apps: Record<string, ApplicationOptions>,
  options: {
    github?: GitHubOptions;
    files?: object;
    configMaps?: object[];
    applicationSets?: object[];
    settings?: object;
    wiring?: object;
    unswept?: boolean;
    /** As if `pathgate install` had not been run. */
    unguarded?: boolean;
  } = {},
) {
  const repository = memoryRepository();
  const files = Object.fromEntries(Object.keys(apps).map((name) => [`apps/${name}/cm.yaml`, name]));
  const first = repository.commit({ ...files, 'base/cm.yaml': 'base', 'docs/notes.md': 'notes', ...options.files });
  const github = await startGitHub({ ...options.github, repositories: { [REPO]: repository } });
  onTestFinished(github.close);

  const deployed = (name: string, application: ApplicationOptions) => {
    const manifest = applicationManifest(name, github.repoUrl(REPO), application);
    const synced = { revision: first, source: manifest.spec.source };
    const operationState = { phase: 'Succeeded', operation: { sync: synced }, syncResult: synced };
    const status = { sync: { status: 'Synced', revision: first }, history: [{ id: 0, ...synced }], operationState };
    return { ...manifest, metadata: { ...manifest.metadata, uid: `uid-${name}` }, status };
  };
  const settings = {
    ...DEFAULT_SETTINGS,
    githubServerUrl: github.url,
    ...options.settings,
    ...options.wiring?.settings,
  };
  const objects = {
    configMaps: options.configMaps,
    applicationSets: options.applicationSets,
    applications: Object.entries(apps).map(([name, application]) => deployed(name, application)),
  };
  const cluster = options.unguarded ? memoryCluster(objects) : await guardedCluster(objects, settings);
  const table = memoryTable();
  const calls = { cluster: [], table: [], github: github.calls };
  const faults = { cluster: {}, table: {}, queue: {} };
  const observedTable = observed(table, calls.table, faults.table);
  const connect = () => {
    const git = githubHost({ apiUrl: github.apiUrl, auth: async () => 'token', table });
    return { git, statuses: git };
  };
  const rig = testContext({
    ...connect(),
    table: observedTable,
    ...options.wiring,
    settings,
    cluster: observed(cluster, calls.cluster, faults.cluster),
  });
  const { context, clock, sent, logs, drain } = rig;
  const { queues } = rig.broker;
  for (const name of Object.keys(queues)) queues[name] = observed(queues[name], [], faults.queue);

  const application = (name: string) => cluster.getApplication('argocd', name);
  const atHead = ({ sources }) =>
    sources ? { revisions: sources.map(() => repository.head()) } : { revision: repository.head() };
  async function refreshed(name: string, changesOf: (app) => object): Promise<void> {
    const app = await application(name);
    const { [REFRESH]: _, ...annotations } = app.metadata.annotations;
    const sync = { status: 'Synced', ...atHead(app.spec) };
    const status = { ...app.status, sync, resources: undefined, ...changesOf(app) };
    cluster.put({ ...app, metadata: { ...app.metadata, annotations }, status });
  }
  const harness = {
    ...rig,
    ...{ repository, github, cluster, table, calls, faults, first, deployed, application },
    store: openStore(table),
    cache: async (name: string) => (await harness.store.caches.get(`uid-${name}`)).value,
    /** The Guard's spec. */
    guard: async () => (await readGuard({ cluster, settings }))?.spec,
    /** The commit that auto-sync may go to. */
    permit: async (name: string) => notesOn(await application(name)).permit,
    /** The Applications that were patched, in order. */
    patched: (): string[] => calls.cluster.filter(([name]) => name === 'patchApplication').map(([, , name]) => name),
    /** Those of them whose patch was a permit. */
    permitted: (): string[] =>
      calls.cluster.flatMap(([, , name, , patch]) => (patch && notesOn(patch).permit ? name : [])),
    payload: (push: object) => repository.pushPayload(REPO, push),
    /** Its commit has no id, so that plan cannot take the delivery's word, and must find the change in Git. */
    push(changes: object) {
      const before = repository.head();
      const payload = harness.payload({ before, after: repository.commit(changes) });
      return { ...payload, commits: payload.commits.map(({ id: _, ...commit }) => commit) };
    },
    deliver(payload: unknown, delivery?: DeliveryOptions) {
      const { headers, body } = signedDelivery(payload, delivery);
      const lowered = Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
      const secrets = async () => [WEBHOOK_SECRET];
      return receive(
        { ...context, secrets, pushes: queues.pushes },
        { method: 'POST', headers: lowered, body: Buffer.from(body) },
      );
    },
    /** Commits, delivers the push, and handles what is due within `seconds`. Gives the commit. */
    async pushed(changes: object, seconds = 0): Promise<string> {
      await harness.deliver(harness.push(changes));
      await drain(seconds);
      return repository.head();
    },
    lastSweep: async () => (await harness.store.sweeps.get(LAST_SWEEP)).value,
    /** What a command sees, with both the table and the cluster. */
    async overview() {
      const { store } = harness;
      return readOverview(
        { name: 'default', settings, report: await harness.lastSweep(), store, cluster },
        clock.now(),
      );
    },
    explain: async (name: string) => explain(await harness.overview(), name, 5),
    notices: async () => (await readFleetStatus(await harness.overview())).notices,
    logged: (text: string) => logs.filter(({ message }) => message === text),
    /** A merge patch by a person. */
    async edit(name: string, patch: object): Promise<void> {
      await cluster.patchApplication('argocd', name, (await application(name)).metadata.resourceVersion, patch);
    },
    /** With `seconds`, as `drain`. */
    async sweep(seconds?: number): Promise<void> {
      clock.time += 60_000;
      await sweep(context);
      await drain(seconds);
    },
    /** As Argo CD would after a refresh that finds nothing to sync. */
    compare: (name: string) => refreshed(name, () => ({})),
    /** As Argo CD would after a refresh and an auto-sync of the head. */
    sync: (name: string) =>
      refreshed(name, ({ spec, status }) => {
        const synced = { ...atHead(spec), ...(spec.sources ? { sources: spec.sources } : { source: spec.source }) };
        const initiatedBy = { automated: true };
        return {
          history: [...(status?.history ?? []), { id: status?.history?.length ?? 0, ...synced, initiatedBy }],
          operationState: { phase: 'Succeeded', operation: { sync: synced, initiatedBy }, syncResult: synced },
        };
      }),
    /** As Argo CD would after a hand edit of a ConfigMap. */
    async drift(name: string): Promise<void> {
      const resources = [{ kind: 'ConfigMap', name, namespace: name, status: 'OutOfSync' }];
      await harness.edit(name, { status: { sync: { status: 'OutOfSync' }, resources } });
    },
    coldStart: () => rig.coldStart(connect()),
    forgetCalls(): void {
      for (const list of [...Object.values(calls), sent, logs]) list.length = 0;
    },
  };
  if (!options.unswept) await harness.sweep();
  harness.forgetCalls();
  return harness;
}

export function fleetOf(size: number, options: ApplicationOptions = {}): Record<string, ApplicationOptions> {
  return Object.fromEntries(Array.from({ length: size }, (_, index) => [`app-${index}`, options]));
}

/** For an Application that watches these paths, and not what it reads. */
export function watching(paths: string, annotations = {}): ApplicationOptions {
  return { paths, annotations: { 'pathgate/paths': 'annotation', ...annotations } };
}

/** The ConfigMap of a rollout of all Applications, in which those with the label `stage: canary` go first. */
export function canaryRollout(label = 'stage') {
  const stages = `[{name: canary, selector: {matchLabels: {${label}: canary}}}, {name: production}]`;
  const metadata = { name: 'web', namespace: 'argocd', labels: { 'pathgate/rollout': 'true' } };
  return { metadata, data: { 'rollout.yaml': `selector: {}\nstages: ${stages}` } };
}

/** Lets a fault strike only the first `count` calls. */
export function times(count: number, fault) {
  let left = count;
  return (...args) => (left-- > 0 ? fault(...args) : undefined);
}
