import pMap from 'p-map';
import { type HeldMessage, heldQueues } from '../../adapters/embedded/held-queues.js';
import { memoryTable } from '../../adapters/embedded/memory-table.js';
import type { RecordedPush } from '../../adapters/files/deliveries.js';
import type { Application } from '../../core/argocd/application.js';
import { type Message, parseMessage, startChain } from '../../core/messages.js';
import type { Clock, Cluster, GitHost, Patch } from '../../core/ports.js';
import type { Problem } from '../../core/problem.js';
import type { Settings } from '../../core/settings.js';
import { memoize } from '../../core/util/memoize.js';
import { applyContext } from '../../pipeline/context.js';
import { handleDecisions, handlePushes } from '../../pipeline/dispatch.js';
import type { Sink } from '../../pipeline/recorder.js';
import type { Store } from '../../pipeline/store/store.js';
import { sweep } from '../../pipeline/sweep/sweep.js';

// The deployed pipeline's own sweep, plan and apply, in one process and with nothing kept afterwards.

const GROUPS_AT_ONCE = 4;

export interface Timeline extends Clock {
  /** Resolves when `now` is `time` or later. */
  reach(time: number): Promise<void>;
}

export interface Surroundings {
  settings: Settings;
  git: GitHost;
  cluster: Cluster;
  timeline: Timeline;
  /** An installation's pause, which then holds here too. */
  control?: Store['control'];
  /** Messages that it turns down are dropped. */
  admits?(message: Message, store: Store): Promise<boolean>;
}

export interface Pipeline {
  store: Store;
  cluster: Cluster;
  /** By Application, the patches that the cluster took, until the caller clears them. */
  patches: Map<string, Patch[]>;
  /** Failures that the pipeline logged and meant to try again. */
  faults: Set<string>;
  sweep(): Promise<void>;
  /** Queues what receive would. */
  deliver(push: RecordedPush): Promise<void>;
  /** Works until no message is left that is due within this many seconds from now, and drops the others. */
  drain(seconds: number): Promise<void>;
}

/** Plays pushes one after the other: as a dry run in memory, or on the cluster. */
export interface Player {
  pipeline: Pipeline;
  /** Sweeps up the served Applications that follow the push's ref. Gives those that it leaves out, by UID. */
  prepare(event: RecordedPush, followers: Application[]): Promise<Map<string, Problem>>;
  /** Takes what is queued as far as it goes. */
  finish(): Promise<void>;
}

export function openPipeline({ settings, git, cluster, timeline, control, admits }: Surroundings): Pipeline {
  const patches = new Map<string, Patch[]>();
  const faults = new Set<string>();
  const { queues, deadLetters, held, take, nextDueAt } = heldQueues(timeline);
  // What concerns one Application is on its record. A failed message is on none.
  const noteFault: Sink = (event) => {
    if (event.event !== 'service unavailable' && event.event !== 'message failed') return undefined;
    return void faults.add(`${event.app ?? event.repo ?? event.kind}: ${event.cause.split('\n')[0]}`);
  };
  const nothing = async (): Promise<void> => undefined;
  const context = applyContext({
    settings: { ...settings, commitStatus: false, applicationSets: false },
    table: memoryTable(),
    queues,
    deadLetters,
    statuses: { post: nothing },
    log: { info: nothing, warn: nothing, error: nothing },
    metrics: { record: nothing },
    sinks: [noteFault],
    clock: timeline,
    keepsReserve: false,
    hopLimit: Number.POSITIVE_INFINITY,
    firstPassCalls: Number.POSITIVE_INFINITY,
    git,
    cluster: {
      ...cluster,
      async patchApplication(namespace, name, resourceVersion, patch) {
        const result = await cluster.patchApplication(namespace, name, resourceVersion, patch);
        const app = `${namespace}/${name}`;
        if (result === 'written') patches.set(app, [...(patches.get(app) ?? []), patch]);
        return result;
      },
    },
  });
  context.store = { ...context.store, ...(control && { control }) };
  const { store } = context;

  async function handle(batch: HeldMessage[]): Promise<void> {
    const hints = batch.filter(({ queue }) => queue === 'pushes');
    await handlePushes(context, hints);
    const groups = new Map<string, HeldMessage[]>();
    for (const raw of batch.filter(({ queue }) => queue !== 'pushes')) {
      const message = parseMessage(raw.body);
      if (message && admits && !(await admits(message, store))) continue;
      memoize(groups, raw.group ?? raw.id, (): HeldMessage[] => []).push(raw);
    }
    await pMap(groups.values(), (group) => handleDecisions(context, group), { concurrency: GROUPS_AT_ONCE });
  }

  return {
    store,
    cluster,
    patches,
    faults,
    sweep: () => sweep(context, { isPartial: true }),
    deliver: ({ id = 'replay', repo, push }) =>
      context.outbox.send([{ ...startChain(id), kind: 'hint', repo, lane: push.ref, push }]),
    async drain(seconds) {
      const deadline = timeline.now() + seconds * 1000;
      // Only delayed messages are given up at the deadline.
      const isWanted = ({ queue, dueAt }: HeldMessage): boolean => queue !== 'waits' || dueAt <= deadline;
      while (held.some(isWanted)) {
        if (!held.some(({ queue }) => queue !== 'waits')) await timeline.reach(nextDueAt());
        await handle(take(isWanted));
      }
      held.length = 0;
    },
  };
}
