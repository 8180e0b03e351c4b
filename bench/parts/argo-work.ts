import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pMap from 'p-map';
import { ANNOTATIONS } from '../../lib/argocd/annotations.js';
import type { KubeObject } from '../../test/rig/kubernetes/client.js';
import { run } from '../../test/rig/lambda-template.js';
import { applicationManifest, configMapYaml } from '../../test/rig/manifests.js';
import { startServe } from '../../test/rig/serve.js';
import { type Fleet, startWorld, type World } from '../../test/rig/world.js';
import { nameOf } from '../scene/layout.js';
import { BUILT_COMMAND } from '../scene/serve-side.js';
import { watchRefreshes } from '../scene/watch.js';
import { range } from '../support/statistics.js';
import { patiently, standstill } from '../support/wait.js';

const WRITES_AT_ONCE = 16;
const STILL_MS = 1500;

/** What Argo CD did for one poll of every Application. */
export interface Work {
  manifests: number;
  fetches: number;
  lsRemotes: number;
  syncs: number;
  milliseconds: number;
}

export interface ArgoWork {
  alone: Work;
  pinned: Work;
  coldOneCommit: Work;
  coldDistinctCommits: Work;
}

const forEach = (names: string[], write: (name: string) => Promise<unknown>): Promise<unknown> =>
  pMap(names, write, { concurrency: WRITES_AT_ONCE });

async function counters({ argo }: World): Promise<Omit<Work, 'manifests' | 'milliseconds'>> {
  const git = (type: string): Promise<number> =>
    argo.metric('repo-server', 'argocd_git_request_total', { request_type: type });
  const syncs = await argo.metric('application-controller', 'argocd_app_sync_total');
  return { fetches: await git('fetch'), lsRemotes: await git('ls-remote'), syncs };
}

/** Waits until every Application is synced at the commit that it should be, and the controller has nothing left to do. */
async function atRest({ argo, kubernetes }: World, isThere: (app: KubeObject) => unknown = () => true): Promise<void> {
  const rests = (app: KubeObject): unknown =>
    app.status?.sync?.status === 'Synced' && !app.operation && app.status.history?.length && isThere(app);
  await patiently('every Application to be synced', async () => {
    await standstill(() => argo.metric('application-controller', 'argocd_app_reconcile_count'), STILL_MS);
    return (await kubernetes.list('Application')).every(rests);
  });
}

async function workOfPoll(world: World, names: string[], first?: () => Promise<unknown>): Promise<Work> {
  const { argo, kubernetes } = world;
  const [before, logged] = [await counters(world), argo.log('repo-server').length];
  await first?.();
  const watch = await watchRefreshes(kubernetes);
  const refresh = { metadata: { annotations: { [ANNOTATIONS.refresh]: 'normal' } } };
  const start = performance.now();
  const [end] = await Promise.all([
    watch.answered(names),
    forEach(names, (name) => kubernetes.patch('Application', name, refresh)),
  ]).finally(watch.stop);
  await atRest(world);
  const after = await counters(world);
  // No metric counts generated manifests. The log names the source of each, more than once.
  const misses = argo
    .log('repo-server')
    .slice(logged)
    .matchAll(/manifest cache miss: .*?Path:([^,]+)/g);
  return {
    manifests: new Set([...misses].map(([, path]) => path)).size,
    fetches: after.fetches - before.fetches,
    lsRemotes: after.lsRemotes - before.lsRemotes,
    syncs: after.syncs - before.syncs,
    milliseconds: end - start,
  };
}

const isAtPin = ({ spec, status }: KubeObject): boolean => status.sync.revision === spec.source.targetRevision;

async function workWhenPinned(world: World, fleet: Fleet, names: string[]): Promise<Work> {
  const serve = await startServe({
    kubeconfig: world.kubernetes.directKubeconfig,
    github: world.github,
    entry: [BUILT_COMMAND],
    env: { PATHGATE_DEFAULT_MODE: 'pin' },
  });
  try {
    await atRest(world, isAtPin);
    return await workOfPoll(world, names, async () => {
      const push = fleet.push({ 'README.md': 'unrelated again\n' });
      await serve.deliver(push);
      await serve.waitForLog(({ message, commit }) => message === 'planned' && commit === push.after);
    });
  } finally {
    await serve.stop();
  }
}

/** The repo server takes its own rights to its clones away while it is not using them. */
async function empty(dir: string): Promise<void> {
  await run('chmod', ['-R', 'u+rwx', dir]);
  for (const entry of readdirSync(dir)) rmSync(join(dir, entry), { recursive: true, force: true });
}

export async function measureArgoWork(size: number): Promise<ArgoWork> {
  const clones = mkdtempSync(join(tmpdir(), 'pathgate-bench-'));
  const names = range(0, size).map(nameOf);
  let started: World | undefined;
  try {
    const world = await startWorld({ env: { TMPDIR: clones } });
    started = world;
    const { argo, kubernetes } = world;
    const fleet = await world.createFleet();
    fleet.commit(Object.fromEntries(names.map((name) => [`apps/${name}/settings.yaml`, configMapYaml(name)])));
    await kubernetes.ensureNamespace('work');
    const spec = { destination: { server: 'https://kubernetes.default.svc', namespace: 'work' } };
    await forEach(names, (name) => kubernetes.create(applicationManifest(name, fleet.url, { spec })));
    await atRest(world);

    async function workWhenCold(): Promise<Work> {
      await argo.stopComponent('repo-server');
      await Promise.all([empty(clones), argo.flushRedis()]);
      await argo.startComponent('repo-server');
      return workOfPoll(world, names);
    }

    const alone = await workOfPoll(world, names, async () => fleet.commit({ 'README.md': 'unrelated\n' }));
    const pinned = await workWhenPinned(world, fleet, names);
    const coldOneCommit = await workWhenCold();
    await forEach(names, (name) => {
      const targetRevision = fleet.commit({ [`apps/${name}/README.md`]: name });
      return kubernetes.patch('Application', name, { spec: { source: { targetRevision } } });
    });
    await atRest(world, isAtPin);
    return { alone, pinned, coldOneCommit, coldDistinctCommits: await workWhenCold() };
  } finally {
    await started?.stop();
    await empty(clones);
    rmSync(clones, { recursive: true });
  }
}
