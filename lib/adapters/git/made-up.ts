import { createHash } from 'node:crypto';
import { NotFoundError } from '../../core/errors.js';
import type { TreeEntry } from '../../core/git/objects.js';
import { isZeroSha } from '../../core/git/push-event.js';
import { BRANCHES } from '../../core/git/refs.js';
import type { GitHost } from '../../core/ports.js';

/** Stands for the head of a branch that cannot be read. */
export const UNKNOWN_COMMIT = 'f'.repeat(40);
const FILLER = 'pathgate-filler';

export interface Change {
  ref: string;
  before: string;
  after: string;
  /** What `after` points at, if it is an annotated tag. */
  commit?: string;
  /** Absent if anything may have changed. */
  files?: string[];
}

/** File by path, with the commit that last changed it. The key '' has the last commit that may have changed all. */
type Versions = ReadonlyMap<string, string>;
type Folder = Map<string, Folder | string>;

/**
 * A repository of which nothing is known but these changes. Every watched path exists in it,
 * and any commit that the changes do not lead to has the files as they were before the first.
 */
export function madeUpRepository(changes: Change[], watched: string[]): GitHost {
  const layout = layoutOf(new Set(changes.flatMap(({ files }) => files ?? [])), watched);
  const tags = new Map(changes.flatMap(({ after, commit }) => (commit && commit !== after ? [[after, commit]] : [])));
  const commits = new Map<string, Versions>();
  for (const { before, after, commit = after, files } of changes) {
    const earlier = commits.get(tags.get(before) ?? before) ?? new Map<string, string>();
    commits.set(before, earlier);
    if (commits.has(commit)) continue;
    commits.set(
      commit,
      new Map(files ? [...earlier, ...files.map((file) => [file, commit] as const)] : [['', commit]]),
    );
  }

  const trees = new Map<string, TreeEntry[]>();
  function store(folder: Folder, versions: Versions): string {
    const entries = [...folder].map(([path, content]): TreeEntry => {
      if (typeof content !== 'string') return { path, mode: '040000', type: 'tree', sha: store(content, versions) };
      return { path, mode: '100644', type: 'blob', sha: idOf([content, versions.get(content) ?? versions.get('')]) };
    });
    const sha = idOf(entries);
    trees.set(sha, entries);
    return sha;
  }
  const roots = new Map<Versions | undefined, string>();
  function rootOf(sha: string): string {
    if (isZeroSha(sha) || tags.has(sha)) throw new NotFoundError(`there is no commit ${sha}`);
    const versions = commits.get(sha);
    const root = roots.get(versions) ?? store(layout, versions ?? new Map());
    roots.set(versions, root);
    return root;
  }
  function listing(sha: string, recursive: boolean, prefix = ''): TreeEntry[] {
    return (trees.get(sha) ?? []).flatMap((entry) => [
      { ...entry, path: prefix + entry.path },
      ...(recursive && entry.type === 'tree' ? listing(entry.sha, true, `${prefix}${entry.path}/`) : []),
    ]);
  }

  const shortName = (ref: string): string => ref.replace(/^refs\/[^/]+\//, '');
  const pushed = new Set(changes.map(({ ref }) => shortName(ref)));
  return {
    defaultBranch: async () => shortName(changes.find(({ ref }) => ref.startsWith(BRANCHES))?.ref ?? 'main'),
    ref: async (_repo, name) => (pushed.has(shortName(name)) ? undefined : { type: 'commit', sha: UNKNOWN_COMMIT }),
    refs: async () => [],
    async tag(_repo, sha) {
      const commit = tags.get(sha);
      if (!commit) throw new NotFoundError(`there is no tag ${sha}`);
      return { type: 'commit', sha: commit };
    },
    commit: async (_repo, sha) => ({ tree: rootOf(sha), parents: [], committedAt: 0 }),
    tree: async (_repo, sha, recursive) => ({
      entries: listing(trees.has(sha) ? sha : rootOf(sha), recursive),
      truncated: false,
    }),
    blob: (_repo, sha) => Promise.reject(new NotFoundError(`there is no blob ${sha}`)),
    isMadeUp: () => true,
  };
}

/** Paths that match no file would watch the whole repository, so each gets a filler. */
function layoutOf(files: Set<string>, watched: string[]): Folder {
  const root: Folder = new Map();
  function add(path: string, displaces: boolean): void {
    const names = path.split('/').filter(Boolean);
    const last = names.pop() ?? FILLER;
    let folder = root;
    for (const name of names) {
      const found = folder.get(name);
      if (typeof found === 'string' && !displaces) return;
      // A file that became a directory still counts for those who watch its name.
      const inner: Folder = found instanceof Map ? found : new Map(found ? [[`${FILLER}-file`, found]] : []);
      folder.set(name, inner);
      folder = inner;
    }
    folder.set(last, path);
  }
  for (const file of [...files].sort()) add(file, true);
  for (const item of new Set(['', ...watched])) add(`${item}/${FILLER}`, false);
  return root;
}

function idOf(content: unknown): string {
  return createHash('sha1').update(JSON.stringify(content)).digest('hex');
}
