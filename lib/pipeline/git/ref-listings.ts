import { LRUCache } from 'lru-cache';
import { mayWorkInParts, messageOf, UnavailableError } from '../../core/errors.js';
import { type RefList, refListOf } from '../../core/git/ref-list.js';
import type { GitHost } from '../../core/ports.js';
import { memoize } from '../../core/util/memoize.js';
import { commonPrefix, startingWith } from '../../core/util/sorted.js';

/** Lists one repository's refs for one look, in as few calls as the host allows. */
export interface RefListings {
  /** A listing that holds every ref whose full name starts with `prefix`. */
  covering(prefix: string): Promise<RefList>;
  /** Whether that listing also serves others, so that asking it costs no call. */
  isShared(prefix: string): boolean;
}

/** Up to here, each is asked for by itself: a listing of them all may be far larger. */
const FEW = 3;
/** In one namespace. After these the host is taken to be away. */
const FAILURES_IN_A_ROW = 3;
const FAILURE_KEPT_MS = 60 * 60 * 1000;

/** Listings that failed while a narrower one worked. */
const tooLargeByHost = new WeakMap<GitHost, LRUCache<string, true>>();

/** `refs/heads/`, `refs/tags/`, `refs/pull/` and the like. Each is listed apart, and fails apart. */
function namespaceOf(prefix: string): string {
  return prefix.slice(0, prefix.indexOf('/', 'refs/'.length) + 1);
}

/** `wanted` are the names and prefixes that will be asked for. */
export function refListings(git: GitHost, repo: string, wanted: string[]): RefListings {
  const tooLarge = memoize(tooLargeByHost, git, () => new LRUCache<string, true>({ max: 1000, ttl: FAILURE_KEPT_MS }));
  const sorted = [...new Set(wanted)].sort();
  const groups = new Map<string, string[]>();
  const lists = new Map<string, Promise<RefList>>();
  const failures = new Map<string, unknown[]>();

  const list = (prefix: string): Promise<RefList> =>
    memoize(lists, prefix, async () => refListOf(await git.refs(repo, prefix)));

  const listShared = (prefix: string): Promise<RefList> =>
    memoize(lists, prefix, async () => {
      const failed = memoize(failures, namespaceOf(prefix), () => []);
      if (failed.length >= FAILURES_IN_A_ROW) throw failed[0];
      try {
        const refs = await git.refs(repo, prefix);
        failed.length = 0;
        return refListOf(refs);
      } catch (error) {
        failed.push(error);
        throw error;
      }
    });

  const groupAt = (start: string): string[] => memoize(groups, start, () => startingWith(sorted, start));

  function isShared(prefix: string): boolean {
    const namespace = namespaceOf(prefix);
    return namespace !== '' && groupAt(namespace).length > FEW && prefix.startsWith(commonPrefix(groupAt(namespace)));
  }

  /** Ever narrower prefixes of `prefix` that it has in common with others, and then itself. */
  function* widerThan(prefix: string): Generator<string> {
    for (let start = namespaceOf(prefix); ; ) {
      const shared = commonPrefix(groupAt(start));
      if (shared === '' || shared === prefix || !prefix.startsWith(shared)) return;
      // No ref ends in a dot or in half a character, so the host is not trusted with such a prefix.
      yield shared.replace(/[^\w/-]+$/, '');
      start = prefix.slice(0, shared.length + 1);
    }
  }

  async function narrowing(prefix: string): Promise<RefList> {
    const failed: string[] = [];
    const worked = (found: RefList): RefList => {
      for (const wider of failed) tooLarge.set(`${repo} ${wider}`, true);
      return found;
    };
    for (const wider of widerThan(prefix)) {
      if (tooLarge.has(`${repo} ${wider}`)) continue;
      try {
        return worked(await listShared(wider));
      } catch (error) {
        if (!mayWorkInParts(error)) throw error;
        failed.push(wider);
      }
    }
    return worked(await listShared(prefix));
  }

  return {
    isShared,
    covering: (prefix) =>
      isShared(prefix) ? narrowing(prefix).catch((error: unknown) => unlisted(prefix, error)) : list(prefix),
  };
}

/** A time-out does not say what was asked, and one who follows a branch would not think of the tags. */
function unlisted(prefix: string, error: unknown): never {
  if (!mayWorkInParts(error)) throw error;
  throw new UnavailableError(`The refs under ${namespaceOf(prefix)} could not be listed. ${messageOf(error)}`, {
    cause: error,
  });
}
