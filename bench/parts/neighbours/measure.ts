import { type StandInFleet, startStandInFleet } from '../../scene/stand-in/fleet.js';
import { type SteeredServe, startSteeredServe } from '../../scene/steered-serve.js';
import type { Settings } from '../../settings.js';
import { using } from '../../support/lifetime.js';
import { repeat, type Timing, timingOf } from '../../support/statistics.js';
import { CASES, type Case, type CaseName, HEALTHY, type Neighbour } from './cases.js';

/** With fewer, the pushes alone would be slower only for coming first. */
const WARM_UPS = 15;
const SAMPLES = 7;
const ATTEMPTS = 3;

/** Milliseconds from the delivery to the write. */
export type Beside = Record<'alone' | 'beside', Timing>;

/** A push that misses the neighbour's activity does not count, and is made again. */
async function timePush(fleet: StandInFleet, side: SteeredServe, app: number, neighbour?: Neighbour): Promise<number> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    await neighbour?.stir?.();
    // Only now, or the neighbour's own work could find the commit before the clock starts.
    const change = await fleet.changeOne(app);
    const { sentAt, milliseconds } = await fleet.time(side, change);
    const counts = !neighbour || (await neighbour.wasActive(sentAt));
    await neighbour?.calm?.();
    await side.finished(change);
    if (counts) return milliseconds;
  }
  throw new Error(`The neighbour was not active at any of ${ATTEMPTS} pushes.`);
}

export function measureNeighbour(name: CaseName, { samples }: Settings): Promise<Beside> {
  const { prepare, arrive }: Case = CASES[name];
  return using(startStandInFleet(), async (fleet) => {
    await prepare(fleet);
    await fleet.add(HEALTHY);
    return using(startSteeredServe(fleet), async (side) => {
      let pushes = 0;
      const time = async (neighbour?: Neighbour): Promise<Timing> =>
        timingOf(await repeat(Math.min(SAMPLES, samples), () => timePush(fleet, side, pushes++, neighbour)));
      await side.idle();
      await repeat(WARM_UPS, async () => {
        const change = await fleet.changeOne(pushes++);
        await fleet.time(side, change);
        // A plan that finds the next commit goes on looking for its own, and would disturb the samples.
        await side.finished({ ...change, apps: [] });
      });
      await side.idle();
      return { alone: await time(), beside: await time(await arrive(fleet, side)) };
    });
  });
}
