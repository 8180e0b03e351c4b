// Sharing GitHub's hourly allowance, so that pushes always have some left.

import { UnavailableError, UnreadError } from '../../common/errors.js';
import { FIRST_PASS } from '../../watch/inferred.js';
import type { Pace } from '../../watch/trees/files.js';
import { isOutOfTime, type PlanContext } from '../context.js';
import type { Cursor } from '../table/cursor.js';
import { isCurrent, PUSH_RESERVE, RESERVE_LASTS_MS } from '../table/store.js';

/** The first pass reads every `auto` source once, which takes a call for each file. This is one run's share of it. */
export interface FirstPass {
  /** Throws `UnreadError` once the share is spent. */
  check(): void;
  pace: Pace;
  /** The calls that were answered. */
  spent(): number;
}

const STILL_TO_READ = 'Its files are still to be read: the first pass keeps within the rate limit of GitHub.';

/** How many calls may go to work that no deployment depends on. */
export function spareCalls({ git }: PlanContext, repo: string): number {
  const allowance = git.allowance?.(repo);
  return allowance ? Math.floor(allowance.remaining - allowance.limit * FIRST_PASS.reserve) : Number.POSITIVE_INFINITY;
}

export function firstPassOf(context: PlanContext, repo: string, refs: { cursor: Cursor }[]): FirstPass {
  const isResting = refs.some(({ cursor }) => context.clock.now() < (cursor.resumeAt ?? 0));
  const share = isResting ? 0 : Math.min(context.firstPassCalls, spareCalls(context, repo));
  let [asked, spent] = [0, 0];
  const paidFor = new Set<string>();

  function check(): void {
    if (asked >= share || spareCalls(context, repo) <= 0 || isOutOfTime(context)) throw new UnreadError(STILL_TO_READ);
  }
  async function pace<T>(sha: string, call: () => Promise<T>): Promise<T> {
    // Many sources wait for one base, and the caches make that one call.
    const isShared = paidFor.has(sha);
    if (!isShared) {
      check();
      asked++;
      paidFor.add(sha);
    }
    try {
      const answer = await call();
      if (!isShared) spent++;
      return answer;
    } catch (error) {
      paidFor.delete(sha);
      throw error instanceof UnavailableError ? new UnreadError(error.message) : error;
    }
  }
  return { check, pace, spent: () => spent };
}

/** Whether a run must stop calling GitHub. Only a background run, which has no `group`, ever must. */
export function isDownToReserve({ git, keepsReserve }: PlanContext, repo: string, group: string | undefined): boolean {
  const allowance = keepsReserve && group === undefined ? git.allowance?.(repo) : undefined;
  return allowance !== undefined && allowance.remaining <= allowance.limit * PUSH_RESERVE;
}

/** After the sweep's run: stores whether it had to stop, for `status` and the alarm. */
export async function noteReserve(context: PlanContext, repo: string): Promise<void> {
  const { store, git, clock, report } = context;
  const stored = await store.reserves.get(repo);
  if (!isDownToReserve(context, repo, undefined)) {
    if (stored.version > 0) await store.reserves.remove(stored);
    return;
  }
  const at = clock.now();
  if (isCurrent(stored.value, at)) return;
  const { limit = 0, remaining = 0 } = git.allowance?.(repo) ?? {};
  await store.reserves.replace(stored, { v: 1, at, limit }, Math.ceil((at + RESERVE_LASTS_MS) / 1000));
  await report({ event: 'down to reserve', repo, limit, remaining });
}
