import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../core/errors.js';
import type { Log } from '../../core/ports.js';
import { PAUSE_ID, type Store } from '../../pipeline/store/store.js';

const WATCH_MS = 500;
const FIRST_RETRY_MS = 5000;
const LONGEST_RETRY_MS = 60_000;

/** Sweeps until `signal` ends it: on schedule, sooner after a failure, and at once when an operator resumes something. */
export async function sweepRepeatedly(
  store: Store,
  log: Log,
  intervalMs: number,
  signal: AbortSignal,
  sweep: () => Promise<void>,
): Promise<void> {
  let failures = 0;
  while (!signal.aborted) {
    const startedAt = Date.now();
    let pauseMs = intervalMs;
    const controls = await readControls(store);
    try {
      await sweep();
      failures = 0;
    } catch (error) {
      pauseMs = Math.min(intervalMs, FIRST_RETRY_MS * 2 ** failures++, LONGEST_RETRY_MS);
      log.error('the sweep failed; trying again', { cause: messageOf(error) });
    }
    // A sweep that outlasts its interval must still leave the process time for pushes.
    const due = Math.max(startedAt + pauseMs, Date.now() + Math.min(pauseMs, Date.now() - startedAt));
    while (!signal.aborted && Date.now() < due && (await readControls(store)) === controls) {
      await sleep(Math.min(WATCH_MS, due - Date.now()), undefined, { signal }).catch(() => undefined);
    }
  }
}

/** Commands such as `pathgate resume` reach this process only through the table. */
async function readControls({ control, rolloutStates }: Store): Promise<string> {
  try {
    const resumed = (await rolloutStates.all()).map(({ value }) => value?.resumedAt ?? 0);
    return `${(await control.get(PAUSE_ID)).version} ${Math.max(0, ...resumed)}`;
  } catch {
    // This differs from any reading, so a sweep starts, and it reports the cause.
    return 'unreadable';
  }
}
