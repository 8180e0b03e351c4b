// Single requests about an App, its installations and webhooks. Git itself is read through client.ts.

import { createPrivateKey, type KeyObject } from 'node:crypto';
import { createAppAuth } from '@octokit/auth-app';
import { Octokit } from '@octokit/core';
import { RequestError } from '@octokit/request-error';
import { inTime } from '../../common/deadline.js';
import { InputError, messageOf, UnavailableError } from '../../common/errors.js';
import { baseUrlProblem, normalBaseUrl } from '../../common/http.js';
import type { Clock } from '../../common/ports.js';
import { clipped } from '../../common/text.js';
import { fieldsOf, textOf } from '../../common/values.js';
import { waitAskedBy } from './rate-limits.js';

/** The one version that every Enterprise Server with versions has. Those without ignore the header. */
export const API_VERSION = { 'x-github-api-version': '2022-11-28' };

const TIMEOUT_MS = 10_000;
const JWT = /eyJ[\w-]+\.[\w-]+\.[\w-]+/g;

export interface GitHubApp {
  apiUrl: string;
  /** The App ID or the client ID. */
  appId: string;
  privateKey: string;
}

export interface Reply {
  /** Not yet checked. An integer past 2^53 is a bigint. */
  data: unknown;
  headers: Record<string, string | undefined>;
}

/**
 * Takes a route such as `GET /users/{owner}`; the parameters that it does not name are the query or the body.
 * Gives undefined for a 404. Errors are `UnavailableError`s, and hold no credential and no parameter.
 */
export type Requests = (route: string, parameters?: Record<string, unknown>) => Promise<Reply | undefined>;

/** GitHub has answered with a 4xx that is no rate limit, so the same request will fail again. */
export class RefusedError extends UnavailableError {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

/** Undefined if the credentials lack the right. */
export async function unlessRefused<T>(asking: Promise<T>): Promise<T | undefined> {
  try {
    return await asking;
  } catch (error) {
    if (error instanceof RefusedError) return undefined;
    throw error;
  }
}

/** The parameters of a route under `/repos/{owner}/{repo}`. */
export function ownerAndRepo(fullName: string): { owner?: string; repo?: string } {
  const [owner, repo] = fullName.split('/');
  return { owner, repo };
}

/** As the App itself, with a JWT. */
export function requestsAsApp({ apiUrl, appId, privateKey }: GitHubApp, clock: Clock = Date): Requests {
  const request = octokitRequest(apiUrl);
  const { hook } = createAppAuth({ appId, privateKey: checkedKey(privateKey), request });
  return requestsThrough(request.defaults({ request: { hook } }), JWT, clock);
}

/** With a token, or anonymously. */
export function requestsWith(apiUrl: string, token?: string): Requests {
  const headers = { authorization: token && `Bearer ${token}` };
  return requestsThrough(octokitRequest(apiUrl).defaults({ headers }), token || JWT, Date);
}

function octokitRequest(apiUrl: string): Octokit['request'] {
  const problem = baseUrlProblem(apiUrl);
  if (problem) throw new InputError(`GITHUB_API_URL ${problem}.`);
  const { request } = new Octokit({ baseUrl: normalBaseUrl(apiUrl), userAgent: 'pathgate' });
  return request.defaults({ headers: API_VERSION });
}

function requestsThrough(request: Octokit['request'], secret: string | RegExp, clock: Clock): Requests {
  const { origin } = new URL(request.endpoint.DEFAULTS.baseUrl);
  let limitedUntil = 0;

  function limited(): UnavailableError {
    const retryAfterSeconds = Math.ceil((limitedUntil - clock.now()) / 1000);
    const message = `GitHub's rate limit was reached; calls resume in ${retryAfterSeconds} s.`;
    return new UnavailableError(message, { retryAfterSeconds });
  }

  async function send(signal: AbortSignal, ...[route, parameters]: Parameters<Requests>): ReturnType<Requests> {
    // Pressing on through a rate limit risks a ban.
    if (clock.now() < limitedUntil) throw limited();
    try {
      const { data, headers } = await request(route, { ...parameters, request: { signal } });
      return { data, headers: headers as Reply['headers'] };
    } catch (error) {
      // Octokit's errors carry the request, so none is passed on.
      const safe = (text: string): string => clipped(text.replaceAll(secret, '[token]'), 300);
      if (signal.aborted) throw new UnavailableError(`${origin} gave no answer in ${TIMEOUT_MS / 1000} s.`);
      const response = error instanceof RequestError ? error.response : undefined;
      if (!response) throw new UnavailableError(`Cannot reach GitHub at ${origin}: ${safe(messageOf(error))}.`);
      const { status, headers, data } = response;
      if (status === 404) return undefined;
      const reason = safe(textOf(fieldsOf(data).message) ?? '');
      const wait = waitAskedBy(status, headers as Reply['headers'], reason);
      if (wait !== undefined) {
        limitedUntil = clock.now() + wait * 1000;
        throw limited();
      }
      const said = `GitHub answered ${status}${reason && ` (${reason})`} for ${route}.`;
      throw status < 500 ? new RefusedError(said, status) : new UnavailableError(said);
    }
  }

  return (...asked) => inTime(TIMEOUT_MS, (signal) => send(signal, ...asked));
}

function parseKey(pem: string): KeyObject | undefined {
  try {
    // Keys that pass through an environment file often have their line ends written out.
    return createPrivateKey(pem.replaceAll('\\n', '\n'));
  } catch {
    return undefined;
  }
}

function checkedKey(pem: string): string {
  const key = parseKey(pem);
  if (key?.asymmetricKeyType !== 'rsa') {
    throw new InputError(
      "The GitHub App's private key is not an RSA key in PEM form. Give the whole .pem file from the App's settings.",
    );
  }
  return key.export({ type: 'pkcs8', format: 'pem' }).toString();
}
