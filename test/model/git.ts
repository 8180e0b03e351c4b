import { createHash } from 'node:crypto';
import { memoize } from '../../lib/common/collections.js';
import { NotFoundError } from '../../lib/common/errors.js';
import type { GitHost } from '../../lib/git/host.js';
import { remember } from './remember.js';

export type Files = Record<string, string>;
export type ModelGit = ReturnType<typeof modelGit>;

const sha1 = remember((text: string): string => createHash('sha1').update(text).digest('hex'));

/** One repository with one branch, in memory. `lag` says how far in the past each read of the branch is. */
export function modelGit(clock: { now(): number }, lag: () => number, cutsTrees: boolean) {
  const commits = new Map();
  const trees = new Map();
  const blobs = new Map();
  /** Every head that the branch has had. */
  const timeline: { sha: string; at: number }[] = [];

  function storeTree(files: Files): string {
    const folders = new Map<string, Files>();
    const entries = [];
    for (const [path, file] of Object.entries(files)) {
      const slash = path.indexOf('/');
      if (slash >= 0) {
        memoize(folders, path.slice(0, slash), () => ({}))[path.slice(slash + 1)] = file;
        continue;
      }
      const { content, mode = '100644' } = typeof file === 'string' ? { content: file } : file;
      blobs.set(sha1(content), content);
      entries.push({ path, mode, type: mode === '160000' ? 'commit' : 'blob', sha: sha1(content) });
    }
    for (const [path, inside] of folders) entries.push({ path, mode: '040000', type: 'tree', sha: storeTree(inside) });
    entries.sort((a, b) => (a.path < b.path ? -1 : 1));
    const sha = sha1(JSON.stringify(entries));
    trees.set(sha, entries);
    return sha;
  }
  const listAll = (sha: string, prefix: string) =>
    trees.get(sha).flatMap((entry) => {
      const path = prefix + entry.path;
      return [{ ...entry, path }, ...(entry.type === 'tree' ? listAll(entry.sha, `${path}/`) : [])];
    });
  function find(sha: string) {
    if (!commits.has(sha)) throw new NotFoundError(`no commit ${sha}`);
    return commits.get(sha);
  }

  const historyOf = (sha?: string): string[] => (sha ? [sha, ...historyOf(find(sha).parents[0])] : []);
  const head = (): string => timeline.at(-1)?.sha ?? '';
  const visibleHead = () => {
    const then = clock.now() - lag();
    return { type: 'commit' as const, sha: (timeline.findLast(({ at }) => at <= then) ?? timeline[0]).sha };
  };
  const host: GitHost = {
    defaultBranch: async () => 'main',
    ref: async (_, name) => (name === 'refs/heads/main' ? visibleHead() : undefined),
    refs: async (_, prefix) =>
      'refs/heads/main'.startsWith(prefix) ? [{ name: 'refs/heads/main', object: visibleHead() }] : [],
    tag: async (_, sha) => find(sha),
    commit: async (_, sha) => find(sha),
    blob: async (_, sha) => (blobs.has(sha) ? Buffer.from(blobs.get(sha)) : undefined),
    async tree(_, sha, recursive) {
      const tree = trees.has(sha) ? sha : find(sha).tree;
      const entries = recursive ? listAll(tree, '') : trees.get(tree);
      const truncated = recursive && cutsTrees && entries.length > 6;
      return { entries: truncated ? entries.slice(0, 6) : entries, truncated };
    },
  };

  return {
    host,
    timeline,
    head,
    files: (sha = head()): Files => find(sha).files,
    parent: (sha: string): string | undefined => find(sha).parents[0],
    /** Whether the branch has lost this commit at any time since it had it. */
    wasOrphaned(sha: string): boolean {
      return /10/.test(timeline.map((moment) => Number(historyOf(moment.sha).includes(sha))).join(''));
    },
    /** By how many commits an earlier head that `sha` does not lead to differs from it, at most. */
    divergenceAt(sha: string): number {
      const kept = historyOf(sha);
      const dropped = timeline.map((moment) => historyOf(moment.sha)).filter(([tip]) => !kept.includes(tip));
      const shared = (history: string[]): number => history.filter((commit) => kept.includes(commit)).length;
      return Math.max(0, ...dropped.map((history) => history.length + kept.length - 2 * shared(history)));
    },
    /** Makes a commit without moving the branch. Null deletes a file. */
    commit(changes: Files, parent = head()): string {
      const all = Object.entries({ ...commits.get(parent)?.files, ...changes });
      const files = Object.fromEntries(all.filter(([, content]) => content !== null));
      const sha = sha1(`commit ${commits.size}`);
      const committedAt = Math.floor(clock.now() / 1000) * 1000;
      commits.set(sha, { files, tree: storeTree(files), parents: parent ? [parent] : [], committedAt });
      return sha;
    },
    moveTo(sha: string): void {
      timeline.push({ sha, at: clock.now() });
    },
  };
}
