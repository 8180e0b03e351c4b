import { parentPort, workerData } from 'node:worker_threads';
import { playHistory } from './history.js';

// A thread of many.ts. It takes the next seed that no other thread has, until the range is used up.

export interface Range {
  first: number;
  count: number;
  /** How many seeds the threads have taken between them. */
  taken: Int32Array;
  withTraces: boolean;
}

export interface Result {
  seed: number;
  writes: number;
  crashes: number;
  failure?: string;
  trace?: string[];
}

const { first, count, taken, withTraces }: Range = workerData;
for (let seed = first + Atomics.add(taken, 0, 1); seed < first + count; seed = first + Atomics.add(taken, 0, 1)) {
  const { trace, ...result } = await playHistory(seed).catch((error) => ({
    writes: 0,
    crashes: 0,
    failure: error.trace ? error.message : `seed ${seed}: ${error.stack}`,
    trace: error.trace,
  }));
  parentPort.postMessage({ seed, ...result, trace: withTraces ? trace : undefined } satisfies Result);
}
