import { type ApplyMessage, type Chain, groupOf, type Message } from '../core/messages.js';
import type { OutgoingMessage } from '../core/ports.js';
import type { AppRecord } from '../core/record/schema.js';
import type { BaseContext } from './context.js';

/** Lambda drops the message that would bring one chain to a function for about the 16th time. */
const LAMBDA_HOP_LIMIT = 14;
const LONGEST_DELAY_SECONDS = 900;

type Outbox = Pick<BaseContext, 'queues' | 'hopLimit'>;

/** Whatever a chain leaves undone is in the table, where the sweep finds it. */
function withinLimit({ hopLimit = LAMBDA_HOP_LIMIT }: Outbox, message: Message): boolean {
  return message.hops <= hopLimit;
}

export async function send(context: Outbox, messages: Message[]): Promise<void> {
  const outgoing = (forPlan: boolean): OutgoingMessage[] =>
    messages
      .filter((message) => withinLimit(context, message) && (message.kind === 'hint') === forPlan)
      .map((message) => ({ body: JSON.stringify(message), group: groupOf(message) }));
  const [hints, others] = [outgoing(true), outgoing(false)];
  await Promise.all([
    hints.length > 0 && context.queues.pushes.send(hints),
    others.length > 0 && context.queues.decisions.send(others),
  ]);
}

export async function sendLater(context: Outbox, message: Message, seconds: number): Promise<void> {
  if (!withinLimit(context, message)) return;
  const delaySeconds = Math.min(Math.max(Math.ceil(seconds), 1), LONGEST_DELAY_SECONDS);
  await context.queues.waits.send([{ body: JSON.stringify(message), delaySeconds }]);
}

/** Together a little over a minute, after which the sweep has taken over. */
const BACK_OFF_SECONDS = [1, 1, 2, 2, 3, 5, 5, 10, 10, 15, 15];

export async function lookAgain(context: Outbox, message: Message, notBeforeSeconds = 0): Promise<void> {
  const looks = message.looks ?? 0;
  const seconds = BACK_OFF_SECONDS[looks];
  // Each sweep starting its own round of looks would pile them up.
  if (seconds === undefined || message.swept) return;
  await sendLater(
    context,
    { ...message, hops: message.hops + 1, looks: looks + 1 },
    Math.max(seconds, notBeforeSeconds),
  );
}

export function applyMessageFor({ uid, app, target }: AppRecord, chain: Chain): ApplyMessage {
  return { ...chain, kind: 'decision', delivery: target.delivery ?? chain.delivery, uid, app, number: target.number };
}

/** Asks each rollout that any of these Applications is in to see whether it can go on. */
export function rolloutMessages(records: AppRecord[], chain: Chain): Message[] {
  const names = new Set(records.flatMap((record) => record.rollouts.map(({ rollout }) => rollout)));
  return [...names].map((name) => ({ ...chain, kind: 'rollout', name }));
}
