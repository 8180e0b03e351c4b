import type { Queue, Queues } from '../common/ports.js';
import { groupOf, isForPlan, type Message, subjectOf } from './messages.js';
import type { Sink } from './reporting/recorder.js';

/** The construct turns Lambda's loop detection off, so this alone ends a chain that would run, and cost, for ever. */
const LAMBDA_HOP_LIMIT = 14;
const LONGEST_DELAY_SECONDS = 900;

/** Puts each message into the queue of its kind. */
export interface Outbox {
  send(messages: Message[]): Promise<void>;
  /** For the dispatcher alone. A handler returns what it wants to come later. */
  sendLater(message: Message, seconds: number): Promise<void>;
}

export function outboxOf(queues: Queues, report: Sink, hopLimit = LAMBDA_HOP_LIMIT): Outbox {
  async function put(queue: Queue, messages: Message[], delaySeconds?: number): Promise<void> {
    // The sweep finds whatever a chain leaves undone.
    for (const message of messages.filter(({ hops }) => hops > hopLimit)) {
      await report({ event: 'message dropped', ...subjectOf(message), cause: 'its chain of messages is too long' });
    }
    const outgoing = messages
      .filter(({ hops }) => hops <= hopLimit)
      .map((message) => ({
        body: JSON.stringify(message),
        ...(delaySeconds ? { delaySeconds } : { group: groupOf(message) }),
      }));
    if (outgoing.length > 0) await queue.send(outgoing);
  }

  return {
    async send(messages) {
      const forPlan = messages.filter(isForPlan);
      const forPreview = messages.filter(({ kind }) => kind === 'preview');
      const forApply = messages.filter((message) => !isForPlan(message) && message.kind !== 'preview');
      await Promise.all([
        put(queues.pushes, forPlan),
        put(queues.decisions, forApply),
        // One that was waiting when previews were turned off has nowhere to go.
        queues.previews && put(queues.previews, forPreview),
      ]);
    },
    sendLater: (message, seconds) =>
      put(queues.waits, [message], Math.min(Math.max(Math.ceil(seconds), 1), LONGEST_DELAY_SECONDS)),
  };
}
