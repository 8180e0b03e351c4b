import { digest } from '../util/digest.js';
import { isPattern } from './paths.js';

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

export function digestOfWatched(watched: Watched[]): string {
  return digest(watched.toSorted(([a], [b]) => (a < b ? -1 : 1)));
}

/** Whether the item takes in everything under `dir`. A pattern that matches a directory's name does not. */
export function coversDirectory(item: string, dir: string): boolean {
  return item === '' || `${dir}/`.startsWith(item.endsWith('/') ? item : `${item}/`);
}

/** The only names worth looking at in the directory `prefix`, or undefined if any may be. This keeps a fleet linear. */
export function namesToVisit(items: string[], prefix: string): string[] | undefined {
  const names = new Set<string>();
  for (const item of items) {
    const [name] = item.startsWith(prefix) ? item.slice(prefix.length).split('/', 1) : [];
    if (!name || isPattern(name)) return undefined;
    names.add(name);
  }
  return [...names];
}
