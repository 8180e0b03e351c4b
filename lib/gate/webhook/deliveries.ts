// Plan records the deliveries that come through the queue, since the public function has no table.

import type { BaseContext } from '../context.js';
import { valuesOf } from '../table/collection.js';
import type { Store } from '../table/store.js';
import { type Delivery, ELSEWHERE, newest } from './record.js';

/** Of a burst of pushes, one is recorded in this time. */
export const DELIVERY_GRAIN_MS = 5000;

/** A ping and a redelivery are always recorded, since someone may be waiting to see them arrive. */
export async function recordDelivery(
  { store, clock }: BaseContext,
  arrived: Pick<Delivery, 'delivery' | 'event' | 'repo'>,
  isFollowed = false,
): Promise<void> {
  const { delivery, event, repo } = arrived;
  const own = await store.deliveries.get(repo ?? ELSEWHERE);
  const stored = isFollowed || own.version > 0 || !repo ? own : await store.deliveries.get(ELSEWHERE);
  const at = clock.now();
  const { last } = stored.value ?? {};
  const isInBurst = last && event === 'push' && delivery !== last.delivery && at < last.at + DELIVERY_GRAIN_MS;
  // Whoever writes first has as good a delivery to record, so a conflict is not tried again.
  if (!isInBurst && !stored.newer) await store.deliveries.replace(stored, { v: 1, last: { ...arrived, at } });
}

export async function lastDelivery({ deliveries }: Pick<Store, 'deliveries'>): Promise<Delivery | undefined> {
  return newest(valuesOf(await deliveries.all()).map(({ last }) => last));
}
