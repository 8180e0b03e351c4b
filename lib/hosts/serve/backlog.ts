import { Line, memoize } from '../../common/collections.js';
import type { ReceivedMessage } from '../../common/ports.js';
import { isBackground, parseMessage } from '../../gate/messages.js';

export interface Queued extends ReceivedMessage {
  group?: string;
}

export type Batch = [Queued, ...Queued[]];

/** The order in which one queue's due messages are handed out. It knows nothing of time. */
export interface Backlog {
  add(message: Queued): void;
  hasReady(): boolean;
  /** `slots`: how many batches the consumer handles at once. */
  take(size: number, slots: number): Batch | undefined;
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

/** Message groups that share one turn and some of the slots, so that they cannot crowd the others out. */
interface Share {
  name: string;
  /** How many of a consumer's slots it may fill. */
  most(slots: number): number;
}

interface Waiting extends Share {
  turns: Line<Group>;
  out: number;
}

interface Group {
  line: Line<Queued>;
  share: Waiting;
}

/** One batch at a time for a group. Shares take turns, and so do the groups of each. */
export function fifoBacklog(): Backlog {
  /** Both hold those that are waiting their turn or have a batch out. */
  const groups = new Map<string | undefined, Group>();
  const shares = new Map<string, Waiting>();

  function next(slots: number): Waiting | undefined {
    for (const share of shares.values()) if (share.turns.length > 0 && share.out < share.most(slots)) return share;
    return undefined;
  }

  return {
    add(message) {
      const join = (): Group => {
        const own = shareOf(message);
        const share = memoize(shares, own.name, () => ({ ...own, turns: new Line<Group>(), out: 0 }));
        const group = { line: new Line<Queued>(), share };
        share.turns.push(group);
        return group;
      };
      memoize(groups, message.group, join).line.push(message);
    },
    hasReady: () => next(Number.POSITIVE_INFINITY) !== undefined,
    take(size, slots) {
      const share = next(slots);
      const group = share?.turns.shift();
      if (!share || !group) return undefined;
      share.out++;
      shares.delete(share.name);
      shares.set(share.name, share);
      return takeBatch(group.line, size);
    },
    release([{ group: name }]) {
      const group = groups.get(name);
      if (!group) return;
      const { line, share } = group;
      share.out--;
      if (line.length > 0) share.turns.push(group);
      else groups.delete(name);
      if (share.out + share.turns.length === 0) shares.delete(share.name);
    },
  };
}

function takeBatch(line: Line<Queued>, size: number): Batch | undefined {
  const [first, ...rest] = Array.from({ length: Math.min(size, line.length) }, () => line.shift() as Queued);
  return first && [first, ...rest];
}

const EVERYONE: Share = { name: '', most: (slots) => slots };

/** However many of the sweep's hints hang, pushes find room. And so they do beside another push whose patches hang. */
function shareOf({ body }: Queued): Share {
  const message = parseMessage(body);
  if (message?.kind === 'reconcile') return { name: message.delivery, most: (slots) => Math.max(1, slots - 1) };
  if (message?.kind !== 'hint' || !isBackground(message)) return EVERYONE;
  return { name: 'sweep', most: (slots) => Math.ceil(slots / 4) };
}
