// EKS: its API, and its authenticator in front of a real kube-apiserver.

import { readFileSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:https';
import { join } from 'node:path';
import type { Kubernetes } from '../kubernetes.js';
import { arn, Fault, listen, rest } from './protocol.js';

export function eksService() {
  const clusters = new Map<string, object>();
  return {
    protocol: rest({ ListClusters: /^GET \/clusters$/, DescribeCluster: /^GET \/clusters\/(?<name>[^/]+)$/ }),
    resourceOf: ({ name }) => name && arn('eks', `cluster/${name}`),
    clusters,
    operations: {
      ListClusters: () => ({ clusters: [...clusters.keys()] }),
      DescribeCluster({ name }) {
        if (!clusters.has(name))
          throw new Fault('ResourceNotFoundException', `No cluster found for name: ${name}.`, 404);
        return { cluster: clusters.get(name) };
      },
    },
  };
}

/** The access key in an EKS token. Its signature is not checked. */
function signerOf(authorization = ''): string | undefined {
  const presigned = /^Bearer k8s-aws-v1\.([\w-]+)$/.exec(authorization)?.[1];
  const url = presigned && new URL(Buffer.from(presigned, 'base64url').toString());
  return url ? url.searchParams.get('X-Amz-Credential')?.split('/')[0] : undefined;
}

/**
 * A function's token reaches the API server as the groups of its role. Any other token goes on as it is, so the API
 * server answers 401 to a role that is not mapped. `accessEntries` is by role.
 */
export async function startEksCluster(name: string, kubernetes: Kubernetes, functions, accessEntries) {
  const config = JSON.parse(readFileSync(kubernetes.adminKubeconfig, 'utf8'));
  const ca = atob(config.clusters[0].cluster['certificate-authority-data']);
  const key = readFileSync(join(kubernetes.dir, 'apiserver.key'));
  const signers = new Set<string>();
  const awsAuth = new Map<string, string[]>();

  function groupsOf(role: string): string[] | undefined {
    const mode = description.accessConfig.authenticationMode;
    const entry = accessEntries.get(role);
    if (mode !== 'CONFIG_MAP' && entry?.ClusterName === name) return entry.KubernetesGroups ?? [];
    return mode === 'API' ? undefined : awsAuth.get(role);
  }

  const server = await listen(
    createServer({ key, cert: ca }, (incoming, response) => {
      const signer = signerOf(incoming.headers.authorization);
      const fn = signer && functions[signer];
      if (fn && !description.resourcesVpcConfig.endpointPublicAccess && !fn.definition.VpcConfig) return;
      if (fn) signers.add(signer);
      const groups = fn && groupsOf(fn.definition.Role);
      const identity = groups && {
        authorization: `Bearer ${kubernetes.authenticatorToken}`,
        'impersonate-user': `${fn.definition.Role.replace(/iam(.*):role/, 'sts$1:assumed-role')}/${fn.definition.FunctionName}`,
        'impersonate-group': groups,
      };
      const options = { method: incoming.method, headers: { ...incoming.headers, ...identity }, ca };
      const onward = request(kubernetes.url + incoming.url, options, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
      );
      response.on('close', () => response.writableFinished || onward.destroy());
      incoming.pipe(onward.on('error', () => response.destroy()));
    }),
    'https',
  );

  const description = {
    name,
    arn: arn('eks', `cluster/${name}`),
    status: 'ACTIVE',
    endpoint: server.url,
    certificateAuthority: { data: btoa(ca) },
    accessConfig: { authenticationMode: 'API_AND_CONFIG_MAP' },
    resourcesVpcConfig: {
      vpcId: 'vpc-0123456789abcdef0',
      subnetIds: ['subnet-0123456789abcdef0', 'subnet-0123456789abcdef1'],
      securityGroupIds: [],
      clusterSecurityGroupId: 'sg-0123456789abcdef0',
      endpointPublicAccess: true,
      endpointPrivateAccess: false,
      publicAccessCidrs: ['0.0.0.0/0'],
    },
  };

  // Named as `aws eks update-kubeconfig` names them.
  const adminKubeconfig = join(kubernetes.dir, `eks-${new URL(server.url).port}.kubeconfig`);
  const entry = description.arn;
  writeFileSync(
    adminKubeconfig,
    JSON.stringify({
      ...config,
      'current-context': entry,
      clusters: [{ name: entry, cluster: { ...config.clusters[0].cluster, server: server.url } }],
      users: [{ ...config.users[0], name: entry }],
      contexts: [{ name: entry, context: { cluster: entry, user: entry } }],
    }),
  );

  return {
    /** What DescribeCluster gives. A change to its mode or to `endpointPublicAccess` takes effect at once. */
    description,
    /** The ConfigMap aws-auth: groups by role. */
    awsAuth,
    /** The functions that have called. */
    signers,
    adminKubeconfig,
    stop: server.stop,
  };
}
