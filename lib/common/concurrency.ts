// Concurrent calls. This is apart from collections.ts, which the CommonJS construct loads, since p-map is an ES module.

import { setImmediate } from 'node:timers/promises';
import pMap from 'p-map';

/** A batch waits no longer, so a steady stream cannot hold it back. */
const MOST_TURNS = 20;

/** Throws the first error only when all calls have ended, so that none writes after its message group has gone to another handler. */
export function mapToTheEnd<T, R>(items: T[], call: (item: T) => Promise<R>, concurrency: number): Promise<R[]> {
  return pMap(items, call, { concurrency, stopOnError: false }).catch((all: AggregateError) => {
    throw all.errors[0];
  });
}

/**
 * Makes one call for all that is asked for together: until a turn of the event loop brings no more, and `underWay`,
 * which may lead to more, is empty. `call` answers in the order of its items, and its callers all go on at once.
 */
export function batched<T, R>(
  call: (items: T[]) => Promise<R[]>,
  underWay: ReadonlySet<Promise<unknown>> = new Set(),
): (item: T) => Promise<R> {
  let open: { items: T[]; results: Promise<R[]> } | undefined;

  async function gather(items: T[]): Promise<R[]> {
    for (let [turns, seen] = [0, 0]; turns < MOST_TURNS && (seen < items.length || underWay.size > 0); turns++) {
      await Promise.allSettled(underWay);
      seen = items.length;
      await setImmediate();
    }
    open = undefined;
    return call(items);
  }

  return async (item) => {
    if (!open) {
      const items = [item];
      open = { items, results: gather(items) };
    } else {
      open.items.push(item);
    }
    const at = open.items.length - 1;
    return (await open.results)[at] as R;
  };
}
