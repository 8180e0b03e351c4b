import { LRUCache } from 'lru-cache';
import type { Place } from './place.js';

/** One directory's part of a fingerprint: runs of its files that are not ignored, and its directories between them. */
export interface Summary {
  parts: (string | Place)[];
  /** Ignored ones too. */
  hasFiles: boolean;
}

/** What fingerprints have worked out from trees, by object id, so that a push costs the directories that it changes. */
export interface Learnt {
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

export function nothingLearnt(): Learnt {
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
