import { dump as stringify } from 'js-yaml';
import { ROLLOUT_LABEL } from '../../lib/argocd/annotations.js';
import { ROLLOUT_KEY } from '../../lib/gate/rollout/definition.js';
import type { TestApp } from '../rig/applications.js';
import { runPathgate } from '../rig/cli.js';
import { waitUntil } from '../rig/wait.js';
import type { World } from '../rig/world.js';
import type { Gate } from './serve-driver.js';

export const environment = (name: string) => ({ matchLabels: { environment: name } });

export const TWO_STAGES = [
  { name: 'canary', selector: environment('staging'), maxTargets: 1 },
  { name: 'production', selector: environment('production') },
];

/** A fleet with a rollout of its own, and a Healthy Application for each of `environments`, in the order of names. */
export async function stageScene(world: World, gate: Gate, mode: string, stages: object[], environments: string[]) {
  const fleet = await world.createFleet();
  const name = fleet.name.replace('acme/', '');
  const text = (list: object[]) => stringify({ selector: { matchLabels: { rollout: name } }, stages: list });
  const metadata = { name, labels: { [ROLLOUT_LABEL]: 'true' } };
  await world.kubernetes.create({ kind: 'ConfigMap', metadata, data: { [ROLLOUT_KEY]: text(stages) } });

  // All directories are committed first, so that no Application meets a commit of the set-up as a change.
  const names = environments.map((label, index) => `${name}-${index}-${label}`);
  for (const appName of names) await fleet.prepareApp(appName);
  const apps: TestApp[] = [];
  for (const [index, appName] of names.entries()) {
    const labels = { rollout: name, environment: environments[index] };
    apps.push(await fleet.createApp({ name: appName, mode, labels }));
  }
  for (const app of apps) {
    await gate.settle(app, fleet);
    await app.markHealthy();
  }
  for (const app of apps) await app.waitFor(({ status }) => status?.health?.status === 'Healthy');
  const rollout = async () => (await gate.state().rollouts.get(name)).value;
  await waitUntil(`the members of ${name}`, async () => (await rollout())?.members.length === apps.length);

  const statuses = (commit: string) => world.github.statuses.filter(({ sha }) => sha === commit);
  return {
    name,
    fleet,
    apps,
    rollout,
    /** One commit that gives each of them this many replicas. Returns once all are planned. */
    async push(replicas: number, changed = apps): Promise<string> {
      await gate.deliver(fleet.push(Object.assign({}, ...changed.map((app) => app.files({ replicas })))));
      for (const app of changed) await gate.planned(app, fleet);
      return fleet.head();
    },
    /** Waits for the change to reach it, and lets it become Healthy. */
    async pass(app: TestApp, replicas: number): Promise<void> {
      await app.waitForReplicas(replicas);
      await app.markHealthy();
    },
    /** After pathgate has had every chance to move more: the replicas of each, and who has been let go. */
    async atRest(among = apps) {
      await gate.sweep();
      const records = await Promise.all(among.map(gate.record));
      return {
        replicas: await Promise.all(among.map((app) => app.replicas())),
        admitted: records.map((record) => record?.target.staging?.admittedAt !== undefined),
      };
    },
    halted: () => waitUntil(`${name} to halt`, async () => (await gate.state().rolloutStates.get(name)).value?.halted),
    edit: (list: object[]) => world.kubernetes.patch('ConfigMap', name, { data: { [ROLLOUT_KEY]: text(list) } }),
    statuses,
    async status(commit: string, state: string) {
      const detail = () => JSON.stringify(statuses(commit));
      await waitUntil(`the status ${state}`, () => statuses(commit).at(-1)?.state === state, { detail });
      return statuses(commit).at(-1);
    },
    pathgate: (...args: string[]) =>
      runPathgate([...args, '--state', gate.serve.state], { env: { KUBECONFIG: world.kubernetes.kubeconfig } }),
  };
}
