// From credentials to the token for a repository.

import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { type Cached, cached } from '../../common/collections.js';
import { NotFoundError, UnavailableError } from '../../common/errors.js';
import type { Clock } from '../../common/ports.js';
import type { Credentials } from './credentials.js';
import { type GitHubApp, ownerAndRepo, RefusedError, type Requests, requestsAsApp } from './requests.js';

/**
 * Gives the token for a repository, or undefined to call GitHub anonymously.
 * `refused` is a token that GitHub has just refused. It is given again only if no other is to be had.
 */
export type GitHubAuth = (repo: string, refused?: string) => Promise<string | undefined>;

export interface GitHubConnection {
  apiUrl: string;
  auth: GitHubAuth;
  /** Where the credentials are kept on AWS, as cures name it. */
  secretId?: string;
  credentials(): Promise<Credentials>;
}

/** The App has no token for this repository. If it is public, it can be read without one. */
export class NotInstalledError extends NotFoundError {}

const INSTALLATION_MAX_AGE_MS = 10 * 60_000;
/** Short, so that installing the App takes effect by the next sweep. */
const ABSENCE_MAX_AGE_MS = 30_000;
/** A token lasts an hour. */
const TOKEN_MAX_AGE_MS = 55 * 60_000;

const installationSchema = z.object({
  id: z.number(),
  html_url: z.string().optional(),
  target_type: z.string().optional(),
  repository_selection: z.string().optional(),
  /** As the installation's owner has accepted them, which can be less than the App asks for. */
  permissions: z.record(z.string(), z.string()).default({}),
  events: z.array(z.string()).default([]),
  suspended_at: z.string().nullish(),
});

export type Installation = z.infer<typeof installationSchema>;

/** Undefined for a 404. */
export async function ask<T>(
  requests: Requests,
  schema: z.ZodType<T>,
  ...[route, parameters]: Parameters<Requests>
): Promise<T | undefined> {
  const reply = await requests(route, parameters);
  const parsed = reply && schema.safeParse(reply.data);
  if (parsed?.error) throw new UnavailableError(`GitHub's answer for ${route} was malformed or cut short.`);
  return parsed?.data;
}

export function installationOn(asApp: Requests, fullName: string): Promise<Installation | undefined> {
  return ask(asApp, installationSchema, 'GET /repos/{owner}/{repo}/installation', ownerAndRepo(fullName));
}

/** It has the permissions that the installation has now, for its whole hour. */
export async function mintToken(asApp: Requests, id: number): Promise<string> {
  const route = 'POST /app/installations/{installation_id}/access_tokens';
  const minted = await ask(asApp, z.object({ token: z.string() }), route, { installation_id: id });
  if (!minted) throw new UnavailableError(`Its installation ${id} has been removed.`);
  return minted.token;
}

/** Gives, for each repository, a token of the App's installation that covers it. */
export function appAuth(app: GitHubApp, clock: Clock = Date): (repo: string, refused?: string) => Promise<string> {
  const asApp = requestsAsApp(app, clock);
  const installations = new LRUCache<string, Cached<(Installation & { since: number }) | undefined>>({
    max: 10_000,
    memoMethod(repo) {
      let since: number | undefined;
      return cached(async () => {
        const askedAt = clock.now();
        const found = await installationOn(asApp, repo);
        since = found && (since ?? askedAt);
        return found && { ...found, since: since ?? askedAt };
      }, clock);
    },
  });
  const tokens = new LRUCache<number, Cached<string>>({
    max: 1000,
    memoMethod: (id) => cached(() => mintToken(asApp, id), clock),
  });

  async function tokenFor(repo: string, refused: string | undefined): Promise<string> {
    const lookUp = installations.memo(repo);
    // After a refusal, the App may have been suspended, removed or installed afresh.
    const known = await lookUp(refused ? 0 : INSTALLATION_MAX_AGE_MS);
    const installation = known && !known.suspended_at ? known : await lookUp(ABSENCE_MAX_AGE_MS);
    if (!installation)
      throw new NotInstalledError(`GitHub App ${app.appId} is not installed on ${repo}. Install it there.`);
    // The App was suspended on purpose, so the repository is not read anonymously instead.
    if (installation.suspended_at)
      throw new NotFoundError(
        `GitHub App ${app.appId} is suspended on ${repo}. Lift that in the installation's settings.`,
      );
    // A token from before the repository was selected may not see it, and GitHub would only say 404.
    const selectedFor = installation.repository_selection === 'selected' ? clock.now() - installation.since : Infinity;
    const mint = tokens.memo(installation.id);
    try {
      const token = await mint(Math.min(TOKEN_MAX_AGE_MS, selectedFor + 1));
      return token === refused ? await mint(0) : token;
    } catch (error) {
      installations.delete(repo);
      throw error;
    }
  }

  return (repo, refused) =>
    tokenFor(repo, refused).catch((error: unknown) => {
      if (!(error instanceof UnavailableError)) throw error;
      const isKeyRefused = error instanceof RefusedError && error.status === 401;
      const cure = isKeyRefused ? ' Check the App ID and its private key.' : '';
      const { message, retryAfterSeconds } = error;
      throw new UnavailableError(`Cannot sign in to GitHub as App ${app.appId}: ${message}${cure}`, {
        retryAfterSeconds,
      });
    });
}

/** Throws `InputError` for a key that is none. */
export function fixedConnection(apiUrl: string, credentials: Credentials): GitHubConnection {
  const auth = 'appId' in credentials ? appAuth({ apiUrl, ...credentials }) : async () => credentials.token;
  return { apiUrl, auth, credentials: async () => credentials };
}
