import { LimitError } from '../../common/errors.js';
import { LIMITS } from '../../common/limits.js';
import { Budget as ReadingBudget } from '../../watch/inputs/budget.js';
import type { Value } from './value.js';

const CHARACTERS_PER_STEP = 4;

/** Making an error is slow, which counts where the work goes on after it. */
export const STEPS_PER_ERROR = 800;

const EXCESS = {
  generatedApplications: 'results',
  templateLength: 'characters in one template or value',
  templateDepth: 'levels of nesting',
  templateVariables: 'variables in one template',
  patternLength: 'characters in one pattern',
  generatorRevisions: 'repositories and revisions',
  expansionSteps: 'steps of work',
} as const;

export function checkLimit(limit: keyof typeof EXCESS, size: number): void {
  if (size <= LIMITS[limit]) return;
  throw new LimitError(`the set is past pathgate's limit of ${LIMITS[limit].toLocaleString('en-US')} ${EXCESS[limit]}`);
}

/**
 * Counts the work for one set. Loops and matrices multiply, so limits on single sizes would not bound the time.
 * A step is about 50 ns; fuzzing with test/fuzz/costly-sets.ts shows whether some work is charged too little.
 */
export class Budget {
  /** For following symlinks, of which one can pass thousands of directories. */
  readonly reading = new ReadingBudget();
  #spent = 0;

  spend(steps: number): void {
    this.#spent += steps;
    if (this.#spent > LIMITS.expansionSteps) checkLimit('expansionSteps', this.#spent);
  }

  /** Refuses work that cannot be interrupted, if at worst it would not fit. */
  expect(steps: number): void {
    checkLimit('expansionSteps', this.#spent + steps);
  }

  spendOnText(text: string): void {
    checkLimit('templateLength', text.length);
    this.spend(1 + text.length / CHARACTERS_PER_STEP);
  }

  /** `weight` is for work that is that many times slower than a walk through the value. */
  spendOn(value: Value, weight = 1): void {
    const before = this.#spent;
    this.#measure(value, 0);
    this.spend((weight - 1) * (this.#spent - before));
  }

  /** Gives a value's size as it would be written out and indented, which is far more than it holds if parts repeat. */
  #measure(value: Value, depth: number): number {
    checkLimit('templateDepth', depth);
    const length = typeof value === 'string' ? value.length : 0;
    let size = length + depth;
    this.spend(2 + length / CHARACTERS_PER_STEP);
    if (Array.isArray(value)) {
      for (const item of value) size += this.#measure(item, depth + 1);
    } else if (value instanceof Map) {
      this.spend(4 * value.size);
      for (const [key, item] of value) size += this.#measure(key, depth + 1) + this.#measure(item, depth + 1);
    }
    checkLimit('templateLength', size);
    return size;
  }
}
