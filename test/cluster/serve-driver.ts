import type { QueueName } from '../../lib/common/ports.js';
import { valuesOf } from '../../lib/gate/table/collection.js';
import { cursorId } from '../../lib/gate/table/cursor.js';
import type { Decision } from '../../lib/gate/table/decisions.js';
import { openStore } from '../../lib/gate/table/store.js';
import type { TestApp } from '../rig/applications.js';
import type { ApplicationOptions } from '../rig/manifests.js';
import { type ServeOptions, startServe } from '../rig/serve.js';
import { waitUntil } from '../rig/wait.js';
import type { Fleet, World } from '../rig/world.js';
import type { Driver } from './stories.js';

export type Gate = Awaited<ReturnType<typeof startGate>>;

type Named = Pick<TestApp, 'key'>;

const QUEUES: QueueName[] = ['pushes', 'decisions', 'waits'];

/** For `sweepInterval`: after the first, a sweep runs only when `sweep` asks for one. */
export const NO_SWEEPS = 86_400;

/** `pathgate serve` on a world, with a view of its state. Unless told otherwise it sweeps every two seconds. */
export async function startGate(world: Pick<World, 'kubernetes' | 'github'>, options: Partial<ServeOptions> = {}) {
  const { kubernetes, github } = world;
  const serve = await startServe({ kubeconfig: kubernetes.kubeconfig, github, sweepInterval: 2, ...options });
  let table = openDiskTable(serve.state);
  const state = () => openStore(table);

  const records = async (): Promise<AppRecord[]> => valuesOf(await state().records.all());
  const record = async ({ key }: Named) => (await records()).find(({ app }) => app === key);
  const cursor = async (repo: string, ref = 'main') => (await state().cursors.get(cursorId({ repo, ref }))).value;

  function waitForRecord(app: Named, test: (record: AppRecord) => unknown, what = `to pass ${test}`) {
    let last: AppRecord | undefined;
    async function ask(): Promise<AppRecord | undefined> {
      last = await record(app);
      return last && (await test(last)) ? last : undefined;
    }
    const lines = () => serve.logs().filter((line) => line.app === app.key || line.level === 'error');
    const detail = () => [last, ...lines().slice(-15)].map((line) => JSON.stringify(line)).join('\n');
    return waitUntil(`the record of ${app.key} ${what}`, ask, { detail });
  }

  /** Whether plan is done with each ref of this fleet that the Application follows, as the ref stands now. */
  async function hasReadHeads({ sources }: Pick<AppRecord, 'sources'>, fleet: Fleet): Promise<boolean> {
    for (const source of sources) {
      if (source?.repo !== fleet.name) continue;
      const { settled, head } = (await cursor(source.repo, source.ref)) ?? {};
      if (!settled || !head) return false;
      if (head.object !== fleet.readRef(head.name === 'HEAD' ? `refs/heads/${fleet.defaultBranch}` : head.name)) {
        return false;
      }
    }
    return true;
  }

  /** Waits until the Application's target is the one for the fleet's present heads, whether it has ended or not. */
  async function planned(app: Named, fleet: Fleet): Promise<AppRecord> {
    const test = async (found: AppRecord) => isPlanned(found) && (await hasReadHeads(found, fleet));
    await waitForRecord(app, test, 'to be planned for the present heads');
    // The cursor is written after the records, so only a later read is sure to show the new target.
    return waitForRecord(app, isPlanned);
  }

  /** As `planned`, and until that target has ended. It knows of an edit to the Application only after `sweep`. */
  async function settle(app: Named, fleet: Fleet): Promise<AppRecord> {
    await planned(app, fleet);
    return waitForRecord(app, ({ target }) => target.end, 'to show its target ended');
  }

  /** Waits until the messages that are in a queue now have been handled. */
  async function drained(queue: QueueName): Promise<void> {
    const ids = async () => (await table.query(partitionOf('queue', queue))).map(({ sort }) => sort);
    const queued = new Set(await ids());
    await waitUntil(`the queue ${queue} to be worked off`, async () => !(await ids()).some((id) => queued.has(id)));
  }

  /** Waits until no message is left, also no delayed one. */
  async function quiet(): Promise<void> {
    const partitions = QUEUES.map((queue) => partitionOf('queue', queue));
    const queued = async () => (await Promise.all(partitions.map((partition) => table.query(partition)))).flat();
    await waitUntil('the queues to be empty', async () => (await queued()).length === 0);
  }

  /** Asks for a sweep as `pathgate resume` does, and waits until one has ended. */
  async function nextSweep(): Promise<void> {
    const ended = async () => (await state().heartbeat.get(HEARTBEAT_ID)).version;
    const before = await ended();
    await state().control.update(PAUSE_ID, (control) => ({ v: 1, paused: false, ...control, changedAt: Date.now() }));
    await waitUntil('a sweep to end', async () => (await ended()) > before, {
      detail: () => serve.output().slice(-4000),
    });
  }

  /** Returns when a sweep that began after this call has ended, and what it queued has been handled once. */
  async function sweep(): Promise<void> {
    // The first to end may have listed the Applications already.
    await nextSweep();
    await nextSweep();
    await drained('pushes');
    await drained('decisions');
  }

  /** Posts a signed delivery, which must be accepted, and returns its id. */
  async function deliver(payload: object): Promise<string> {
    const { id, status, body } = await serve.deliver(payload);
    if (status >= 300) throw new Error(`pathgate answered a delivery with ${status}: ${body}`);
    return id;
  }

  return {
    /** Restart and stop it through the gate, which holds its state open. */
    serve,
    state,
    records,
    record,
    waitForRecord,
    cursor,
    hasReadHeads,
    planned,
    settle,
    drained,
    quiet,
    sweep,
    deliver,
    /** The Application's decision log, newest first. */
    decisions: ({ key }: Named): Promise<Decision[]> => state().decisionLog.recent(key, 100, Date.now()),
    /** For `playStory`, with the Application made from these options, such as `{ mode: 'pin' }`. */
    driver: (application: ApplicationOptions): Driver => ({ application, deliver, settle }),
    async restart(changes?: Parameters<typeof serve.restart>[0]): Promise<void> {
      await table.close();
      try {
        await serve.restart(changes);
      } finally {
        table = openDiskTable(serve.state);
      }
    },
    async stop(): Promise<void> {
      await table.close();
      await serve.stop();
    },
  };
}
