export interface GitObject {
  type: 'commit' | 'tag' | 'tree' | 'blob';
  sha: string;
}

export interface NamedRef {
  /** In full: `refs/heads/main`, `refs/tags/1.0.0`. */
  name: string;
  object: GitObject;
}

export interface Commit {
  tree: string;
  parents: string[];
  /** The committer's date, in epoch milliseconds. */
  committedAt: number;
}

export interface TreeEntry {
  /** Relative to the tree that was asked for. Never quoted or escaped. */
  path: string;
  /** As Git prints it: `100644`, `100755`, `120000`, `160000`, `040000`. */
  mode: string;
  type: 'blob' | 'tree' | 'commit';
  sha: string;
  /** Of a blob, in bytes, if the host says. */
  size?: number;
}

export interface TreeListing {
  entries: TreeEntry[];
  /** The host cut the listing short; its entries must not be taken for the whole tree. */
  truncated: boolean;
}

export const EMPTY_TREE = '4b825dc642cb6eb9a060e54bf8d69288fbee4904';

export function isCommitSha(text: string | undefined): text is string {
  return text !== undefined && /^(?:[0-9a-f]{40}|[0-9a-f]{64})$/i.test(text);
}

/** Argo CD takes such a revision for a short SHA, unless a branch or a tag has that name. */
export function mayBeSha(text: string | undefined): text is string {
  return text !== undefined && /^[0-9a-f]{7,64}$/i.test(text);
}

export function shortSha(revision: string): string {
  return isCommitSha(revision) ? revision.slice(0, 7) : revision;
}
