// A thread of many.ts. It takes the next seed that no other thread has, until the range is used up.

import { parentPort, workerData } from 'node:worker_threads';
import { play } from './history.js';

export interface Range {
  first: number;
  count: number;
  /** How many seeds the threads have taken between them. */
  taken: Int32Array;
}

const { first, count, taken }: Range = workerData;
for (let seed = first + Atomics.add(taken, 0, 1); seed < first + count; seed = first + Atomics.add(taken, 0, 1)) {
  const played = await play(seed);
  parentPort.postMessage({ ...played, trace: played.failure || count === 1 ? played.trace : [] });
}
