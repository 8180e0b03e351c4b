// Queues for `replay` and for tests, which control the clock.

import type { Clock, DeadLetters, Queue, QueueName, Queues, ReceivedMessage } from '../../common/ports.js';

export interface HeldMessage extends ReceivedMessage {
  group?: string;
  delaySeconds: number;
  dueAt: number;
}

/** Queues that deliver nothing by themselves: whoever owns the clock takes the messages out. */
export interface HeldQueues {
  queues: Queues;
  deadLetters: DeadLetters;
  /** In the order of sending. */
  held: HeldMessage[];
  buried: ReceivedMessage[];
  /** Removes and gives the first messages that are due and `wanted`. */
  take(wanted?: (message: HeldMessage) => boolean, most?: number): HeldMessage[];
  /** Infinity if nothing is held. */
  nextDueAt(): number;
}

export function heldQueues(clock: Clock, onSend?: (message: HeldMessage) => void): HeldQueues {
  const held: HeldMessage[] = [];
  const buried: ReceivedMessage[] = [];
  let sent = 0;
  const queue = (name: QueueName): Queue => ({
    async send(messages) {
      for (const { body, group, delaySeconds = 0 } of messages) {
        const dueAt = clock.now() + delaySeconds * 1000;
        const message = { id: String(++sent), queue: name, body, group, delaySeconds, dueAt };
        held.push(message);
        onSend?.(message);
      }
    },
  });
  return {
    queues: {
      pushes: queue('pushes'),
      decisions: queue('decisions'),
      waits: queue('waits'),
      previews: queue('previews'),
    },
    deadLetters: { bury: async (message) => void buried.push(message) },
    held,
    buried,
    take(wanted = () => true, most = Number.POSITIVE_INFINITY) {
      const now = clock.now();
      const taken: HeldMessage[] = [];
      for (const message of held.splice(0)) {
        (taken.length < most && message.dueAt <= now && wanted(message) ? taken : held).push(message);
      }
      return taken;
    },
    nextDueAt: () => held.reduce((soonest, { dueAt }) => Math.min(soonest, dueAt), Number.POSITIVE_INFINITY),
  };
}
