// Plan records the deliveries that come through the queue, since the public function has no table. It also records the
// pushes that it finds without one.

import type { Stored } from '../../common/ports.js';
import { newest } from '../../common/time.js';
import type { BaseContext, PlanContext } from '../context.js';
import { valuesOf } from '../table/collection.js';
import type { Store } from '../table/store.js';
import { isNewMiss, MISSES, type Undelivered, undeliveredOf, withMiss } from './missed.js';
import { type Delivery, type DeliveryRecord, ELSEWHERE } from './record.js';

/** Of a burst of pushes, one is recorded in this time. */
export const DELIVERY_GRAIN_MS = 5000;

/** It ends the repository's misses. A ping and a redelivery are always recorded, since someone may be waiting for them. */
export async function recordDelivery(
  { store, clock }: BaseContext,
  arrived: Pick<Delivery, 'delivery' | 'event' | 'repo'>,
  isFollowed = false,
): Promise<void> {
  const { delivery, event, repo } = arrived;
  const own = await store.deliveries.get(repo ?? ELSEWHERE);
  const stored = isFollowed || own.version > 0 || !repo ? own : await store.deliveries.get(ELSEWHERE);
  const at = clock.now();
  const change = (record: DeliveryRecord | undefined): DeliveryRecord | undefined => {
    const { last, missed } = record ?? {};
    const isInBurst = last && event === 'push' && delivery !== last.delivery && at < last.at + DELIVERY_GRAIN_MS;
    return isInBurst && !missed ? record : { v: 1, last: { ...arrived, at } };
  };
  if (!stored.newer) await store.deliveries.update(stored.id, change, stored);
}

/** A branch has moved, and no delivery has said so. */
export async function recordMiss({ store, clock, git, isSweepAlone }: PlanContext, repo: string): Promise<void> {
  if (isSweepAlone) return;
  const stored = await store.deliveries.get(repo);
  const now = clock.now();
  if (stored.newer || !isNewMiss(stored.value, now)) return;
  const record = withMiss(stored.value, now);
  const described = record.missed.length >= MISSES ? await git.describe?.(repo) : undefined;
  // If someone has written first, it was a delivery or the same miss.
  await store.deliveries.replace(stored, { ...record, described });
}

export interface Deliveries {
  lastDelivery?: Delivery;
  undelivered: Undelivered[];
}

export function deliveriesIn(stored: Stored<DeliveryRecord>[], now: number): Deliveries {
  return {
    lastDelivery: newest(valuesOf(stored).map(({ last }) => last)),
    undelivered: stored.flatMap(({ id, value }) => undeliveredOf(id, value, now) ?? []),
  };
}

export async function lastDelivery({ deliveries }: Pick<Store, 'deliveries'>): Promise<Delivery | undefined> {
  return newest(valuesOf(await deliveries.all()).map(({ last }) => last));
}

/** For the sweep. It drops the records of repositories that are not `followed`, or with no webhook all of them. */
export async function sweepDeliveries(context: BaseContext, followed: ReadonlySet<string>): Promise<Deliveries> {
  const { store, clock, isSweepAlone } = context;
  const stored = await store.deliveries.all();
  const isKept = ({ id }: Stored<DeliveryRecord>): boolean => !isSweepAlone && (id === ELSEWHERE || followed.has(id));
  for (const gone of stored.filter((one) => !isKept(one))) await store.deliveries.remove(gone);
  const { undelivered } = deliveriesIn(stored.filter(isKept), clock.now());
  // Those that alarm come first, since the report keeps only a few.
  undelivered.sort((a, b) => Number(a.isForeign) - Number(b.isForeign));
  return { ...deliveriesIn(stored, clock.now()), undelivered };
}
