import { clipped } from '../util/clipped.js';
import type { NotExpanded } from './expansion.js';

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
