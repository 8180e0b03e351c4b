import { messageOf, UnavailableError } from '../core/errors.js';
import { groupOf, type Hint, type Message, parseMessage } from '../core/messages.js';
import type { ReceivedMessage } from '../core/ports.js';
import { applyDecision } from './apply/decision.js';
import { advanceRollout } from './apply/rollout.js';
import { postStatus } from './commit-status.js';
import { type ApplyContext, isOutOfTime, type PlanContext } from './context.js';
import { lookAgain, send, sendLater } from './outbox.js';
import { plan } from './plan/plan.js';

// The entry points of plan and apply. Order does not matter to them, so a message that fails is set aside
// on the `waits` queue or with the dead letters, and never blocks its group.

/** A fault of ours, unlike an outage, is unlikely to pass. */
const LOOKS_BEFORE_BURIAL = 4;

interface Received<T extends Message> {
  raw: ReceivedMessage;
  message: T;
}

/** Returns the ids of the messages that must come again. */
export function handlePushes(context: PlanContext, batch: ReceivedMessage[]): Promise<string[]> {
  const isHint = (message: Message): message is Hint => message.kind === 'hint';
  return handleGroups(context, batch, isHint, (first, hints) => plan(context, first.repo, hints));
}

/** For both `decisions` and `waits`. Returns the ids of the messages that must come again. */
export function handleDecisions(context: ApplyContext, batch: ReceivedMessage[]): Promise<string[]> {
  const isAny = (_: Message): _ is Message => true;
  return handleGroups(context, batch, isAny, async (first, messages) => {
    // Each of these says "look at this", so one look serves the whole group.
    const freshest = messages.findLast(({ looks }) => !looks) ?? first;
    if (freshest.kind === 'rollout') return advanceRollout(context, freshest);
    if (freshest.kind === 'status') return postStatus(context, freshest);
    if (freshest.kind === 'hint') return send(context, messages);
    for (const message of messages) if (message.kind === 'decision') await applyDecision(context, message);
  });
}

async function handleGroups<T extends Message>(
  context: PlanContext,
  batch: ReceivedMessage[],
  accepts: (message: Message) => message is T,
  handle: (first: T, messages: T[]) => Promise<void>,
): Promise<string[]> {
  const again: string[] = [];
  const setAside = async (raw: ReceivedMessage, how: () => Promise<void>): Promise<void> => {
    try {
      await how();
    } catch (error) {
      context.log.error('could not set a message aside', { messageId: raw.id, cause: messageOf(error) });
      again.push(raw.id);
    }
  };

  const groups = new Map<string, Received<T>[]>();
  for (const raw of batch) {
    const message = parseMessage(raw.body);
    if (message && accepts(message)) {
      groups.set(groupOf(message), [...(groups.get(groupOf(message)) ?? []), { raw, message }]);
    } else {
      await setAside(raw, () => bury(context, raw, 'it is not a message that this release can read'));
    }
  }

  for (const group of groups.values()) {
    const messages = group.map(({ message }) => message);
    const [first] = messages;
    if (!first) continue;
    if (isOutOfTime(context)) {
      for (const { raw, message } of group)
        await setAside(raw, () => sendLater(context, { ...message, hops: message.hops + 1 }, 1));
      continue;
    }
    try {
      await handle(first, messages);
    } catch (error) {
      for (const received of group) await setAside(received.raw, () => afterFailure(context, received, error));
    }
  }
  return again;
}

async function afterFailure(context: PlanContext, { raw, message }: Received<Message>, error: unknown): Promise<void> {
  const { delivery, kind, looks = 0 } = message;
  const fields = {
    delivery,
    kind,
    ...('app' in message && { app: message.app }),
    ...('repo' in message && { repo: message.repo }),
  };
  if (error instanceof UnavailableError) {
    context.log.warn('a service is unavailable; trying again later', { ...fields, cause: error.message });
    return lookAgain(context, message, error.retryAfterSeconds);
  }
  context.log.error('could not handle a message', {
    ...fields,
    cause: error instanceof Error ? error.stack : messageOf(error),
  });
  const canWait = !message.swept && looks < LOOKS_BEFORE_BURIAL && message.hops < LOOKS_BEFORE_BURIAL * 2;
  await (canWait ? lookAgain(context, message) : bury(context, raw, 'it keeps failing'));
}

async function bury({ deadLetters, log }: PlanContext, raw: ReceivedMessage, cause: string): Promise<void> {
  await deadLetters.bury(raw);
  log.error('moved a message to the dead letters', { messageId: raw.id, queue: raw.queue, cause });
}
