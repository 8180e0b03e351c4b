// Reads GitHub's JSON. Each reader gives undefined for a malformed answer. Trees are too large for a schema library.

import { isFork } from '../events.js';
import type { Comment, PullRequest } from '../host.js';
import { type Commit, type GitObject, isCommitSha, type NamedRef, type TreeListing } from '../objects.js';

const OBJECT_TYPES: unknown[] = ['commit', 'tag', 'tree', 'blob'];

function fields(json: unknown): Record<string, unknown> {
  return typeof json === 'object' && json !== null ? (json as Record<string, unknown>) : {};
}

function shaOf(json: unknown): string | undefined {
  const { sha } = fields(json);
  return typeof sha === 'string' && isCommitSha(sha) ? sha : undefined;
}

function readAll<T>(json: unknown, read: (item: unknown) => T | undefined): T[] | undefined {
  if (!Array.isArray(json)) return undefined;
  const items = json.map(read);
  return items.includes(undefined) ? undefined : (items as T[]);
}

export function readDefaultBranch(json: unknown): string | undefined {
  const { default_branch: name } = fields(json);
  return typeof name === 'string' && name !== '' ? name : undefined;
}

export function readRepository(json: unknown): { name: string; isOwn: boolean } | undefined {
  const { full_name: name, private: isPrivate, permissions } = fields(json);
  if (typeof name !== 'string') return undefined;
  return { name: name.toLowerCase(), isOwn: isPrivate === true || fields(permissions).push === true };
}

/** The object that a ref or an annotated tag points at. */
export function readTarget(json: unknown): GitObject | undefined {
  const { object } = fields(json);
  const { type } = fields(object);
  const sha = shaOf(object);
  return sha && OBJECT_TYPES.includes(type) ? { type: type as GitObject['type'], sha } : undefined;
}

function readRef(json: unknown): NamedRef | undefined {
  const { ref: name } = fields(json);
  const object = readTarget(json);
  return typeof name === 'string' && object ? { name, object } : undefined;
}

/** One ref, or a list of them. */
export function readRefs(json: unknown): NamedRef[] | undefined {
  return readAll(Array.isArray(json) ? json : [json], readRef);
}

export function readCommit(json: unknown): Commit | undefined {
  const commit = fields(json);
  const tree = shaOf(commit.tree);
  const parents = readAll(commit.parents, shaOf);
  // Git accepts any date, and ours only shortens searches, so one that cannot be read is no reason to fail.
  const committedAt = Date.parse(String(fields(commit.committer).date)) || 0;
  return tree && parents ? { tree, parents, committedAt } : undefined;
}

export function readTree(json: unknown): TreeListing | undefined {
  const { tree, truncated } = fields(json);
  const entries = readAll(tree, (entry): TreeListing['entries'][number] | undefined => {
    const { path, mode, type, sha, size } = fields(entry);
    if (typeof path !== 'string' || typeof mode !== 'string' || typeof sha !== 'string') return undefined;
    if (type === 'blob' && typeof size === 'number') return { path, mode, type, sha, size };
    return type === 'blob' || type === 'tree' || type === 'commit' ? { path, mode, type, sha } : undefined;
  });
  return entries && typeof truncated === 'boolean' ? { entries, truncated } : undefined;
}

export function readBlob(json: unknown): Buffer | undefined {
  const { content, encoding, size } = fields(json);
  const bytes = typeof content === 'string' && encoding === 'base64' ? Buffer.from(content, 'base64') : undefined;
  // What is learnt from it is kept for good, so a cut answer must not pass.
  return typeof size === 'number' && size !== bytes?.length ? undefined : bytes;
}

export function readPullRequest(json: unknown): PullRequest | undefined {
  const { state, head, base } = fields(json);
  const [sha, { ref, repo }] = [shaOf(head), fields(base)];
  if (!sha || typeof ref !== 'string' || typeof state !== 'string') return undefined;
  return {
    isOpen: state === 'open',
    isFork: isFork(json),
    head: sha,
    base: ref,
    defaultBranch: readDefaultBranch(repo),
  };
}

export function readMergeBase(json: unknown): string | undefined {
  return shaOf(fields(json).merge_base_commit);
}

export function readLogin(json: unknown): string | undefined {
  const { login } = fields(json);
  return typeof login === 'string' ? login : undefined;
}

export function readCommentId(json: unknown): number | undefined {
  const { id } = fields(json);
  return Number.isSafeInteger(id) ? Number(id) : undefined;
}

export interface Author {
  login?: string;
  /** Of an App's bot: the App's ID and its client ID. */
  appIds: string[];
}

export function readComments(json: unknown): (Comment & Author)[] | undefined {
  return readAll(json, (comment) => {
    const [id, { body, user, performed_via_github_app: via }] = [readCommentId(comment), fields(comment)];
    if (id === undefined) return undefined;
    // A person can comment through an App too.
    const app = fields(fields(user).type === 'Bot' && via);
    const appIds = [app.id, app.client_id].filter(Boolean).map(String);
    return { id, body: String(body ?? ''), login: readLogin(user), appIds };
  });
}
