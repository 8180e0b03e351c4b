// How a credential's limits are shared, so that pushes come first.

/** What is known of one credential's limits. */
export interface Allowance {
  /** Calls an hour, and how many are left of them. */
  limit: number;
  remaining: number;
  /** What all processes have spent in the last minute. GitHub charges 1 point for a read, and 5 for a write. */
  points: number;
}

export type Work = keyof typeof SHARES;

/**
 * Each kind of work stops once a minute's `points` are spent, by anyone, or only its `reserve` of the hourly limit is
 * left. GitHub allows 900 points. The rest is for the calls that each process has yet to report.
 */
const SHARES = {
  pushes: { points: 700, reserve: undefined },
  sweep: { points: 550, reserve: 0.2 },
  /** Files that no push needs: the first pass of `auto`, and the look at comments. */
  files: { points: 550, reserve: 0.25 },
  /** It goes on a little longer than previews, so that the comment can say that there is none. */
  comments: { points: 500, reserve: 0.25 },
  previews: { points: 450, reserve: 0.3 },
};

/** The limit of which this work has spent its share, if any. */
export function spentBy(work: Work, allowance: Allowance | undefined): 'hourly' | "minute's" | undefined {
  if (!allowance) return undefined;
  const { points, reserve } = SHARES[work];
  if (reserve !== undefined && allowance.remaining <= allowance.limit * reserve) return 'hourly';
  return allowance.points >= points ? "minute's" : undefined;
}
