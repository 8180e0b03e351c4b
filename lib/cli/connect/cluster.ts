import { type KubernetesCluster, kubernetesCluster } from '../../adapters/kubernetes/cluster.js';
import { localKubeConfig } from '../../adapters/kubernetes/config.js';
import type { Cluster } from '../../core/ports.js';

export function localCluster(): KubernetesCluster {
  return kubernetesCluster(localKubeConfig());
}

/** The table has most of the answer, so a cluster that is away is not waited for long. */
const PATIENCE_MS = 10_000;

export function impatientCluster(): Cluster {
  return kubernetesCluster(localKubeConfig(), { timeoutMs: PATIENCE_MS });
}
