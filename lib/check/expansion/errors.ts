import { LimitError } from '../../common/errors.js';
import { LIMITS } from '../../common/limits.js';
import { clipped } from '../../common/text.js';
import type { NotExpanded } from './expand.js';
import type { Value } from './value.js';

/** Ends the work on one generator or one Application. `expandSet` turns it into an item of `notExpanded`. */
export class NotExpandable extends Error {
  override name = 'NotExpandable';
  readonly why: NotExpanded['why'];

  constructor(why: NotExpanded['why'], cause: string) {
    super(clipped(cause));
    this.why = why;
  }
}

/** The controller fails here too. */
export function invalid(cause: string): never {
  throw new NotExpandable('invalid', cause);
}

/** `form` is a noun, such as `the function "now"`. */
export function unsupported(form: string): never {
  throw new NotExpandable('unsupported', `pathgate does not expand ${form}`);
}

/** Adds the place to the cause of whatever `work` cannot expand. */
export function within<Result>(place: () => string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw error instanceof NotExpandable ? new NotExpandable(error.why, `${error.message}, in ${place()}`) : error;
  }
}

/** Users' text in a cause: short, and on one line. */
export function quoted(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text);
}

const CHARACTERS_PER_STEP = 4;

/** Making an error is slow, which counts where the work goes on after it. */
export const STEPS_PER_ERROR = 400;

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

/** Counts the work for one set. Loops and matrices multiply, so limits on single sizes would not bound the time. */
export class Budget {
  #spent = 0;

  spend(steps: number): void {
    this.#spent += steps;
    if (this.#spent > LIMITS.expansionSteps) checkLimit('expansionSteps', this.#spent);
  }

  spendOnText(text: string): void {
    checkLimit('templateLength', text.length);
    this.spend(1 + text.length / CHARACTERS_PER_STEP);
  }

  /** Measures a value as it would be written out and indented, which is far more than it holds if its parts repeat. */
  spendOn(value: Value): void {
    if (typeof value === 'string') {
      this.spendOnText(value);
      return;
    }
    let size = 0;
    const measure = (part: Value, depth: number): void => {
      const length = typeof part === 'string' ? part.length : 0;
      size += 1 + depth + length;
      this.spend(1 + length / CHARACTERS_PER_STEP);
      if (typeof part !== 'object' && length === 0) return;
      checkLimit('templateLength', size);
      checkLimit('templateDepth', depth);
      if (Array.isArray(part)) for (const item of part) measure(item, depth + 1);
      else if (part instanceof Map) for (const entry of part) for (const item of entry) measure(item, depth + 1);
    };
    measure(value, 0);
  }
}
