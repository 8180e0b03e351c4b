import { LimitError } from '../../common/errors.js';
import { LIMITS } from '../../common/limits.js';

// One budget bounds all the work of reading a source. It counts steps, not time, and counts work that a cache or another
// source has done already. So every process finds the same, and a source never flaps between two ways of watching.

/** What work costs. A step takes about 100 ns. Parsing and matching add a few steps for each character. */
export const STEPS = {
  /** Asking what is at a path. */
  lookup: 40,
  /** Each name in a directory that is listed. */
  listing: 2,
  /** Noting an input, a gap or something more to read, with all that is later done for it. */
  note: 150,
  /** Mostly a call to GitHub, so a source can cause only so many. */
  open: 1000,
} as const;

export type Spend = (steps: number) => void;

/** For one of Go's own globs, whose stars can try every place in a name. */
export function matchSteps(pattern: string, name: string): number {
  return 2 + (pattern.length * name.length) / 32;
}

export class BudgetSpent extends LimitError {
  constructor() {
    const limit = LIMITS.readingSteps.toLocaleString('en-US');
    super(`its files and patterns are too many or too large, and take over the limit of ${limit} steps`);
  }
}

export class Budget {
  readonly limit: number;
  #own = 0;
  #total = 0;
  readonly #shared = new Set<Budget>();

  constructor(limit: number = LIMITS.readingSteps) {
    this.limit = limit;
  }

  get total(): number {
    return this.#total;
  }

  get isSpent(): boolean {
    return this.#total > this.limit;
  }

  /** For work that is done. The next `spend` stops the reader if this was too much. */
  add(steps: number): void {
    this.#own += steps;
    this.#total += steps;
  }

  /** For work that is about to be done. */
  readonly spend: Spend = (steps) => {
    this.add(steps);
    if (this.isSpent) throw new BudgetSpent();
  };

  /** Adds finished work that had a budget of its own, since several sources share it. Each piece counts once. */
  share(work: Budget): void {
    for (const piece of [work, ...work.#shared]) {
      if (!this.#shared.has(piece)) this.#total += piece.#own;
      this.#shared.add(piece);
    }
  }
}
