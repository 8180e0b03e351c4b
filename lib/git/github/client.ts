// One call to GitHub: its credentials, limits, retries and errors.

import { Octokit } from '@octokit/core';
import { inTime, pause } from '../../common/deadline.js';
import {
  ForbiddenError,
  InputError,
  messageOf,
  NotFoundError,
  RejectedError,
  UnavailableError,
} from '../../common/errors.js';
import { baseUrlProblem, normalBaseUrl, parseRetryAfter } from '../../common/http.js';
import type { Table } from '../../common/ports.js';
import { fieldsOf, parseJson } from '../../common/values.js';
import type { GitHost } from '../host.js';
import { isCommitSha } from '../objects.js';
import type { Work } from '../shares.js';
import { pacerOf } from './pacer.js';
import { credentialOf, forPosting, rateLimits, WITHOUT_APP, waitAskedBy } from './rate-limits.js';
import { API_VERSION } from './requests.js';
import { slots } from './slots.js';
import { type GitHubAuth, NotInstalledError } from './tokens.js';

export interface GitHubOptions {
  apiUrl: string;
  /** Where Git itself is served. It lists the refs of a public repository on which the App is not installed. */
  serverUrl?: string;
  auth: GitHubAuth;
  /** Keeps ETags and rate limits for other processes. */
  table?: Table;
  /** For each request, with its body. */
  timeoutMs?: number;
  /** One of `CALLS_AT_ONCE`. */
  atOnce?: number;
  /** Whose share of the limits it has, by default that of pushes. A wait that GitHub asks of other work stops only that. */
  work?: Work;
}

export interface Call {
  repo: string;
  url: string;
  /** What is asked for, as errors name it. */
  subject: string;
  etag?: string;
  /** Calls of one kind wait only for each other. The default is for trees, commits and all else. */
  kind?: 'refs' | 'blobs';
  /** Makes the call a write, which is a POST unless `method` is given. */
  body?: object;
  method?: 'PATCH';
  /** A query and its variables. It is a read, although it is a POST. */
  graphql?: object;
  /** Repeating it would have a second effect. */
  isOnce?: boolean;
  /** The permission that it needs, if that is not to read contents. */
  right?: string;
}

export interface Answer {
  status: number;
  headers: Record<string, string | undefined>;
  /** Undefined if the body is not whole JSON. */
  json: unknown;
}

export interface GitHubClient {
  baseUrl: string;
  /** Gives a 2xx or 304 answer, or a 404 to anything but a POST, and throws for any other. */
  call(call: Call): Promise<Answer>;
  allowance: NonNullable<GitHost['allowance']>;
}

const RETRY_DELAYS_MS = [100, 400];
const MAX_REDIRECTS = 3;
const POINTS = { read: 1, write: 5 };

export function githubClient({
  apiUrl,
  auth,
  table,
  atOnce,
  work = 'pushes',
  timeoutMs = 15_000,
}: GitHubOptions): GitHubClient {
  const problem = baseUrlProblem(apiUrl);
  if (problem) throw new InputError(`GITHUB_API_URL ${problem}.`);
  const baseUrl = normalBaseUrl(apiUrl);
  const { origin } = new URL(baseUrl);
  const octokit = new Octokit({ baseUrl, userAgent: 'pathgate' });
  const limits = rateLimits(table);
  const pacer = pacerOf(work, table);
  const inSlot = slots(atOnce);

  /** One request. A broken connection is status 0. Octokit's errors carry the request, so none is passed on. */
  async function exchange(call: Call, token: string | undefined, signal: AbortSignal): Promise<Answer> {
    try {
      const { status, headers, data } = await octokit.request({
        method: methodOf(call),
        url: call.url,
        headers: { ...API_VERSION, authorization: token && `Bearer ${token}`, 'if-none-match': call.etag },
        ...((call.body ?? call.graphql) && { data: call.body ?? call.graphql }),
        // Octokit's own parsing is slow on large trees, and takes a cut body for an empty one.
        request: { signal, redirect: 'manual', parseSuccessResponseBody: false },
      });
      return { status, headers: headers as Answer['headers'], json: parseJson(await new Response(data || '').text()) };
    } catch (error) {
      if (signal.aborted) throw new UnavailableError(`${origin} gave no answer in ${timeoutMs / 1000} s.`);
      const { response } = error as { response?: { status: number; headers: Answer['headers']; data: unknown } };
      if (response) return { status: response.status, headers: response.headers, json: response.data };
      return { status: 0, headers: {}, json: { message: messageOf(error) } };
    }
  }

  async function callWith(access: Access, first: Call, mayRenew: boolean): Promise<Answer> {
    const isWithoutApp = access instanceof NotInstalledError;
    if (isWithoutApp && first.body) throw access;
    const token = isWithoutApp ? undefined : access;
    if (first.body && !token)
      throw new ForbiddenError('GitHub takes no commit status or comment without credentials. Set GITHUB_TOKEN.');
    if (first.graphql && !token) throw new ForbiddenError("GitHub's GraphQL API needs credentials.");
    const reader = isWithoutApp ? WITHOUT_APP : credentialOf(first.repo, token);
    const sharer = work === 'pushes' ? reader : `${reader}:${work}`;
    const credential = first.body ? forPosting(sharer) : sharer;
    const group = `${first.repo} ${first.body ? 'posts' : first.kind}`;
    pacer.bind(first.repo, reader);
    let { url } = first;
    let retries = 0;
    let redirects = 0;
    for (;;) {
      if (!URL.canParse(url) || new URL(url).origin !== origin) {
        throw new UnavailableError(`GitHub pointed outside ${origin} for ${first.subject}. Check GITHUB_API_URL.`);
      }
      const answer = await inSlot(group, async () => {
        for (const name of new Set([reader, sharer, credential])) await limits.check(name);
        const received = await pacer.pace(reader, first.body ? POINTS.write : POINTS.read, () =>
          inTime(timeoutMs, (signal) => exchange({ ...first, url }, token, signal)),
        );
        const wait = first.graphql
          ? waitAskedByGraphql(received, token)
          : waitAskedBy(received.status, received.headers, reasonOf(received, token));
        if (wait !== undefined) throw await limits.hold(credential, wait);
        return received;
      });
      const { status, headers } = answer;
      if (isWithoutApp && [401, 403, 404].includes(status)) throw hiddenWithoutApp(access, first.subject);
      if ((status >= 200 && status < 300) || status === 304 || (status === 404 && methodOf(first) !== 'POST'))
        return answer;
      if (token && mayRenew && !first.graphql && [401, 403, 404].includes(status)) {
        // A token keeps the permissions that it was made with, so a mended one takes another token.
        const renewed = await accessTo(auth, first.repo, token);
        if (renewed !== token) return callWith(renewed, first, false);
      }
      const delay = first.isOnce || first.graphql ? undefined : RETRY_DELAYS_MS[retries];
      if (status >= 300 && status < 400 && headers.location && redirects++ < MAX_REDIRECTS) {
        url = URL.canParse(headers.location, url) ? new URL(headers.location, url).href : '';
      } else if ((status === 0 || status >= 500) && delay !== undefined && !headers['retry-after']) {
        retries++;
        await pause(delay * (0.5 + Math.random()));
      } else {
        throw failure(first, answer, token);
      }
    }
  }

  return { baseUrl, call: async (call) => callWith(await accessTo(auth, call.repo), call, true), allowance: pacer.of };
}

type Access = string | undefined | NotInstalledError;

/** The token, if there is one. No other installation's is tried on a repository that the App does not cover. */
export async function accessTo(auth: GitHubAuth, repo: string, refused?: string): Promise<Access> {
  try {
    return (await auth(repo, refused))?.trim() || undefined;
  } catch (error) {
    if (error instanceof NotInstalledError) return error;
    throw error;
  }
}

export function hiddenWithoutApp({ message }: NotInstalledError, subject: string): NotFoundError {
  return new NotFoundError(`GitHub does not show ${subject} to the public. ${message}`);
}

function methodOf({ method, body, graphql }: Call): 'GET' | 'POST' | 'PATCH' {
  return method ?? ((body ?? graphql) ? 'POST' : 'GET');
}

function failure(call: Call, answer: Answer, token: string | undefined): Error {
  const { repo, url, subject, body, right = 'Contents: read' } = call;
  const { status, headers } = answer;
  const reason = reasonOf(answer, token);
  if (status === 0) return new UnavailableError(`Cannot reach GitHub at ${new URL(url).origin}: ${reason}.`);
  const said = `GitHub answered ${status}${reason && ` (${reason})`} for ${subject} of ${repo}.`;
  if (status === 409 || status === 422) return body ? new RejectedError(said) : new NotFoundError(said);
  if ((status === 400 || status === 410) && /version/i.test(reason))
    return new UnavailableError(`${said} Upgrade pathgate, which asks for a version of the API that has ended.`);
  const Refusal = body ? ForbiddenError : UnavailableError;
  if (status === 401) {
    return new Refusal(`${said} Set a valid GITHUB_TOKEN, or renew the GitHub credentials in the secret.`);
  }
  if (status === 403 || status === 404) {
    return new Refusal(`${said} Give the token or App "${right}" there, and authorise it for any SSO.`);
  }
  return new UnavailableError(said, { retryAfterSeconds: parseRetryAfter(headers['retry-after']) });
}

/** It may state a secondary limit with status 200. Its hourly limit is its own, and leaves REST to fall back on. */
function waitAskedByGraphql(answer: Answer, token: string | undefined): number | undefined {
  const { errors } = fieldsOf(answer.json);
  const reason = reasonOf(Array.isArray(errors) ? { ...answer, json: errors[0] } : answer, token);
  const { 'retry-after': retryAfter } = answer.headers;
  const isSecondary = /secondary rate limit/i.test(reason) || (retryAfter && [403, 429].includes(answer.status));
  return isSecondary ? waitAskedBy(429, { 'retry-after': retryAfter }, reason) : undefined;
}

function reasonOf({ json }: Answer, token: string | undefined): string {
  const message = (json as { message?: unknown } | null | undefined)?.message;
  if (typeof message !== 'string') return '';
  return (token ? message.replaceAll(token, '[token]') : message).slice(0, 300);
}

/** Makes calls from users' text, which must not reach another route. */
export function callsTo(baseUrl: string): (repo: string, route: string, subject: string) => Call {
  return (repo, route, subject) => {
    if (!/^[\w.-]+\/[\w.-]+$/.test(repo) || climbs(repo)) {
      throw new NotFoundError(`${JSON.stringify(repo)} is not the name of a GitHub repository.`);
    }
    return { repo, url: `${baseUrl}/repos/${repo}${route}`, subject };
  };
}

/** URLs resolve `.` and `..` however they are encoded. Git allows neither in a ref. */
export function climbs(path: string): boolean {
  return path.split('/').some((segment) => segment === '.' || segment === '..');
}

export function objectId(sha: string): string {
  if (isCommitSha(sha)) return sha;
  throw new NotFoundError(`${JSON.stringify(sha)} is not the full id of a Git object.`);
}

export function missing({ repo, subject }: Call): never {
  throw new NotFoundError(`GitHub answered 404 for ${subject} of ${repo}: it is missing, or hidden from the token.`);
}

export function malformed({ repo, subject }: Call): never {
  throw new UnavailableError(`GitHub's answer for ${subject} of ${repo} was malformed or cut short.`);
}
