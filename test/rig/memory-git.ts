import { createHash } from 'node:crypto';
import { NotFoundError } from '../../lib/common/errors.js';

/** Null deletes a file. Mode `160000` is a submodule. */
export type Changes = Record<string, string | null | { content: string; mode: string }>;

const idOf = (type: string, content: Buffer): string =>
  createHash('sha1').update(`${type} ${content.length}\0`).update(content).digest('hex');
const gitName = ({ path, type }): string => (type === 'tree' ? `${path}/` : path);

/** A host with one repository in memory, quick enough for large trees. Its trees have the ids that Git gives them. */
export function memoryGit({ cutAt = 100_000 } = {}) {
  const [commits, trees, blobs] = [new Map(), new Map(), new Map()];
  const refs = new Map<string, string>();

  function storeFile(path: string, file) {
    const { content = file, mode = '100644' } = Object(file);
    const sha = idOf('blob', Buffer.from(content));
    blobs.set(sha, content);
    return { path, mode, type: mode === '160000' ? 'commit' : 'blob', sha };
  }

  function storeTree(base: string | undefined, changes: [string, Changes[string]][]): string | undefined {
    const entries = new Map((trees.get(base) ?? []).map((entry) => [entry.path, entry]));
    const below = new Map();
    for (const [path, file] of changes) {
      const [name, rest] = path.split(/\/(.*)/s);
      if (rest) (below.get(name) ?? below.set(name, []).get(name)).push([rest, file]);
      else if (file === null) entries.delete(name);
      else entries.set(name, storeFile(name, file));
    }
    for (const [name, inside] of below) {
      const sha = storeTree(entries.get(name)?.sha, inside);
      if (sha) entries.set(name, { path: name, mode: '040000', type: 'tree', sha });
      else entries.delete(name);
    }
    if (entries.size === 0) return undefined;
    const sorted = [...entries.values()].sort((a, b) => (gitName(a) < gitName(b) ? -1 : 1));
    const parts = sorted.flatMap(({ path, mode, sha }) => [
      Buffer.from(`${Number(mode)} ${path}\0`),
      Buffer.from(sha, 'hex'),
    ]);
    const sha = idOf('tree', Buffer.concat(parts));
    trees.set(sha, sorted);
    return sha;
  }

  function* listAll(sha: string, prefix: string) {
    for (const entry of trees.get(sha)) {
      yield { ...entry, path: prefix + entry.path };
      if (entry.type === 'tree') yield* listAll(entry.sha, `${prefix}${entry.path}/`);
    }
  }

  function find(sha: string) {
    if (!commits.has(sha)) throw new NotFoundError(`no commit ${sha}`);
    return commits.get(sha);
  }

  const objectOf = (sha: string) => ({ type: 'commit', sha });
  const host = {
    defaultBranch: async () => 'main',
    ref: async (_, name) => (refs.has(name) ? objectOf(refs.get(name)) : undefined),
    refs: async (_, prefix) =>
      [...refs].filter(([name]) => name.startsWith(prefix)).map(([name, sha]) => ({ name, object: objectOf(sha) })),
    commit: async (_, sha) => find(sha),
    blob: async (_, sha) => Buffer.from(blobs.get(sha)),
    async tree(_, sha, recursive) {
      const tree = trees.has(sha) ? sha : find(sha).tree;
      if (!recursive) return { entries: trees.get(tree), truncated: false };
      const entries = [];
      for (const entry of listAll(tree, '')) if (entries.push(entry) > cutAt) break;
      return { entries: entries.slice(0, cutAt), truncated: entries.length > cutAt };
    },
  };

  return {
    host,
    refs,
    /** Commits to `main`. With a null `parent`, the files are all that it has. */
    commit(changes: Changes, parent: string | null = refs.get('refs/heads/main')): string {
      const sha = idOf('commit', Buffer.from(`${commits.size}`));
      const tree = storeTree(commits.get(parent)?.tree, Object.entries(changes));
      commits.set(sha, { tree, parents: parent ? [parent] : [], committedAt: commits.size });
      refs.set('refs/heads/main', sha);
      return sha;
    },
  };
}
