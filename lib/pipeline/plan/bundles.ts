import type { RefRead } from './read-ref.js';

export function candidatesOf({ refState }: RefRead): ReadonlySet<string> {
  return refState.kind === 'believed' ? refState.candidates : new Set();
}

/**
 * Parts the refs so that each candidate has all its sources in one bundle, since those move in one write.
 * A bundle is claimed, planned and let go by itself, so a ref with much to do keeps no other claimed.
 */
export function bundlesOf(reads: RefRead[]): RefRead[][] {
  if (reads.length === 1) return [reads];
  const bundles = new Map(reads.map((read) => [read.ref, [read]]));
  for (const read of reads) {
    const candidates = candidatesOf(read);
    if (candidates.size === 0) continue;
    for (const { uid, sources } of read.followers.apps) {
      for (const { ref } of candidates.has(uid) ? sources : []) {
        const [own = [], other] = [bundles.get(read.ref), bundles.get(ref)];
        if (!other || other === own) continue;
        own.push(...other);
        for (const joined of other) bundles.set(joined.ref, own);
      }
    }
  }
  return [...new Set(bundles.values())];
}
