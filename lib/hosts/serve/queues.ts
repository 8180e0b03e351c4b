// The queues of `serve`. They are in memory, since the sweep after a restart finds whatever was lost.

import { z } from 'zod';
import { messageOf } from '../../common/errors.js';
import type {
  BatchHandler,
  DeadLetters,
  Log,
  OutgoingMessage,
  Queue,
  QueueName,
  Queues,
  Table,
} from '../../common/ports.js';
import { decodeBody } from '../../gate/table/collection.js';
import { type Backlog, type Batch, fifoBacklog, standardBacklog } from './backlog.js';

export interface EmbeddedQueues {
  queues: Queues;
  deadLetters: DeadLetters;
  /** Starts handing batches to `handler`. The named queues share `concurrency`, and an earlier one goes first. */
  consume(names: QueueName[], handler: BatchHandler, options: { concurrency: number; batchSize: number }): void;
  /** Whether a message in these queues waits for a consumer. */
  hasReady(names: QueueName[]): boolean;
  /** Resolves when nothing in these queues is ready or in flight. Delayed messages may remain. */
  idle(names: QueueName[]): Promise<void>;
  /** Waits for the batches in flight, and drops everything else. */
  stop(): Promise<void>;
}

const QUEUE_NAMES: QueueName[] = ['pushes', 'decisions', 'waits', 'previews'];

export function embeddedQueues(log: Log): EmbeddedQueues {
  const backlogs: Record<QueueName, Backlog> = {
    pushes: fifoBacklog(),
    decisions: fifoBacklog(),
    waits: standardBacklog(),
    previews: fifoBacklog(),
  };
  const inFlight: Record<QueueName, number> = { pushes: 0, decisions: 0, waits: 0, previews: 0 };
  /** Consumers, and callers of `idle`: each checks again whenever something changes. */
  const watchers = new Set<() => void>();
  let sent = 0;
  let stopped = false;

  function wake(): void {
    for (const watcher of watchers) watcher();
  }

  function queueOf(queue: QueueName): Queue {
    function add({ body, group }: OutgoingMessage): void {
      backlogs[queue].add({ id: String(++sent), queue, body, group, arrivedAt: performance.now() });
    }
    function addLate(message: OutgoingMessage): void {
      add(message);
      wake();
    }
    return {
      async send(messages) {
        for (const message of messages) {
          if (message.delaySeconds) setTimeout(addLate, message.delaySeconds * 1000, message).unref();
          else add(message);
        }
        wake();
      },
    };
  }

  const consume: EmbeddedQueues['consume'] = (names, handler, { concurrency, batchSize }) => {
    let running = 0;

    async function deliver(batch: Batch): Promise<void> {
      const { queue } = batch[0];
      await handler(batch).catch((error: unknown) => log.error('a batch failed', { queue, cause: messageOf(error) }));
      backlogs[queue].release(batch);
      running--;
      inFlight[queue]--;
      wake();
    }

    function dispatch(): void {
      for (const name of names) {
        while (!stopped && running < concurrency) {
          const batch = backlogs[name].take(batchSize, concurrency);
          if (!batch) break;
          running++;
          inFlight[name]++;
          // Yielding between batches lets the sender answer its caller, and keeps timers running.
          setImmediate(deliver, batch);
        }
      }
    }

    watchers.add(dispatch);
    dispatch();
  };

  function idle(names: QueueName[]): Promise<void> {
    return new Promise((resolve) => {
      function check(): void {
        if (names.some((name) => inFlight[name] > 0 || (!stopped && backlogs[name].hasReady()))) return;
        watchers.delete(check);
        resolve();
      }
      watchers.add(check);
      check();
    });
  }

  return {
    queues: {
      pushes: queueOf('pushes'),
      decisions: queueOf('decisions'),
      waits: queueOf('waits'),
      previews: queueOf('previews'),
    },
    // The dispatcher has logged the cause, and the next sweep tries the same work again.
    deadLetters: { bury: async () => undefined },
    consume,
    hasReady: (names) => names.some((name) => backlogs[name].hasReady()),
    idle,
    stop() {
      stopped = true;
      return idle(QUEUE_NAMES);
    },
  };
}

/** Moves into the queues what release 0d87c60 left in the table. Its dead letters there expire by themselves. */
export async function takeFormerMessages(table: Table, queues: Queues): Promise<void> {
  const stored = z.object({ v: z.literal(1), body: z.string(), group: z.string().optional() });
  for (const name of QUEUE_NAMES) {
    const items = await table.query(`queue#${name}`);
    await queues[name]?.send(items.flatMap(({ body }) => decodeBody(body, stored).value ?? []));
    await Promise.all(items.map((item) => table.delete(item)));
  }
}
