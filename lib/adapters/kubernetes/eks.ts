import { DescribeClusterCommand, type EKSClient } from '@aws-sdk/client-eks';
import { KubeConfig } from '@kubernetes/client-node';
import { UnavailableError } from '../../core/errors.js';
import { cached } from '../../core/util/cached.js';
import { sdkCall } from '../aws/sdk-call.js';
import { type KubernetesCluster, kubernetesCluster } from './cluster.js';
import { eksToken } from './eks-token.js';

/** A cluster that is made again under its old name has a new endpoint and certificate authority. */
const DESCRIPTION_MAX_AGE_MS = 15 * 60_000;

async function describe(client: EKSClient, name: string): Promise<KubeConfig> {
  const { cluster } = await sdkCall(`EKS for the cluster ${name}`, (options) =>
    client.send(new DescribeClusterCommand({ name }), options),
  );
  const caData = cluster?.certificateAuthority?.data;
  if (!cluster?.endpoint || !caData) {
    throw new UnavailableError(`The EKS cluster ${name} has no endpoint yet. Its status is ${cluster?.status}.`);
  }
  const config = new KubeConfig();
  config.loadFromClusterAndUser({ name, server: cluster.endpoint, caData, skipTLSVerify: false }, { name: 'pathgate' });
  return config;
}

/** Finds an EKS cluster by its name, and signs in with the client's own IAM identity. */
export function eksCluster(client: EKSClient, clusterName: string): () => Promise<KubernetesCluster> {
  const cluster = cached(async () => {
    const token = eksToken({
      clusterName,
      region: await client.config.region(),
      credentials: client.config.credentials,
    });
    return kubernetesCluster(await describe(client, clusterName), { token });
  });
  return () => cluster(DESCRIPTION_MAX_AGE_MS);
}
