// Signs in to GitHub with a token or as an App.

import { createPrivateKey, type KeyObject } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createAppAuth } from '@octokit/auth-app';
import { Octokit } from '@octokit/core';
import { RequestError } from '@octokit/request-error';
import { LRUCache } from 'lru-cache';
import { type Cached, cached } from '../../common/collections.js';
import { InputError, messageOf, NotFoundError, UnavailableError } from '../../common/errors.js';
import { baseUrlProblem, normalBaseUrl } from '../../common/http.js';
import type { Clock } from '../../common/ports.js';
import { waitAskedBy } from './rate-limits.js';

/** Gives the token for a repository, or undefined to call GitHub anonymously. */
export type GitHubAuth = (repo: string) => Promise<string | undefined>;

type Environment = Record<string, string | undefined>;

export function tokenAuth(token: string): GitHubAuth {
  // Checked here because the HTTP client's own complaint about a header would quote the value.
  if (!/^[\x21-\x7e]+$/.test(token)) {
    throw new InputError(
      token.includes('PRIVATE KEY')
        ? "The GitHub token is a private key. To sign in as a GitHub App, also give the App's ID."
        : 'The GitHub token has spaces or other characters that no token has. Give the token alone.',
    );
  }
  return async () => token;
}

function privateKeyFrom(env: Environment): string | undefined {
  const { GITHUB_APP_PRIVATE_KEY: key, GITHUB_APP_PRIVATE_KEY_FILE: file } = env;
  if (!file) return key || undefined;
  if (key) throw new InputError('GITHUB_APP_PRIVATE_KEY and GITHUB_APP_PRIVATE_KEY_FILE are both set. Keep one.');
  if (file.includes('PRIVATE KEY')) {
    throw new InputError('GITHUB_APP_PRIVATE_KEY_FILE holds a key instead of a path. Use GITHUB_APP_PRIVATE_KEY.');
  }
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    throw new InputError(`Cannot read GITHUB_APP_PRIVATE_KEY_FILE: ${messageOf(error)}`);
  }
}

/** A GitHub App goes before `GITHUB_TOKEN`, which shells and CI jobs often have set for other reasons. */
export function credentialsFromEnvironment(env: Environment, apiUrl: string): GitHubAuth {
  const appId = env.GITHUB_APP_ID?.trim();
  const privateKey = privateKeyFrom(env);
  if (appId && privateKey !== undefined) return appAuth({ apiUrl, appId, privateKey });
  if (appId) {
    throw new InputError('GITHUB_APP_ID needs a key. Set GITHUB_APP_PRIVATE_KEY or GITHUB_APP_PRIVATE_KEY_FILE.');
  }
  if (privateKey !== undefined) throw new InputError("A GitHub App's private key needs its ID. Set GITHUB_APP_ID.");
  const token = env.GITHUB_TOKEN?.trim();
  return token ? tokenAuth(token) : async () => undefined;
}

const INSTALLATION_MAX_AGE_MS = 10 * 60_000;
/** Short, so that installing the App takes effect by the next sweep. */
const ABSENCE_MAX_AGE_MS = 30_000;
const REQUEST_TIMEOUT_MS = 10_000;

export interface GitHubApp {
  apiUrl: string;
  /** The App ID or the client ID. */
  appId: string;
  privateKey: string;
}

/** The App has no token for this repository. If it is public, it can be read without one. */
export class NotInstalledError extends NotFoundError {}

/** An installation's id, or undefined if there is none. */
type Installation = number | 'suspended' | undefined;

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

function hasStatus(error: unknown, status: number): boolean {
  return error instanceof RequestError && error.status === status;
}

function retryAfterSeconds(error: unknown): number | undefined {
  if (!(error instanceof RequestError) || !error.response) return undefined;
  return waitAskedBy(error.status, error.response.headers as Record<string, string>, error.message);
}

/** Gives, for each repository, a token of the App's installation that covers it. */
export function appAuth(
  { apiUrl, appId, privateKey }: GitHubApp,
  clock: Clock = Date,
): (repo: string) => Promise<string> {
  const problem = baseUrlProblem(apiUrl);
  if (problem) throw new InputError(`GITHUB_API_URL ${problem}.`);
  let limitedUntil = 0;
  const { request } = new Octokit({
    baseUrl: normalBaseUrl(apiUrl),
    userAgent: 'pathgate',
    request: { fetch: politeFetch },
  });
  // Keeps each installation's token until a minute before it expires.
  const auth = createAppAuth({ appId, privateKey: checkedKey(privateKey), request });
  const requestAsApp = request.defaults({ request: { hook: auth.hook } });
  const installations = new LRUCache<string, Cached<Installation>>({
    max: 10_000,
    memoMethod: (repo) => cached(() => findInstallation(repo), clock),
  });

  /** Pressing on through a rate limit risks a ban. Tokens that are already cached stay in use. */
  async function politeFetch(url: string, init: RequestInit): Promise<Response> {
    if (clock.now() < limitedUntil) throw new Error("GitHub's rate limit was reached");
    return fetch(url, { ...init, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
  }

  async function findInstallation(fullName: string): Promise<Installation> {
    const [owner = '', repo = ''] = fullName.split('/');
    try {
      const { data } = await requestAsApp('GET /repos/{owner}/{repo}/installation', { owner, repo });
      return data.suspended_at ? 'suspended' : Number(data.id);
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  async function tokenFor(repo: string): Promise<string | NotFoundError> {
    const installation = installations.memo(repo);
    const known = await installation(INSTALLATION_MAX_AGE_MS);
    const installationId = typeof known === 'number' ? known : await installation(ABSENCE_MAX_AGE_MS);
    if (installationId === undefined)
      return new NotInstalledError(`GitHub App ${appId} is not installed on ${repo}. Install it there.`);
    // The App was suspended on purpose, so the repository is not read anonymously instead.
    if (installationId === 'suspended')
      return new NotFoundError(
        `GitHub App ${appId} is suspended on ${repo}. Lift that in the installation's settings.`,
      );
    try {
      return (await auth({ type: 'installation', installationId })).token;
    } catch (error) {
      // The App may have been removed or installed afresh: the next call asks again.
      installations.delete(repo);
      throw error;
    }
  }

  return async (repo) => {
    const token = await tokenFor(repo).catch((error: unknown) => {
      const wait = retryAfterSeconds(error);
      if (wait !== undefined) limitedUntil = clock.now() + wait * 1000;
      const left = Math.ceil((limitedUntil - clock.now()) / 1000);
      const cure = hasStatus(error, 401) ? ' Check the App ID and its private key.' : '';
      // No `cause`: Octokit's errors carry the request.
      throw new UnavailableError(`Cannot sign in to GitHub as App ${appId}: ${messageOf(error)}.${cure}`, {
        retryAfterSeconds: left > 0 ? left : undefined,
      });
    });
    if (typeof token !== 'string') throw token;
    return token;
  };
}
