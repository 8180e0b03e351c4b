import { beforeAll } from 'vitest';
import { ANNOTATIONS } from '../../lib/argocd/annotations.js';
import type { TestApp } from '../rig/applications.js';
import type { KubeObject } from '../rig/kubernetes/client.js';
import { type ApplicationOptions, applicationManifest } from '../rig/manifests.js';
import type { ServeOptions } from '../rig/serve.js';
import { waitUntil } from '../rig/wait.js';
import type { Fleet, WorldOptions } from '../rig/world.js';
import { useGate, useWorld } from './set-up.js';

interface GeneratedOptions extends ApplicationOptions {
  /** Committed before the Application exists. */
  files?: (app: TestApp) => Record<string, string>;
  /** Replaces whole fields of the Application's spec. */
  specFor?: (app: TestApp, fleet: Fleet) => object;
  finalizers?: string[];
  /** Added to the ApplicationSet's spec. */
  set?: object;
}

/** A project whose sync windows a test may change. One test of a file can use it. */
export const WINDOWED = { spec: { project: 'windowed' } };

/** A failed sync waits for its retry for longer than a test runs. */
export const ENDLESS_RETRY = { syncPolicy: { retry: { limit: -1, backoff: { duration: '1h', maxDuration: '1h' } } } };

/** A second wave, so that a sync keeps running until the Deployment is marked healthy. */
export const secondWave = (app: TestApp): Record<string, string> => ({
  [`${app.path}/late.yaml`]: JSON.stringify({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'late', annotations: { 'argocd.argoproj.io/sync-wave': '1' } },
  }),
});

/** Removes every manifest. Git keeps no empty directory, and a missing one would fail to render. */
export const emptied = (app: TestApp): Record<string, string | null> => ({
  [`${app.path}/deployment.yaml`]: null,
  [`${app.path}/README.md`]: 'Retired.\n',
});

export const waitsForHealth = ({ status }: KubeObject): boolean =>
  /waiting for healthy state/.test(status?.operationState?.message);

export const waitsToRetry = ({ status }: KubeObject): boolean =>
  status?.operationState?.phase === 'Running' && status.operationState.finishedAt !== undefined;

/** The revision of each full, successful sync. */
export const deployments = async (app: TestApp): Promise<string[]> =>
  ((await app.get()).status.history ?? []).map(({ revision }: KubeObject) => revision);

/** Argo CD with its ApplicationSet controller, and `pathgate serve`, for the tests of a file or a `describe`. */
export function useSyncWorld({ serve = {}, ...options }: WorldOptions & { serve?: Partial<ServeOptions> } = {}) {
  const env = { ARGOCD_APPLICATIONSET_CONTROLLER_ENABLE_PROGRESSIVE_SYNCS: 'true' };
  const world = useWorld({ ...options, applicationSet: true, env });
  beforeAll(async () => {
    const { spec } = await world.kubernetes.get('AppProject', 'default');
    await world.kubernetes.create({ kind: 'AppProject', metadata: { name: WINDOWED.spec.project }, spec });
  });
  const gate = useGate(world, serve);

  /** Has an ApplicationSet of the same name generate an Application in mode `sync`. */
  async function generate(fleet: Fleet, options: GeneratedOptions = {}): Promise<TestApp> {
    const app = await fleet.prepareApp();
    if (options.files) fleet.commit(options.files(app));
    const { metadata, spec } = applicationManifest('{{name}}', fleet.url, {
      mode: 'sync',
      ...options,
      spec: { ...options.spec, ...options.specFor?.(app, fleet) },
    });
    await world.kubernetes.create({
      kind: 'ApplicationSet',
      metadata: { name: app.name },
      spec: {
        generators: [{ list: { elements: [{ name: app.name }] } }],
        template: { metadata: { ...metadata, finalizers: options.finalizers }, spec },
        ...options.set,
      },
    });
    await app.waitFor(({ metadata }) => metadata.ownerReferences?.[0].kind === 'ApplicationSet');
    return app;
  }

  /** The patches to an Application that the API server accepted from pathgate. */
  async function patches(app: TestApp): Promise<KubeObject[]> {
    const calls = await waitUntil('the audit log to show how each write ended', () => {
      const logged = world.kubernetes.writes(app.key);
      return logged.every(({ status }) => status) ? logged : undefined;
    });
    return calls.flatMap(({ status, body }) => (status === 200 && body ? [body] : []));
  }

  /** An Application with a repository of its own, and what tests do with the two. */
  async function created(options: GeneratedOptions = {}) {
    const fleet = await world.createFleet();
    const app = await generate(fleet, options);
    let earlier = 0;
    const writes = async (): Promise<KubeObject[]> => (await patches(app)).slice(earlier);
    const settle = async (): Promise<Target> => (await gate.settle(app, fleet)).target;

    return {
      fleet,
      app,
      first: fleet.head(),
      settle,
      /** What pathgate has written since `forgetWrites`, and the operations in that. */
      writes,
      operations: async (): Promise<KubeObject[]> => (await writes()).flatMap(({ operation }) => operation ?? []),
      async forgetWrites(): Promise<void> {
        earlier = (await patches(app)).length;
      },
      /** Commits, delivers the push and returns the commit. */
      async push(files: Record<string, string | null>): Promise<string> {
        await gate.deliver(fleet.push(files));
        return fleet.head();
      },
      /** Waits until the target for the present head is waiting for something. */
      async waitingFor(reason: RegExp): Promise<void> {
        await gate.planned(app, fleet);
        await gate.waitForRecord(
          app,
          ({ target }) => !target.end && reason.test(target.waitingFor ?? ''),
          `to wait for ${reason}`,
        );
      },
      /** Merges a change into the ApplicationSet's template. The Application gets it a moment later. */
      editTemplate: (template: object) => world.kubernetes.patch('ApplicationSet', app.name, { spec: { template } }),
      /** The warnings and errors that pathgate has logged about the Application. */
      reports: () => gate.serve.logs().filter((line) => line.app === app.key && line.level !== 'info'),
    };
  }

  return {
    world,
    gate,
    generate,
    created,
    /** As `created`, once pathgate has synced it for the first time. That sync's writes are forgotten. */
    async deployed(options: GeneratedOptions = {}) {
      const scene = await created(options);
      if (serve.sweepInterval) await gate.sweep();
      if (options.files === secondWave) await scene.app.markHealthy();
      await scene.settle();
      await scene.app.synced();
      await scene.forgetWrites();
      return scene;
    },
    /** How pruning is asked for on this version: 2.12 has no `automated.enabled`. */
    pruning({ prune = true, allowEmpty = false } = {}): Pick<ApplicationOptions, 'annotations' | 'syncPolicy'> {
      // No garbage collector runs, so a resource that is deleted in the foreground would stay.
      const syncOptions = ['PrunePropagationPolicy=background'];
      if (!options.version?.startsWith('2.'))
        return { syncPolicy: { syncOptions, automated: { enabled: false, prune, allowEmpty } } };
      const annotations = { [ANNOTATIONS.prune]: `${prune}`, [ANNOTATIONS.allowEmpty]: `${allowEmpty}` };
      return { syncPolicy: { syncOptions }, annotations };
    },
    /** Closes or opens the sync window of `WINDOWED`. */
    async setWindow(state: 'closed' | 'open'): Promise<void> {
      const always = { kind: 'deny', schedule: '* * * * *', duration: '1h', applications: ['*'], manualSync: true };
      const syncWindows = state === 'closed' ? [always] : null;
      await world.kubernetes.patch('AppProject', WINDOWED.spec.project, { spec: { syncWindows } });
    },
    /** Lets Argo CD read a repository's head, and holds its fetch of the commit until `release`. */
    holdRendering(fleet: Fleet) {
      let held = false;
      let open = (): void => undefined;
      const released = new Promise<undefined>((resolve) => {
        open = () => resolve(undefined);
      });
      world.github.intercept(({ method, path }) => {
        if (method !== 'POST' || !path.startsWith(`/${fleet.name}.git/`)) return undefined;
        held = true;
        return released;
      });
      return { reached: () => waitUntil('Argo CD to fetch the commit', () => held), release: open };
    },
  };
}
