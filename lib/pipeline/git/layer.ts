import { childOf } from '../../core/inputs/repo-path.js';
import { memoize } from '../../core/util/memoize.js';
import { nameIndex } from '../../core/watch/name-index.js';
import type { Segment } from '../../core/watch/segments.js';
import type { Directory, Place } from './place.js';

export interface Opened {
  path: string;
  directory: Directory;
}

/** The directories that the first segments of a pattern lead to. All patterns that start so share it. */
export class Layer {
  /** By the text of the next segment. */
  readonly next = new Map<string, Promise<Layer>>();
  /** How many directories it has, and how many entries they have together. */
  readonly width: number;
  readonly size: number;
  /** Those that the last segment met beside the directories. */
  readonly submodules: Place[];
  readonly #all: Opened[];
  #searched = 0;
  #holders: Map<string, Opened[]> | undefined;
  #names: ((segment: Segment) => string[]) | undefined;

  constructor(all: Opened[], submodules: Place[] = []) {
    this.#all = all;
    this.submodules = submodules;
    this.width = all.length;
    this.size = all.reduce((sum, { directory }) => sum + directory.size, 0);
  }

  /** The entries whose names the segment may take. */
  *select(segment: Segment): Generator<Place> {
    // An index pays once searching has cost as much as making one. A push that concerns a few never gets there.
    const isIndexed = this.#searched > 2 * this.size && (segment.isPattern || this.width > 1);
    if (!isIndexed) {
      this.#searched += segment.isPattern ? this.size : this.width;
      for (const opened of this.#all)
        for (const name of segment.isPattern ? opened.directory.keys() : [segment.text])
          if (segment.mayTake(name)) yield* entryIn(opened, name);
      return;
    }
    this.#holders ??= holdersOf(this.#all);
    if (segment.isPattern) this.#names ??= nameIndex(this.#holders.keys());
    for (const name of (segment.isPattern && this.#names?.(segment)) || [segment.text])
      for (const opened of this.#holders.get(name) ?? []) yield* entryIn(opened, name);
  }
}

function entryIn({ path, directory }: Opened, name: string): Place[] {
  const node = directory.get(name);
  return node ? [{ path: childOf(path, name), node }] : [];
}

function holdersOf(all: Opened[]): Map<string, Opened[]> {
  const holders = new Map<string, Opened[]>();
  for (const opened of all) for (const name of opened.directory.keys()) memoize(holders, name, () => []).push(opened);
  return holders;
}
