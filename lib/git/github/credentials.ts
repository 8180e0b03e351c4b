// pathgate's credentials for GitHub, as the environment or the secret on AWS gives them.

import { readFileSync } from 'node:fs';
import { z } from 'zod';
import { InputError, messageOf } from '../../common/errors.js';

export interface AppCredentials {
  /** The App ID or the client ID. */
  appId: string;
  privateKey: string;
}

/** With no token, GitHub is called anonymously. */
export type Credentials = AppCredentials | { token?: string };

type Environment = Record<string, string | undefined>;

function checkedToken(token: string): Credentials {
  // Checked here because the HTTP client's own complaint about a header would quote the value.
  if (!/^[\x21-\x7e]+$/.test(token)) {
    throw new InputError(
      token.includes('PRIVATE KEY')
        ? "The GitHub token is a private key. To sign in as a GitHub App, also give the App's ID."
        : 'The GitHub token has spaces or other characters that no token has. Give the token alone.',
    );
  }
  return { token };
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
export function credentialsFromEnvironment(env: Environment): Credentials {
  const appId = env.GITHUB_APP_ID?.trim();
  const privateKey = privateKeyFrom(env);
  if (appId && privateKey !== undefined) return { appId, privateKey };
  if (appId) {
    throw new InputError('GITHUB_APP_ID needs a key. Set GITHUB_APP_PRIVATE_KEY or GITHUB_APP_PRIVATE_KEY_FILE.');
  }
  if (privateKey !== undefined) throw new InputError("A GitHub App's private key needs its ID. Set GITHUB_APP_ID.");
  const token = env.GITHUB_TOKEN?.trim();
  return token ? checkedToken(token) : {};
}

const appSecretSchema = z.object({
  v: z.literal(1),
  appId: z.union([z.string().regex(/^[\w.]{1,40}$/), z.int().positive()]).transform(String),
  privateKey: z.string().min(1),
});

/** The secret's value, as `pathgate setup` stores it. */
export function writeAppSecret({ appId, privateKey }: AppCredentials): string {
  return JSON.stringify({ v: 1, appId, privateKey });
}

/** Undefined for a value that is not JSON: a token, or a key alone. */
export function readAppSecret(value: string): AppCredentials | undefined {
  if (!value.trimStart().startsWith('{')) return undefined;
  try {
    const { appId, privateKey } = appSecretSchema.parse(JSON.parse(value));
    return { appId, privateKey };
  } catch {
    // The parser's own message would quote the key.
    throw new InputError(
      'The GitHub secret starts as JSON, but is not {"v":1,"appId":"…","privateKey":"…"}. Store that, or a token or a .pem file alone.',
    );
  }
}

/** `appId` is the stack's `githubAppId`, which a key alone needs. */
export function credentialsFromSecret(value: string, appId: string | undefined): Credentials {
  const app = readAppSecret(value);
  if (!app) return appId ? { appId, privateKey: value } : checkedToken(value);
  if (!appId || appId === app.appId) return app;
  throw new InputError(
    `The GitHub secret is of App ${app.appId}, but githubAppId is ${appId}. Remove githubAppId and deploy again, or store the key of App ${appId}.`,
  );
}
