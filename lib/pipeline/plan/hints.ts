import { isZeroSha } from '../../core/git/push-event.js';
import { type Chain, continueChain, type Hint } from '../../core/messages.js';
import type { Head } from '../../core/watch/cursor.js';
import type { RefRead } from './read-ref.js';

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

/** The hint that has this ref looked at again. It carries on from the one that caused this look. */
export function nextHint(read: RefRead): Hint {
  const { repo, ref, hints, refState } = read;
  const {
    delivery = '',
    hops = 0,
    looks,
    push,
  } = awaitedPush(read) ?? hints.findLast((hint) => hint.push) ?? hints.at(-1) ?? {};
  // By its full name, so that `HEAD` and `main` are looked at together again.
  const tracked = refState.kind === 'problem' ? ref : refState.head.name;
  return { v: 1, kind: 'hint', delivery, hops, looks, repo, tracked, push };
}
