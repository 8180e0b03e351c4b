// Reaches an EKS cluster with an IAM identity.

import { Sha256 } from '@aws-crypto/sha256-js';
import { DescribeClusterCommand, type EKSClient, type Cluster as EksDescription } from '@aws-sdk/client-eks';
import { KubeConfig } from '@kubernetes/client-node';
import { SignatureV4, type SignatureV4Init } from '@smithy/signature-v4';
import { cached } from '../../common/collections.js';
import { UnavailableError } from '../../common/errors.js';
import type { Clock } from '../../common/ports.js';
import { sdkCall } from '../aws/sdk-call.js';
import { type KubernetesCluster, kubernetesCluster } from './cluster.js';
import type { Cures } from './cures.js';

/** A cluster that is made again under its old name has a new endpoint and certificate authority. */
const DESCRIPTION_MAX_AGE_MS = 15 * 60_000;

async function describe(client: EKSClient, name: string): Promise<{ config: KubeConfig; description: EksDescription }> {
  const { cluster } = await sdkCall(`EKS for the cluster ${name}`, (options) =>
    client.send(new DescribeClusterCommand({ name }), options),
  );
  const caData = cluster?.certificateAuthority?.data;
  if (!cluster?.endpoint || !caData) {
    throw new UnavailableError(`The EKS cluster ${name} has no endpoint yet. Its status is ${cluster?.status}.`);
  }
  const config = new KubeConfig();
  config.loadFromClusterAndUser({ name, server: cluster.endpoint, caData, skipTLSVerify: false }, { name: 'pathgate' });
  return { config, description: cluster };
}

/** Finds an EKS cluster by its name, and signs in with the client's own IAM identity. */
export function eksCluster(
  client: EKSClient,
  clusterName: string,
  curesFor?: (description: EksDescription) => Cures,
): () => Promise<KubernetesCluster> {
  const cluster = cached(async () => {
    const token = eksToken({
      clusterName,
      region: await client.config.region(),
      credentials: client.config.credentials,
    });
    const { config, description } = await describe(client, clusterName);
    return kubernetesCluster(config, { token, cures: curesFor?.(description) });
  });
  return () => cluster(DESCRIPTION_MAX_AGE_MS);
}

/** EKS accepts a token for 15 minutes, and a warm function lives longer. */
const RENEW_AFTER_MS = 10 * 60_000;

export interface EksIdentity {
  clusterName: string;
  region: string;
  credentials: SignatureV4Init['credentials'];
}

/** A presigned GetCallerIdentity URL. Nothing is sent from here: EKS calls it to learn who we are. */
async function presign({ clusterName, region, credentials }: EksIdentity, now: number): Promise<string> {
  const hostname = `sts.${region}.amazonaws.com${region.startsWith('cn-') ? '.cn' : ''}`;
  const signer = new SignatureV4({ service: 'sts', region, credentials, sha256: Sha256 });
  const { query = {} } = await signer.presign(
    {
      method: 'GET',
      protocol: 'https:',
      hostname,
      path: '/',
      query: { Action: 'GetCallerIdentity', Version: '2011-06-15' },
      headers: { host: hostname, 'x-k8s-aws-id': clusterName },
    },
    { expiresIn: 60, signingDate: new Date(now) },
  );
  const parameters = Object.entries(query).map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`);
  return `k8s-aws-v1.${Buffer.from(`https://${hostname}/?${parameters.join('&')}`).toString('base64url')}`;
}

/** Gives a bearer token for an EKS cluster, renewed well before it expires. */
export function eksToken(identity: EksIdentity, clock: Clock = Date): () => Promise<string> {
  const token = cached(() => presign(identity, clock.now()), clock);
  return () => token(RENEW_AFTER_MS);
}
