import pMap from 'p-map';
import { messageOf, UnavailableError } from '../core/errors.js';
import { type FollowUp, retried, scheduled } from '../core/follow-up.js';
import { groupOf, type Hint, isBackground, type Message, parseMessage, subjectOf, topicOf } from '../core/messages.js';
import type { ReceivedMessage } from '../core/ports.js';
import { memoize } from '../core/util/memoize.js';
import { reconcile } from '../gate/reconcile.js';
import { advance } from '../gate/rollout.js';
import { renew } from '../gate/sweep.js';
import { postStatus } from './apply/commit-status.js';
import { applyDecision } from './apply/decision.js';
import { advanceRollout } from './apply/rollout.js';
import { refreshSet } from './apply/set.js';
import { type ApplyContext, isOutOfTime, type PlanContext } from './context.js';
import { plan } from './plan/plan.js';

// The entry points of plan and apply, and the only code that repeats, drops or buries a message. Order does not
// matter to handlers, so a message that fails is set aside, and never blocks its group.

const LANES_AT_ONCE = 5;

/** The messages of one topic, and the one among them that is most likely to bring news. */
type Handler<T extends Message> = (freshest: T, group: T[]) => Promise<FollowUp[]>;

interface Received<T extends Message> {
  raw: ReceivedMessage;
  message: T;
}

/** Returns the ids of the messages that must come again. */
export function handlePushes(context: PlanContext, batch: ReceivedMessage[]): Promise<string[]> {
  const isHint = (message: Message): message is Hint => message.kind === 'hint';
  return dispatch(context, batch, isHint, ({ repo }, hints) => plan(context, repo, hints), LANES_AT_ONCE);
}

/** For both `decisions` and `waits`. Returns the ids of the messages that must come again. */
export function handleDecisions(context: ApplyContext, batch: ReceivedMessage[]): Promise<string[]> {
  const isAny = (_: Message): _ is Message => true;
  // Each message says "look at this", so one look serves the whole topic.
  return dispatch(context, batch, isAny, async (message, group) => {
    switch (message.kind) {
      case 'reconcile':
        return reconcile(context, message);
      case 'advance':
        return advance(context, message);
      case 'renew':
        return renew(context, message);
      case 'decision':
        return applyDecision(context, message);
      case 'rollout':
        return advanceRollout(context, message);
      case 'status':
        return postStatus(context, message);
      case 'set':
        return refreshSet(context, message);
      case 'hint':
      case 'preview':
        // Their own queues have no delays, so their follow-ups come round this way.
        await context.outbox.send(group);
        return [];
    }
  });
}

/** Returns the ids of the messages that must come again. */
export async function dispatch<T extends Message>(
  context: PlanContext,
  batch: ReceivedMessage[],
  accepts: (message: Message) => message is T,
  handle: Handler<T>,
  concurrency = 1,
): Promise<string[]> {
  const stuck: string[] = [];
  const setAside = (raw: ReceivedMessage, how: Promise<void>): Promise<void> =>
    how.catch(async (error: unknown) => {
      stuck.push(raw.id);
      await context.report({ event: 'message stuck', messageId: raw.id, cause: messageOf(error) });
    });

  const topics = new Map<string, Received<T>[]>();
  for (const raw of batch) {
    const message = parseMessage(raw.body);
    if (message && accepts(message)) memoize(topics, topicOf(message), (): Received<T>[] => []).push({ raw, message });
    else await setAside(raw, bury(context, raw, 'it is not a message that this release can read'));
  }

  const freshestOf = (topic: Received<T>[]): T => topic.map(({ message }) => message).reduce(fresher);
  // No group of a batch gets its next message until all of the batch is handled.
  const isUrgent = [...topics.values()].some((topic) => !isBackground(freshestOf(topic)));

  async function handleTopic(topic: Received<T>[]): Promise<void> {
    const freshest = freshestOf(topic);
    const messages = topic.map(({ message }) => message);
    try {
      // `waits` has no groups, which are what keeps background work to a few slots.
      if (isBackground(freshest) && topic[0]?.raw.queue === 'waits') return await context.outbox.send(messages);
      const isPutOff = isOutOfTime(context) || (isUrgent && isBackground(freshest));
      const followUps = isPutOff ? messages.map((wake) => ({ wake, inSeconds: 1 })) : await handle(freshest, messages);
      await Promise.all(followUps.map((followUp) => schedule(context, followUp)));
    } catch (error) {
      for (const received of topic) await setAside(received.raw, afterFailure(context, received, error));
    }
  }
  await pMap(topics.values(), handleTopic, { concurrency });
  return stuck;
}

/** The one for the later target, or sent after more failures; else the one with the most looks left; else the later one. */
function fresher<T extends Message>(earlier: T, later: T): T {
  const rank = (message: Message): number[] => [
    ...(message.kind === 'decision' ? [message.number, message.slow ?? 0] : []),
    message.swept ? Number.MIN_SAFE_INTEGER : -(message.looks ?? 0),
  ];
  const [first, second] = [rank(earlier), rank(later)];
  const lead = first.map((value, at) => value - (second[at] ?? 0)).find(Boolean) ?? 0;
  return lead > 0 ? earlier : later;
}

async function schedule({ outbox, report }: PlanContext, followUp: FollowUp): Promise<void> {
  const next = scheduled(followUp);
  if (typeof next === 'object') await outbox.sendLater(next.message, next.seconds);
  else if (next === 'exhausted' && 'again' in followUp)
    await report({ event: 'message dropped', ...subjectOf(followUp.again), cause: 'it has looked for long enough' });
}

async function afterFailure(context: PlanContext, { raw, message }: Received<Message>, error: unknown): Promise<void> {
  if (error instanceof UnavailableError) {
    await context.report({ event: 'service unavailable', ...subjectOf(message), cause: error.message });
    return schedule(context, { again: message, notBeforeSeconds: error.retryAfterSeconds });
  }
  const cause = (error instanceof Error && error.stack) || messageOf(error);
  await context.report({ event: 'message failed', ...subjectOf(message), cause });
  const retry = retried(message);
  return retry
    ? context.outbox.sendLater(retry.message, retry.seconds)
    : bury(context, raw, 'it keeps failing', groupOf(message));
}

async function bury(
  { deadLetters, report }: PlanContext,
  raw: ReceivedMessage,
  cause: string,
  group?: string,
): Promise<void> {
  await deadLetters.bury(raw, group);
  await report({ event: 'message buried', messageId: raw.id, queue: raw.queue, cause });
}
