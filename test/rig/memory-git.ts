import { createHash } from 'node:crypto';
import { NotFoundError } from '../../lib/common/errors.js';

/** Null deletes a file. Mode `160000` is a submodule. */
export type Changes = Record<string, string | null | { content: string; mode: string }>;

const idOf = (type: string, content: Buffer): string =>
  createHash('sha1').update(`${type} ${content.length}\0`).update(content).digest('hex');
const gitName = ({ path, type }): string => (type === 'tree' ? `${path}/` : path);

const ZEROS = '0'.repeat(40);

/**
 * What `createRepository` is on disk, for tests that need no Git process: quick to start, and to fill with large trees.
 * Its trees have the ids that Git gives them.
 */
export function memoryRepository() {
  const [commits, trees, blobs] = [new Map(), new Map(), new Map<string, Buffer>()];
  const refs = new Map<string, string>();

  function storeFile(path: string, file) {
    const { content = file, mode = '100644' } = Object(file);
    const bytes = Buffer.from(content);
    const sha = idOf('blob', bytes);
    blobs.set(sha, bytes);
    return { path, mode, type: mode === '160000' ? 'commit' : 'blob', sha };
  }

  function storeTree(base: string | undefined, changes: [string, Changes[string]][]): string {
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
      if (trees.get(sha).length > 0) entries.set(name, { path: name, mode: '040000', type: 'tree', sha });
      else entries.delete(name);
    }
    const sorted = [...entries.values()].sort((a, b) => (gitName(a) < gitName(b) ? -1 : 1));
    const parts = sorted.flatMap(({ path, mode, sha }) => [
      Buffer.from(`${Number(mode)} ${path}\0`),
      Buffer.from(sha, 'hex'),
    ]);
    const sha = idOf('tree', Buffer.concat(parts));
    trees.set(sha, sorted);
    return sha;
  }

  /** An id or a branch, alone or followed by `^{tree}` or `:<path>`. */
  function resolve(revision: string): string | undefined {
    const [, name, peels, path] = /^(.*?)(\^\{tree\})?(?::(.*))?$/s.exec(revision);
    const sha = refs.get(`refs/heads/${name}`) ?? name;
    if (!peels && path === undefined) return sha;
    const child = (dir: string, step: string) => trees.get(dir)?.find((entry) => entry.path === step)?.sha;
    return (path?.split('/') ?? []).reduce(child, commits.get(sha)?.tree ?? sha);
  }

  async function read(revision: string) {
    const sha = resolve(revision);
    const commit = commits.get(sha);
    if (blobs.has(sha)) return { sha, type: 'blob', content: blobs.get(sha) };
    if (!commit) return trees.has(sha) ? { sha, type: 'tree' } : undefined;
    const lines = [`tree ${commit.tree}`, ...commit.parents.map((parent) => `parent ${parent}`)];
    return { sha, type: 'commit', content: Buffer.from(`${lines.join('\n')}\n\nChange files`) };
  }

  /** Newest first. */
  const ancestry = (sha: string | undefined): string[] =>
    commits.has(sha) ? [sha, ...ancestry(commits.get(sha).parents[0])] : [];
  const head = (branch = 'main'): string => refs.get(`refs/heads/${branch}`);
  const point = (ref: string, sha: string): string => refs.set(ref, sha).get(ref);

  return {
    ...{ commits, trees, blobs, resolve, head },
    defaultBranch: 'main',
    readRef: (name: string) => refs.get(name),
    refs: () => [...refs.keys()].sort(),
    /** A new branch starts from `main`. With a null `parent`, the files are all that it has. */
    commit(changes: Changes, { branch = 'main', parent = head(branch) ?? head() } = {}): string {
      const sha = idOf('commit', Buffer.from(`${commits.size} ${Object.keys(changes)[0]}`));
      const tree = storeTree(commits.get(parent)?.tree, Object.entries(changes));
      commits.set(sha, { tree, parents: parent ? [parent] : [], files: Object.keys(changes) });
      return point(`refs/heads/${branch}`, sha);
    },
    reset: (branch: string, sha: string) => point(`refs/heads/${branch}`, sha),
    branch: (name: string, sha = head()) => point(`refs/heads/${name}`, sha),
    tag: (name: string, sha = head()) => point(`refs/tags/${name}`, sha),
    deleteRef: (ref: string) => refs.delete(ref),
    mergeBase: (one: string, other: string) =>
      ancestry(resolve(one)).find((sha) => ancestry(resolve(other)).includes(sha)),
    /** The parts of GitHub's payload that pathgate reads. */
    pushPayload(name: string, { ref: branch = 'main', before = ZEROS, after = head(branch) }) {
      const known = ancestry(before);
      const pushed = ancestry(after).filter((sha) => !known.includes(sha));
      return {
        ...{ ref: `refs/heads/${branch}`, before, after },
        forced: before !== ZEROS && !ancestry(after).includes(before),
        commits: pushed.reverse().map((id) => ({ id, modified: commits.get(id).files })),
        repository: { full_name: name, default_branch: 'main' },
      };
    },
    /** For the GitHub stand-in. */
    objects: {
      read,
      describe: read,
      tree: async (sha: string) =>
        trees.get(sha).map(({ path, ...entry }) => ({ ...entry, name: path, size: blobs.get(entry.sha)?.length })),
      close() {},
    },
  };
}

/** A repository in memory, with a host that shows its objects and cuts a recursive listing at `cutAt` entries. */
export function memoryGit({ cutAt = 100_000 } = {}) {
  const repository = memoryRepository();
  const { commits, trees, blobs, resolve } = repository;

  function* listAll(sha: string, prefix: string) {
    for (const entry of trees.get(sha)) {
      yield { ...entry, path: prefix + entry.path };
      if (entry.type === 'tree') yield* listAll(entry.sha, `${prefix}${entry.path}/`);
    }
  }

  async function tree(_repo: string, sha: string, recursive: boolean) {
    const root = resolve(`${sha}^{tree}`);
    if (!trees.has(root)) throw new NotFoundError(`no tree ${sha}`);
    if (!recursive) return { entries: trees.get(root), truncated: false };
    const entries = [];
    for (const entry of listAll(root, '')) if (entries.push(entry) > cutAt) break;
    return { entries: entries.slice(0, cutAt), truncated: entries.length > cutAt };
  }
  const host = { tree, commit: async (_, sha) => commits.get(sha), blob: async (_, sha) => blobs.get(sha) };
  return { ...repository, host };
}
