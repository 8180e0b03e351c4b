import { createHash } from 'node:crypto';
import { NotFoundError } from '../../lib/common/errors.js';

const sha1 = (text: string): string => createHash('sha1').update(text).digest('hex');

/** The branch `main` with these commits. Its object ids are not Git's, but those that the samples have stored. */
export function sampleGit(commits: Record<string, string>[]) {
  const objects = new Map();
  function store(value: unknown, text: string): string {
    objects.set(sha1(text), value);
    return sha1(text);
  }
  function storeTree(files: [string, string][]): string {
    const names = [...new Set(files.map(([path]) => path.split('/')[0]))].sort();
    const entries = names.map((path) => {
      const content = files.find(([file]) => file === path)?.[1];
      if (content !== undefined) return { path, mode: '100644', type: 'blob', sha: store(content, content) };
      const inside = files.filter(([file]) => file.startsWith(`${path}/`));
      const sha = storeTree(inside.map(([file, text]) => [file.slice(path.length + 1), text]));
      return { path, mode: '040000', type: 'tree', sha };
    });
    const sized = entries.map((entry) => (entry.type === 'blob' ? { ...entry, size: find(entry.sha).length } : entry));
    return store(sized, JSON.stringify(entries));
  }
  function find(sha: string) {
    if (!objects.has(sha)) throw new NotFoundError(`no object ${sha}`);
    return objects.get(sha);
  }
  const list = (sha: string, prefix: string, recursive: boolean) =>
    find(sha).flatMap((entry) => [
      { ...entry, path: prefix + entry.path },
      ...(recursive && entry.type === 'tree' ? list(entry.sha, `${prefix}${entry.path}/`, true) : []),
    ]);

  let head: string | undefined;
  for (const at of commits.keys()) {
    const tree = storeTree(Object.entries(Object.assign({}, ...commits.slice(0, at + 1))));
    head = store({ tree, parents: head ? [head] : [], committedAt: 0 }, `commit ${at}`);
  }
  const main = { name: 'refs/heads/main', object: { type: 'commit', sha: head } };
  return {
    defaultBranch: async () => 'main',
    ref: async (_, name) => (head && name === main.name ? main.object : undefined),
    refs: async (_, prefix) => (head && main.name.startsWith(prefix) ? [main] : []),
    commit: async (_, sha) => find(sha),
    blob: async (_, sha) => Buffer.from(find(sha)),
    tree: async (_, sha, recursive) => ({ entries: list(find(sha).tree ?? sha, '', recursive), truncated: false }),
  };
}
