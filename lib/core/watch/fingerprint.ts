import { createHash } from 'node:crypto';

/** Which files of a repository count for a source. */
export interface Watch {
  paths: string[];
  ignore: string[];
}

export interface Fingerprint {
  digest: string;
  /** The paths match no file, so this is the fingerprint of the whole repository. */
  ungated: boolean;
}

/** A watched file, or a wholly watched directory, whose object id stands for all that is in it. */
export type Watched = [path: string, mode: string, sha: string];

/** Some that follow each other by path, as `WatchedDigest` takes them. */
export function runOf(watched: Watched[]): string {
  return JSON.stringify(watched).slice(1, -1);
}

/** The `digest` of all that is watched, sorted by path, without holding that list. It is stored, so it must not change. */
export class WatchedDigest {
  readonly #hash = createHash('sha256').update('[');
  #separator = '';

  add(run: string): void {
    if (run === '') return;
    this.#hash.update(this.#separator + run);
    this.#separator = ',';
  }

  end(): string {
    return this.#hash.update(']').digest('hex').slice(0, 32);
  }
}
