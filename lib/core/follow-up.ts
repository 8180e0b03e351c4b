import type { Message } from './messages.js';

// What a handler may ask to happen next, and when that comes. No handler counts looks, hops or failures itself.

/** Look again, ever less often, until the sweep takes over. `news`: something has happened, so start afresh. */
export type Again = { again: Message; news?: boolean; notBeforeSeconds?: number };

/** `wake`: look once, at a time that is known. */
export type FollowUp = Again | { wake: Message; inSeconds: number };

export interface Delayed {
  message: Message;
  seconds: number;
}

/** A little over a minute in all, and half of that for a ref. */
const BACK_OFF_SECONDS = [1, 1, 2, 2, 3, 5, 5, 10, 10, 15, 15];
const HINT_BACK_OFF_SECONDS = [1, 2, 4, 8, 15];
/** A fault of ours, unlike an outage, is unlikely to pass. */
const RETRY_SECONDS = [1, 1, 2, 2];

/** `swept`: the next sweep sends it anyway, and a round of looks for each sweep would pile up. */
export function scheduled(followUp: FollowUp): Delayed | 'swept' | 'exhausted' {
  if ('wake' in followUp) return { message: nextHop(followUp.wake), seconds: followUp.inSeconds };
  const { again, news, notBeforeSeconds = 0 } = followUp;
  if (again.swept && !news) return 'swept';
  const looks = news ? 0 : (again.looks ?? 0);
  const seconds = (again.kind === 'hint' ? HINT_BACK_OFF_SECONDS : BACK_OFF_SECONDS)[looks];
  if (seconds === undefined) return 'exhausted';
  const message = { ...nextHop(again), looks: looks + 1, swept: undefined };
  return { message, seconds: Math.max(seconds, notBeforeSeconds) };
}

/** The next try after an unexpected error; undefined if it belongs with the dead letters. */
export function retried(message: Message): Delayed | undefined {
  const { failures = 0 } = message;
  const seconds = RETRY_SECONDS[failures];
  return seconds === undefined ? undefined : { message: { ...nextHop(message), failures: failures + 1 }, seconds };
}

function nextHop(message: Message): Message {
  return { ...message, hops: message.hops + 1, failures: undefined };
}
