import { setTimeout as sleep } from 'node:timers/promises';
import { repeat, type Timing, timingOf } from '../support/statistics.js';
import type { Fleet } from './fleet.js';
import { nameOf } from './layout.js';
import type { Change, Side } from './side.js';

const REST_MS = 100;
/** Argo CD's Kubernetes client earns back its burst of 100 calls in two seconds. */
const REST_AFTER_MANY_MS = 2000;

/** Milliseconds from sending the delivery to the watch seeing the last write. It returns once the side is at rest. */
export async function timeChange(fleet: Fleet, side: Side, change: Change): Promise<number> {
  const written = change.apps.length > 0 ? fleet.watch.asked(change.apps.map(nameOf)) : undefined;
  await sleep(change.apps.length > 1 ? REST_AFTER_MANY_MS : REST_MS);
  const start = performance.now();
  const [end = start] = await Promise.all([written, side.deliver(change)]);
  await fleet.answer(change);
  await side.finished(change);
  return end - start;
}

/** Gives each change to every side in turn, so that a drift in the machine's speed meets them all alike. */
export async function timeChanges<Name extends string>(
  fleet: Fleet,
  sides: Record<Name, Side>,
  count: number,
  make: () => Promise<Change>,
): Promise<Record<Name, Timing>> {
  const runs = Object.entries<Side>(sides).map(([name, side]) => ({ name, side, times: [] as number[] }));
  await repeat(count, async () => {
    const change = await make();
    for (const { side, times } of runs) times.push(await timeChange(fleet, side, change));
  });
  return Object.fromEntries(runs.map(({ name, times }) => [name, timingOf(times)])) as Record<Name, Timing>;
}
