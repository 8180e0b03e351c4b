import { kubernetesCluster } from '../../adapters/kubernetes/cluster.js';
import { localKubeConfig } from '../../adapters/kubernetes/config.js';
import { type Application, parseApplication } from '../../core/argocd/application.js';
import { messageOf } from '../../core/errors.js';
import type { Cluster } from '../../core/ports.js';
import type { Notice } from '../output/notices.js';

/** The table has most of the answer, so a cluster that is away is not waited for long. */
const PATIENCE_MS = 10_000;

export type Unread = Notice & { cause: string };

/** Gives a notice in place of any error, since these commands matter most when something is down. */
export async function readCluster(read: (cluster: Cluster) => Promise<void>): Promise<Unread | undefined> {
  try {
    await read(kubernetesCluster(localKubeConfig(), { timeoutMs: PATIENCE_MS }));
    return undefined;
  } catch (error) {
    const message = `Deployed commits, health, drift and rollbacks are not shown: the cluster was not read. ${messageOf(error)}`;
    return { code: 'no-cluster', message, cause: messageOf(error) };
  }
}

export function asApplication(raw: unknown): Application | undefined {
  const parsed = parseApplication(raw);
  return 'application' in parsed ? parsed.application : undefined;
}

export function otherCluster(finding: string): Notice {
  const cause =
    "Either your kubeconfig names another cluster than the installation's, or the last sweep is out of date.";
  return { code: 'other-cluster', message: `${finding} ${cause}` };
}
