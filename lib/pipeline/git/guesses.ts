import { LRUCache } from 'lru-cache';
import { NotFoundError, UnavailableError } from '../../core/errors.js';
import type { TreeEntry } from '../../core/git/objects.js';
import type { GitHost } from '../../core/ports.js';
import { memoize } from '../../core/util/memoize.js';

/** Asks for a directory by its path, which needs no listing of its parent. Nothing depends on the answer. */
export type Guess = (repo: string, commit: string, path: string, whole: boolean) => Promise<void>;

/** A directory can be new or deleted. After this many, the host is taken not to know paths. */
const MISSES_IN_A_ROW = 20;
const MISSES_KEPT_MS = 60 * 60 * 1000;

export function guesserOf(git: GitHost, keep: (repo: string, entries: TreeEntry[]) => void): Guess {
  const asked = new LRUCache<string, Promise<void>>({ max: 1000 });
  const misses = new LRUCache<string, number>({ max: 1000, ttl: MISSES_KEPT_MS });

  return (repo, commit, path, whole) =>
    memoize<string, Promise<void>>(asked, `${repo} ${commit} ${path}`, async () => {
      if ((misses.get(repo) ?? 0) >= MISSES_IN_A_ROW) return;
      const listing = await git.treeAt?.(repo, commit, path, whole).catch((error: unknown) => {
        if (!(error instanceof NotFoundError || error instanceof UnavailableError)) throw error;
      });
      misses.set(repo, listing ? 0 : (misses.get(repo) ?? 0) + 1);
      if (listing && !listing.truncated && listing.entries.length > 0) keep(repo, listing.entries);
    });
}
