import { readFileSync } from 'node:fs';
import { InputError, messageOf } from '../../core/errors.js';
import { appAuth } from './app-auth.js';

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
