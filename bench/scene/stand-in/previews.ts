import { range } from '../../support/statistics.js';
import type { StandInFleet } from './fleet.js';

export const BRANCHES = 300;

/** Adds branches, and for each an Application that follows it. Its directory must be there. Gives the branches. */
export async function addPreviews({ origin, cluster, add }: StandInFleet): Promise<string[]> {
  const branches = range(0, BRANCHES).map((nth) => `preview-${nth}`);
  await cluster.setHeads(await origin.createBranches(branches));
  await add(BRANCHES, (nth) => ({ targetRevision: branches[nth] }));
  return branches;
}
