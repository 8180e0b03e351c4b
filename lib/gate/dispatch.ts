import pMap from 'p-map';
import { memoize } from '../common/collections.js';
import { messageOf, UnavailableError } from '../common/errors.js';
import type { ReceivedMessage } from '../common/ports.js';
import { postStatus } from './commit-status/post.js';
import { type ApplyContext, isOutOfTime, type PlanContext } from './context.js';
import {
  groupOf,
  type Hint,
  isBackground,
  type Message,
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

// The entry points of plan and apply, and the only code that repeats, drops or buries a message. Order does not
// matter to handlers, so a message that fails is set aside, and never blocks its group.

const GROUPS_AT_ONCE = 5;

/** The messages of one topic, and the one among them that is most likely to bring news. */
type Handler<T extends Message> = (freshest: T, group: T[]) => Promise<Requeue[]>;

interface Received<T extends Message> {
  raw: ReceivedMessage;
  message: T;
}

/** Returns the ids of the messages that must come again. */
export function handlePushes(context: PlanContext, batch: ReceivedMessage[]): Promise<string[]> {
  const isHint = (message: Message): message is Hint => message.kind === 'hint';
  return dispatch(context, batch, isHint, ({ repo }, hints) => plan(context, repo, hints), GROUPS_AT_ONCE);
}

/** For both `decisions` and `waits`. Returns the ids of the messages that must come again. */
export function handleDecisions(context: ApplyContext, batch: ReceivedMessage[]): Promise<string[]> {
  const isAny = (_: Message): _ is Message => true;
  return dispatch(context, batch, isAny, async (message, group) => {
    switch (message.kind) {
      case 'reconcile':
        return reconcile(context, message);
      case 'advance':
        return advance(context, message);
      case 'renew':
        return renew(context, message);
      case 'status':
        return postStatus(context, message);
      case 'set':
        return refreshSet(context, message);
      case 'hint':
      case 'preview':
        // Their own queues have no delays, so their requeues come round this way.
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

/** The one that was sent after more failures; else the one with the most requeues left; else the later one. */
function fresher<T extends Message>(earlier: T, later: T): T {
  const rank = (message: Message): number[] => [
    message.kind === 'reconcile' ? (message.slow ?? 0) : 0,
    message.swept ? Number.MIN_SAFE_INTEGER : -(message.looks ?? 0),
  ];
  const [first, second] = [rank(earlier), rank(later)];
  const lead = first.map((value, at) => value - (second[at] ?? 0)).find(Boolean) ?? 0;
  return lead > 0 ? earlier : later;
}

async function schedule({ outbox, report }: PlanContext, asked: Requeue): Promise<void> {
  const next = scheduled(asked);
  if (typeof next === 'object') await outbox.sendLater(next.message, next.seconds);
  else if (next === 'exhausted' && 'requeue' in asked)
    await report({
      event: 'message dropped',
      ...subjectOf(asked.requeue),
      cause: 'it has been requeued for long enough',
    });
}

async function afterFailure(context: PlanContext, { raw, message }: Received<Message>, error: unknown): Promise<void> {
  if (error instanceof UnavailableError) {
    await context.report({ event: 'service unavailable', ...subjectOf(message), cause: error.message });
    return schedule(context, { requeue: message, notBeforeSeconds: error.retryAfterSeconds });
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

interface Delayed {
  message: Message;
  seconds: number;
}

/** A little over a minute in all, and half of that for a ref. */
const BACK_OFF_SECONDS = [1, 1, 2, 2, 3, 5, 5, 10, 10, 15, 15];
const HINT_BACK_OFF_SECONDS = [1, 2, 4, 8, 15];
/** A fault of ours, unlike an outage, is unlikely to pass. */
const RETRY_SECONDS = [1, 1, 2, 2];

/** `swept`: the next sweep sends it anyway, and a round of requeues for each sweep would pile up. */
function scheduled(asked: Requeue): Delayed | 'swept' | 'exhausted' {
  if ('requeueAfter' in asked) return { message: nextHop(asked.message), seconds: asked.requeueAfter };
  const { requeue: again, news, notBeforeSeconds = 0 } = asked;
  if (again.swept && !news) return 'swept';
  const looks = news ? 0 : (again.looks ?? 0);
  const seconds = (again.kind === 'hint' ? HINT_BACK_OFF_SECONDS : BACK_OFF_SECONDS)[looks];
  if (seconds === undefined) return 'exhausted';
  const message = { ...nextHop(again), looks: looks + 1, swept: undefined };
  return { message, seconds: Math.max(seconds, notBeforeSeconds) };
}

/** The next try after an unexpected error; undefined if it belongs with the dead letters. */
function retried(message: Message): Delayed | undefined {
  const { failures = 0 } = message;
  const seconds = RETRY_SECONDS[failures];
  return seconds === undefined ? undefined : { message: { ...nextHop(message), failures: failures + 1 }, seconds };
}

function nextHop(message: Message): Message {
  return { ...message, hops: message.hops + 1, failures: undefined };
}
