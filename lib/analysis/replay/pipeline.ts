import pMap from 'p-map';
import type { ArgoApi } from '../../argocd/api.js';
import { memoize } from '../../common/collections.js';
import type { Clock, Cluster, Patch } from '../../common/ports.js';
import type { Settings } from '../../common/settings.js';
import { applyContext } from '../../gate/context.js';
import { handleDecisions, handlePushes } from '../../gate/dispatch.js';
import { startChain } from '../../gate/messages.js';
import type { Sink } from '../../gate/reporting/recorder.js';
import { sweep } from '../../gate/sweep.js';
import type { Store } from '../../gate/table/store.js';
import type { GitHost } from '../../git/host.js';
import { type HeldMessage, heldQueues } from '../../hosts/memory/held-queues.js';
import { memoryTable } from '../../hosts/memory/table.js';
import type { RecordedPush } from '../files/deliveries.js';

// The gate's own sweep, plan and reconcile, in one process and with nothing kept afterwards.

const GROUPS_AT_ONCE = 4;

export interface Timeline extends Clock {
  /** Resolves when `now` is `time` or later. */
  reach(time: number): Promise<void>;
}

export interface Surroundings {
  settings: Settings;
  git: GitHost;
  cluster: Cluster;
  argo?: ArgoApi;
  timeline: Timeline;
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

export function openPipeline({ settings, git, cluster, argo, timeline }: Surroundings): Pipeline {
  const patches = new Map<string, Patch[]>();
  const faults = new Set<string>();
  const { queues, deadLetters, held, take, nextDueAt } = heldQueues(timeline);
  // An Application's own problems are in its cache. These two kinds of failure appear only as events.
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
    firstPassSources: Number.POSITIVE_INFINITY,
    git,
    argo,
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
  const { store } = context;

  async function handle(batch: HeldMessage[]): Promise<void> {
    const hints = batch.filter(({ queue }) => queue === 'pushes');
    await handlePushes(context, hints);
    const groups = new Map<string, HeldMessage[]>();
    for (const raw of batch.filter(({ queue }) => queue !== 'pushes')) {
      memoize(groups, raw.group ?? raw.id, (): HeldMessage[] => []).push(raw);
    }
    await pMap(groups.values(), (group) => handleDecisions(context, group), { concurrency: GROUPS_AT_ONCE });
  }

  return {
    store,
    cluster,
    patches,
    faults,
    sweep: () => sweep(context),
    // Without `edited`, only Git says who is affected, and an edit of comments is not reported as a change.
    deliver: ({ id = 'replay', repo, push: { edited: _, ...push } }) =>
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
