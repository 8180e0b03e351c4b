// The built Lambda functions over a fleet on the stand-in API server: what each event costs, and how large a fleet fits.

import { randomUUID } from 'node:crypto';
import type { StackFacts } from '../scene/aws/facts.js';
import { type LambdaSide, type Metered, startLambdaSide } from '../scene/lambda-side.js';
import { editOfBase, FEW_FILES } from '../scene/layout.js';
import { GITHUB_DELAY_MS } from '../scene/origin/origin.js';
import type { Change } from '../scene/side.js';
import { type StandInFleet, startStandInFleet } from '../scene/stand-in/fleet.js';
import { using } from '../support/lifetime.js';
import { range } from '../support/statistics.js';

export const LARGE_FLEET = 50_000;
/** A whole number of bases. */
const MANY = 1000;

export interface Counts {
  /** `proving` is an idle sweep at which the links are due to be proved. */
  events: Record<'first' | 'unrelated' | 'one' | 'idle' | 'proving', Metered>;
  stack: StackFacts;
}

export interface LargeFleet {
  served: number;
  events: Record<'first' | 'one' | 'many' | 'idle', Metered>;
  /** By function, over all the events. */
  peakMegabytes: Record<string, number>;
  stack: StackFacts;
}

function withFleet<T>(size: number, use: (fleet: StandInFleet, side: LambdaSide) => Promise<T>): Promise<T> {
  return using(startStandInFleet(), async (fleet) => {
    await fleet.commitApplications(size, { filesEach: FEW_FILES });
    await fleet.add(size);
    return using(startLambdaSide(fleet, size), (side) => use(fleet, side));
  });
}

/** Throws unless the event wrote just so many patches. */
async function meter({ cluster }: StandInFleet, side: LambdaSide, permits: number, event: () => Promise<unknown>) {
  const before = await cluster.countPatches();
  const metered = await side.metered(event);
  const written = (await cluster.countPatches()) - before;
  if (written !== permits) throw new Error(`pathgate owed ${permits} permits, and wrote ${written} patches.`);
  return metered;
}

function push(fleet: StandInFleet, side: LambdaSide, change: Change): Promise<Metered> {
  const deliver = (): Promise<unknown> => (change.apps.length > 0 ? fleet.time(side, change) : side.deliver(change));
  return meter(fleet, side, change.apps.length, () => deliver().then(() => side.finished(change)));
}

/** In a busy repository, Argo CD has a newer commit for each Application at most sweeps. */
async function sweepAfterPoll(fleet: StandInFleet, side: LambdaSide, proves = false): Promise<Metered> {
  await fleet.cluster.poll();
  await side.deployment.scheduleProofs(proves);
  return meter(fleet, side, 0, side.sweep);
}

export function measureCounts(size: number): Promise<Counts> {
  return withFleet(size, async (fleet, side) => {
    await push(fleet, side, await fleet.changeOne(0));
    // Lambda bills the wait for GitHub.
    await fleet.origin.setLatency(GITHUB_DELAY_MS);
    const one = await push(fleet, side, await fleet.changeOne(size - 1));
    const proving = await sweepAfterPoll(fleet, side, true);
    const unrelated = await push(fleet, side, await fleet.change({ 'docs/notes.md': randomUUID() }, []));
    const idle = await sweepAfterPoll(fleet, side);
    return { events: { first: side.firstRun, unrelated, one, idle, proving }, stack: await side.deployment.facts() };
  });
}

export function measureLargeFleet(size: number): Promise<LargeFleet> {
  return withFleet(size, async (fleet, side) => {
    const { deployment } = side;
    const [sharers, value] = [range(0, Math.min(size, MANY)), randomUUID()];
    const editOfBases = Object.assign({}, ...sharers.map((app) => editOfBase(app, value)));
    return {
      events: {
        first: side.firstRun,
        one: await push(fleet, side, await fleet.changeOne(size - 1)),
        many: await push(fleet, side, await fleet.change(editOfBases, sharers)),
        idle: await sweepAfterPoll(fleet, side),
      },
      served: await deployment.countServed(),
      peakMegabytes: await deployment.peakMegabytes(),
      stack: await deployment.facts(),
    };
  });
}
