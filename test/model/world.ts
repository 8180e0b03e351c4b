import { createHmac } from 'node:crypto';
import { HOLD_LABEL } from '../../lib/argocd/annotations.js';
import { NotFoundError, UnavailableError } from '../../lib/common/errors.js';
import { mergePatch } from '../../lib/common/merge-patch.js';
import { applyContext } from '../../lib/gate/context.js';
import { handleDecisions, handlePushes } from '../../lib/gate/dispatch.js';
import { receive } from '../../lib/gate/receive.js';
import { sweep } from '../../lib/gate/sweep.js';
import { openStore } from '../../lib/gate/table/store.js';
import { type HeldMessage, heldQueues } from '../../lib/hosts/memory/held-queues.js';
import { memoryTable } from '../../lib/hosts/memory/table.js';
import { REFRESH_SETTINGS } from '../rig/settings.js';
import type { ModelApp } from './argo.js';
import { modelGit } from './git.js';
import { modelLists } from './lists.js';
import type { Random } from './random.js';

// The real pipeline over simulated services and a virtual clock. At any call it may crash, or let others run.

export type World = ReturnType<typeof createWorld>;

/** Each takes one precaution away at the pipeline's edge, to show that the checks notice. */
export interface Sabotage {
  patch?(patch): object;
  ignoresResourceVersion?: boolean;
  neverSweepsAgain?: boolean;
  /** Some lists end after one Application, so the sweep prunes after a partial pass. */
  endsListsEarly?: boolean;
  ignoresRollouts?: boolean;
  ignoresHolds?: boolean;
  /** `hold` leaves the Application's version as it is. */
  skipsFence?: boolean;
  ignoresOnDrift?: boolean;
  /** GitHub lags for longer than pathgate waits before it believes a ref that went back. */
  lagMs?: number;
}

class Crash extends Error {}

const notFound = () => Promise.reject(new NotFoundError('404'));
const forbidden = () => Promise.reject(new UnavailableError('403'));

/** What the adapters make of a 403 or a 404, for each call that can meet one. */
const REFUSALS = {
  defaultBranch: [notFound, notFound, forbidden],
  ref: [() => undefined, forbidden],
  refs: [notFound, forbidden],
  commit: [notFound, forbidden],
  tree: [notFound, forbidden],
  getApplication: [() => undefined, forbidden],
  patchApplication: [() => 'gone', forbidden],
  listConfigMaps: [forbidden],
  listPage: [forbidden],
};
const ALL_REFUSALS = { ...REFUSALS, blob: [notFound, forbidden] };

interface Run {
  crashed: boolean;
  calls: Promise<unknown>[];
}

/** Where a function runs, one run at a time. */
interface Container {
  run?: Run;
}

const NO_ON_DRIFT = { metadata: { annotations: { 'pathgate/on-drift': null } } };
const SECRET = 'model-secret';
const LAG_MS = 1900;
const REDELIVERY_MS = 3000;
/** Time for the other run to make several calls. */
const STALL_TICKS = 200;
/** About as many as a sweep makes before it last asks for the time. */
const SWEEP_CALLS = 25;

/** Each page is a call of its own. */
function withLists(cluster) {
  async function* listApplications(_namespace, _selector, from?: string) {
    let token = from;
    do {
      const page = await cluster.listPage(token);
      yield page;
      token = page.next;
    } while (token !== undefined);
  }
  return { ...cluster, listApplications };
}

export function createWorld(random: Random, sabotage: Sabotage, firstPassCalls?: number) {
  let time = Date.UTC(2026, 0, 1);
  const clock = { now: () => time };
  const lag = () =>
    world.faulty && random.chance(sabotage.lagMs ? 0.7 : 0.3) ? random.below(sabotage.lagMs ?? LAG_MS) : 0;
  const git = modelGit(clock, lag, random.chance(0.3));
  const busyGroups = new Set();
  let sequence = 0;
  let interleaving = false;
  let sideBySide = false;
  let runs = 0;
  let refusing: { name: string; answer(): unknown; calls: number } | undefined;

  const broker = heldQueues(clock, (message) => {
    if (world.faulty && random.chance(0.05))
      broker.held.push({ ...message, id: `${message.id} again`, dueAt: message.dueAt + random.below(20_000) });
  });
  const find = (name: string): ModelApp => world.apps.find((app) => app.name === name);
  const pageAfter = modelLists(
    random,
    () => world.apps.map((app) => app.object),
    () => world.faulty,
  );
  const cluster = {
    async listPage(token) {
      const page = pageAfter(token);
      return sabotage.endsListsEarly && random.chance(0.3) ? page.slice(0, 1) : page;
    },
    getApplication: async (_, name) =>
      sabotage.ignoresOnDrift ? mergePatch(find(name).object, NO_ON_DRIFT) : find(name).object,
    async patchApplication(_, name, resourceVersion, patch) {
      const app = find(name);
      // The moment between a read and a write is where races hurt.
      for (let turns = 0; turns < 4; turns++) await interleave(0.5);
      if (resourceVersion !== app.object.metadata.resourceVersion && !sabotage.ignoresResourceVersion)
        return 'conflict';
      const before = app.object;
      app.patch(sabotage.patch?.(structuredClone(patch)) ?? patch);
      world.onWrite(app, before, patch);
      return 'written';
    },
    getProject: async () => undefined,
    getOwn: async () => undefined,
    listOwn: async () => [],
    getApplicationSet: async () => undefined,
    async listConfigMaps(_, selector) {
      if (selector === HOLD_LABEL) return sabotage.ignoresHolds ? [] : [...holds.values()];
      return sabotage.ignoresRollouts ? [] : world.configMaps;
    },
  };
  const holds = new Map();
  /** The cluster as a person's commands reach it. */
  const forCommands = {
    ...cluster,
    listConfigMaps: async () => [...holds.values()],
    async patchApplication(_, name, _version, patch) {
      if (!(sabotage.skipsFence && patch.status?.observedAt)) find(name).patch(patch);
      return 'written';
    },
    putConfigMap: async (configMap) => holds.set(configMap.metadata.name, configMap) && 'written',
    deleteConfigMap: async ({ metadata }) => holds.delete(metadata.name) && 'written',
    async createEvent() {},
  };

  async function interleave(probability = 0.08): Promise<void> {
    if (!world.faulty || interleaving || !random.chance(probability)) return;
    interleaving = true;
    await world.meanwhile();
    interleaving = false;
  }

  async function hazard(run): Promise<void> {
    if (sideBySide && random.chance(0.2)) for (let ticks = random.below(STALL_TICKS); ticks > 0; ticks--) await null;
    if (!run.crashed) await interleave();
    run.crashed ||= world.faulty && random.chance(0.004);
    if (run.crashed) throw new Crash();
    if (world.faulty && random.chance(0.004))
      throw new UnavailableError('away', { retryAfterSeconds: random.below(5) });
  }

  /** A service whose every call can fail or crash its caller, before it takes effect or after. */
  function guarded(container: Container, service) {
    async function call(run, name: string, args) {
      await hazard(run);
      if (refusing?.name === name && refusing.calls-- > 0) return refusing.answer();
      const result = await service[name](...args);
      await hazard(run);
      return result;
    }
    const method =
      (name: string) =>
      (...args) => {
        const { run } = container;
        if (!(world.faulty || run.crashed)) return service[name](...args);
        run.calls.push(call(run, name, args));
        return run.calls.at(-1);
      };
    return Object.fromEntries(Object.keys(service).map((name) => [name, method(name)]));
  }

  /** Tells of each target that is made while a source's files are still to be read. */
  function watched(table) {
    async function put(item, expected) {
      const record = item.partition === 'app' && item.body.includes('"unread"') && JSON.parse(item.body);
      if (record && !record.target.end) world.onUnread(find(record.app.split('/')[1]), record.target);
      world.tableWrites++;
      return table.put(item, expected);
    }
    return { ...table, put };
  }

  /** What a warm function keeps from one run to the next, caches included. */
  function coldStart() {
    const container: Container = {};
    const guard = (service) => guarded(container, service);
    const queues = Object.fromEntries(Object.entries(broker.queues).map(([name, queue]) => [name, guard(queue)]));
    const context = applyContext({
      ...{ clock, queues, firstPassCalls, settings: REFRESH_SETTINGS, metrics: { record() {} } },
      table: guard(watched(world.table)),
      git: guard(git.host),
      cluster: withLists(guard(cluster)),
      deadLetters: guard({ bury: async ({ body }) => world.faults.push(`buried ${body}`) }),
      log: { info() {}, warn() {}, error() {} },
      sinks: [(event) => void (container.run.crashed || trace(event))],
    });
    return { container, context: { ...context, pushes: queues.pushes } };
  }
  function trace({ event, ...fields }): void {
    if (event === 'closing' || event === 'sweep measured') return;
    world.trace.push(`  ${event} ${JSON.stringify(fields)}`);
    if (event === 'message failed') world.faults.push(`${event}: ${fields.cause}`);
    const isPinOverruled = event === 'ended' && fields.mode === 'pin' && fields.outcome === 'superseded';
    if (event === 'first pass' || isPinOverruled) world.leftForSweep++;
  }
  let warm: ReturnType<typeof coldStart> | undefined;

  /** One run of a function. Once it has crashed, none of its calls does anything more. */
  async function invoke<T>(
    handler: (context, run: Run) => Promise<T>,
    mayFail = (_: Error) => false,
  ): Promise<T | undefined> {
    const run = { crashed: false, calls: [] };
    // A run that overlaps another has a container of its own.
    const overlaps = runs++ > 0 || interleaving;
    if (!overlaps) warm ??= coldStart();
    const { container, context } = overlaps ? coldStart() : warm;
    container.run = run;
    const result = await handler(context, run).catch((error) => {
      if (!world.faulty && !mayFail(error)) throw error;
    });
    const died = run.crashed;
    // A function that has answered is frozen, so whatever it left running stops here, before the container's next run.
    run.crashed = true;
    await Promise.allSettled(run.calls);
    if (world.faulty && !overlaps) await new Promise(process.nextTick);
    runs--;
    if (!died) return result;
    warm = undefined;
    world.trace.push('  crash');
    return undefined;
  }

  const dueMessages = () => broker.held.filter(({ dueAt, group }) => dueAt <= time && !busyGroups.has(group));

  /** A batch has some more of its first message's group, and now and then those of other groups. */
  async function handle(first: HeldMessage): Promise<void> {
    const isMixed = world.faulty && random.chance(0.2);
    const fits = ({ queue, group }: HeldMessage): boolean =>
      queue === first.queue && (isMixed ? !busyGroups.has(group) : group === first.group);
    const batch = [...broker.take((message) => message === first), ...broker.take(fits, random.below(4))];
    for (const { group } of batch) if (group) busyGroups.add(group);
    const failed = await invoke((context) =>
      (first.queue === 'pushes' ? handlePushes : handleDecisions)(context, batch),
    );
    for (const { group } of batch) busyGroups.delete(group);
    const again = batch.filter(({ id }) => !failed || failed.includes(id));
    broker.held.push(...again.map((message) => ({ ...message, dueAt: time + REDELIVERY_MS })));
  }

  const table = memoryTable();
  const world = {
    clock,
    git,
    table,
    /** For the checker and for people: no call through it fails. */
    store: openStore(table),
    apps: [] as ModelApp[],
    configMaps: [],
    onCall: { cluster: forCommands, clock, settings: REFRESH_SETTINGS },
    nextDueAt: broker.nextDueAt,
    trace: [] as string[],
    /** Errors that the pipeline did not expect. */
    faults: [] as string[],
    faulty: false,
    /** How often the next sweep was left to go on with a first pass, or to record a person's pin. */
    leftForSweep: 0,
    /** How often the pipeline has stored something. */
    tableWrites: 0,
    onWrite(_app: ModelApp, _before, _patch): void {},
    onUnread(_app: ModelApp, _target): void {},
    async meanwhile(): Promise<void> {},

    pass(ms: number): void {
      time += ms;
    },
    /** The next few calls of one kind are answered with a 403 or a 404. */
    startRefusing(name = random.pick(Object.keys(REFUSALS))): void {
      const kind = random.below(ALL_REFUSALS[name].length);
      refusing = { name, answer: ALL_REFUSALS[name][kind], calls: 1 + random.below(4) };
      world.trace.push(`${name} is refused ${refusing.calls} times, in way ${kind}`);
    },
    loseTable(): void {
      world.table = memoryTable();
      world.store = openStore(world.table);
      warm = undefined;
    },
    /** No person gets in between. */
    async alone(work: () => Promise<unknown>): Promise<void> {
      interleaving = true;
      await work();
      interleaving = false;
    },
    /** Among faults, its time may run out after any call, and it may have room for few records. */
    async sweep() {
      const calls = world.faulty && random.chance(0.5) ? random.below(SWEEP_CALLS) : Infinity;
      const recordsHeld = world.faulty ? random.pick([1, 2, undefined, undefined]) : undefined;
      const cutOff = (context, run: Run) => ({
        ...context,
        get deadline() {
          return run.calls.length >= calls ? 0 : undefined;
        },
      });
      // It fails at its end for what an earlier leg met, also when the faults are over.
      const { failure } = (await world.store.bookmarks.get(BOOKMARK_ID)).value ?? {};
      await invoke(
        (context, run) => sweep(cutOff(context, run), { recordsHeld }),
        ({ message }) => message === failure,
      );
    },
    deliver(payload: object) {
      const body = Buffer.from(JSON.stringify(payload));
      const signature = `sha256=${createHmac('sha256', SECRET).update(body).digest('hex')}`;
      const headers = {
        'x-github-event': 'push',
        'x-github-delivery': `d${++sequence}`,
        'x-hub-signature-256': signature,
      };
      return invoke((context) =>
        receive({ ...context, secrets: async () => [SECRET] }, { method: 'POST', headers, body }),
      );
    },
    /** Hands one batch to plan or apply, in no particular order. False if none is due. */
    async work(): Promise<boolean> {
      const due = dueMessages();
      if (due.length > 0) await handle(random.pick(due));
      return due.length > 0;
    },
    /** Two runs take turns at any of their calls. Where it can, they are two lanes of the repository. */
    async workSideBySide(): Promise<void> {
      const start = (): Promise<void> | undefined => {
        const due = dueMessages();
        const pushes = due.filter(({ queue }) => queue === 'pushes');
        return due[0] && handle(random.pick(pushes[0] ? pushes : due));
      };
      sideBySide = true;
      await Promise.all([start(), start()]);
      sideBySide = false;
    },
  };
  return world;
}
