import { dump } from 'js-yaml';
import { deployedOn } from '../../lib/argocd/deployed.js';
import { FINDINGS, notesOn, refusalOn } from '../../lib/argocd/notes.js';
import { REFUSAL_LEAD } from '../../lib/argocd/status.js';
import { mergePatch } from '../../lib/common/merge-patch.js';
import { DEFAULT_SETTINGS } from '../../lib/common/settings.js';
import { configOf } from '../../lib/gate/config.js';
import { listGuards, readGuard } from '../../lib/gate/guard/settings.js';
import { hold, unhold } from '../../lib/gate/hold/on-call.js';
import { rollBack } from '../../lib/gate/hold/rollback.js';
import { planRollback } from '../../lib/gate/hold/rollback-plan.js';
import { sweep } from '../../lib/gate/sweep.js';
import { guardedCluster, testContext } from './context.js';
import { type ApplicationOptions, applicationManifest } from './manifests.js';
import { memoryGit } from './memory-git.js';

export const REPO = 'acme/fleet';
export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;

export function rolloutMap(stages: object[], name = 'web') {
  const metadata = { namespace: 'argocd', name, labels: { 'pathgate/rollout': 'true' } };
  return { metadata, data: { 'rollout.yaml': dump({ selector: { matchLabels: { app: 'web' } }, stages }) } };
}

/** Members of a `rolloutMap`. Each name starts with its environment: `staging-1`. */
export function webApps(...names: string[]): Record<string, ApplicationOptions> {
  return Object.fromEntries(names.map((name) => [name, { labels: { app: 'web', environment: name.split('-')[0] } }]));
}

/** Writes to the list that a memory cluster reads, with the API server's preconditions. */
function configMapWriter(configMaps) {
  let version = 0;
  const indexOf = ({ metadata }) => configMaps.findIndex((one) => one.metadata.name === metadata.name);
  const conflicts = (configMap) =>
    configMaps[indexOf(configMap)]?.metadata.resourceVersion !== configMap.metadata.resourceVersion;
  return {
    async putConfigMap(configMap) {
      if (conflicts(configMap)) return 'conflict';
      const stored = { ...configMap, metadata: { ...configMap.metadata, resourceVersion: `${++version}` } };
      configMaps[indexOf(configMap) < 0 ? configMaps.length : indexOf(configMap)] = stored;
      return 'written';
    },
    async deleteConfigMap(configMap) {
      if (conflicts(configMap)) return 'conflict';
      configMaps.splice(indexOf(configMap), 1);
      return 'written';
    },
  };
}

/**
 * An installation with the default settings, all in memory, and swept once. Each Application renders one ConfigMap.
 * Argo CD acts only when a test calls `argo`, and auto-syncs only what has a permit.
 */
export async function startFleet(apps: Record<string, ApplicationOptions>, { configMaps = [], ...parts } = {}) {
  const git = memoryGit();
  const names = Object.keys(apps);
  /** By commit, and then by Application. */
  const rendered = new Map<string, Record<string, number>>();
  let latest: string;
  const head = (): string => latest;
  function commitFiles(files: Record<string, string>): string {
    latest = git.commit(files);
    return latest;
  }
  function commit(changed: string[]): string {
    const version = rendered.size;
    const all = { ...rendered.get(head()), ...Object.fromEntries(changed.map((name) => [name, version])) };
    const files = changed.map((name) => [`apps/${name}/cm.yaml`, `version: ${version}`]);
    rendered.set(commitFiles({ ...Object.fromEntries(files), 'docs/notes.md': `${version}` }), all);
    return head();
  }
  const first = commit(names);
  const main = () => ({ name: 'refs/heads/main', object: { type: 'commit', sha: head() } });
  const host = {
    ...git.host,
    defaultBranch: async () => 'main',
    ref: async (_, name) => (name === main().name ? main().object : undefined),
    refs: async (_, prefix) => [main()].filter(({ name }) => name.startsWith(prefix)),
  };

  const settings = { ...DEFAULT_SETTINGS, ...parts.settings };
  const cluster = Object.assign(await guardedCluster({ configMaps }, settings), configMapWriter(configMaps));
  const statuses = [];
  const post = async (_, sha, { state, description }) => void statuses.push({ sha, text: `${state}: ${description}` });
  const rig = testContext({ ...parts, settings, cluster, git: host, statuses: { post } });
  const { context, clock, drain } = rig;
  const application = (name: string) => cluster.getApplication('argocd', name);
  const edit = async (name: string, patch: object) => cluster.put(mergePatch(await application(name), patch));
  const timestamp = (): string => new Date(clock.now()).toISOString().replace(/\.\d+Z/, 'Z');
  /** What runs, by Application. `edited` is drift. */
  const running: Record<string, number | 'edited'> = {};

  async function operate(name: string, operation): Promise<void> {
    const { spec, status } = await application(name);
    const { revision, dryRun } = operation.sync;
    const differs = running[name] !== rendered.get(revision)[name];
    const resources = differs ? [{ kind: 'ConfigMap', name, status: 'Synced' }] : [];
    const synced = { revision, source: spec.source };
    const operationState = {
      phase: 'Succeeded',
      operation,
      syncResult: { ...synced, resources },
      finishedAt: timestamp(),
    };
    const history = status.history ?? [];
    const entry = { id: history.length, ...synced, initiatedBy: operation.initiatedBy };
    await edit(name, { operation: null, status: { operationState: null, conditions: null } });
    await edit(name, { status: { operationState, history: dryRun ? history : [...history, entry] } });
    if (!dryRun) running[name] = rendered.get(revision)[name];
  }

  async function compare(name: string): Promise<string> {
    const status = running[name] === rendered.get(head())[name] ? 'Synced' : 'OutOfSync';
    const resources = [{ kind: 'ConfigMap', name, status }];
    await edit(name, {
      metadata: { annotations: { 'argocd.argoproj.io/refresh': null } },
      status: { sync: { status, revision: head() }, resources, reconciledAt: timestamp() },
    });
    return status;
  }

  /** The guard's refusal, with what it can tell from the comparison before. */
  function refusal(before) {
    const { status, revision } = before.status.sync;
    const fresh = `${FINDINGS[revision === head() ? 'edited' : 'clean']} ${revision}.`;
    const finding = status === 'Synced' ? fresh : (refusalOn(before)?.finding?.sentence ?? '');
    return { type: 'SyncError', message: `${REFUSAL_LEAD}not now. ${finding}` };
  }

  async function reconcileInArgo(name: string): Promise<void> {
    const before = await application(name);
    if (before.operation) await operate(name, before.operation);
    if ((await compare(name)) === 'Synced') return edit(name, { status: { conditions: null } });
    const app = await application(name);
    if (!app.spec.syncPolicy.automated || deployedOn(app).revisions[0] === head()) return;
    if (notesOn(app).permit !== head()) return edit(name, { status: { conditions: [refusal(before)] } });
    await operate(name, { sync: { revision: head() }, initiatedBy: { automated: true } });
    await compare(name);
  }

  for (const [name, options] of Object.entries(apps)) {
    const manifest = applicationManifest(name, `https://github.com/${REPO}`, { paths: null, ...options });
    cluster.put(mergePatch(manifest, { metadata: { uid: `uid-${name}` }, status: { health: { status: 'Healthy' } } }));
    await operate(name, { sync: { revision: first }, initiatedBy: { automated: true } });
    await compare(name);
  }

  const onCall = async () => ({
    cluster: { ...cluster, async createEvent() {} },
    ...{ settings, clock, guards: await listGuards(cluster, 'argocd') },
  });
  const fleet = {
    ...rig,
    ...{ host, commitFiles, cluster, configMaps, first, application, edit },
    /** For the functions behind `pause` and `rollout`. */
    access: { cluster, settings, clock },
    guard: async () => (await readGuard(context)).spec,
    cache: async (name: string) => (await rig.store.caches.get(`uid-${name}`)).value,
    permit: async (name: string) => notesOn(await application(name)).permit,
    async permitted(): Promise<string[]> {
      const permits = await Promise.all(names.map(fleet.permit));
      return names.filter((_, at) => permits[at]);
    },
    deployed: async (name: string) => deployedOn(await application(name)).revisions[0],
    /** The commit statuses that were posted for a commit. */
    statusesOf: (sha: string) => statuses.filter((status) => status.sha === sha).map(({ text }) => text),

    /** Pushes a commit that changes these Applications, and gives it. */
    async push(...changed: string[]): Promise<string> {
      clock.time += 1000;
      const push = { ref: 'refs/heads/main', before: head(), after: commit(changed), forced: false };
      const hint = { v: 1, kind: 'hint', delivery: `push-${rendered.size - 1}`, hops: 0, repo: REPO, lane: push.ref };
      await context.outbox.send([{ ...hint, push: { ...push, defaultBranch: 'main' } }]);
      await drain(0);
      return push.after;
    },
    /** Lets this much time pass, and sweeps. */
    async sweep(afterMs = 1000): Promise<void> {
      const then = clock.time + afterMs;
      await drain(afterMs / 1000);
      clock.time = then;
      await sweep(context, { table: parts.tableName });
      await drain(0);
    },
    /** Argo CD runs any operation, compares with the head, and tries auto-sync: for these Applications, or for all. */
    async argo(...some: string[]): Promise<void> {
      clock.time += 1000;
      for (const name of some.length > 0 ? some : names) await reconcileInArgo(name);
    },
    /** The same, and then pathgate sees the result. */
    async step(...some: string[]): Promise<void> {
      await fleet.argo(...some);
      await fleet.sweep();
    },
    /** A hand edit, or with `false` its undoing. */
    async drift(name: string, isPresent = true): Promise<void> {
      running[name] = isPresent ? 'edited' : rendered.get(await fleet.deployed(name))[name];
      await fleet.argo(name);
    },
    health: (name: string, status: string) => edit(name, { status: { health: { status } } }),
    async syncByHand(name: string, revision: string): Promise<void> {
      await operate(name, { sync: { revision }, initiatedBy: { username: 'admin' } });
      await fleet.argo(name);
    },

    async hold(held: string[], note = {}) {
      const wish = { by: 'sre', reason: 'incident', since: clock.now(), ...note };
      return hold(await onCall(), await Promise.all(held.map(application)), wish);
    },
    unhold: async (held: string[]) => unhold(await onCall(), await Promise.all(held.map(application)), {}),
    /** As `pathgate rollback` does it. */
    async rollBack(name: string, to?: string) {
      const [{ app }] = await fleet.hold([name]);
      const plan = planRollback(app, configOf(app, settings), to);
      const patience = { until: clock.now() + MINUTE, pause: () => fleet.argo(name) };
      return rollBack(await onCall(), app, { plan, by: 'sre' }, patience);
    },
  };
  // The first sweep takes the Applications in, and the second finds them read.
  await fleet.sweep();
  await fleet.sweep();
  return fleet;
}
