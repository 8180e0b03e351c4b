// Every call that leaves the process goes through `inTime`, and so ends before its Lambda function does.
// A process has one invocation at a time, so the deadline is the process's own. `serve` and the commands have none.

import { setTimeout as sleep } from 'node:timers/promises';
import { OutOfTimeError } from './errors.js';

/** Calls for `work` end first. Those to the table and the queues go on, for `saving` what is done and what is left. */
export type Purpose = 'work' | 'saving';

/** The time that is kept free at the end of an invocation: this share of it, and at most this long. */
const RESERVES: Record<Purpose, { share: number; mostMs: number }> = {
  work: { share: 1 / 8, mostMs: 15_000 },
  saving: { share: 1 / 32, mostMs: 2000 },
};

let invocation: { startedAt: number; ms: number } | undefined;

/** Runs one invocation, which is killed after `ms`. */
export async function withDeadline<T>(ms: number, work: () => Promise<T>): Promise<T> {
  invocation = { startedAt: Date.now(), ms };
  try {
    return await work();
  } finally {
    invocation = undefined;
  }
}

function msLeft(purpose: Purpose): number {
  if (!invocation) return Number.POSITIVE_INFINITY;
  const { share, mostMs } = RESERVES[purpose];
  return invocation.startedAt + invocation.ms - Math.min(invocation.ms * share, mostMs) - Date.now();
}

/**
 * Makes a call, and aborts its signal after `timeoutMs`, for which the call has its own words. If the deadline comes
 * first it throws `OutOfTimeError`, without waiting for the call, so that no service is blamed.
 */
export function inTime<T>(
  timeoutMs: number,
  call: (signal: AbortSignal) => Promise<T>,
  purpose: Purpose = 'work',
): Promise<T> {
  const left = msLeft(purpose);
  if (left <= 0) return Promise.reject(new OutOfTimeError());
  const ending = new AbortController();
  let timer: NodeJS.Timeout;
  return new Promise<T>((resolve, reject) => {
    function end(): void {
      if (left < timeoutMs) reject(new OutOfTimeError());
      ending.abort(new Error(`no answer in ${timeoutMs / 1000} s`));
    }
    timer = setTimeout(end, Math.min(left, timeoutMs));
    call(ending.signal).then(resolve, reject);
  }).finally(() => clearTimeout(timer));
}

/** A wait before a call. It throws at once if that call would come too late. */
export async function pause(ms: number, purpose: Purpose = 'work'): Promise<void> {
  if (ms >= msLeft(purpose)) throw new OutOfTimeError();
  await sleep(ms);
}
