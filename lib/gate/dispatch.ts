// From a batch of queued messages to their handlers: hints go to plan, and the rest to reconcile and its like.
// Only this file requeues a message, drops it, or moves it to the dead letters. No handler depends on the order of
// messages, so one that fails is queued again for later, and never blocks those behind it.

import pMap from 'p-map';
import { memoize } from '../common/collections.js';
import { messageOf, UnavailableError } from '../common/errors.js';
import type { ReceivedMessage } from '../common/ports.js';
import { awaitRefresh, type IsIdle } from './await-refresh.js';
import { postStatus } from './commit-status/post.js';
import { type ApplyContext, isOutOfTime, type PlanContext } from './context.js';
import {
  groupOf,
  type Hint,
  isBackground,
  isForPlan,
  type Message,
  type Ping,
  parseMessage,
  type Requeue,
  subjectOf,
  topicOf,
} from './messages.js';
import { plan } from './plan.js';
import { reconcile } from './reconcile.js';
import { advance } from './rollout/advance.js';
import { refreshSet } from './sets/refresh.js';
import { renew } from './sweeping/guard.js';
import { recordDelivery } from './webhook/deliveries.js';

const PLANS_AT_ONCE = 5;

/** The waits between requeues: about a minute in all, and half of that for a hint. Then the sweep takes over. */
const BACK_OFF_SECONDS = [1, 1, 2, 2, 3, 5, 5, 10, 10, 15, 15];
const HINT_BACK_OFF_SECONDS = [1, 2, 4, 8, 15];
/** The waits after an unexpected error. Unlike an outage, that is unlikely to pass. */
const RETRY_SECONDS = [1, 1, 2, 2];
/** Between the messages of a batch that was never answered, so that they come again one by one. */
const APART_SECONDS = 2;
const UNANSWERED = 'it came again, so the function that had it was killed, throttled or cut off from the queues';

/** Called once for `all` the messages of a batch that ask for the same thing. `freshest` can stand for them. */
type Handler<T extends Message> = (freshest: T, all: T[]) => Promise<Requeue[]>;

interface Received<T extends Message> {
  raw: ReceivedMessage;
  message: T;
}

/** For the queue `pushes`. */
export function handlePushes(context: PlanContext, batch: ReceivedMessage[]): Promise<string[]> {
  const handle: Handler<Hint | Ping> = async ({ kind, delivery, repo }, all) => {
    if (kind === 'hint')
      return plan(
        context,
        repo,
        all.filter((one) => one.kind === kind),
      );
    await recordDelivery(context, { delivery, event: 'ping', repo });
    return [];
  };
  return dispatch(context, batch, isForPlan, handle, PLANS_AT_ONCE);
}

/** For the queue `decisions`, and for `waits`, which holds every delayed message. */
export function handleDecisions(
  context: ApplyContext,
  batch: ReceivedMessage[],
  isIdle: IsIdle = () => false,
): Promise<string[]> {
  const isAny = (_: Message): _ is Message => true;
  const arrivedAt = Math.max(...batch.map((raw) => raw.arrivedAt ?? performance.now()));
  return dispatch(context, batch, isAny, async (message, all) => {
    switch (message.kind) {
      case 'reconcile': {
        const requeues = await reconcile(context, message, arrivedAt);
        return all.length === batch.length ? awaitRefresh(context, message, requeues, isIdle) : requeues;
      }
      case 'advance':
        return advance(context, message);
      case 'renew':
        return renew(context, message);
      case 'status':
        return postStatus(context, message);
      case 'set':
        return refreshSet(context, message);
      case 'hint':
      case 'ping':
      case 'preview':
        // Their own queues cannot delay a message. These have waited in `waits`, and are now passed on.
        await context.outbox.send(all);
        return [];
    }
  });
}

/** Returns the ids of the messages that could be neither handled nor set aside. The queue must deliver those again. */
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
  const repeats: Received<T>[] = [];
  for (const raw of batch) {
    const message = parseMessage(raw.body);
    if (!message || !accepts(message))
      await setAside(raw, bury(context, raw, 'it is not a message that this release can read'));
    else if (raw.isRepeat) repeats.push({ raw, message });
    else memoize(topics, topicOf(message), (): Received<T>[] => []).push({ raw, message });
  }
  // Any of these may be what killed a function. Each leaves its group, the newest first, and is tried by itself.
  await Promise.all(
    repeats.toReversed().map((one, at) => setAside(one.raw, retryOrBury(context, one, UNANSWERED, at * APART_SECONDS))),
  );

  const freshestOf = (topic: Received<T>[]): T => topic.map(({ message }) => message).reduce(fresher);
  // SQS holds back a batch's groups until all of it is handled, so background work must not share one with a push.
  const hasUrgent = [...topics.values()].some((topic) => !isBackground(freshestOf(topic)));

  async function handleTopic(topic: Received<T>[]): Promise<void> {
    const freshest = freshestOf(topic);
    const messages = topic.map(({ message }) => message);
    try {
      // Message groups limit how much background work runs at once. `waits` has none, so it is sent to its own queue.
      if (isBackground(freshest) && topic[0]?.raw.queue === 'waits') return await context.outbox.send(messages);
      const isPutOff = isOutOfTime(context) || (hasUrgent && isBackground(freshest));
      const requeues = isPutOff
        ? messages.map((message) => ({ message, requeueAfter: 1 }))
        : await handle(freshest, messages);
      await Promise.all(requeues.map((asked) => schedule(context, asked)));
    } catch (error) {
      for (const received of topic) await setAside(received.raw, afterFailure(context, received, error));
    }
  }
  await pMap(topics.values(), handleTopic, { concurrency });
  return stuck;
}

/** The one that knows of more slow failures; else the one with more requeues left; else the later one. */
function fresher<T extends Message>(earlier: T, later: T): T {
  const rank = (message: Message): number[] => [
    message.kind === 'reconcile' ? (message.slow ?? 0) : 0,
    message.swept ? Number.MIN_SAFE_INTEGER : -(message.looks ?? 0),
  ];
  const [first, second] = [rank(earlier), rank(later)];
  const lead = first.map((value, at) => value - (second[at] ?? 0)).find(Boolean) ?? 0;
  return lead > 0 ? earlier : later;
}

async function schedule(context: PlanContext, asked: Requeue): Promise<void> {
  const { outbox, report } = context;
  if ('requeueAfter' in asked) return outbox.sendLater(nextHop(asked.message), asked.requeueAfter);
  const { requeue: message, news, notBeforeSeconds = 0 } = asked;
  // The next sweep sends it anyway, and a round of requeues for each sweep would pile up.
  if (message.swept && !news) return;
  const requeues = news ? 0 : (message.looks ?? 0);
  const seconds = (message.kind === 'hint' ? HINT_BACK_OFF_SECONDS : BACK_OFF_SECONDS)[requeues];
  if (seconds === undefined) {
    await report({ event: 'message dropped', ...subjectOf(message), cause: 'it has been requeued for long enough' });
    return;
  }
  const next = { ...nextHop(message), looks: requeues + 1, swept: undefined };
  await outbox.sendLater(next, Math.max(seconds, notBeforeSeconds));
}

/** An outage is waited out like any requeue. Another error gets a few tries, and then goes to the dead letters. */
async function afterFailure(context: PlanContext, received: Received<Message>, error: unknown): Promise<void> {
  const { message } = received;
  if (error instanceof UnavailableError) {
    await context.report({ event: 'service unavailable', ...subjectOf(message), cause: error.message });
    return schedule(context, { requeue: message, notBeforeSeconds: error.retryAfterSeconds });
  }
  return retryOrBury(context, received, (error instanceof Error && error.stack) || messageOf(error));
}

async function retryOrBury(
  context: PlanContext,
  { raw, message }: Received<Message>,
  cause: string,
  laterSeconds = 0,
): Promise<void> {
  await context.report({ event: 'message failed', ...subjectOf(message), cause });
  const { failures = 0 } = message;
  const seconds = RETRY_SECONDS[failures];
  if (seconds === undefined) return bury(context, raw, 'it keeps failing', groupOf(message));
  return context.outbox.sendLater({ ...nextHop(message), failures: failures + 1 }, seconds + laterSeconds);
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

function nextHop(message: Message): Message {
  return { ...message, hops: message.hops + 1, failures: undefined };
}
