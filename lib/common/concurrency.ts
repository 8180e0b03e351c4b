// Concurrent calls. This is apart from collections.ts, which the CommonJS construct loads, since p-map is an ES module.

import pMap from 'p-map';

/** Throws the first error only when all calls have ended, so that none writes after its message group has gone to another handler. */
export function mapToTheEnd<T, R>(items: T[], call: (item: T) => Promise<R>, concurrency: number): Promise<R[]> {
  return pMap(items, call, { concurrency, stopOnError: false }).catch((all: AggregateError) => {
    throw all.errors[0];
  });
}
