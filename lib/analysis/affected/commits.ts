import { memoize } from '../../common/collections.js';
import { LimitError } from '../../common/errors.js';
import { LIMITS } from '../../common/limits.js';
import type { GitHost } from '../../git/host.js';
import type { FileKind, Parser } from '../../watch/inputs/file-tree.js';
import { childOf } from '../../watch/inputs/repo-path.js';
import { directoriesOf, kindOfMode, type Snapshot } from '../../watch/inputs/snapshot.js';
import { type Blobs, cachedBlobs } from '../../watch/trees/files.js';
import { cachedTrees, type Trees, type TreesOf } from '../../watch/trees/trees.js';
import type { Node } from '../../watch/trees/walk.js';

export interface Range {
  base: string;
  head: string;
}

/** Caches that outlast one comparison. Build them over a host that is bound to the repository. */
export interface Caches {
  trees?: TreesOf;
  blobs?: Blobs;
}

export interface CommitSnapshot extends Snapshot {
  nodes: ReadonlyMap<string, Node>;
}

/** One repository's commits. Nothing is asked of the host twice. */
export interface Commits {
  git: GitHost;
  repo: string;
  trees: Trees;
  blobs: Blobs;
  treeOf(commit: string): Promise<string>;
  snapshotAt(commit: string): Promise<CommitSnapshot>;
  changesIn(range: Range): Promise<Changes>;
}

export interface Changes {
  /** Added, removed or edited. */
  files: string[];
  /** Added or removed. */
  directories: string[];
  /** Every symlink at either commit, since any may lead to a changed file. Empty if no file changed. */
  symlinks: string[];
  /** Those of `files` that are a submodule at either commit. */
  submodules: string[];
}

/** The repository name to pass to a host that has only one repository. */
export const LOCAL = 'local';

const WHOLE_TEXT: Parser<string> = { name: 'whole-text/1', parse: String, mayStore: () => false };

export function commitsOf(git: GitHost, caches: Caches = {}, repo = LOCAL): Commits {
  const trees = (caches.trees ?? cachedTrees(git))(repo);
  const blobs = caches.blobs ?? cachedBlobs(git);
  const roots = new Map<string, Promise<string>>();
  const snapshots = new Map<string, Promise<CommitSnapshot>>();
  const changes = new Map<string, Promise<Changes>>();
  // Commits are opened by their tree's id. By the commit's own id, an empty listing would count as a failed read.
  const treeOf: Commits['treeOf'] = (commit) =>
    memoize(roots, commit, async () => (await git.commit(repo, commit)).tree);

  async function open(commit: string): Promise<CommitSnapshot> {
    const nodes = new Map<string, Node>();
    const directories = [{ dir: '', sha: await treeOf(commit) }];
    for (const { dir, sha } of directories) {
      for (const [name, node] of await trees.open(sha, dir, true)) {
        if (node.type === 'tree') directories.push({ dir: childOf(dir, name), sha: node.sha });
        else nodes.set(childOf(dir, name), node);
      }
      if (nodes.size + directories.length > LIMITS.treeEntries) {
        throw new LimitError(`the repository has over ${LIMITS.treeEntries} entries`);
      }
    }
    return {
      nodes,
      files: new Map([...nodes].map(([path, { mode }]) => [path, kindOfMode(mode)])),
      async read(path) {
        const node = nodes.get(path);
        if (node?.type !== 'blob') throw new Error(`${path} is not a file`);
        return blobs({ repo, path, node }, WHOLE_TEXT);
      },
    };
  }

  const snapshotAt: Commits['snapshotAt'] = (commit) => memoize(snapshots, commit, () => open(commit));
  const changesIn: Commits['changesIn'] = ({ base, head }) =>
    memoize(changes, `${base} ${head}`, async () => changesBetween(await snapshotAt(base), await snapshotAt(head)));
  return { git, repo, trees, blobs, treeOf, snapshotAt, changesIn };
}

function changesBetween(base: CommitSnapshot, head: CommitSnapshot): Changes {
  const paths = [...new Set([...base.nodes.keys(), ...head.nodes.keys()])];
  const files = paths.filter((path) => {
    const [before, after] = [base.nodes.get(path), head.nodes.get(path)];
    return before?.sha !== after?.sha || before?.mode !== after?.mode;
  });
  const [before, after] = [directoriesOf(base), directoriesOf(head)];
  const being =
    (kind: FileKind) =>
    (path: string): boolean =>
      [base, head].some((at) => at.files.get(path) === kind);
  return {
    files: files.sort(),
    directories: [...before, ...after].filter((dir) => before.has(dir) !== after.has(dir)).sort(),
    symlinks: files.length > 0 ? paths.filter(being('symlink')) : [],
    submodules: files.filter(being('submodule')),
  };
}
