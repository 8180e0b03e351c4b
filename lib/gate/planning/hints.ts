// What the hints of one run say about a ref, and the hint that has it planned again.

import { isZeroSha } from '../../git/events.js';
import { follows, type Head } from '../../git/refs.js';
import { type Chain, continueChain, type Hint } from '../messages.js';
import type { RefRead } from './refs.js';

/** The chain that a change is put down to: that of the delivery which announced the head, if it is among these. */
export function chainOf(hints: Hint[], head?: Head): Chain {
  const cause = hints.findLast(({ push }) => push && push.after === head?.object) ?? hints.at(-1);
  return continueChain({ v: 1, delivery: cause?.delivery ?? '', hops: cause?.hops ?? 0 });
}

export function concerns({ tracked, push }: Hint, ref: string): boolean {
  if (tracked !== undefined) return tracked === ref || follows(ref, tracked, push?.defaultBranch);
  return !push || follows(ref, push.ref, push.defaultBranch);
}

/** The newest delivery whose `after` the API has not shown, and which no other delivery has overtaken. */
export function awaitedAmong(hints: Hint[], believed: Head | undefined): Hint | undefined {
  const object = believed?.object;
  const overtaken = new Set(hints.map(({ push }) => push?.before));
  return hints.findLast(({ push }) => {
    if (!push || push.after === object) return false;
    if (push.before === object) return true;
    const passed = believed !== undefined && overtaken.has(push.after);
    return !passed && !isZeroSha(push.after);
  });
}

export function awaitedPush({ hints, refState }: RefRead): Hint | undefined {
  return awaitedAmong(hints, refState.kind === 'believed' ? refState.head : undefined);
}

/** It carries on the chain and the back-off of the hint that caused this run. */
export function hintAgainAt(repo: string, tracked: string, hints: Hint[], awaited: Hint | undefined): Hint {
  const {
    delivery = '',
    hops = 0,
    looks,
    lane,
    push,
  } = awaited ?? hints.findLast((hint) => hint.push) ?? hints.at(-1) ?? {};
  return { v: 1, kind: 'hint', delivery, hops, looks, repo, lane, tracked, push };
}

export function nextHint(read: RefRead): Hint {
  const { repo, ref, hints, refState } = read;
  // By its full name, so that `HEAD` and `main` are planned together again.
  return hintAgainAt(repo, 'head' in refState ? refState.head.name : ref, hints, awaitedPush(read));
}

/** For work on this ref that no push depends on. */
export function inBackground(read: RefRead): Hint {
  return { ...nextHint(read), tracked: read.ref, lane: undefined, push: undefined, looks: undefined };
}
