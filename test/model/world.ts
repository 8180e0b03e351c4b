// The real gate between the model's GitHub and its cluster, with everything around it that can fail.

import { RejectedError, UnavailableError } from '../../lib/common/errors.js';
import { DEFAULT_SETTINGS } from '../../lib/common/settings.js';
import { applyContext } from '../../lib/gate/context.js';
import { handleDecisions, handlePushes } from '../../lib/gate/dispatch.js';
import { sweep } from '../../lib/gate/sweep.js';
import { memoryCluster } from '../../lib/hosts/memory/cluster.js';
import { heldQueues } from '../../lib/hosts/memory/held-queues.js';
import { memoryTable } from '../../lib/hosts/memory/table.js';
import { modelApi } from './api.js';
import { type AppOptions, type ModelApp, modelApp, type Observer } from './argo.js';
import { admit, revisionsIn } from './guard.js';
import type { Random } from './random.js';
import { modelRepository } from './repository.js';

export type World = ReturnType<typeof modelWorld>;

export const SWEEP_MS = 60_000;
export const ROLLOUT = 'stages';

export interface Hooks {
  /** These spoil what the gate writes, what it reads, and what the guard is told, to show that the promises notice. */
  patch?(patch): object;
  application?(app): object;
  guardSpec?(spec): object;
  manifests?(manifests: object[], revisions: string[]): object[];
  /** Told of each auto-sync that the guard judges. */
  onAdmission?(admission: { app; operation; spec; now: number; rule: string; refusal?: string }): void;
}

export function modelWorld(
  random: Random,
  fleet: AppOptions[],
  observer: Observer & { patched(app: ModelApp, before): void },
  hooks: Hooks,
) {
  const clock = { time: Date.UTC(2030, 0, 1), now: () => clock.time };
  const git = modelRepository(fleet.flatMap(({ folders }) => folders));
  const own = memoryCluster();
  let guardSpec = { v: 1 };
  void own.putOwn('guards', { metadata: { namespace: 'argocd', name: 'default' }, spec: guardSpec });

  function guard(app, operation): string | undefined {
    const spec = hooks.guardSpec?.(guardSpec) ?? guardSpec;
    const verdict = admit(app, operation, spec, clock.time);
    hooks.onAdmission?.({ app, operation, spec, now: clock.time, ...verdict });
    return verdict.refusal;
  }
  const apps = fleet.map((options) => modelApp(options, git, clock, guard, observer));
  const named = (name: string) => apps.find((app) => app.name === name);

  const configMaps = new Map();
  if (fleet.some(({ stage }) => stage)) {
    const stages = [
      { name: 'canary', selector: { matchLabels: { stage: 'canary' } }, soak: random.pick(['0s', '30s']) },
    ];
    const rollout = { selector: { matchExpressions: [{ key: 'stage', operator: 'Exists' }] }, timeout: '100h', stages };
    const metadata = { namespace: 'argocd', name: ROLLOUT, labels: { 'pathgate/rollout': 'true' } };
    configMaps.set(ROLLOUT, { metadata, data: { 'rollout.yaml': JSON.stringify(rollout) } });
  }

  /** As people's commands reach it. */
  const cluster = {
    ...own,
    async *listApplications() {
      yield apps.map((app) => app.object);
    },
    getApplication: async (_, name) => named(name).object,
    async patchApplication(_, name, version, patch) {
      if (named(name).object.metadata.resourceVersion !== version) return 'conflict';
      named(name).patch(patch);
      return 'written';
    },
    tryPatchApplication: async (_, name, { operation }) =>
      admit(named(name).object, operation, guardSpec, clock.time).refusal,
    async putOwn(kind, object) {
      const result = await own.putOwn(kind, object);
      if (kind === 'guards' && result === 'written') guardSpec = object.spec;
      return result;
    },
    listConfigMaps: async (_, selector) =>
      [...configMaps.values()].filter(({ metadata }) => selector.split('=')[0] in metadata.labels),
    putConfigMap: async (configMap) => configMaps.set(configMap.metadata.name, configMap) && 'written',
    deleteConfigMap: async ({ metadata }) => configMaps.delete(metadata.name) && 'written',
    createEvent: async () => undefined,
  };

  /** `crashIn` counts the gate's calls. `staleHead` is what GitHub shows until `staleUntil`. */
  const faults = {
    crashIn: Infinity,
    githubIsDown: false,
    apiIsDown: false,
    staleHead: '',
    staleUntil: 0,
    isBusy: false,
  };
  const argo = fleet[0].isConnected ? modelApi(named, faults, hooks.manifests) : undefined;
  const stepArgo = (): boolean => apps.filter((app) => app.step(random.chance(0.5))).length > 0;

  /** Before each of the gate's calls, Argo CD may move on, or the gate's process may be dead. */
  function mortal(service) {
    const call =
      (name: string) =>
      (...args) => {
        if (faults.crashIn-- <= 0) throw new Error('killed');
        if (faults.isBusy && random.chance(0.1)) stepArgo();
        return service()[name](...args);
      };
    return Object.fromEntries(
      Object.keys(service()).map((name) => [
        name,
        name.startsWith('listApp') ? call(name) : async (...args) => call(name)(...args),
      ]),
    );
  }

  const github = {
    ...git.host,
    async ref(repo, name) {
      if (faults.githubIsDown) throw new UnavailableError('GitHub is down');
      const found = await git.host.ref(repo, name);
      return found && clock.time < faults.staleUntil ? { ...found, sha: faults.staleHead } : found;
    },
  };
  const asRead = ({ object }: ModelApp) => hooks.application?.(object) ?? object;
  const gateCluster = {
    ...cluster,
    async *listApplications() {
      yield apps.map(asRead);
    },
    getApplication: async (_, name) => asRead(named(name)),
    async patchApplication(namespace, name, version, patch) {
      const before = named(name).object;
      // The guard takes a sync that keeps edits for an auto-sync.
      const isSync =
        patch.operation && !patch.operation.initiatedBy.username && before.metadata.resourceVersion === version;
      const refusal = isSync && guard(before, patch.operation);
      if (refusal) throw new RejectedError(refusal);
      if (isSync) observer.autoSync(named(name), revisionsIn(patch.operation.sync), true);
      const result = await cluster.patchApplication(namespace, name, version, hooks.patch?.(patch) ?? patch);
      if (result === 'written') observer.patched(named(name), before);
      return result;
    },
  };

  let table = memoryTable();
  /** Every write to the table, from which any earlier copy of it can be made. */
  let writes = [];
  const keep =
    (name: string) =>
    async (...args) => {
      const isDone = await table[name](...args);
      if (isDone) writes.push([name, args[0]]);
      return isDone;
    };
  const loggedTable = {
    get: (key) => table.get(key),
    getMany: (keys) => table.getMany(keys),
    query: (...args) => table.query(...args),
    put: keep('put'),
    delete: keep('delete'),
  };

  const broker = heldQueues(clock);
  const bugs: string[] = [];
  const nothing = () => undefined;
  const wiring = {
    ...{ clock, settings: DEFAULT_SETTINGS, deadLetters: broker.deadLetters, metrics: { record: nothing } },
    log: {
      info: nothing,
      warn: nothing,
      error: (message, { cause }) =>
        message === 'could not handle a message' && faults.crashIn >= 0 && bugs.push(cause),
    },
    queues: Object.fromEntries(Object.entries(broker.queues).map(([name, queue]) => [name, mortal(() => queue)])),
    ...{ table: mortal(() => loggedTable), cluster: mortal(() => gateCluster), git: mortal(() => github) },
    argo: argo && mortal(() => argo),
  };
  let context = applyContext(wiring);

  /** A crash loses the messages in hand, and all that the process had in memory. */
  async function invoke(...work: (() => Promise<unknown>)[]): Promise<void> {
    const isExpected = (error): boolean => faults.crashIn < 0 || error instanceof UnavailableError;
    await Promise.all(work.map((one) => one().catch((error) => isExpected(error) || bugs.push(error.stack))));
    if (bugs[0]) throw new Error(`the gate threw: ${bugs[0]}`);
    if (faults.crashIn >= 0) return;
    faults.crashIn = Infinity;
    context = applyContext(wiring);
  }

  /** Plan and apply each take a batch, and run at the same time. False if no message is due. */
  async function work(): Promise<boolean> {
    const group = broker.held.find(({ queue }) => queue === 'pushes')?.group;
    const hints = broker.take((message) => message.queue === 'pushes' && message.group === group);
    const others = broker.take(({ queue }) => queue !== 'pushes', 10);
    if (hints.length + others.length === 0) return false;
    await invoke(
      () => handlePushes(context, hints),
      () => handleDecisions(context, others),
    );
    return true;
  }

  return {
    ...{ clock, git, apps, cluster, argo, faults, stepArgo, work },
    access: { cluster, settings: DEFAULT_SETTINGS, clock },
    sweep: () => invoke(() => sweep(context)),
    deliver(before: string, after: string, forced: boolean): void {
      const edited = git.parentOf(after) === before && !forced ? git.editedBy(after) : undefined;
      const push = { ref: 'refs/heads/main', before, after, forced, defaultBranch: 'main', edited };
      void context.outbox
        .send([{ v: 1, kind: 'hint', delivery: 'push', hops: 0, repo: 'acme/fleet', lane: push.ref, push }])
        .catch(nothing);
    },
    loseMessages: () => void broker.held.splice(0),
    /** Back to what it was after a share of its writes: with 0 it is deleted. */
    async restoreTable(share: number): Promise<void> {
      table = memoryTable();
      writes = writes.slice(0, Math.floor(writes.length * share));
      for (const [name, item] of writes) await table[name](item);
      context = applyContext(wiring);
    },
    /** Argo CD and the gate go on until nothing is due within these seconds. Later messages are lost. */
    async runFor(seconds: number): Promise<void> {
      const until = clock.time + seconds * 1000;
      for (let turns = 0; ; turns++) {
        if (turns > 2000) throw new Error('the gate and Argo CD keep each other busy');
        const hasWorked = await work();
        let hasStepped = false;
        for (let steps = 0; steps < 20 && stepArgo(); steps++) hasStepped = true;
        if (hasWorked || hasStepped) continue;
        if (broker.nextDueAt() > until) return void broker.held.splice(0);
        clock.time = broker.nextDueAt();
      }
    },
    /** As `rollout status` would show it. */
    halt: async (): Promise<string | undefined> =>
      (await own.getOwn('rolloutstates', 'argocd', `default.${ROLLOUT}`))?.spec.halted,
  };
}
