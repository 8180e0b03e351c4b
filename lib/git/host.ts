// What pathgate asks of a Git host, and what a failure to read it means.

import { LimitError, messageOf, NotFoundError, type Problem, UnavailableError } from '../common/errors.js';
import { clipped } from '../common/text.js';
import type { Commit, GitObject, NamedRef, TreeEntry, TreeListing } from './objects.js';
import type { Allowance } from './shares.js';

/**
 * Read access to Git. `repo` is `owner/name` in lower case.
 * Every method throws `NotFoundError` for what is missing or hidden, and `UnavailableError` for what may pass.
 */
export interface GitHost {
  /** The short name, such as `main`. */
  defaultBranch(repo: string): Promise<string>;
  /** `name` differs from `repo` after a rename. `isOwn`: it is private, has our App, or our token may push to it. */
  describe?(repo: string): Promise<{ name: string; isOwn: boolean }>;
  /** One ref by its full name, or undefined if the host shows none. */
  ref(repo: string, name: string): Promise<GitObject | undefined>;
  /** Every ref whose full name starts with `prefix`. Unlike a missing `ref`, an empty answer can be cached. */
  refs(repo: string, prefix: string): Promise<NamedRef[]>;
  /** What an annotated tag object points at. */
  tag(repo: string, sha: string): Promise<GitObject>;
  commit(repo: string, sha: string): Promise<Commit>;
  /** `sha` names a tree, or a commit for its root tree. */
  tree(repo: string, sha: string, recursive: boolean): Promise<TreeListing>;
  /** The same for a directory of a commit. A host need not know this form, so the answer has to be checked. */
  treeAt?(repo: string, commit: string, path: string, recursive: boolean): Promise<TreeListing>;
  /** The repositories that the host will not list whole, as this or another process has found. */
  cutTrees?: { has(repo: string): Promise<boolean>; add(repo: string): void };
  blob(repo: string, sha: string): Promise<Buffer>;
  /** As many of these as the host gives at once, by their ids. `blob` has the others. */
  blobs?(repo: string, wanted: Pick<TreeEntry, 'sha' | 'size'>[]): Promise<Map<string, Buffer>>;
  /** Of the repository's credential. Undefined if no limit is known. */
  allowance?(repo: string): Allowance | undefined;
}

export interface CommitStatus {
  context: string;
  state: 'pending' | 'success' | 'failure';
  description: string;
}

export interface CommitStatuses {
  post(repo: string, sha: string, status: CommitStatus): Promise<void>;
}

export interface PullRequest {
  isOpen: boolean;
  isFork: boolean;
  /** True only if GitHub says so of the repository. */
  isPrivate?: boolean;
  /** A commit. */
  head: string;
  /** The short name of a branch, like `defaultBranch`. */
  base: string;
  defaultBranch?: string;
}

export interface Comment {
  id: number;
  body: string;
}

/** It throws as `GitHost` does. */
export interface PullRequests {
  get(repo: string, number: number): Promise<PullRequest>;
  /** Of two commits. */
  mergeBase(repo: string, base: string, head: string): Promise<string>;
  /** The first comment of ours that starts with `marker`. */
  findComment(repo: string, number: number, marker: string): Promise<Comment | undefined>;
  /** Gives its id. After an `UnavailableError` it may be there all the same. */
  createComment(repo: string, number: number, body: string): Promise<number>;
  /** False if it is gone. */
  updateComment(repo: string, id: number, body: string): Promise<boolean>;
}

/** The only problem of a ref that needs no person to mend it. */
export const GITHUB_UNAVAILABLE = 'github-unavailable';

export const OVER_LIMIT = 'over-limit';

export interface GitProblem {
  kind: 'problem';
  problem: Problem;
  /** Set if it may pass by itself. */
  retryAfterSeconds?: number;
}

/** Turns a failure to read Git into a problem. Any other error is a fault of ours, and is thrown on. */
export function gitProblem(repo: string, error: unknown): GitProblem {
  const message = clipped(messageOf(error));
  if (error instanceof UnavailableError) {
    const problem = { code: GITHUB_UNAVAILABLE, message, fix: 'nothing is lost: pathgate keeps trying' };
    return { kind: 'problem', problem, retryAfterSeconds: error.retryAfterSeconds ?? 0 };
  }
  if (error instanceof NotFoundError) {
    const fix = `check repoURL, and that pathgate's credentials may read ${repo}`;
    return { kind: 'problem', problem: { code: 'repository-unreadable', message, fix } };
  }
  if (error instanceof LimitError) {
    return {
      kind: 'problem',
      problem: { code: OVER_LIMIT, message, fix: 'narrow the watched paths, or split the directory' },
    };
  }
  throw error;
}

/** What `read` gives, or undefined if Git no longer has what it asks for. */
export async function unlessMissing<T>(read: Promise<T>): Promise<T | undefined> {
  try {
    return await read;
  } catch (error) {
    if (error instanceof NotFoundError) return undefined;
    throw error;
  }
}

/** As `unlessMissing`, and undefined also for what is past the limits. */
export function unlessUnreadable<T>(reading: Promise<T>): Promise<T | undefined> {
  return unlessMissing(reading).catch((error: unknown) => {
    if (!(error instanceof LimitError)) throw error;
    return undefined;
  });
}

/** Whether `ancestor` is found within `steps` commits behind `commit`. False also means "cannot tell cheaply". */
export async function descendsFrom(
  git: GitHost,
  repo: string,
  commit: string,
  ancestor: string,
  steps: number,
): Promise<boolean> {
  const queue = [commit];
  for (const [index, sha] of queue.entries()) {
    if (index === steps) break;
    const found = await unlessMissing(git.commit(repo, sha));
    if (found?.parents.includes(ancestor)) return true;
    const sought = found && (await unlessMissing(git.commit(repo, ancestor)));
    if (!sought || found.committedAt < sought.committedAt) continue;
    queue.push(...found.parents.filter((parent) => !queue.includes(parent)));
  }
  return false;
}
