import { LRUCache } from 'lru-cache';
import { memoize } from '../../common/collections.js';
import { NotFoundError, UnavailableError } from '../../common/errors.js';
import type { GitHost } from '../../git/host.js';
import { EMPTY_TREE, type TreeEntry, treeIdOf } from '../../git/objects.js';
import { nameOf, parentOf } from '../inputs/repo-path.js';
import { type Lister, listerOf } from './listings.js';
import { type Directory, type FingerprintCaches, type Node, newFingerprintCaches } from './walk.js';

export const OPENED_AT_ONCE = 8;

/** Reads one repository's directories. Only complete listings come out of it. */
export interface Trees {
  repo: string;
  caches: FingerprintCaches;
  /**
   * `sha` is a tree, or for the root (`path` '') a commit.
   * With `ahead`, a directory that has to be fetched is fetched with all that is under it, if the host allows.
   */
  open(sha: string, path: string, ahead: boolean): Promise<Directory>;
  /** Fetches all that is under a directory which is open already, if the host allows. */
  openBelow(sha: string, path: string): Promise<void>;
  /** The directory, if `open` would need no call. */
  peek(sha: string): Directory | undefined;
  /** Fetches a directory by its path, so that `open` may find it at hand. It is kept under the id that it hashes to. */
  guess(commit: string, path: string, ahead: boolean): Promise<void>;
  /** Whether the host is known not to list a whole commit. */
  isCut(): Promise<boolean>;
  /** How much is under a directory, going by what has been read before. */
  sizeOf(sha: string): 'small' | 'large' | 'unknown';
}

const CACHED_ENTRIES = 400_000;
/** Up to here, listing a directory whole costs less than one more round trip. */
const SMALL_ENTRIES = 1000;

/** A repository's trees. */
export type TreesOf = (repo: string) => Trees;

type Load = () => Promise<Directory>;

interface Shared {
  git: GitHost;
  directories: LRUCache<string, Directory, Load>;
  lister: Lister;
  guess: Guess;
  caches: FingerprintCaches;
}

/** Build it once and pass it on. Git objects never change, so nothing in it goes stale. */
export function cachedTrees(git: GitHost): TreesOf {
  const directories = new LRUCache<string, Directory, Load>({
    maxSize: CACHED_ENTRIES,
    sizeCalculation: (directory) => directory.size + 2,
    fetchMethod: (_sha, _stale, { context: load }) => load(),
    // A listing of its parent may bring a directory in, or push it out, while it is being fetched.
    ignoreFetchAbort: true,
  });
  const guess = guesserOf(git, (repo, entries) => {
    const sha = treeIdOf(entries.filter(({ path }) => !path.includes('/')));
    directories.set(`${repo} ${sha}`, keepBelow(directories, repo, entries));
  });
  const shared = { git, directories, guess, lister: listerOf(git), caches: newFingerprintCaches() };
  return (repo) => treesIn(repo, shared);
}

/** Keeps the directories that a listing shows below its top, and gives the top. */
function keepBelow(directories: Shared['directories'], repo: string, entries: TreeEntry[]): Directory {
  const top = new Map<string, Node>();
  const unknown = new Map([['', { sha: '', children: top }]]);
  for (const { type, path, sha } of entries) {
    if (type === 'tree' && !directories.get(`${repo} ${sha}`)) unknown.set(path, { sha, children: new Map() });
  }
  for (const { path, mode, type, sha, size } of entries) {
    unknown.get(parentOf(path))?.children.set(nameOf(path), { mode, type, sha, size });
  }
  for (const { sha, children } of unknown.values()) {
    if (children.size > 0 && children !== top) directories.set(`${repo} ${sha}`, children);
  }
  return top;
}

function treesIn(repo: string, { git, directories, lister, guess, caches }: Shared): Trees {
  const keyOf = (sha: string): string => `${repo} ${sha}`;
  const { list } = lister;

  async function load(sha: string, path: string, ahead: boolean): Promise<Directory> {
    const { entries } = await list(repo, sha, path, ahead).catch(async (error: unknown) => {
      // Naming a tree by its commit saves a call, but GitHub does not document that it works.
      if (path !== '' || !(error instanceof NotFoundError)) throw error;
      return list(repo, (await git.commit(repo, sha)).tree, path, ahead);
    });
    if (entries.length === 0 && path === '' && (await git.commit(repo, sha)).tree === EMPTY_TREE) return new Map();
    // Taken at its word, an empty answer would look like the deletion of every file.
    if (entries.length === 0) throw new UnavailableError(`GitHub lists no files at all in /${path} of ${sha}`);
    return keepBelow(directories, repo, entries);
  }

  return {
    repo,
    caches,
    peek: (sha) => directories.peek(keyOf(sha)),
    guess: async (commit, path, ahead) => guess(repo, commit, path, ahead && !(await lister.isTooLarge(repo, path))),
    async openBelow(sha, path) {
      if (!(await lister.isTooLarge(repo, path))) await load(sha, path, true);
    },
    isCut: () => lister.isTooLarge(repo, ''),
    sizeOf(sha) {
      const pending = [sha];
      let entries = 0;
      let complete = true;
      for (const next of pending) {
        const directory = directories.peek(keyOf(next));
        complete &&= directory !== undefined;
        if (!directory) continue;
        entries += directory.size;
        if (entries > SMALL_ENTRIES) return 'large';
        for (const node of directory.values()) if (node.type === 'tree') pending.push(node.sha);
      }
      return complete ? 'small' : 'unknown';
    },
    async open(sha, path, ahead) {
      if (sha === EMPTY_TREE) return new Map();
      return (
        directories.get(keyOf(sha)) ?? directories.forceFetch(keyOf(sha), { context: () => load(sha, path, ahead) })
      );
    },
  };
}

/** Asks for a directory by its path, which needs no listing of its parent. Nothing depends on the answer. */
export type Guess = (repo: string, commit: string, path: string, whole: boolean) => Promise<void>;

/** A directory can be new or deleted. After this many, the host is taken not to know paths. */
const MISSES_IN_A_ROW = 20;
const MISSES_KEPT_MS = 60 * 60 * 1000;

function guesserOf(git: GitHost, keep: (repo: string, entries: TreeEntry[]) => void): Guess {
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
