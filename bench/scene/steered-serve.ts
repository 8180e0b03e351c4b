import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type AppCache, openDecision } from '../../lib/gate/table/cache.js';
import { openStore } from '../../lib/gate/table/store.js';
import { openStateFolder } from '../../lib/hosts/serve/disk-table.js';
import { ARGOCD_NAMESPACE } from '../../test/rig/kubernetes/client.js';
import { now } from '../support/clock.js';
import { patiently, promptly } from '../support/wait.js';
import { nameOf } from './layout.js';
import { type ServeSide, startServeSide } from './serve-side.js';
import type { StandInFleet } from './stand-in/fleet.js';
import { cachesIn, lastSweepOf } from './stored.js';

/** Longer than any call that is slowed on purpose. */
const STILL_MS = 500;
/** Of 10 ms each. Polling the Guard takes no more. */
const IDLE_TICKS = 2;

/** `serve`, watched through its state folder and steered through its Guard, as the operator's commands do. */
export interface SteeredServe extends ServeSide {
  /** Waits until it is at rest with no decision open. */
  idle(): Promise<unknown>;
  /** Has it sweep within a second. Gives the function that waits for the end of that sweep. */
  startSweep(): Promise<() => Promise<unknown>>;
  /** A sweep and all that it queues. */
  sweep(): Promise<unknown>;
  caches(): Promise<AppCache[]>;
}

function processorTicksOf(pid: number | undefined): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').replace(/.*\) /s, '').split(' ').slice(11);
  return Number(user) + Number(system);
}

export async function startSteeredServe(fleet: StandInFleet): Promise<SteeredServe> {
  const side = await startServeSide(fleet);
  const { state, pid } = side.serve;
  const table = openStateFolder(state);
  const store = openStore(table);

  // Its queues are in its memory, so rest is told from outside.
  async function isAtRest(): Promise<boolean> {
    const [from, ticks] = [now(), processorTicksOf(pid)];
    await sleep(STILL_MS);
    const calls = await Promise.all([fleet.origin.arrivalsAfter(from), fleet.cluster.arrivalsAfter(from)]);
    if (calls.flat().length > 0 || processorTicksOf(pid) - ticks > IDLE_TICKS) return false;
    return !(await cachesIn(store)).some(openDecision);
  }

  const idle = (): Promise<unknown> => patiently('serve to come to rest', isAtRest);

  async function startSweep(): Promise<() => Promise<unknown>> {
    const last = await lastSweepOf(store);
    await fleet.cluster.steer();
    return () => promptly('the sweep to end', async () => (await lastSweepOf(store)) !== last);
  }

  return {
    ...side,
    // Neighbours may be written to as well.
    async finished({ payload, apps }) {
      const awaited = ['planned ', ...apps.map((app) => `ended ${ARGOCD_NAMESPACE}/${nameOf(app)}`)];
      await patiently(`pathgate to finish with ${payload.after}`, () => {
        const lines = side.serve.logs().filter(({ commit }) => commit === payload.after);
        // The sweep may plan the commit before its delivery does.
        const own = lines.filter(
          ({ message, delivery }) => message !== 'planned' || !`${delivery}`.startsWith('sweep'),
        );
        const logged = new Set(own.map(({ message, app = '' }) => `${message} ${app}`));
        return awaited.every((text) => logged.has(text));
      });
    },
    idle,
    startSweep,
    sweep: async () => (await startSweep())().then(idle),
    caches: () => cachesIn(store),
    stop: () => table.close().finally(side.stop),
  };
}
