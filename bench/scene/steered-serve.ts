import { openStore } from '../../lib/gate/table/store.js';
import { now } from '../support/clock.js';
import { promptly } from '../support/wait.js';
import { type ServeSide, startServeSide } from './serve-side.js';
import type { Surroundings } from './side.js';
import { lastSweepOf, recordsIn } from './stored.js';

const QUEUES = ['pushes', 'decisions', 'waits'] as const;

/** `serve`, watched and steered through its state folder, as the operator's commands do. */
export interface SteeredServe extends ServeSide {
  /** Waits until no message is queued, delayed or being handled, and gives `now`. */
  idle(): Promise<number>;
  /** Has it sweep within half a second. Gives the function that waits for the end of that sweep. */
  startSweep(): Promise<() => Promise<unknown>>;
  /** A sweep and all that it queues. Gives the `now` of their end. */
  sweep(): Promise<number>;
  records(): Promise<AppRecord[]>;
}

export async function startSteeredServe(surroundings: Surroundings, args?: string[]): Promise<SteeredServe> {
  const side = await startServeSide(surroundings, args);
  const table = openDiskTable(side.serve.state, { mustExist: true });
  const store = openStore(table);

  async function isEmpty(): Promise<boolean> {
    const firsts = await Promise.all(QUEUES.map((queue) => table.query(partitionOf('queue', queue), { limit: 1 })));
    return firsts.flat().length === 0;
  }

  async function idle(): Promise<number> {
    // The queues are not read at one instant, so a message may have moved between them meanwhile.
    await promptly('the queues to be empty', async () => (await isEmpty()) && isEmpty());
    return now();
  }

  async function startSweep(): Promise<() => Promise<unknown>> {
    const last = await lastSweepOf(store);
    // It sweeps whenever an operator resumes.
    await store.control.update(PAUSE_ID, () => ({ v: 1, paused: false, changedAt: Date.now() }));
    return () => promptly('the sweep to end', async () => (await lastSweepOf(store)) !== last);
  }

  return {
    ...side,
    idle,
    startSweep,
    sweep: async () => (await startSweep())().then(idle),
    records: () => recordsIn(store),
    stop: () => table.close().finally(side.stop),
  };
}
