import pMap from 'p-map';
import { memoryTable } from '../../adapters/embedded/memory-table.js';
import type { RecordedPush } from '../../adapters/files/deliveries.js';
import type { Application } from '../../core/argocd/application.js';
import { type Hint, type Message, parseMessage, startChain } from '../../core/messages.js';
import type { Clock, Cluster, GitHost, LogFields, Patch, Queue, QueueName, ReceivedMessage } from '../../core/ports.js';
import type { Problem } from '../../core/problem.js';
import type { Settings } from '../../core/settings.js';
import type { ApplyContext } from '../../pipeline/context.js';
import { handleDecisions, handlePushes } from '../../pipeline/dispatch.js';
import { type State, stateOf } from '../../pipeline/store/store.js';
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
  /** Messages that it turns down are dropped. */
  admits?(message: Message, state: State): Promise<boolean>;
}

export interface Pipeline {
  state: State;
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

/** Plays pushes one after the other: as a rehearsal in memory, or on the cluster. */
export interface Player {
  pipeline: Pipeline;
  /** Sweeps up the served Applications that follow the push's ref. Gives those that it leaves out, by UID. */
  prepare(event: RecordedPush, followers: Application[]): Promise<Map<string, Problem>>;
  /** Takes what is queued as far as it goes. */
  finish(): Promise<void>;
}

interface Queued extends ReceivedMessage {
  due: number;
  group?: string;
}

export function openPipeline({ settings, git, cluster, timeline, admits }: Surroundings): Pipeline {
  const patches = new Map<string, Patch[]>();
  const faults = new Set<string>();
  let queued: Queued[] = [];
  let sent = 0;

  const queue = (name: QueueName): Queue => ({
    async send(messages) {
      for (const { body, group, delaySeconds = 0 } of messages) {
        queued.push({ id: String(++sent), queue: name, body, group, due: timeline.now() + delaySeconds * 1000 });
      }
    },
  });
  // What concerns one Application is on its record. A failed message has a `kind`, and is on none.
  const noteFault = (_: string, { kind, app, repo, cause }: LogFields = {}): void => {
    if (kind !== undefined) faults.add(`${app ?? repo ?? kind}: ${String(cause).split('\n')[0]}`);
  };
  const nothing = async (): Promise<void> => undefined;
  const context: ApplyContext = {
    settings: { ...settings, commitStatus: false },
    table: memoryTable(),
    queues: { pushes: queue('pushes'), decisions: queue('decisions'), waits: queue('waits') },
    deadLetters: { bury: nothing },
    statuses: { post: nothing },
    log: { info: nothing, warn: noteFault, error: noteFault },
    metrics: { record: nothing },
    clock: timeline,
    hopLimit: Number.POSITIVE_INFINITY,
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
  };
  const state = stateOf(context.table);

  async function handle(batch: Queued[]): Promise<void> {
    const hints = batch.filter(({ queue }) => queue === 'pushes');
    await handlePushes(context, hints);
    const groups = new Map<string, Queued[]>();
    for (const raw of batch.filter(({ queue }) => queue !== 'pushes')) {
      const message = parseMessage(raw.body);
      if (message && admits && !(await admits(message, state))) continue;
      const key = raw.group ?? raw.id;
      groups
        .set(key, groups.get(key) ?? [])
        .get(key)
        ?.push(raw);
    }
    await pMap(groups.values(), (group) => handleDecisions(context, group), { concurrency: GROUPS_AT_ONCE });
  }

  return {
    state,
    patches,
    faults,
    sweep: () => sweep(context),
    deliver({ id = 'replay', repo, push }) {
      const hint: Hint = { ...startChain(id), kind: 'hint', repo, push };
      return context.queues.pushes.send([{ body: JSON.stringify(hint), group: repo }]);
    },
    async drain(seconds) {
      const deadline = timeline.now() + seconds * 1000;
      for (;;) {
        queued = queued.filter(({ queue, due }) => queue !== 'waits' || due <= deadline);
        if (queued.length === 0) return;
        const next = queued.reduce((soonest, { due }) => Math.min(soonest, due), Number.POSITIVE_INFINITY);
        await timeline.reach(next);
        const now = Math.max(next, timeline.now());
        const batch = queued.filter(({ due }) => due <= now);
        queued = queued.filter(({ due }) => due > now);
        await handle(batch);
      }
    },
  };
}
