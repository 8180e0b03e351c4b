// What EKS's description of a cluster says about the ways into it.

import type { Cluster } from '@aws-sdk/client-eks';

export type EksCluster = Cluster;

/** A function outside a VPC has no address that a list could allow. */
export function isOpenToLambda({ resourcesVpcConfig: network }: EksCluster): boolean {
  return network?.endpointPublicAccess === true && network.publicAccessCidrs?.includes('0.0.0.0/0') === true;
}

/** Otherwise its authentication mode is CONFIG_MAP. */
export function hasAccessEntries({ accessConfig }: EksCluster): boolean {
  return accessConfig?.authenticationMode?.startsWith('API') === true;
}
