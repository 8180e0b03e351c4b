import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../core/errors.js';
import type { Log } from '../../core/ports.js';
import type { SweepContext } from '../../pipeline/context.js';
import { PAUSE_ID, type Store } from '../../pipeline/store/store.js';
import { sweep } from '../../pipeline/sweep/sweep.js';

const WATCH_MS = 500;
const RETRY_MS = 5000;

/** Sweeps until `signal` ends it: on schedule, sooner after a failure, and at once when an operator resumes something. */
export async function sweepRepeatedly(
  context: SweepContext,
  log: Log,
  intervalMs: number,
  signal: AbortSignal,
  afterSweep: () => Promise<void>,
): Promise<void> {
  while (!signal.aborted) {
    const startedAt = Date.now();
    let pauseMs = intervalMs;
    const controls = await readControls(context.store);
    try {
      await sweep(context);
      await afterSweep();
    } catch (error) {
      pauseMs = Math.min(intervalMs, RETRY_MS);
      log.error('the sweep failed; trying again', { cause: messageOf(error) });
    }
    // A sweep that outlasts its interval must still leave the process time for pushes.
    const due = Math.max(startedAt + pauseMs, Date.now() + Math.min(pauseMs, Date.now() - startedAt));
    while (!signal.aborted && Date.now() < due && (await readControls(context.store)) === controls) {
      await sleep(Math.min(WATCH_MS, due - Date.now()), undefined, { signal }).catch(() => undefined);
    }
  }
}

/** Commands such as `pathgate resume` reach this process only through the table. */
async function readControls({ control, rolloutStates }: Store): Promise<string> {
  const resumed = (await rolloutStates.all()).map(({ value }) => value?.resumedAt ?? 0);
  return `${(await control.get(PAUSE_ID)).version} ${Math.max(0, ...resumed)}`;
}
