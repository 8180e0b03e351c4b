// A thread of bundle.ts. It takes the next seed that no other thread has, until the range is used up.

import { parentPort, workerData } from 'node:worker_threads';
import { play } from './history.js';
import { PROMISES } from './promises.js';
import { SABOTAGES } from './sabotages.js';

export interface Range {
  first: number;
  count: number;
  /** Each result then has the auto-syncs that the guard judged. */
  withAdmissions?: boolean;
  /** The promise to sabotage. The range then ends once that is broken. */
  sabotage?: string;
  /** How many seeds the threads have taken between them. */
  taken: Int32Array;
}

const { first, count, withAdmissions, sabotage, taken }: Range = workerData;
for (let seed = first + Atomics.add(taken, 0, 1); seed < first + count; seed = first + Atomics.add(taken, 0, 1)) {
  const admissions = [];
  const played = await play(
    seed,
    withAdmissions ? { onAdmission: (one) => admissions.push(one) } : SABOTAGES[sabotage],
  );
  parentPort.postMessage({ ...played, admissions, trace: played.failure || count === 1 ? played.trace : [] });
  if (sabotage && played.failure?.endsWith(PROMISES[sabotage])) break;
}
