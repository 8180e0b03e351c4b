import { setTimeout as sleep } from 'node:timers/promises';
import type { Change, Fleet } from './fleet.js';
import { nameOf } from './layout.js';
import type { Payload } from './origin.js';

/** Something that takes deliveries and writes to Applications. */
export interface Side {
  /** Throws unless the delivery is accepted. */
  deliver(payload: Payload): Promise<void>;
  /** Waits until all the work that the change caused is over. */
  finished(change: Change): Promise<void>;
  stop(): Promise<unknown>;
}

const REST_MS = 100;
/** Argo CD's Kubernetes client earns back its burst of 100 calls in two seconds. */
const REST_AFTER_MANY_MS = 2000;

/** Milliseconds from sending the delivery to the watch seeing the last write. It returns once the side is at rest. */
export async function timeChange(fleet: Fleet, side: Side, change: Change): Promise<number> {
  const written = change.apps.length > 0 ? fleet.watch.asked(change.apps.map(nameOf)) : undefined;
  await sleep(change.apps.length > 1 ? REST_AFTER_MANY_MS : REST_MS);
  const start = performance.now();
  const [end = start] = await Promise.all([written, side.deliver(change.payload)]);
  await fleet.answer(change);
  await side.finished(change);
  return end - start;
}

/** Makes and times one change after another. */
export async function timeChanges(
  fleet: Fleet,
  side: Side,
  count: number,
  make: () => Promise<Change>,
): Promise<{ changes: Change[]; times: number[] }> {
  const changes: Change[] = [];
  const times: number[] = [];
  while (changes.length < count) {
    const change = await make();
    changes.push(change);
    times.push(await timeChange(fleet, side, change));
  }
  return { changes, times };
}
