import { LRUCache } from 'lru-cache';
import { LimitError, mayWorkInParts } from '../../common/errors.js';
import type { GitHost } from '../../git/host.js';
import type { TreeListing } from '../../git/objects.js';

export interface Lister {
  /**
   * A complete listing of a directory: with `whole`, of all that is under it if the host can, and else of one level.
   */
  list(repo: string, sha: string, path: string, whole: boolean): Promise<TreeListing>;
  /** Whether it is known that the host cannot. */
  isTooLarge(repo: string, path: string): Promise<boolean>;
}

const FAILURE_KEPT_MS = 60 * 60 * 1000;
/** One failure may be down to that directory's size. With these, the repository is read level by level. */
const FAILURES_IN_A_ROW = 2;

export function listerOf(git: GitHost): Lister {
  /** Directories whose recursive listing the host has cut short, or failed to make. */
  const tooLarge = new LRUCache<string, true>({ max: 1000 });
  const failures = new LRUCache<string, number>({ max: 1000, ttl: FAILURE_KEPT_MS });

  async function level(repo: string, sha: string, path: string): Promise<TreeListing> {
    const listing = await git.tree(repo, sha, false);
    if (listing.truncated) throw new LimitError(`the directory /${path} has more entries than GitHub lists; split it`);
    return listing;
  }

  async function isTooLarge(repo: string, path: string): Promise<boolean> {
    if (tooLarge.has(`${repo}/${path}`) || (failures.get(repo) ?? 0) >= FAILURES_IN_A_ROW) return true;
    return path === '' && (await git.cutTrees?.has(repo)) === true;
  }

  async function list(repo: string, sha: string, path: string, whole: boolean): Promise<TreeListing> {
    const place = `${repo}/${path}`;
    if (!whole || (await isTooLarge(repo, path))) return level(repo, sha, path);
    const listing = await git.tree(repo, sha, true).catch((error: unknown) => {
      if (!mayWorkInParts(error)) throw error;
    });
    if (listing) {
      failures.delete(repo);
      if (!listing.truncated) return listing;
      if (path === '' && !tooLarge.has(place)) git.cutTrees?.add(repo);
      tooLarge.set(place, true);
      return level(repo, sha, path);
    }
    // If this fails too, the host is away, which says nothing about the directory.
    const single = await level(repo, sha, path);
    tooLarge.set(place, true, { ttl: FAILURE_KEPT_MS });
    failures.set(repo, (failures.get(repo) ?? 0) + 1);
    return single;
  }

  return { list, isTooLarge };
}
