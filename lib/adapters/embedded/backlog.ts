import { Line } from './line.js';
import type { StoredMessage } from './stored-message.js';

export type Batch = [StoredMessage, ...StoredMessage[]];

/** The order in which one queue's due messages are handed out. It knows nothing of storage or time. */
export interface Backlog {
  add(message: StoredMessage): void;
  hasReady(): boolean;
  take(size: number): Batch | undefined;
  /** Ends a batch. The messages in `again` are handed out anew. */
  release(batch: Batch, again: StoredMessage[]): void;
}

export function standardBacklog(): Backlog {
  const line = new Line<StoredMessage>();
  return {
    add: (message) => line.push(message),
    hasReady: () => line.length > 0,
    take: (size) => takeBatch(line, size),
    release(_batch, again) {
      for (const message of again) line.push(message);
    },
  };
}

/** One batch at a time for a group; a group with more to do goes behind the others. */
export function fifoBacklog(): Backlog {
  /** Groups that are waiting their turn or have a batch out. */
  const groups = new Map<string | undefined, Line<StoredMessage>>();
  const turns = new Line<Line<StoredMessage>>();
  return {
    add(message) {
      let line = groups.get(message.group);
      if (!line) {
        line = new Line();
        groups.set(message.group, line);
        turns.push(line);
      }
      line.push(message);
    },
    hasReady: () => turns.length > 0,
    take(size) {
      const line = turns.shift();
      return line && takeBatch(line, size);
    },
    release([{ group }], again) {
      const line = groups.get(group);
      for (const message of again.toReversed()) line?.pushFront(message);
      if (line?.length) turns.push(line);
      else groups.delete(group);
    },
  };
}

function isSuspect({ failures, starts = 0 }: StoredMessage): boolean {
  return failures + starts > 0;
}

/** A message that has failed travels alone, so that it takes no other with it to the dead letters. */
function takeBatch(line: Line<StoredMessage>, size: number): Batch | undefined {
  const first = line.shift();
  if (!first) return undefined;
  const batch: Batch = [first];
  while (!isSuspect(first) && batch.length < size) {
    const next = line.shift();
    if (!next) break;
    if (isSuspect(next)) {
      line.pushFront(next);
      break;
    }
    batch.push(next);
  }
  return batch;
}
