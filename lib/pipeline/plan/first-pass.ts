import { UnavailableError, UnreadError } from '../../core/errors.js';
import type { Cursor } from '../../core/watch/cursor.js';
import { FIRST_PASS, type InferredPaths } from '../../core/watch/inferred.js';
import { isOutOfTime, type PlanContext } from '../context.js';
import type { Pace } from '../git/blobs.js';

/** One run's share of reading `auto` sources for the first time. */
export interface FirstPass {
  /** Throws `UnreadError` once the share is spent. */
  check(): void;
  pace: Pace;
  /** The calls that were answered. */
  spent(): number;
  /** Few sources are left, and the allowance should last for them. */
  endsSoon: boolean;
}

/** Why most sources wait. The log counts these, and names the others. */
export const IN_LINE = 'Its files are still to be read: the first pass keeps within the rate limit of GitHub.';

/** How many calls may go to work that no deployment depends on. */
export function spareCalls({ git }: PlanContext, repo: string): number {
  const allowance = git.allowance?.(repo);
  return allowance ? Math.floor(allowance.remaining - allowance.limit * FIRST_PASS.reserve) : Number.POSITIVE_INFINITY;
}

interface OfRef {
  cursor: Cursor;
  inferred: InferredPaths;
  followers: { inferring: ReadonlySet<string> };
}

export function firstPassOf(context: PlanContext, repo: string, refs: OfRef[]): FirstPass {
  const rests = refs.some(({ cursor }) => context.clock.now() < (cursor.resumeAt ?? 0));
  const left = refs.reduce(
    (sum, { followers, inferred }) => sum + followers.inferring.size - inferred.apps.size + inferred.unread.length,
    0,
  );
  const endsSoon = left <= Math.min(FIRST_PASS.fewLeft, spareCalls(context, repo));
  const share = rests ? 0 : Math.min(context.firstPassCalls, spareCalls(context, repo));
  let [asked, spent] = [0, 0];
  const paidFor = new Set<string>();

  function check(): void {
    if (asked >= share || spareCalls(context, repo) <= 0 || isOutOfTime(context)) throw new UnreadError(IN_LINE);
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
  return { check, pace, endsSoon, spent: () => spent };
}
