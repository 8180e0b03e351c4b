// The states in which an earlier release can leave an Application, and how its people get it there.

import { ROLLOUT_LABEL } from '../../lib/argocd/annotations.js';
import { ROLLOUT_KEY } from '../../lib/gate/rollout/definition.js';
import { filesOf } from '../rig/applications.js';
import { waitUntil } from '../rig/wait.js';
import type { World } from '../rig/world.js';
import { pass, TWO_STAGES } from './guard/rollouts.js';
import { type AppOptions, createApps } from './guard/scene.js';
import type { Gate } from './serve-driver.js';

interface State {
  name: string;
  /** The release that brought it, and the one mode that has it. */
  since?: string;
  only?: string;
  apps?: AppOptions[];
  arrange(scene: Scene): Promise<unknown>;
  /** What each runs then. */
  replicas: number[];
  /** While the old release is paused or stopped. */
  whileStopped?(scene: Scene): unknown;
  /** The replicas that the upgrade is to deploy. */
  arrives?: number;
  /** Leads to four replicas, with one sync each. By default it is a push. */
  goOn?(scene: Scene): Promise<unknown>;
}

export type Scene = Awaited<ReturnType<typeof sceneIn>>;

export async function sceneIn(
  { mode, apps: wanted = [{}] }: State & { mode: string },
  { world, gate, pathgate }: { world: World; gate: Gate; pathgate(...args: string[]): Promise<string> },
) {
  const fleet = await world.createFleet();
  const rollout = fleet.name.replace('acme/', '');
  const options = wanted.map((one) => ({ paths: '.', ...one, labels: { ...one.labels, rollout } }));
  const apps = await createApps(world, fleet, options);
  const [app] = apps;

  /** Where the edit lasts: in the Application, or in the template of its ApplicationSet. */
  const edit = (change: object) =>
    Promise.all(
      apps.map((one, at) =>
        wanted[at].owner
          ? world.kubernetes.patch('ApplicationSet', one.name, { spec: { template: change } })
          : one.patch(change),
      ),
    );
  const setAutoSync = (enabled: boolean) => edit({ spec: { syncPolicy: { automated: { enabled } } } });
  if (mode === 'sync') await setAutoSync(false);
  await edit({ metadata: { annotations: { 'pathgate/mode': mode } } });
  for (const one of apps)
    await one.waitFor(({ metadata }) => metadata.annotations[mode === 'pin' ? 'pathgate/pinned' : 'pathgate/mode']);
  await gate.sweep();

  async function push(files: Record<string, string>): Promise<string> {
    await gate.deliver(fleet.push(files));
    await gate.sweep();
    return fleet.head();
  }
  return {
    ...{ world, fleet, app, apps, rollout, mode, pathgate, push },
    async turnAutoSyncOn(): Promise<void> {
      await setAutoSync(true);
      for (const one of apps) await one.waitFor(({ spec }) => spec.syncPolicy.automated.enabled);
    },
    async deploy(replicas: number): Promise<void> {
      await app.synced(await push(app.files({ replicas })));
      await app.waitForReplicas(replicas);
      await gate.sweep();
    },
  };
}

const EARLIER = { 'apps/other/earlier.txt': 'Nothing watches this.\n' };

async function drift({ app, push }: Scene): Promise<void> {
  await push(EARLIER);
  await app.scale(7);
}

const member = (environment: string): AppOptions => ({ labels: { environment } });

export const STATES: State[] = [
  { name: 'synced', arrange: ({ deploy }) => deploy(2), replicas: [2] },
  { name: 'drifted', arrange: drift, replicas: [7] },
  { name: 'drifted, with two sources', apps: [{ several: true }], arrange: drift, replicas: [7] },
  { name: 'drifted, and generated', only: 'sync', apps: [{ owner: 'generated' }], arrange: drift, replicas: [7] },
  {
    name: 'drifted after a change that rendered nothing',
    async arrange(scene) {
      const { app, push } = scene;
      await app.synced(await push({ [`${app.path}/notes.txt`]: 'This is watched.\n' }));
      await drift(scene);
    },
    replicas: [7],
  },
  {
    name: 'with a change whose webhook found nobody at work',
    arrange: ({ push }) => push(EARLIER),
    replicas: [1],
    whileStopped: ({ app, fleet }) => fleet.commit(app.files({ replicas: 3 })),
    arrives: 3,
  },
  {
    name: 'held, with drift and a change that waits',
    since: '0d87c60',
    async arrange(scene) {
      const { app, push, pathgate } = scene;
      await pathgate('hold', app.name, '--reason', 'an incident');
      await drift(scene);
      await push(app.files({ replicas: 4 }));
    },
    replicas: [7],
    goOn: ({ app, pathgate }) => pathgate('unhold', app.name),
  },
  {
    name: 'with a change that waits for drift',
    since: '0d87c60',
    apps: [{ annotations: { 'pathgate/on-drift': 'hold' } }],
    async arrange(scene) {
      await drift(scene);
      await scene.push(scene.app.files({ replicas: 4 }));
    },
    replicas: [7],
    goOn: ({ app, pathgate }) => pathgate('unhold', app.name),
  },
  {
    name: 'rolled back with the command',
    since: '0d87c60',
    async arrange({ app, deploy, pathgate }) {
      await deploy(2);
      await pathgate('rollback', app.name, '--yes');
      await pathgate('unhold', app.name);
    },
    replicas: [1],
  },
  {
    name: 'rolled back by hand',
    async arrange({ app, mode, deploy }) {
      const { revision } = (await app.get()).status.history[0];
      await deploy(2);
      await (mode === 'pin' ? app.patch({ spec: { source: { targetRevision: revision } } }) : app.rollback());
      await app.waitForReplicas(1);
    },
    replicas: [1],
  },
  {
    name: 'in a halted rollout',
    apps: [member('staging'), member('production')],
    async arrange({ world, apps, rollout, push, pathgate }) {
      for (const app of apps) await app.markHealthy();
      const data = { [ROLLOUT_KEY]: JSON.stringify({ selector: { matchLabels: { rollout } }, stages: TWO_STAGES }) };
      const metadata = { name: rollout, labels: { [ROLLOUT_LABEL]: 'true' } };
      await world.kubernetes.create({ kind: 'ConfigMap', metadata, data });
      await push(EARLIER);
      await push(filesOf(apps, 2));
      await apps[0].waitForReplicas(2);
      await apps[0].markDegraded();
      await waitUntil('the halt', async () => /halted/i.test(await pathgate('rollout', 'status', rollout)));
      // Only the halt now keeps the change from production.
      await apps[0].markHealthy();
    },
    replicas: [2, 1],
    async goOn({ apps, push }) {
      await push(filesOf(apps, 4));
      await pass(apps[0], 4);
      await pass(apps[1], 4);
    },
  },
];
