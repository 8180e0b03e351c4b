import { beforeAll, expect } from 'vitest';
import { KEEP_MARK } from '../../../lib/argocd/ignore-rules.js';
import type { TestApp } from '../../rig/applications.js';
import type { KubeObject } from '../../rig/kubernetes/client.js';
import type { Fleet, WorldOptions } from '../../rig/world.js';
import { type AppOptions, explainFailures, guardRig, install, kubectl } from '../guard/scene.js';
import { startGate } from '../serve-driver.js';
import { useRunning, useWorld } from '../set-up.js';
import { startApiTap } from './api-tap.js';
import { FIRST, filesOf, type Layout, sourcesOf, type Values, valuesIn, WIDGET_CRD } from './shop.js';

export interface ShopOptions extends AppOptions {
  layout?: Layout;
  syncOptions?: string[];
}

export type KeepRig = ReturnType<typeof useKeepingWorld>;
export type Shop = Awaited<ReturnType<KeepRig['shops']>>['shop'];

export const SERVER_SIDE = ['ServerSideApply=true'];

export const hasKeepRules = (app: KubeObject): boolean => JSON.stringify(app.spec).includes(KEEP_MARK);

const { edition: _edition, ...AS_FIRST_DEPLOYED } = FIRST;

/** What `live` gives for a shop that differs from its first commit by these values. */
export const running = (...changes: Partial<Values>[]) => Object.assign({}, AS_FIRST_DEPLOYED, ...changes);

const PRE_SYNC_HOOK = JSON.stringify({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'migrate', annotations: { 'argocd.argoproj.io/hook': 'PreSync' } },
  spec: { restartPolicy: 'Never', containers: [{ name: 'migrate', image: 'migrate:1' }] },
});

/** pathgate, connected to an Argo CD that has authentication on. It has only the documented rights to both. */
export function useKeepingWorld(options: WorldOptions) {
  const world = useWorld({ applicationSet: true, hasRights: false, auth: true, ...options });
  beforeAll(() => Promise.all([install(world), world.kubernetes.create(WIDGET_CRD)]).then(() => {}));
  const api = useRunning(() => startApiTap(world.argo.apiEnv.ARGOCD_SERVER));
  const gate = useRunning(() => startGate(world, { args: ['--pull-requests'], env: { ARGOCD_SERVER: api.url } }));
  explainFailures(world, gate);
  const rig = guardRig(world, gate);

  function shopOf(app: TestApp, fleet: Fleet, layout: Layout, spec: KubeObject) {
    const { kubernetes } = world;
    const find = (kind: string, name: string) => kubernetes.find(kind, `${app.name}/${name}`);
    const byHand = (args: string[], input = '') => kubectl(world, ['--namespace', app.name, ...args], input);
    let inGit = FIRST;

    async function live() {
      const [deployment, service, widget, settings, secret] = await Promise.all([
        ...['Deployment', 'Service', 'Widget'].map((kind) => find(kind, 'web')),
        find('ConfigMap', 'settings'),
        find('Secret', 'login'),
      ]);
      return valuesIn({ deployment, service, widget, settings, secret });
    }

    /** Waits until pathgate and Argo CD are done with the head, and neither the spec nor the comparison has a rule left. */
    async function rested(): Promise<KubeObject> {
      await rig.settle(app, fleet);
      return app.waitFor((now) => !now.operation && !JSON.stringify([now.spec, now.status.sync]).includes(KEEP_MARK));
    }

    return {
      ...app,
      layout,
      /** As it was created. */
      spec,
      live,
      rested,
      kubectl: byHand,
      /** The files of a commit that changes these values, after those of earlier calls. */
      change(values: Partial<Values>): Record<string, string | null> {
        inGit = { ...inGit, ...values };
        return filesOf(app, layout, inGit);
      },
      /** Runs kubectl, and waits until Argo CD has noticed. */
      async edit(...args: string[]): Promise<void> {
        await byHand(args);
        await app.poll();
        await app.waitFor(({ status }) => status.sync.status === 'OutOfSync');
      },
      scale(replicas: number): Promise<void> {
        return this.edit('scale', 'deployment/web', `--replicas=${replicas}`);
      },
      /** Waits until it rests, and expects these values, with its spec as it was and the drift in view. */
      async expectKept(...changes: Partial<Values>[]): Promise<void> {
        const now = await rested();
        expect(await live(), app.name).toEqual(running(...changes));
        expect(now.spec, app.name).toEqual(spec);
        await app.waitFor(({ status }) => status.sync.status === 'OutOfSync');
      },
      /** Why its change waits, once it does so for this blocker. */
      async blockedBy(blocker: string): Promise<string> {
        const { standing } = await rig.waitForCache(app, fleet, (cache) => cache.standing?.blocker === blocker);
        return standing.reason;
      },
      lastDecision: async () => (await rig.cacheOf(app)).decision,
      /** For a plain shop: a file that keeps a sync from applying anything until `endHook`. The next `change` drops it. */
      hook: { [`${app.path}/hook.yaml`]: PRE_SYNC_HOOK },
      hookRuns: () => kubernetes.waitFor('Pod', `${app.name}/migrate`),
      endHook: () => kubernetes.patchStatus('Pod', `${app.name}/migrate`, { phase: 'Succeeded' }),
      /** Gathers each number of replicas that the Deployment has from now on. */
      async watchReplicas(): Promise<() => Promise<number[]>> {
        const stop = await kubernetes.watch('Deployment', `${app.name}/web`);
        return async () => [...new Set((await stop()).map((version) => version.spec.replicas))];
      },
    };
  }

  /** Shops in a repository of their own, once they run and are guarded. */
  async function shops(...wanted: ShopOptions[]) {
    const all = wanted.length > 0 ? wanted : [{}];
    const scene = await rig.scene(
      ...all.map(({ layout = 'plain', syncOptions, ...rest }: ShopOptions) => ({
        ...rest,
        syncPolicy: { syncOptions, ...rest.syncPolicy },
        prepare(app: TestApp, fleet: Fleet) {
          fleet.commit(filesOf(app, layout, FIRST));
          return sourcesOf(app, layout, fleet);
        },
      })),
    );
    const made = await Promise.all(
      scene.apps.map(async (app, at) => shopOf(app, scene.fleet, all[at].layout ?? 'plain', (await app.get()).spec)),
    );
    return { ...scene, shop: made[0], shops: made };
  }

  return { ...rig, api, shops };
}

/** One commit with the same change to each. */
export const changeAll = (shops: Shop[], values: Partial<Values>): Record<string, string | null> =>
  Object.assign({}, ...shops.map((shop) => shop.change(values)));
