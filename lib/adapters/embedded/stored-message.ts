import { z } from 'zod';
import type { Item, Key, QueueName } from '../../core/ports.js';

/** A message is waiting in its queue, or lies among that queue's dead letters. */
export type Shelf = 'queue' | 'dead';

const stored = z.object({
  v: z.literal(1),
  body: z.string(),
  group: z.string().optional(),
  /** Epoch milliseconds before which it is not delivered. For a dead letter with `starts`, when it was set aside. */
  dueAt: z.number(),
  failures: z.number(),
  /** How often in a row it was handed out and the process did not live to see the outcome. */
  starts: z.number().optional(),
});

export interface StoredMessage extends Omit<z.infer<typeof stored>, 'v'> {
  /** Ids sort in the order of sending. */
  id: string;
  queue: QueueName;
}

/** As long as SQS can keep a message. */
const DEAD_LETTER_SECONDS = 14 * 24 * 3600;

export function partitionOf(shelf: Shelf, queue: QueueName): string {
  return `${shelf}#${queue}`;
}

export function keyOf(shelf: Shelf, message: Pick<StoredMessage, 'id' | 'queue'>): Key {
  return { partition: partitionOf(shelf, message.queue), sort: message.id };
}

export function toItem(shelf: Shelf, message: StoredMessage): Item {
  const { body, group, dueAt, failures, starts } = message;
  const item = {
    ...keyOf(shelf, message),
    version: 1,
    body: JSON.stringify({ v: 1, body, group, dueAt, failures, starts }),
  };
  return shelf === 'dead' ? { ...item, expiresAt: Math.floor(Date.now() / 1000) + DEAD_LETTER_SECONDS } : item;
}

/** Undefined if the item is damaged, or from a version that this one does not know. */
export function fromItem(queue: QueueName, item: Item): StoredMessage | undefined {
  try {
    return { ...stored.parse(JSON.parse(item.body)), id: item.sort, queue };
  } catch {
    return undefined;
  }
}
