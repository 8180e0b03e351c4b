// A cause goes into a pull request's comment, while a live set may hold passwords. So a cause says where the fault is,
// by the names of fields, parameters, files and Applications, and by line and column. It never quotes text or a value.

import { NotExpandable } from './errors.js';

/** A name in quotes. A mistake can put any text where a name belongs, so anything else is withheld. */
export function named(name: string): string {
  return /^[\p{L}\p{Nd}_./[\]-]{0,253}$/u.test(name) ? `"${name}"` : '"…"';
}

export function keyPlace(place: string, key: string): string {
  return /^\w{1,63}$/.test(key) ? `${place}.${key}` : `${place}[${named(key)}]`;
}

/** Where the reader of a template is. */
export class Cursor {
  at = 0;
  readonly #text: string;

  constructor(text: string) {
    this.#text = text;
  }

  /** Adds the line and the column to the cause of whatever `work` cannot expand. */
  following<Result>(work: () => Result): Result {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof NotExpandable)) throw error;
      const lines = this.#text.slice(0, this.at).split('\n');
      throw error.placed(`at line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}`);
    }
  }
}
