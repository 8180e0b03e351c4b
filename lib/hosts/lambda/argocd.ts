// A function's connection to Argo CD's API.

import { SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import type { ArgoApi, ArgoProbe } from '../../argocd/api.js';
import { UnavailableError } from '../../common/errors.js';
import { VARIABLES } from '../../common/names.js';
import { argoApi } from '../argocd.js';
import { fromSecret } from '../aws/secrets.js';
import { requiredVariable } from './handler.js';

/** Undefined if the stack has no `argocd`. The secret is first read by a call, so other work never waits for it. */
export function lambdaArgo(): (ArgoApi & ArgoProbe) | undefined {
  const server = process.env[VARIABLES.argocdServer];
  if (!server) return undefined;
  const id = requiredVariable(VARIABLES.argocdSecretId);
  const ca = process.env[VARIABLES.argocdCa];
  const stored = fromSecret(new SecretsManagerClient(), id, (token) => argoApi({ server, token, ca }));
  const current = (): Promise<ArgoApi & ArgoProbe> =>
    stored().catch((error: Error) => Promise.reject(noToken(id, error)));
  return {
    reach: async (...args) => (await current()).reach(...args),
    manifests: async (...args) => (await current()).manifests(...args),
    managedResources: async (...args) => (await current()).managedResources(...args),
  };
}

/** AWS's own text names the account and the role, and this message may be posted on GitHub. */
function noToken(id: string, { cause }: Error): UnavailableError {
  const secret = `the secret ${id.replace(/^arn:.*:secret:/, '')}`;
  return new UnavailableError(
    cause instanceof Error
      ? `${secret}, with Argo CD's token, cannot be read (${cause.name}). Check its policy, its key and the route to Secrets Manager.`
      : `${secret} holds no token for Argo CD's API. Make one, as "pathgate install" shows, and store it there alone.`,
    { cause },
  );
}
