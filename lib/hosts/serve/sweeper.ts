// The schedule of sweeps in `serve`.

import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../common/errors.js';
import type { Log } from '../../common/ports.js';
import { type GuardAccess, readGuard } from '../../gate/guard/settings.js';

const POLL_MS = 1000;
const FIRST_RETRY_MS = 5000;
const LONGEST_RETRY_MS = 60_000;

/** Sweeps until `signal` ends it: on schedule, sooner after a failure, and at once after a person's command. */
export async function sweepRepeatedly(
  access: GuardAccess,
  log: Log,
  intervalMs: number,
  signal: AbortSignal,
  sweep: () => Promise<void>,
): Promise<void> {
  let failures = 0;
  while (!signal.aborted) {
    const startedAt = Date.now();
    let restMs = intervalMs;
    const seen = await lastSteered(access);
    try {
      await sweep();
      failures = 0;
    } catch (error) {
      restMs = Math.min(intervalMs, FIRST_RETRY_MS * 2 ** failures++, LONGEST_RETRY_MS);
      log.error('the sweep failed; trying again', { cause: messageOf(error) });
    }
    // A sweep that outlasts its interval must still leave the process time for pushes.
    const due = Math.max(startedAt + restMs, Date.now() + Math.min(restMs, Date.now() - startedAt));
    while (!signal.aborted && Date.now() < due) {
      await sleep(Math.min(POLL_MS, due - Date.now()), undefined, { signal }).catch(() => undefined);
      if (Date.now() < due && ((await lastSteered(access)) ?? seen) !== seen) break;
    }
  }
}

/** Changes with each `install`, `unhold` or `resume`, which write only to the cluster. Undefined while that is away. */
function lastSteered(access: GuardAccess): Promise<string | undefined> {
  return readGuard(access).then(
    (guard) => `${guard?.metadata.uid} ${guard?.spec.steeredAt}`,
    () => undefined,
  );
}
