// GitHub's pull requests and their comments, for previews.

import { NotFoundError } from '../../common/errors.js';
import { fieldsOf } from '../../common/values.js';
import { type Comment, type GitHost, type PullRequest, type PullRequests, unlessMissing } from '../host.js';
import { type Author, readCommentId, readComments, readLogin, readMergeBase, readPullRequest } from './answers.js';
import {
  accessTo,
  type Call,
  callsTo,
  type GitHubOptions,
  githubClient,
  malformed,
  missing,
  objectId,
} from './client.js';
import { githubHost } from './host.js';
import { isAppToken } from './rate-limits.js';
import { CALLS_AT_ONCE } from './slots.js';
import type { GitHubConnection } from './tokens.js';

const PAGE_SIZE = 100;
/** GitHub closes an issue to further comments at 2,500. */
const MOST_PAGES = 30;
const RIGHT = 'Pull requests: write';

/** The credentials tell which App's comments are ours. */
export type PreviewGitHubOptions = GitHubOptions & Partial<Pick<GitHubConnection, 'credentials'>>;

function readWithPrivacy(json: unknown): PullRequest | undefined {
  const pullRequest = readPullRequest(json);
  const { repo } = fieldsOf(fieldsOf(json).base);
  return pullRequest && { ...pullRequest, isPrivate: fieldsOf(repo).private === true };
}

function githubPullRequests(options: PreviewGitHubOptions): PullRequests {
  const client = githubClient(options);
  const callTo = callsTo(client.baseUrl);

  async function ask<T>(call: Call, read: (json: unknown) => T | undefined): Promise<T> {
    const answer = await client.call(call);
    return answer.status === 404 ? missing(call) : (read(answer.json) ?? malformed(call));
  }

  /** Anyone can write the marker, and our credentials may be allowed to edit what they wrote. */
  async function isOurs(repo: string, { login, appIds }: Author): Promise<boolean> {
    const token = await accessTo(options.auth, repo);
    if (typeof token !== 'string') return false;
    if (!isAppToken(token))
      return login === (await ask({ repo, url: `${client.baseUrl}/user`, subject: "the token's user" }, readLogin));
    // An App's token is no user, and may not ask who it is.
    const credentials = (await options.credentials?.()) ?? {};
    return 'appId' in credentials && appIds.includes(credentials.appId);
  }

  return {
    get: (repo, number) =>
      ask({ ...callTo(repo, `/pulls/${number}`, `pull request ${number}`), right: RIGHT }, readWithPrivacy),

    async mergeBase(repo, base, head) {
      const route = `/compare/${objectId(base)}...${objectId(head)}?per_page=1&page=`;
      const read = (page: number): Promise<string> => ask(callTo(repo, route + page, 'the merge base'), readMergeBase);
      // Only the first page has the changed files with their patches. GitHub does not say what one past the last gives.
      return (await unlessMissing(read(2))) ?? read(1);
    },

    async findComment(repo, number, marker): Promise<Comment | undefined> {
      for (let page = 1; page <= MOST_PAGES; page++) {
        const route = `/issues/${number}/comments?per_page=${PAGE_SIZE}&page=${page}`;
        const call = { ...callTo(repo, route, `the comments on pull request ${number}`), right: RIGHT };
        const comments = await ask(call, readComments);
        for (const { id, body, ...author } of comments) {
          if (body.startsWith(marker) && (await isOurs(repo, author))) return { id, body };
        }
        if (comments.length < PAGE_SIZE) break;
      }
      return undefined;
    },

    createComment(repo, number, body) {
      const call = callTo(repo, `/issues/${number}/comments`, `a comment on pull request ${number}`);
      return ask({ ...call, body: { body }, right: RIGHT, isOnce: true }, readCommentId);
    },

    async updateComment(repo, id, body) {
      const call = { ...callTo(repo, `/issues/comments/${id}`, `comment ${id}`), right: RIGHT };
      return ask({ ...call, method: 'PATCH', body: { body } }, readCommentId).then(
        () => true,
        (error: unknown) => (error instanceof NotFoundError ? false : Promise.reject(error)),
      );
    },
  };
}

/** GitHub for previews, with connections and waits of its own, and only a part of the allowance. */
export function githubForPreviews(options: PreviewGitHubOptions): { git: GitHost; pullRequests: PullRequests } {
  return {
    git: githubHost({ ...options, work: 'previews', atOnce: CALLS_AT_ONCE.preview }),
    pullRequests: githubPullRequests({ ...options, work: 'comments' }),
  };
}
