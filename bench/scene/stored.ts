// What the benchmark reads from pathgate's table, to know how far it has got.
import type { AppCache } from '../../lib/gate/table/cache.js';
import { valuesOf } from '../../lib/gate/table/collection.js';
import { LAST_SWEEP, type Store } from '../../lib/gate/table/store.js';

/** It changes when a whole sweep ends. */
export const lastSweepOf = async ({ sweeps }: Store): Promise<number | undefined> =>
  (await sweeps.get(LAST_SWEEP)).value?.at;

export const cachesIn = async ({ caches }: Store): Promise<AppCache[]> => valuesOf(await caches.all());

/** Its files have been read, and it watches what it asks for and no more. */
export const isServed = ({ problem, heads }: AppCache): boolean =>
  !problem && heads.every((head) => head && !head.fallback && !head.ungated);
