import { memoize } from '../../core/util/memoize.js';
import { Line } from './line.js';
import type { StoredMessage } from './stored-message.js';

export type Batch = [StoredMessage, ...StoredMessage[]];

/** The order in which one queue's due messages are handed out. It knows nothing of storage or time. */
export interface Backlog {
  add(message: StoredMessage): void;
  hasReady(): boolean;
  /** `slots`: how many batches the consumer handles at once. */
  take(size: number, slots: number): Batch | undefined;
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

/** Groups that are served as one, so that they cannot crowd the others out. */
export interface Party {
  name: string;
  /** How many of a consumer's slots it may fill. */
  most(slots: number): number;
}

interface Waiting extends Party {
  turns: Line<Group>;
  out: number;
}

interface Group {
  line: Line<StoredMessage>;
  party: Waiting;
}

/** One batch at a time for a group. Parties take turns, and so do the groups of each. */
export function fifoBacklog(partyOf: (first: StoredMessage) => Party): Backlog {
  /** Both hold those that are waiting their turn or have a batch out. */
  const groups = new Map<string | undefined, Group>();
  const parties = new Map<string, Waiting>();

  function next(slots: number): Waiting | undefined {
    for (const party of parties.values()) if (party.turns.length > 0 && party.out < party.most(slots)) return party;
    return undefined;
  }

  return {
    add(message) {
      const join = (): Group => {
        const own = partyOf(message);
        const party = memoize(parties, own.name, () => ({ ...own, turns: new Line<Group>(), out: 0 }));
        const group = { line: new Line<StoredMessage>(), party };
        party.turns.push(group);
        return group;
      };
      memoize(groups, message.group, join).line.push(message);
    },
    hasReady: () => next(Number.POSITIVE_INFINITY) !== undefined,
    take(size, slots) {
      const party = next(slots);
      const group = party?.turns.shift();
      if (!party || !group) return undefined;
      party.out++;
      parties.delete(party.name);
      parties.set(party.name, party);
      return takeBatch(group.line, size);
    },
    release([{ group: name }], again) {
      const group = groups.get(name);
      if (!group) return;
      const { line, party } = group;
      party.out--;
      for (const message of again.toReversed()) line.pushFront(message);
      if (line.length > 0) party.turns.push(group);
      else groups.delete(name);
      if (party.out + party.turns.length === 0) parties.delete(party.name);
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
