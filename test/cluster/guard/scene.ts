import { AsyncLocalStorage } from 'node:async_hooks';
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { aroundEach, beforeAll, expect } from 'vitest';
import { HOLD_LABEL } from '../../../lib/argocd/annotations.js';
import { valuesOf } from '../../../lib/gate/table/collection.js';
import { applicationHandle, type TestApp } from '../../rig/applications.js';
import { runPathgate } from '../../rig/cli.js';
import type { KubeObject } from '../../rig/kubernetes/client.js';
import { type ApplicationOptions, applicationManifest, configMapYaml } from '../../rig/manifests.js';
import { CLUSTER_TOOL, ensureTool } from '../../rig/tools.js';
import { waitUntil } from '../../rig/wait.js';
import type { Fleet, World, WorldOptions } from '../../rig/world.js';
import type { Gate } from '../serve-driver.js';
import { useGate, useWorld } from '../set-up.js';

export const OWNERS = ['plain', 'generated', 'parent-owned'] as const;

/** A failed sync waits for its retry for longer than a test runs. */
export const ENDLESS_RETRY = { syncPolicy: { retry: { limit: -1, backoff: { duration: '1h', maxDuration: '1h' } } } };

/** No garbage collector runs, so a prune in the foreground would never end. */
export const PRUNES = { syncPolicy: { syncOptions: ['PrunePropagationPolicy=background'] } };

export interface AppOptions extends ApplicationOptions {
  owner?: (typeof OWNERS)[number];
  /** Adds a second source, with a ConfigMap. */
  several?: boolean;
  /** Commits what else it needs, and may give fields of its spec. */
  prepare?: (app: TestApp, fleet: Fleet) => object | undefined;
}

export const asAdmin = ({ kubernetes, argo }: Pick<World, 'kubernetes'> & Partial<World>, ...args: string[]) =>
  runPathgate(args, { env: { KUBECONFIG: kubernetes.adminKubeconfig, ...argo?.apiEnv } });

export async function kubectl(
  { kubernetes }: Pick<World, 'kubernetes'>,
  args: string[],
  input: string,
): Promise<string> {
  const program = join(await ensureTool(CLUSTER_TOOL), 'kubectl');
  const flags = ['--kubeconfig', kubernetes.adminKubeconfig, '--cache-dir', join(kubernetes.dir, 'kubectl')];
  const running = promisify(execFile)(program, [...flags, ...args]);
  running.child.stdin?.end(input);
  return (await running).stdout;
}

export async function install(world: Pick<World, 'kubernetes'>, ...args: string[]): Promise<void> {
  expect(await asAdmin(world, 'install', '--user', 'pathgate', ...args)).toMatchObject({ status: 0, stderr: '' });
}

export const noteOn = (app: KubeObject, name: string): string | undefined =>
  app.status?.operationState?.operation?.info?.find((note) => note.name === `pathgate/${name}`)?.value;

/** What Argo CD shows if the guard has refused its auto-sync. */
export const refusalOn = (app: KubeObject): string | undefined =>
  app.status?.conditions?.find(({ type, message }) => type === 'SyncError' && message.includes('pathgate'))?.message;

/** The Applications of the test that is running, which may be one of many. */
const ownApps = new AsyncLocalStorage<TestApp[]>();

/** Applications as people have them before they hear of pathgate: auto-sync, and no annotation. */
export async function createApps(world: World, fleet: Fleet, wanted: AppOptions[]): Promise<TestApp[]> {
  const objects: KubeObject[] = [];
  const apps: TestApp[] = [];
  const children: Record<string, string> = {};
  const parent = parentOf(world, fleet).name;
  // All is committed first, so that no Application meets a commit of the set-up.
  for (const { owner = 'plain', several, prepare, ...options } of wanted) {
    const app = await fleet.prepareApp();
    const source = (path: string) => ({ repoURL: fleet.url, path, targetRevision: 'main' });
    if (several) fleet.commit({ [`settings/${app.name}/map.yaml`]: configMapYaml('settings') });
    const sources = several && { source: undefined, sources: [source(`settings/${app.name}`), source(app.path)] };
    const spec = { ...sources, ...options.spec, ...prepare?.(app, fleet) };
    // Argo CD 2.12 drops a `selfHeal: false` from the spec, and a parent then puts it back.
    const syncPolicy = { automated: { prune: true }, ...options.syncPolicy };
    const manifest = applicationManifest(app.name, fleet.url, { paths: null, ...options, syncPolicy, spec });
    const template = { metadata: manifest.metadata, spec: manifest.spec };
    const set = { generators: [{ list: { elements: [{ only: 'one' }] } }], template };
    if (owner === 'plain') objects.push(manifest);
    if (owner === 'generated') objects.push({ kind: 'ApplicationSet', metadata: { name: app.name }, spec: set });
    if (owner === 'parent-owned') children[`apps/${parent}/${app.name}.yaml`] = JSON.stringify(manifest);
    apps.push(app);
  }
  if (Object.keys(children).length > 0) {
    fleet.commit(children);
    // With selfHeal, it undoes any edit to its children.
    const syncPolicy = { automated: { prune: true, selfHeal: true } };
    const destination = { server: 'https://kubernetes.default.svc', namespace: 'argocd' };
    objects.push(applicationManifest(parent, fleet.url, { paths: null, syncPolicy, spec: { destination } }));
  }
  ownApps.getStore()?.push(...apps);
  await Promise.all(objects.map(world.kubernetes.create));
  await Promise.all(apps.map((app) => app.synced()));
  return apps;
}

export const parentOf = ({ kubernetes }: World, fleet: Fleet): TestApp =>
  applicationHandle(kubernetes, `parent-of-${fleet.name.split('/')[1]}`);

/** What tests do with a running pathgate and its guard. */
export function guardRig(world: World, gate: Gate) {
  const cacheOf = async ({ key }: TestApp) => valuesOf(await gate.state().caches.all()).find(({ app }) => app === key);

  /** Waits until pathgate has read the fleet's present heads, and what it knows of the Application passes the test. */
  async function waitForCache(app: TestApp, fleet: Fleet, test: (cache, live) => unknown) {
    let last: unknown[] = [];
    async function ask() {
      const before = await cacheOf(app);
      if (!before?.sources.every((source, at) => !source || before.heads[at])) return undefined;
      if (!(await gate.hasReadHeads(before, fleet))) return undefined;
      // The cursor is written after the cache, so only a later read is sure to show a new decision.
      const [cache, { metadata, ...live }] = [await cacheOf(app), await app.get()];
      last = [cache, live];
      return cache && test(cache, live) ? cache : undefined;
    }
    const lines = () => gate.serve.logs().filter((line) => line.app === app.key || line.level === 'error');
    const detail = () => [...last, ...lines().slice(-15)].map((line) => JSON.stringify(line)).join('\n');
    return waitUntil(`the cache of ${app.key} to pass ${test}`, ask, { detail });
  }

  /** Waits until the guard knows of the fleet, and pathgate has done all that it will about the present heads. */
  async function settle(app: TestApp, fleet: Fleet) {
    const { mode } = await waitForCache(app, fleet, () => true);
    if (mode !== 'refresh')
      await world.kubernetes.waitFor('Guard', 'default', ({ spec }) => spec.repositories?.includes(fleet.url));
    return waitForCache(app, fleet, ({ decision }, live) => (!decision || decision.end) && !noteOn(live, 'permit'));
  }

  const run = (...args: string[]) => asAdmin(world, ...args);
  const ask = (...args: string[]) =>
    runPathgate([...args, '--state', gate.serve.state], {
      env: { KUBECONFIG: world.kubernetes.adminKubeconfig, GITHUB_SERVER_URL: world.github.url, ...world.argo.apiEnv },
    });

  /** Applications in a repository of their own, once they run one replica and are guarded. */
  async function scene(...wanted: AppOptions[]) {
    const fleet = await world.createFleet();
    const apps = await createApps(world, fleet, wanted.length > 0 ? wanted : [{}]);
    const [app] = apps;
    const settled = (among = apps) => Promise.all(among.map((one) => settle(one, fleet)));
    await settled(apps.filter((_, at) => wanted[at]?.mode !== 'off'));

    async function push(files: Record<string, string | null>): Promise<string> {
      await gate.deliver(fleet.push(files));
      return fleet.head();
    }

    /** Its replicas once Argo CD has polled, and finished whatever that started. */
    async function afterPoll(one = app): Promise<number | undefined> {
      await one.poll();
      await one.idle();
      return one.replicas();
    }

    return {
      ...{ fleet, app, apps, settled, push, afterPoll },
      /** Pushes a number of replicas, and waits until that runs. */
      async deploy(replicas: number): Promise<void> {
        await push(app.files({ replicas }));
        await app.waitForReplicas(replicas);
        await settle(app, fleet);
      },
      /** Its replicas once Argo CD and pathgate have each had their chance to answer the other. */
      async atRest(one = app): Promise<number | undefined> {
        await afterPoll(one);
        await gate.sweep();
        return afterPoll(one);
      },
      blockedBy: (blocker: string) => waitForCache(app, fleet, ({ standing }) => standing?.blocker === blocker),
      /** pathgate's Kubernetes Events with this reason. */
      events: async (wanted: string, one = app) =>
        (await world.kubernetes.list('Event')).filter(
          ({ reason, source, involvedObject }) =>
            reason === wanted && source.component === 'pathgate' && involvedObject.name === one.name,
        ),
      logs: (message: string, one = app) =>
        gate.serve.logs().filter((line) => line.app === one.key && line.message === message),
    };
  }

  return {
    ...{ world, gate, cacheOf, waitForCache, settle, scene, run, ask },
    async succeeds(...args: string[]): Promise<void> {
      const { status, stdout, stderr } = await run(...args);
      expect(status, stdout + stderr).toBe(0);
    },
    json: async (...args: string[]) => JSON.parse((await ask(...args, '--json')).stdout),
  };
}

export type GuardRig = ReturnType<typeof guardRig>;

/** After only `pathgate install` and `pathgate serve`. Its user has the rights that `install` gave, and no others. */
export function useGuardedWorld(options: WorldOptions) {
  const world = useWorld({ applicationSet: true, hasRights: false, ...options });
  beforeAll(() => install(world));
  const gate = useGate(world);
  explainFailures(world, gate);
  return guardRig(world, gate);
}

/** After a test that fails, prints what happened to its Applications. */
export function explainFailures(world: World, gate: Gate): void {
  aroundEach(async (runTest, { task }) => {
    const apps: TestApp[] = [];
    await ownApps.run(apps, runTest);
    if (task.result?.state === 'fail') for (const app of apps) console.error(await reportOn(app, world, gate));
  });
}

/** What pathgate and Argo CD did with an Application. A race seldom shows twice, so a failure must say all at once. */
async function reportOn({ key, name }: TestApp, { kubernetes, argo }: World, gate: Gate): Promise<string> {
  const own = gate.serve.logs().filter(({ app, level }) => (app ? app === key : level === 'error'));
  const isAboutSyncs = (line: string) => new RegExp(`${name}\\b`).test(line) && /sync |denied|Refreshing/i.test(line);
  const { status } = (await kubernetes.find('Application', key)) ?? {};
  const argoLines = argo.log('application-controller').split('\n').filter(isAboutSyncs);
  return [key, ...[...own, status].map((line) => JSON.stringify(line)), ...argoLines.slice(-60)].join('\n');
}

/** A hold as a person makes one by hand. It has the Application's name. */
export const holdOn = ({ name }: TestApp) => ({
  kind: 'ConfigMap',
  metadata: { name, labels: { [HOLD_LABEL]: 'true' } },
  data: { applications: name },
});

/** The dry run that proves the guard is meant to be refused. Had it lacked a right, the guard would count as missing. */
export const forbiddenCalls = ({ kubernetes }: Pick<World, 'kubernetes'>) =>
  kubernetes.audit().filter(({ status, uri }) => status === 403 && !uri.includes('dryRun=All'));
