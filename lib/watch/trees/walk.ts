// What all walks over Git's trees share: their limits, and what they remember.

import { setImmediate } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { memoize } from '../../common/collections.js';
import { LimitError } from '../../common/errors.js';
import { LIMITS } from '../../common/limits.js';
import type { TreeEntry } from '../../git/objects.js';
import { childOf } from '../inputs/repo-path.js';
import type { Segment } from '../paths.js';
import { nameIndex } from '../watchers.js';

export type Node = Omit<TreeEntry, 'path'>;
export type Directory = ReadonlyMap<string, Node>;

export interface Place {
  path: string;
  node: Node;
}

export function rootOf(commit: string): Place {
  return { path: '', node: { mode: '040000', type: 'tree', sha: commit } };
}

/** Takes the entries that a walk is about to go through, in the directory `dir`. */
export type Spend = (entries: number, dir: string) => Promise<void>;

/** A few milliseconds' work, after which the event loop may run. */
export const ENTRIES_BETWEEN_PAUSES = 2000;

/** Counts a walk's work. A few small trees can name each other so often that a walk would never end. */
export function budget(): Spend {
  let spent = 0;
  const pause = pauses();
  return async (entries, dir) => {
    spent += entries;
    if (spent > LIMITS.treeEntries) throw new LimitError(`the watched paths hold over ${LIMITS.treeEntries} entries`);
    checkDepth(dir);
    await pause(entries);
  };
}

export function checkDepth(dir: string): void {
  if (dir.length > LIMITS.treeDepth && dir.split('/').length > LIMITS.treeDepth) {
    throw new LimitError(`directories are nested over ${LIMITS.treeDepth} deep under /${dir.slice(0, 80)}`);
  }
}

/** A walk over cached trees never waits, and would keep deliveries from being answered. */
export function pauses(): (entries: number) => Promise<void> | undefined {
  let sincePause = 0;
  return (entries) => {
    sincePause += entries;
    if (sincePause < ENTRIES_BETWEEN_PAUSES) return undefined;
    sincePause = 0;
    return setImmediate();
  };
}

/** A directory with its entries. */
export interface Listed {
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
  readonly #all: Listed[];
  #searched = 0;
  #holders: Map<string, Listed[]> | undefined;
  #names: ((segment: Segment) => string[]) | undefined;

  constructor(all: Listed[], submodules: Place[] = []) {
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
      for (const listed of this.#all)
        for (const name of segment.isPattern ? listed.directory.keys() : [segment.text])
          if (segment.mayTake(name)) yield* entryIn(listed, name);
      return;
    }
    this.#holders ??= holdersOf(this.#all);
    if (segment.isPattern) this.#names ??= nameIndex(this.#holders.keys());
    for (const name of (segment.isPattern && this.#names?.(segment)) || [segment.text])
      for (const listed of this.#holders.get(name) ?? []) yield* entryIn(listed, name);
  }
}

function entryIn({ path, directory }: Listed, name: string): Place[] {
  const node = directory.get(name);
  return node ? [{ path: childOf(path, name), node }] : [];
}

function holdersOf(all: Listed[]): Map<string, Listed[]> {
  const holders = new Map<string, Listed[]>();
  for (const listed of all) for (const name of listed.directory.keys()) memoize(holders, name, () => []).push(listed);
  return holders;
}

/** One directory's part of a fingerprint: runs of its files that are not ignored, and its directories between them. */
export interface Summary {
  parts: (string | Place)[];
  /** Ignored ones too. */
  hasFiles: boolean;
}

/** What fingerprints have worked out from trees, by object id, so that a push costs the directories that it changes. */
export interface FingerprintCaches {
  /** The entries under a tree. */
  counts: LRUCache<string, number>;
  summaries: LRUCache<string, Summary>;
  /** Of a whole commit. */
  digests: LRUCache<string, string>;
}

const CACHED_COUNTS = 100_000;
const CACHED_DIGESTS = 2000;
const SUMMARY_BYTES = 48_000_000;
const OBJECT_BYTES = 150;

export function newFingerprintCaches(): FingerprintCaches {
  return {
    counts: new LRUCache({ maxSize: CACHED_COUNTS, sizeCalculation: () => 1 }),
    summaries: new LRUCache({
      maxSize: SUMMARY_BYTES,
      sizeCalculation: ({ parts }, key) =>
        parts.reduce<number>(
          (sum, part) => sum + (typeof part === 'string' ? part.length : OBJECT_BYTES + part.path.length),
          OBJECT_BYTES + key.length,
        ),
    }),
    digests: new LRUCache({ max: CACHED_DIGESTS }),
  };
}
