import { LRUCache } from 'lru-cache';
import { NotFoundError, UnavailableError } from '../../core/errors.js';
import { EMPTY_TREE, type TreeEntry } from '../../core/git/objects.js';
import type { GitHost } from '../../core/ports.js';
import { type Learnt, nothingLearnt } from './learnt.js';
import { type Lister, listerOf } from './listings.js';

export type Node = Omit<TreeEntry, 'path'>;
export type Directory = ReadonlyMap<string, Node>;

export interface Place {
  path: string;
  node: Node;
}

export const OPENED_AT_ONCE = 8;

export function rootOf(commit: string): Place {
  return { path: '', node: { mode: '040000', type: 'tree', sha: commit } };
}

/** Reads one repository's directories. Only complete listings come out of it. */
export interface Trees {
  repo: string;
  learnt: Learnt;
  /**
   * `sha` is a tree, or for the root (`path` '') a commit.
   * With `ahead`, a directory that has to be fetched is fetched with all that is under it, if the host allows.
   */
  open(sha: string, path: string, ahead: boolean): Promise<Directory>;
  /** Whether `open` would need no call. */
  has(sha: string): boolean;
  /** How much is under a directory, going by what has been read before. */
  sizeOf(sha: string): 'small' | 'large' | 'unknown';
}

const CACHED_ENTRIES = 400_000;
/** Up to here, listing a directory whole costs less than one more round trip. */
const SMALL_ENTRIES = 1000;

/** A repository's trees. */
export type TreesOf = (repo: string) => Trees;

type Load = () => Promise<Directory>;

/** Build it once and pass it on. Git objects never change, so nothing in it goes stale. */
export function cachedTrees(git: GitHost): TreesOf {
  const directories = new LRUCache<string, Directory, Load>({
    maxSize: CACHED_ENTRIES,
    sizeCalculation: (directory) => directory.size + 2,
    fetchMethod: (_sha, _stale, { context: load }) => load(),
    // A listing of its parent may bring a directory in, or push it out, while it is being fetched.
    ignoreFetchAbort: true,
  });
  const list = listerOf(git);
  const learnt = nothingLearnt();
  return (repo) => ({ repo, learnt, ...treesIn(git, repo, directories, list) });
}

function treesIn(
  git: GitHost,
  repo: string,
  directories: LRUCache<string, Directory, Load>,
  list: Lister,
): Omit<Trees, 'repo' | 'learnt'> {
  const keyOf = (sha: string): string => `${repo} ${sha}`;

  async function load(sha: string, path: string, ahead: boolean): Promise<Directory> {
    const { entries } = await list(repo, sha, path, ahead).catch(async (error: unknown) => {
      // Naming a tree by its commit saves a call, but GitHub does not document that it works.
      if (path !== '' || !(error instanceof NotFoundError)) throw error;
      return list(repo, (await git.commit(repo, sha)).tree, path, ahead);
    });
    if (entries.length === 0 && path === '' && (await git.commit(repo, sha)).tree === EMPTY_TREE) return new Map();
    // Taken at its word, an empty answer would look like the deletion of every file.
    if (entries.length === 0) throw new UnavailableError(`GitHub lists no files at all in /${path} of ${sha}`);
    const top = new Map<string, Node>();
    const unknown = new Map([['', { sha, children: top }]]);
    for (const entry of entries) {
      if (entry.type === 'tree' && !directories.get(keyOf(entry.sha)))
        unknown.set(entry.path, { sha: entry.sha, children: new Map() });
    }
    for (const { path: name, mode, type, sha: id, size } of entries) {
      const slash = name.lastIndexOf('/');
      unknown
        .get(slash < 0 ? '' : name.slice(0, slash))
        ?.children.set(name.slice(slash + 1), { mode, type, sha: id, size });
    }
    for (const directory of unknown.values()) {
      if (directory.children.size > 0 && directory.children !== top)
        directories.set(keyOf(directory.sha), directory.children);
    }
    return top;
  }

  return {
    has: (sha) => directories.peek(keyOf(sha)) !== undefined,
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
