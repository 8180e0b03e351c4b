import { runPathgate } from '../rig/cli.js';
import { applicationManifest } from '../rig/manifests.js';
import { sceneOf } from './serve-scenes.js';
import type { useSyncWorld } from './sync-support.js';

export const KINDS = [
  { kind: 'a plain Application in pin', mode: 'pin' },
  { kind: 'a generated Application in sync', mode: 'sync' },
];
export const HOLD_ON_DRIFT = { annotations: { 'pathgate/on-drift': 'hold' } };

export const runAsAdmin = ({ kubernetes, github }, args: string[]) =>
  runPathgate(args, { env: { KUBECONFIG: kubernetes.adminKubeconfig, GITHUB_SERVER_URL: github.url } });

/** An Application that runs one replica, and someone on call with an administrator's kubeconfig. */
export async function incidentScene(rig: ReturnType<typeof useSyncWorld>, mode: string, options = {}) {
  const { world, gate } = rig;
  const fleet = await world.createFleet();
  const app = mode === 'sync' ? await rig.generate(fleet, options) : await fleet.prepareApp();
  if (mode !== 'sync') {
    if (options.files) fleet.commit(options.files(app));
    const spec = options.specFor?.(app, fleet);
    await world.kubernetes.create(applicationManifest(app.name, fleet.url, { mode, ...options, spec }));
  }
  await app.synced();
  await gate.settle(app, fleet);
  const scene = sceneOf(world, gate, fleet, app);
  const run = (...args: string[]) => runAsAdmin(world, args);
  const ask = (...args: string[]) => run(...args, '--state', gate.serve.state);

  return {
    ...scene,
    first: fleet.head(),
    run,
    ask,
    json: async (...args: string[]) => JSON.parse((await ask(...args, '--json')).stdout),
    /** Pushes a number of replicas, waits until that runs, and gives the commit. */
    async deploy(replicas: number): Promise<string> {
      await scene.pushAndSettle(app.files({ replicas }));
      await app.waitForReplicas(replicas);
      await app.synced();
      return fleet.head();
    },
    /** Waits until the change at the head has met this blocker, and gives what it says. */
    async blockedBy(blocker: string): Promise<string> {
      await gate.planned(app, fleet);
      return (await gate.waitForRecord(app, ({ target }) => !target.end && target.blocker === blocker)).target
        .waitingFor;
    },
    /** The replicas once pathgate and Argo CD have each had their chance to change them. */
    async atRest(): Promise<number> {
      await gate.sweep();
      return (await scene.afterPoll()).replicas;
    },
    /** pathgate's Events, as Argo CD's API gives them to its UI. */
    async events() {
      const answer = await fetch(new URL(`/api/v1/applications/${app.name}/events`, world.argo.webhookUrl));
      const { items } = await answer.json();
      return (items ?? []).filter(({ source }) => source.component === 'pathgate');
    },
  };
}

export const reasonsOf = (events): string[] => events.map(({ reason }) => reason).sort();
