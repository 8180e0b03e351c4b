// The order in which `serve` hands out a queue's messages, so that no push waits behind slow work.

import { Line, memoize } from '../../common/collections.js';
import type { ReceivedMessage } from '../../common/ports.js';
import { isBackground, parseMessage } from '../../gate/messages.js';

export interface Queued extends ReceivedMessage {
  group?: string;
}

export type Batch = [Queued, ...Queued[]];

/** The messages of one queue that are due. */
export interface Backlog {
  add(message: Queued): void;
  hasReady(): boolean;
  /** `slots`: how many batches the consumer handles at once. */
  take(size: number, slots: number): Batch | undefined;
  /** Says that the batch has been handled. */
  release(batch: Batch): void;
}

export function standardBacklog(): Backlog {
  const line = new Line<Queued>();
  return {
    add: (message) => line.push(message),
    hasReady: () => line.length > 0,
    take: (size) => takeBatch(line, size),
    release: () => undefined,
  };
}

/** Message groups that count as one in the round-robin, and may fill only some of the slots. */
interface Share {
  name: string;
  /** How many of a consumer's slots it may fill. */
  most(slots: number): number;
}

interface ActiveShare extends Share {
  /** Its groups that have messages and no batch in flight. */
  ready: Line<Group>;
  inFlight: number;
}

interface Group {
  line: Line<Queued>;
  share: ActiveShare;
}

/** One batch at a time for a group. It goes round the shares, and within each round its groups. */
export function fifoBacklog(): Backlog {
  // Both maps hold only what has messages or a batch in flight.
  const groups = new Map<string | undefined, Group>();
  const shares = new Map<string, ActiveShare>();

  function next(slots: number): ActiveShare | undefined {
    for (const share of shares.values()) if (share.ready.length > 0 && share.inFlight < share.most(slots)) return share;
    return undefined;
  }

  return {
    add(message) {
      const join = (): Group => {
        const own = shareOf(message);
        const share = memoize(shares, own.name, () => ({ ...own, ready: new Line<Group>(), inFlight: 0 }));
        const group = { line: new Line<Queued>(), share };
        share.ready.push(group);
        return group;
      };
      memoize(groups, message.group, join).line.push(message);
    },
    hasReady: () => next(Number.POSITIVE_INFINITY) !== undefined,
    take(size, slots) {
      const share = next(slots);
      const group = share?.ready.shift();
      if (!share || !group) return undefined;
      share.inFlight++;
      // A Map keeps its order of insertion, so this sends the share to the back.
      shares.delete(share.name);
      shares.set(share.name, share);
      return takeBatch(group.line, size);
    },
    release([{ group: name }]) {
      const group = groups.get(name);
      if (!group) return;
      const { line, share } = group;
      share.inFlight--;
      if (line.length > 0) share.ready.push(group);
      else groups.delete(name);
      if (share.inFlight + share.ready.length === 0) shares.delete(share.name);
    },
  };
}

function takeBatch(line: Line<Queued>, size: number): Batch | undefined {
  const [first, ...rest] = Array.from({ length: Math.min(size, line.length) }, () => line.shift() as Queued);
  return first && [first, ...rest];
}

const EVERYONE: Share = { name: '', most: (slots) => slots };

/** The reconciles of one delivery leave a slot free, and the sweep's hints three quarters, in case they all hang. */
function shareOf({ body }: Queued): Share {
  const message = parseMessage(body);
  if (message?.kind === 'reconcile') return { name: message.delivery, most: (slots) => Math.max(1, slots - 1) };
  if (message?.kind !== 'hint' || !isBackground(message)) return EVERYONE;
  return { name: 'sweep', most: (slots) => Math.ceil(slots / 4) };
}
