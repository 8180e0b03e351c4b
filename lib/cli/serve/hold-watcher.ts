import { setTimeout as sleep } from 'node:timers/promises';
import { DRIFT, HOLD } from '../../core/blockers.js';
import { startChain } from '../../core/messages.js';
import type { AppRecord } from '../../core/record/schema.js';
import { openDecision } from '../../gate/cache.js';
import type { SweepContext } from '../../pipeline/context.js';
import { listHolds } from '../../pipeline/holds.js';
import type { Sink } from '../../pipeline/recorder.js';
import { valuesOf } from '../../pipeline/store/collection.js';
import { unfinishedMessages } from '../../services/controls.js';

// `unhold` reaches only the cluster, and the sweep may be far off. So while a change waits for one, `serve` looks there.

const EVERY_MS = 2000;

export interface HoldWatcher {
  sink: Sink;
  /** Until `signal` ends it. */
  run(context: SweepContext, signal: AbortSignal): Promise<void>;
}

function waits({ hold, target }: AppRecord): boolean {
  if (hold && target.staging && !target.staging.retired) return true;
  return !target.end && (target.blocker === HOLD || target.blocker === DRIFT);
}

export function holdWatcher(): HoldWatcher {
  /** UIDs. */
  const watched = new Set<string>();
  let seen: string | undefined;

  async function look(context: SweepContext): Promise<void> {
    const records = valuesOf(await context.store.records.getMany([...watched]));
    for (const { uid, hold, target } of records) if (!hold && target.end) watched.delete(uid);
    const waiting = records.filter(waits);
    const caches = valuesOf(await context.store.appCaches.getMany([...watched]));
    for (const cache of caches) if (!cache.hold && !openDecision(cache)) watched.delete(cache.uid);
    const guarded = caches.filter(({ standing }) => standing?.blocker === HOLD || standing?.blocker === DRIFT);
    if (waiting.length + guarded.length === 0) return;
    const { inForce } = await listHolds(context);
    const present = inForce.map(({ configMap }) => configMap.metadata.resourceVersion).join();
    if (present !== seen) await context.outbox.send(unfinishedMessages(waiting, guarded, startChain('holds')));
    seen = present;
  }

  async function findWaiting({ store }: SweepContext): Promise<void> {
    for await (const page of store.records.pages()) {
      for (const record of valuesOf(page)) if (record.hold || waits(record)) watched.add(record.uid);
    }
    for await (const page of store.appCaches.pages()) {
      for (const { uid, hold, standing } of valuesOf(page)) if (hold ?? standing?.blocker) watched.add(uid);
    }
  }

  return {
    sink(event) {
      if (event.event === 'awaits hold' || event.event === 'awaits drift' || event.event === 'held') {
        watched.add(event.uid);
        seen = undefined;
      }
      return undefined;
    },
    async run(context, signal) {
      await findWaiting(context).catch(() => undefined);
      while (!signal.aborted) {
        // The sweep meets the same fault, and reports it.
        await look(context).catch(() => undefined);
        await sleep(EVERY_MS, undefined, { signal }).catch(() => undefined);
      }
    },
  };
}
