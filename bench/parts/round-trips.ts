import { type LambdaSide, startLambdaSide } from '../scene/lambda-side.js';
import { pathOf } from '../scene/layout.js';
import { type StandInFleet, startStandInFleet } from '../scene/stand-in/fleet.js';
import { now } from '../support/clock.js';
import { using } from '../support/lifetime.js';
import { repeat } from '../support/statistics.js';
import { patiently, standstill } from '../support/wait.js';

const APPLICATIONS = 100;
/** How many Applications have a directory in each tree. */
export const TREES = [100, 1000, 10_000];
const WARM_SAMPLES = 3;
/** Longer than pathgate takes to read the largest answer and make its next call. */
const STILL_MS = 600;

export interface Trips {
  /** One after another, before the write. */
  waited: number;
  /** All that were made before the write. */
  calls: number;
}

export interface RoundTrips {
  isCut: boolean;
  /** The directories below the root that the push changes. */
  levels: number;
  /** The worst of the samples. */
  warm: Trips;
  cold: Trips;
}

/** Holds every call back until pathgate can get no further, and then answers them all. Each such wave is a round trip. */
async function tripsOfPush(fleet: StandInFleet, side: LambdaSide, app: number): Promise<Trips> {
  const { origin, cluster } = fleet;
  const change = await fleet.changeOne(app);
  const start = now();
  const countArrivals = async (): Promise<number> => (await origin.arrivalsAfter(start)).length;
  await origin.hold('');
  await side.deliver(change);
  let waited = 0;
  const writtenAt = await patiently('the write', async () => {
    await patiently("GitHub's answers", async () => !(await origin.isAnswering()));
    await standstill(countArrivals, STILL_MS);
    const at = await cluster.refreshedAt(change.apps, change.payload.after);
    if (!at && (await origin.release()) > 0) waited++;
    return at;
  });
  await origin.stopHolding();
  await side.finished(change);
  return { waited, calls: (await origin.arrivalsAfter(start)).filter((at) => at < writtenAt).length };
}

async function measureTree(fleet: StandInFleet, directories: number): Promise<RoundTrips> {
  await fleet.commitApplications(directories);
  await fleet.add(APPLICATIONS);
  return using(startLambdaSide(fleet), async (side) => {
    const first = await fleet.changeOne(0);
    await fleet.time(side, first);
    await side.finished(first);
    const samples = await repeat(WARM_SAMPLES, (round) => tripsOfPush(fleet, side, 1 + round));
    await side.deployment.restart();
    return {
      levels: pathOf(0).split('/').length,
      warm: samples.reduce((worst, trips) => (trips.waited > worst.waited ? trips : worst)),
      cold: await tripsOfPush(fleet, side, APPLICATIONS - 1),
      isCut: await fleet.origin.cutsTree(),
    };
  });
}

export function measureRoundTrips(directories: number): Promise<RoundTrips> {
  return using(startStandInFleet(), (fleet) => measureTree(fleet, directories));
}
