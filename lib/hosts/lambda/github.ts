// A function's connection to GitHub.

import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { NotFoundError } from '../../common/errors.js';
import { VARIABLES } from '../../common/names.js';
import type { Table } from '../../common/ports.js';
import type { GitHubOptions } from '../../git/github/client.js';
import { credentialsFromSecret } from '../../git/github/credentials.js';
import { githubHost } from '../../git/github/host.js';
import { CALLS_AT_ONCE } from '../../git/github/slots.js';
import { fixedConnection, type GitHubConnection } from '../../git/github/tokens.js';
import type { CommitStatuses, GitHost } from '../../git/host.js';
import { fromSecret } from '../aws/secrets.js';
import { githubApiUrl, settingsFromEnvironment } from '../environment.js';
import { requiredVariable } from './handler.js';

export function lambdaGitHub(table: Table): GitHost & CommitStatuses {
  return githubHost({ ...lambdaGitHubOptions(table), atOnce: CALLS_AT_ONCE.lambda });
}

/** With a token or an App's private key from Secrets Manager. */
export function lambdaGitHubOptions(table: Table): GitHubOptions & GitHubConnection {
  const apiUrl = githubApiUrl(process.env);
  const secretId = requiredVariable(VARIABLES.githubSecretId);
  const stored = fromSecret(new SecretsManagerClient(), secretId, (secret) =>
    fixedConnection(apiUrl, credentialsFromSecret(secret, process.env[VARIABLES.githubAppId])),
  );
  const serverUrl = settingsFromEnvironment(process.env).githubServerUrl;
  return { ...changingConnection(apiUrl, stored), serverUrl, table, secretId };
}

/** Credentials that fail are read again, so that a corrected secret counts at once. */
export function changingConnection(
  apiUrl: string,
  stored: (fresh?: boolean) => Promise<GitHubConnection>,
): GitHubConnection {
  return {
    apiUrl,
    credentials: async () => (await stored()).credentials(),
    async auth(repo, refused) {
      const known = await stored(refused !== undefined);
      try {
        return await known.auth(repo, refused);
      } catch (error) {
        const current = error instanceof NotFoundError ? known : await stored(true);
        if (current === known) throw error;
        return current.auth(repo);
      }
    },
  };
}
