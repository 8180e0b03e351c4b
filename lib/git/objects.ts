// Git's objects and their ids.

import { createHash } from 'node:crypto';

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

export function revisionsText(revisions: string[]): string {
  return revisions.map(shortSha).join(', ');
}

/** A guess, for a source that is not served anyway. Digits alone are more likely a tag such as `20260131`. */
export function looksLikeSha(revision: string | undefined): revision is string {
  if (revision === undefined) return false;
  return isCommitSha(revision) || (/^[0-9a-f]{7,40}$/i.test(revision) && !/^\d+$/.test(revision));
}

/** The object id of the tree that has these entries, in this order. A wrong listing gives the id of no tree in use. */
export function treeIdOf(entries: TreeEntry[]): string {
  const parts = entries.flatMap(({ mode, path, sha }) => [
    Buffer.from(`${mode.replace(/^0/, '')} ${path}\0`),
    Buffer.from(sha, 'hex'),
  ]);
  return idOf('tree', Buffer.concat(parts), entries[0]?.sha ?? '');
}

/** `like` is any id of the same repository, which shows how that hashes. */
export function idOf(type: GitObject['type'], content: Buffer, like: string): string {
  const algorithm = like.length === 64 ? 'sha256' : 'sha1';
  return createHash(algorithm).update(`${type} ${content.length}\0`).update(content).digest('hex');
}

export function leavesRepository(path: string): boolean {
  return path === '..' || path.startsWith('../');
}
