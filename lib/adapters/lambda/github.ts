import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { VARIABLES } from '../../core/installation/resource-names.js';
import type { CommitStatuses, GitHost, Table } from '../../core/ports.js';
import { fromSecret } from '../aws/secrets.js';
import { githubApiUrl, settingsFromEnvironment } from '../environment/settings.js';
import { appAuth } from '../github/app-auth.js';
import type { GitHubOptions } from '../github/client.js';
import { tokenAuth } from '../github/credentials.js';
import { githubHost } from '../github/host.js';
import { requiredVariable } from './environment.js';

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
