// The credentials that `setup` makes in the cluster: a token for Argo CD's API, and a kubeconfig for the functions.

import { createHmac, randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster as KubeCluster } from '@kubernetes/client-node';
import { ARGOCD_ACCOUNT } from '../../argocd/account.js';
import { InputError, UnavailableError } from '../../common/errors.js';
import type { Administration, Manifest, ManifestId } from '../../common/ports.js';
import { fieldsOf, mapsOf, parseJson, textOf } from '../../common/values.js';

const TOKEN_PATIENCE_MS = 30_000;
/** Argo CD 2 refuses a token from the future, and clocks differ. */
const CLOCK_SKEW_SECONDS = 300;
const SUBJECT = `${ARGOCD_ACCOUNT.name}:apiKey`;
const TOKENS = `accounts.${ARGOCD_ACCOUNT.name}.tokens`;

function idOf(kind: string, namespace: string, name: string): ManifestId {
  return { apiVersion: 'v1', kind, metadata: { namespace, name } };
}

function valueIn(secret: Manifest | undefined, key: string): Buffer {
  return Buffer.from(textOf(fieldsOf(secret?.data)[key]) ?? '', 'base64');
}

function signed(unsigned: string, key: Buffer): string {
  return `${unsigned}.${createHmac('sha256', key).update(unsigned).digest('base64url')}`;
}

/**
 * Gives a token that Argo CD accepts: `stored` if it does, or if it is of an account that someone else has made.
 * A new one is made as Argo CD's server would, so this needs no password, and no route from here to that server.
 */
export async function argoToken(admin: Administration, namespace: string, stored = ''): Promise<string> {
  const [header, payload = ''] = stored.split('.');
  const claims = fieldsOf(parseJson(Buffer.from(payload, 'base64url').toString()));
  if (claims.sub && claims.sub !== SUBJECT) return stored;

  const id = idOf('Secret', namespace, 'argocd-secret');
  const secret = await admin.get(id);
  const key = valueIn(secret, 'server.secretkey');
  if (key.length === 0) {
    throw new InputError(
      `The Secret ${namespace}/argocd-secret has no key to sign a token with. Start Argo CD's server, store a token of your own as docs/deployment.md says, or go without the API by --argocd-server none.`,
    );
  }
  const wanted = { 'argocd-cm': ARGOCD_ACCOUNT.config, 'argocd-rbac-cm': ARGOCD_ACCOUNT.rbac };
  for (const [name, data] of Object.entries(wanted)) {
    const configMap = idOf('ConfigMap', namespace, name);
    const present = fieldsOf((await admin.get(configMap))?.data);
    // Someone may have narrowed the account's rights.
    if (!Object.keys(data).every((entry) => entry in present)) await admin.apply({ ...configMap, data });
  }

  const tokens = mapsOf(parseJson(valueIn(secret, TOKENS).toString()));
  if (signed(`${header}.${payload}`, key) === stored && tokens.some((one) => one.id === claims.jti)) return stored;
  const made = { id: randomUUID(), iat: Math.floor(Date.now() / 1000) - CLOCK_SKEW_SECONDS };
  // Under the version that was read, so that no token is dropped that someone has made since.
  const metadata = { ...id.metadata, resourceVersion: fieldsOf(secret?.metadata).resourceVersion };
  const listed = Buffer.from(JSON.stringify([...tokens, made])).toString('base64');
  await admin.apply({ ...id, metadata, data: { [TOKENS]: listed } });
  const parts = [
    { alg: 'HS256', typ: 'JWT' },
    { iss: 'argocd', sub: SUBJECT, iat: made.iat, jti: made.id },
  ];
  return signed(parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.'), key);
}

/** A kubeconfig with all inline, for a ServiceAccount that `install --service-account` has made. */
export async function kubeconfigOf(
  admin: Administration,
  cluster: KubeCluster,
  namespace: string,
  name: string,
): Promise<string> {
  const read = async (): Promise<string> =>
    valueIn(await admin.get(idOf('Secret', namespace, `${name}-token`)), 'token').toString();
  const until = Date.now() + TOKEN_PATIENCE_MS;
  let token = await read();
  for (; !token && Date.now() < until; token = await read()) await sleep(500);
  if (!token) {
    throw new UnavailableError(
      `Kubernetes has put no token into the Secret ${namespace}/${name}-token. Check that its controller manager runs.`,
    );
  }
  const { server, caData, caFile, tlsServerName } = cluster;
  const authority = caData ?? (caFile && readFileSync(caFile, 'base64'));
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [
      { name, cluster: { server, 'certificate-authority-data': authority, 'tls-server-name': tlsServerName } },
    ],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    'current-context': name,
  });
}
