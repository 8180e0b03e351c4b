import { LimitError } from '../errors.js';
import { LIMITS } from '../limits.js';
import type { FileKind } from './snapshot.js';

/** What discovery wants to know of a file. The result is shared, so it must not be changed. */
export interface Parser<Result> {
  /** Results are stored under this and the file's object id, so a parser that changes needs a new name. */
  name: string;
  parse(text: string): Result;
  /** False for a result that may hold a secret. Otherwise it must survive JSON. */
  mayStore?(result: Result): boolean;
}

/** The target of a symlink, or a short list of names. */
export const TEXT: Parser<string> = { name: 'text/1', parse: String };

/** One repository at one moment. Symlinks are not followed. */
export interface Files {
  kindOf(path: string): Promise<FileKind | 'directory' | undefined>;
  /** Sorted. */
  namesIn(dir: string): Promise<string[]>;
  parsed<Result>(path: string, parser: Parser<Result>): Promise<Result>;
  /** How many files lie under a directory, where that costs nothing. */
  countIn?(dir: string): number;
}

export function oversized(path: string): LimitError {
  return new LimitError(`${path} is over the limit of ${LIMITS.inputBytes / 1024 / 1024} MiB`);
}
