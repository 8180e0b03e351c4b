// Plan's work that no push depends on stops between two steps once its share of GitHub's limits is spent.

import pLimit from 'p-limit';
import { UnavailableError, UnreadError } from '../../common/errors.js';
import { spentBy } from '../../git/shares.js';
import type { Pace } from '../../watch/trees/downloads.js';
import { isOutOfTime, type PlanContext } from '../context.js';
import { isCurrent, RESERVE_LASTS_MS } from '../table/store.js';

/** The first pass reads every `auto` source once. This is one run's part of it. Both throw `UnreadError` at its end. */
export interface FirstPass {
  /** Stands before each source. */
  take(): void;
  pace: Pace;
}

const STILL_TO_READ = 'Its files are still to be read: the first pass keeps within the rate limit of GitHub.';
/** Half of what the host takes at once, so that a push does not queue behind the first pass. */
const CALLS_AT_ONCE = 8;

/** Whether files that no push needs may be read. */
export function hasSpareCalls({ git }: PlanContext, repo: string): boolean {
  return !spentBy('files', git.allowance?.(repo));
}

export function firstPassOf(context: PlanContext, repo: string): FirstPass {
  const limit = pLimit(CALLS_AT_ONCE);
  let left = context.firstPassSources;

  function check(): void {
    if (!hasSpareCalls(context, repo) || isOutOfTime(context)) throw new UnreadError(STILL_TO_READ);
  }
  return {
    take() {
      if (left-- <= 0) throw new UnreadError(STILL_TO_READ);
      check();
    },
    pace: (call) =>
      limit(() => {
        check();
        return call().catch((error: unknown) => {
          throw error instanceof UnavailableError ? new UnreadError(error.message) : error;
        });
      }),
  };
}

/** Whether a run must stop calling GitHub. Only a background run, which has no `group`, ever must. */
export function isDownToReserve({ git, keepsReserve }: PlanContext, repo: string, group: string | undefined): boolean {
  return keepsReserve && group === undefined && spentBy('sweep', git.allowance?.(repo)) !== undefined;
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
