import { UnavailableError } from '../../core/errors.js';
import type { Allowances } from './allowances.js';

/** What work that no deployment depends on may take of GitHub's limits. */
export interface Share {
  /** A wait that GitHub asks of this work is kept under this name, and stops no other. */
  name: string;
  /** The part of the hourly allowance that it leaves alone. */
  reserve: number;
  callsAMinute: number;
}

const MINUTE_MS = 60_000;

/** Call it before each request. It throws `UnavailableError` once the share is spent. */
export function shareKeeper({ reserve, callsAMinute }: Share, left: Allowances): (repo: string) => void {
  let minute = { until: 0, calls: 0 };
  return (repo) => {
    const now = Date.now();
    const allowance = left.of(repo);
    if (allowance && allowance.remaining <= allowance.limit * reserve) throw spent('hourly', allowance.until - now);
    if (now >= minute.until) minute = { until: now + MINUTE_MS, calls: 0 };
    if (++minute.calls > callsAMinute) throw spent("minute's", minute.until - now);
  };
}

function spent(period: string, waitMs: number): UnavailableError {
  const retryAfterSeconds = Math.ceil(waitMs / 1000);
  const message = `The rest of GitHub's ${period} allowance is kept for deployments; calls resume in ${retryAfterSeconds} s.`;
  return new UnavailableError(message, { retryAfterSeconds });
}
