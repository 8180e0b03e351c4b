import { clipped } from '../../common/text.js';

/** Something in an ApplicationSet for which no Application is given. */
export interface NotExpanded {
  /**
   * `outside`: only a cluster or another service can answer it. `unsupported`: pathgate does not know the form.
   * `no files`: its repository is not at hand. `invalid`: Argo CD's controller fails on it too.
   */
  why: 'outside' | 'unsupported' | 'no files' | 'invalid';
  /** A clause that names it, such as `the generator "clusters" needs a cluster`. */
  cause: string;
}

/**
 * Ends the work on one generator or one Application. `expandSet` turns it into an item of `notExpanded`.
 * Its cause must quote nothing: see places.ts.
 */
export class NotExpandable extends Error {
  override name = 'NotExpandable';
  readonly why: NotExpanded['why'];

  constructor(why: NotExpanded['why'], cause: string) {
    super(clipped(cause));
    this.why = why;
  }

  /** `where` is such as `in spec.templatePatch`. */
  placed(where: string): NotExpandable {
    return new NotExpandable(this.why, `${this.message}, ${where}`);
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
    return placing(place)(error);
  }
}

/** `within` for a promise's `catch`. */
export function placing(place: () => string): (error: unknown) => never {
  return (error) => {
    throw error instanceof NotExpandable ? error.placed(`in ${place()}`) : error;
  };
}
