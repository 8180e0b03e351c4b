// A thread of many.ts. It takes the next seed that no other thread has, until the range is used up.

import { parentPort, workerData } from 'node:worker_threads';
import { play } from './history.js';

export interface Range {
  first: number;
  count: number;
  /** Each result then has the auto-syncs that the guard judged. */
  withAdmissions?: boolean;
  /** How many seeds the threads have taken between them. */
  taken: Int32Array;
}

const { first, count, withAdmissions, taken }: Range = workerData;
for (let seed = first + Atomics.add(taken, 0, 1); seed < first + count; seed = first + Atomics.add(taken, 0, 1)) {
  const admissions = [];
  const played = await play(seed, withAdmissions ? { onAdmission: (one) => admissions.push(one) } : {});
  parentPort.postMessage({ ...played, admissions, trace: played.failure || count === 1 ? played.trace : [] });
}
