import { isZeroSha } from '../../core/git/push-event.js';
import { type Chain, continueChain, type Hint } from '../../core/messages.js';
import type { Head } from '../../core/watch/cursor.js';
import type { RefRead } from './read-ref.js';

/** For a head that is not yet the one that a delivery announced, or a read that failed. Then the sweep carries on. */
const BACK_OFF_SECONDS = [1, 2, 4, 8, 15];

export interface Retry {
  hint: Hint;
  seconds: number;
}

/** The chain that a change is put down to: that of the delivery which announced the head, if it is among these. */
export function chainOf(hints: Hint[], head?: Head): Chain {
  const cause = hints.findLast(({ push }) => push && push.after === head?.object) ?? hints.at(-1);
  return continueChain({ v: 1, delivery: cause?.delivery ?? '', hops: cause?.hops ?? 0 });
}

/** The newest delivery whose `after` the API has not shown, and which no other delivery has overtaken. */
export function awaitedPush({ hints, refState }: RefRead): Hint | undefined {
  const object = refState.kind === 'believed' ? refState.head.object : undefined;
  const overtaken = new Set(hints.map(({ push }) => push?.before));
  return hints.findLast(({ push }) => {
    if (!push || push.after === object) return false;
    if (push.before === object) return true;
    const passed = refState.kind === 'believed' && overtaken.has(push.after);
    return !passed && !isZeroSha(push.after);
  });
}

export function retryIn(found: RefRead, seconds: number): Retry {
  const { repo, ref, hints, refState } = found;
  const cause = awaitedPush(found) ?? hints.findLast(({ push }) => push) ?? hints.at(-1);
  // By its full name, so that `HEAD` and `main` are looked at together again.
  const tracked = refState.kind === 'problem' ? ref : refState.head.name;
  const looks = (cause?.looks ?? 0) + 1;
  return { hint: { ...chainOf(cause ? [cause] : []), kind: 'hint', repo, tracked, push: cause?.push, looks }, seconds };
}

export function backOff(found: RefRead, notBeforeSeconds: number): Retry | undefined {
  const { hint } = retryIn(found, 0);
  const seconds = BACK_OFF_SECONDS[(hint.looks ?? 1) - 1];
  return seconds === undefined ? undefined : { hint, seconds: Math.max(seconds, notBeforeSeconds) };
}
