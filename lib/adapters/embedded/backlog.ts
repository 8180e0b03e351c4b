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

/** Groups that go last, and of which only `most` have a batch out at once. */
export interface Background {
  includes(message: StoredMessage): boolean;
  most: number;
}

interface Group {
  line: Line<StoredMessage>;
  turns: Line<Group>;
}

/** One batch at a time for a group; a group with more to do goes behind the others. */
export function fifoBacklog(background?: Background): Backlog {
  /** Groups that are waiting their turn or have a batch out. */
  const groups = new Map<string | undefined, Group>();
  const [first, last] = [new Line<Group>(), new Line<Group>()];
  let room = background?.most ?? 0;
  return {
    add(message) {
      let group = groups.get(message.group);
      if (!group) {
        group = { line: new Line(), turns: background?.includes(message) ? last : first };
        groups.set(message.group, group);
        group.turns.push(group);
      }
      group.line.push(message);
    },
    hasReady: () => first.length + last.length > 0,
    take(size) {
      const group = first.shift() ?? (room > 0 ? last.shift() : undefined);
      if (group?.turns === last) room--;
      return group && takeBatch(group.line, size);
    },
    release([{ group: name }], again) {
      const group = groups.get(name);
      if (group?.turns === last) room++;
      for (const message of again.toReversed()) group?.line.pushFront(message);
      if (group?.line.length) group.turns.push(group);
      else groups.delete(name);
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
