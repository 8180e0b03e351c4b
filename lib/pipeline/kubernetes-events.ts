import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { ForbiddenError, messageOf } from '../core/errors.js';
import { type KubernetesEvent, kubernetesEventOf } from '../core/kubernetes-event.js';
import type { EventWriter, Ports } from '../core/ports.js';
import type { Settings } from '../core/settings.js';
import { clipped } from '../core/util/clipped.js';
import { logSink, type Sink } from './recorder.js';
import { openStore } from './store/store.js';

// The recorder's sink for Kubernetes Events. It never waits and never throws, so it is in no deployment's way.

const AT_ONCE = 4;
/** Past this, the cluster is not taking them, and more would only fill the memory. */
const MOST_PENDING = 10_000;

export interface KubernetesEvents {
  sink: Sink;
  /** For a process that is about to be frozen or to end. It waits no longer than this. */
  flush(patienceMs: number): Promise<void>;
}

export function kubernetesEvents(
  writer: EventWriter,
  { table, log, clock, settings }: Pick<Ports, 'table' | 'log' | 'clock'> & { settings: Settings },
): KubernetesEvents {
  const { eventRefusals } = openStore(table);
  const say = logSink(log);
  const limit = pLimit(AT_ONCE);
  const pending = new Set<Promise<unknown>>();
  /** By namespace: whether the table is known to say that it refuses Events. */
  const refusing = new Map<string, boolean>();

  /** The table decides who warns, so that it is said once for the installation, and not once for each function. */
  async function noteRefusal(namespace: string, cause: string | undefined): Promise<void> {
    if (refusing.get(namespace) === (cause !== undefined)) return;
    const stored = await eventRefusals.get(namespace);
    if (cause === undefined && stored.value) await eventRefusals.remove(stored);
    const refusal = cause !== undefined && !stored.value && ({ v: 1, cause: clipped(cause), at: clock.now() } as const);
    if (refusal && (await eventRefusals.replace(stored, refusal)))
      await say({ event: 'events refused', namespace, cause });
    refusing.set(namespace, cause !== undefined);
  }

  async function post(event: KubernetesEvent): Promise<void> {
    const refusal = await writer.createEvent(event).catch((error: unknown) => {
      if (!(error instanceof ForbiddenError)) throw error;
      return error.message;
    });
    await noteRefusal(event.metadata.namespace, refusal ?? undefined);
  }

  return {
    sink(happened) {
      const event = settings.dryRun ? undefined : kubernetesEventOf(happened, clock.now());
      if (!event || pending.size >= MOST_PENDING) return undefined;
      const posting: Promise<unknown> = limit(post, event)
        .catch((error: unknown) => say({ event: 'event lost', name: event.metadata.name, cause: messageOf(error) }))
        .finally(() => pending.delete(posting));
      pending.add(posting);
      return undefined;
    },
    async flush(patienceMs) {
      if (pending.size === 0) return;
      const done = new AbortController();
      const timeUp = sleep(patienceMs, undefined, { signal: done.signal }).catch(() => undefined);
      await Promise.race([Promise.all(pending), timeUp]);
      done.abort();
    },
  };
}
