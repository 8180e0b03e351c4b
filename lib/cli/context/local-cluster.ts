import { kubernetesCluster } from '../../adapters/kubernetes/cluster.js';
import { localKubeConfig } from '../../adapters/kubernetes/config.js';
import type { Cluster } from '../../core/ports.js';

export function localCluster(): Cluster {
  return kubernetesCluster(localKubeConfig());
}
