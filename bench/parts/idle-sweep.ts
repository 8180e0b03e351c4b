import { type LambdaSide, startLambdaSide } from '../scene/lambda-side.js';
import { type StandInFleet, startStandInFleet } from '../scene/stand-in/fleet.js';
import { addPreviews, BRANCHES } from '../scene/stand-in/previews.js';
import { now } from '../support/clock.js';
import { using } from '../support/lifetime.js';
import { repeat } from '../support/statistics.js';

export const DELETED = 100;
const WARM_SAMPLES = 3;

/** Calls to GitHub, with those that are answered 304. */
export interface IdleSweep {
  /** The worst of the samples. */
  warm: number;
  /** New processes, none of whose ETags GitHub accepts. */
  cold: number;
  /** What the proofs of the links add to a warm one. */
  proofs: number;
}

async function callsOfSweep({ origin }: StandInFleet, side: LambdaSide, proves = false): Promise<number> {
  await side.deployment.scheduleProofs(proves);
  const start = now();
  await side.sweep();
  const calls = (await origin.arrivalsAfter(start)).length;
  if (calls === 0) throw new Error('The sweep did not read the repository.');
  return calls;
}

export function measureIdleSweep(): Promise<IdleSweep> {
  return using(startStandInFleet(), async (fleet) => {
    await fleet.commitApplications(BRANCHES);
    const branches = await addPreviews(fleet);
    return using(startLambdaSide(fleet, BRANCHES), async (side) => {
      await fleet.origin.deleteBranches(branches.filter((_, nth) => nth % (BRANCHES / DELETED) === 0));
      // The sweep that finds them gone is not idle.
      await side.sweep();
      const warm = Math.max(...(await repeat(WARM_SAMPLES, () => callsOfSweep(fleet, side))));
      const proofs = (await callsOfSweep(fleet, side, true)) - warm;
      if (proofs <= 0) throw new Error('The links were not proved.');
      await Promise.all([side.deployment.restart(), fleet.origin.ignoreEtags()]);
      return { warm, cold: await callsOfSweep(fleet, side), proofs };
    });
  });
}
