// A function's connection to GitHub.

import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { VARIABLES } from '../../common/names.js';
import type { Table } from '../../common/ports.js';
import type { GitHubOptions } from '../../git/github/client.js';
import { appAuth, tokenAuth } from '../../git/github/credentials.js';
import { githubHost } from '../../git/github/host.js';
import type { CommitStatuses, GitHost } from '../../git/host.js';
import { fromSecret } from '../aws/secrets.js';
import { githubApiUrl, settingsFromEnvironment } from '../environment.js';
import { requiredVariable } from './handler.js';

export function lambdaGitHub(table: Table): GitHost & CommitStatuses {
  return githubHost(lambdaGitHubOptions(table));
}

/** With a token or an App's private key from Secrets Manager. */
export function lambdaGitHubOptions(table: Table): GitHubOptions {
  const apiUrl = githubApiUrl(process.env);
  const appId = process.env[VARIABLES.githubAppId];
  const currentAuth = fromSecret(new SecretsManagerClient(), requiredVariable(VARIABLES.githubSecretId), (secret) =>
    appId ? appAuth({ apiUrl, appId, privateKey: secret }) : tokenAuth(secret),
  );
  const serverUrl = settingsFromEnvironment(process.env).githubServerUrl;
  return { apiUrl, serverUrl, table, auth: async (repo) => (await currentAuth())(repo) };
}
