import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import { messageOf } from '../../core/errors.js';
import type { BatchHandler, DeadLetters, Log, OutgoingMessage, QueueName, Queues, Table } from '../../core/ports.js';
import { type Backlog, type Batch, fifoBacklog, standardBacklog } from './backlog.js';
import { isKiller, restingGroups } from './killers.js';
import { partyOf } from './parties.js';
import { fromItem, keyOf, partitionOf, type Shelf, type StoredMessage, toItem } from './stored-message.js';

export interface EmbeddedQueues {
  queues: Queues;
  deadLetters: DeadLetters;
  /** Starts handing batches to `handler`. The named queues share `concurrency`, and an earlier one goes first. */
  consume(names: QueueName[], handler: BatchHandler, options: { concurrency: number; batchSize: number }): void;
  /** Resolves when nothing in these queues is ready or in flight. Delayed messages and retries may remain. */
  idle(names: QueueName[]): Promise<void>;
  /** The groups whose messages go straight to the dead letters for now. */
  resting(): string[];
  /** Moves every dead letter back to its queue, and counts them. */
  redrive(): Promise<number>;
  /** Waits for the batches in flight. Everything else stays in the table for the next start. */
  stop(): Promise<void>;
}

export interface EmbeddedQueueOptions {
  log: Log;
  /** The wait after a first failure. Each further one triples it. */
  retryMs?: number;
}

const NAMES: QueueName[] = ['pushes', 'decisions', 'waits', 'previews'];
const MAX_RECEIVES = 5;

/** Queues for one process, with a copy of each message in `table` from before `send` resolves until it is handled. */
export async function openEmbeddedQueues(
  table: Table,
  { log, retryMs = 1000 }: EmbeddedQueueOptions,
): Promise<EmbeddedQueues> {
  const backlogs: Record<QueueName, Backlog> = {
    pushes: fifoBacklog(partyOf),
    decisions: fifoBacklog(partyOf),
    waits: standardBacklog(),
    previews: fifoBacklog(partyOf),
  };
  /** Batches being handled, and sends being stored. */
  const inFlight: Record<QueueName, number> = { pushes: 0, decisions: 0, waits: 0, previews: 0 };
  /** Consumers, and callers of `idle`: each looks again whenever something changes. */
  const watchers = new Set<() => void>();
  const timers = new Set<NodeJS.Timeout>();
  const killers: StoredMessage[] = [];
  /** What was in flight when a process died takes turns, so that only the guilty one is there the next time. */
  const inTurn = pLimit(1);
  const processMark = randomBytes(4).toString('hex');
  let sequence = 0;
  let stopped = false;

  const resting = (): string[] => restingGroups(killers, Date.now());

  function wake(): void {
    for (const watcher of watchers) watcher();
  }

  function after(ms: number, action: () => void): void {
    if (stopped) return;
    const timer = setTimeout(() => {
      timers.delete(timer);
      action();
      wake();
    }, ms);
    timers.add(timer);
  }

  function nextId(): string {
    sequence = Math.max(sequence + 1, Date.now() * 1000);
    return `${String(sequence).padStart(16, '0')}-${processMark}`;
  }

  function admit(message: StoredMessage): void {
    const add = (): void => backlogs[message.queue].add(message);
    const delay = message.dueAt - Date.now();
    if (delay > 0) after(delay, add);
    else add();
  }

  async function load(shelf: Shelf, queue: QueueName): Promise<StoredMessage[]> {
    return (await table.query(partitionOf(shelf, queue))).flatMap((item) => {
      const message = fromItem(queue, item);
      if (!message) log.error('A stored message cannot be read and is left where it is', { queue, id: item.sort });
      return message ?? [];
    });
  }

  async function send(queue: QueueName, outgoing: OutgoingMessage[]): Promise<void> {
    const messages = outgoing.map(({ body, group, delaySeconds }) => {
      const dueAt = queue === 'waits' && delaySeconds ? Date.now() + delaySeconds * 1000 : 0;
      return { id: nextId(), queue, body, group, dueAt, failures: 0 };
    });
    inFlight[queue]++;
    try {
      await Promise.all(messages.map((message) => table.put(toItem('queue', message))));
      for (const message of messages) admit(message);
    } finally {
      inFlight[queue]--;
      wake();
    }
  }

  async function failuresOf(batch: Batch, handler: BatchHandler): Promise<Set<string>> {
    const started = batch.map((message) => toItem('queue', { ...message, starts: (message.starts ?? 0) + 1 }));
    // If the table is away, the handler meets that too, and reports it.
    await Promise.allSettled(started.map((item) => table.put(item)));
    try {
      return new Set(await handler(batch.map(({ id, body, queue }) => ({ id, body, queue }))));
    } catch (error) {
      log.error('A batch failed', { queue: batch[0].queue, error: messageOf(error) });
      return new Set(batch.map(({ id }) => id));
    }
  }

  /** Records how a message fared, and says whether it must come again. */
  async function settle(message: StoredMessage, failed: boolean): Promise<boolean> {
    const { queue, id } = message;
    message.starts = undefined;
    if (failed) message.failures++;
    try {
      if (failed && message.failures < MAX_RECEIVES) {
        await table.put(toItem('queue', message));
        return true;
      }
      if (failed) {
        await table.put(toItem('dead', message));
        log.error('A message kept failing and went to the dead letters', { queue, id });
      }
      await table.delete(keyOf('queue', message));
      return false;
    } catch (error) {
      log.error('The outcome of a message could not be stored', { queue, id, error: messageOf(error) });
      return failed;
    }
  }

  async function setAside(message: StoredMessage): Promise<void> {
    const { queue, id, group } = message;
    const letter = { ...message, dueAt: Date.now() };
    if (isKiller(letter)) {
      killers.push(letter);
      log.error('The process kept ending while it handled a message, which went to the dead letters', {
        queue,
        id,
        group,
        body: message.body.slice(0, 300),
      });
    } else {
      log.error('Messages like this one kept ending the process, so for an hour they go to the dead letters', {
        queue,
        id,
        group,
      });
    }
    try {
      await table.put(toItem('dead', letter));
      await table.delete(keyOf('queue', message));
    } catch (error) {
      log.error('The outcome of a message could not be stored', { queue, id, error: messageOf(error) });
    }
  }

  /** Gives the messages that must come again. */
  async function attempt(batch: Batch, handler: BatchHandler): Promise<StoredMessage[]> {
    if (isKiller(batch[0]) || resting().some((group) => group === batch[0].group)) {
      await Promise.all(batch.map(setAside));
      return [];
    }
    const failed = await failuresOf(batch, handler);
    const comesAgain = await Promise.all(batch.map((message) => settle(message, failed.has(message.id))));
    return batch.filter((_, index) => comesAgain[index]);
  }

  async function deliver(batch: Batch, handler: BatchHandler): Promise<void> {
    const again = await (batch[0].starts ? inTurn(attempt, batch, handler) : attempt(batch, handler));
    const release = (): void => backlogs[batch[0].queue].release(batch, again);
    if (again[0]) after(retryMs * 3 ** (Math.min(again[0].failures, MAX_RECEIVES) - 1), release);
    else release();
  }

  const consume: EmbeddedQueues['consume'] = (names, handler, { concurrency, batchSize }) => {
    let running = 0;

    function nextBatch(): Batch | undefined {
      for (const name of names) {
        const batch = backlogs[name].take(batchSize, concurrency);
        if (batch) return batch;
      }
      return undefined;
    }

    function dispatch(): void {
      while (!stopped && running < concurrency) {
        const batch = nextBatch();
        if (!batch) return;
        running++;
        inFlight[batch[0].queue]++;
        // A turn of the event loop between batches lets the sender answer its caller, and keeps timers running.
        setImmediate(async () => {
          await deliver(batch, handler);
          running--;
          inFlight[batch[0].queue]--;
          wake();
        });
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

  for (const queue of NAMES) {
    killers.push(...(await load('dead', queue)).filter(isKiller));
    for (const message of await load('queue', queue)) {
      // The clock may have been set back since these were sent.
      sequence = Math.max(sequence, Number.parseInt(message.id, 10) || 0);
      admit(message);
    }
  }

  return {
    queues: {
      pushes: { send: (messages) => send('pushes', messages) },
      decisions: { send: (messages) => send('decisions', messages) },
      waits: { send: (messages) => send('waits', messages) },
      previews: { send: (messages) => send('previews', messages) },
    },
    deadLetters: {
      async bury({ id, queue, body }) {
        const original = await table.get(keyOf('queue', { id, queue }));
        const group = original && fromItem(queue, original)?.group;
        await table.put(toItem('dead', { id, queue, body, group, dueAt: 0, failures: 0 }));
      },
    },
    consume,
    idle,
    resting,
    async redrive() {
      let count = 0;
      killers.length = 0;
      for (const queue of NAMES) {
        const letters = await load('dead', queue);
        await send(queue, letters);
        await Promise.all(letters.map((letter) => table.delete(keyOf('dead', letter))));
        count += letters.length;
      }
      return count;
    },
    async stop() {
      stopped = true;
      for (const timer of timers) clearTimeout(timer);
      timers.clear();
      wake();
      await idle(NAMES);
      // Whoever stops the process in good order may have mended the cause, so no group rests after the next start.
      await Promise.allSettled(killers.map((letter) => table.put(toItem('dead', { ...letter, starts: undefined }))));
    },
  };
}
