import { type LambdaSide, startLambdaSide } from '../scene/lambda-side.js';
import { type StandInFleet, startStandInFleet } from '../scene/stand-in/fleet.js';
import { addPreviews, BRANCHES } from '../scene/stand-in/previews.js';
import { now } from '../support/clock.js';
import { using } from '../support/lifetime.js';
import { repeat } from '../support/statistics.js';

export const DELETED = 100;
const WARM_SAMPLES = 3;

export interface SweepCalls {
  calls: number;
  /** Answers other than 304, which are those that GitHub's hourly limit counts. */
  charged: number;
}

export interface IdleSweep {
  /** The worst of the samples. */
  warm: SweepCalls;
  /** New processes, none of whose ETags GitHub accepts. */
  cold: SweepCalls;
}

async function callsOfSweep({ origin }: StandInFleet, side: LambdaSide): Promise<SweepCalls> {
  await origin.takeCalls();
  const start = now();
  await side.sweep();
  const calls = (await origin.arrivalsAfter(start)).length;
  if (calls === 0) throw new Error('The sweep did not read the repository.');
  return { calls, charged: (await origin.takeCalls()).filter(({ status }) => status !== 304).length };
}

export function measureIdleSweep(): Promise<IdleSweep> {
  return using(startStandInFleet(), async (fleet) => {
    await fleet.commitApplications(BRANCHES);
    const branches = await addPreviews(fleet);
    return using(startLambdaSide(fleet), async (side) => {
      await fleet.origin.deleteBranches(branches.filter((_, nth) => nth % (BRANCHES / DELETED) === 0));
      // The sweep that finds them gone is not idle.
      await side.sweep();
      const samples = await repeat(WARM_SAMPLES, () => callsOfSweep(fleet, side));
      await Promise.all([side.deployment.restart(), fleet.origin.ignoreEtags()]);
      return {
        warm: samples.reduce((worst, sample) => (sample.calls > worst.calls ? sample : worst)),
        cold: await callsOfSweep(fleet, side),
      };
    });
  });
}
