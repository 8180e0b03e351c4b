import { messageOf } from '../../core/errors.js';
import type { Cluster } from '../../core/ports.js';
import type { Notice } from './notices.js';

export type Unread = Notice & { cause: string };

/** Gives a notice in place of any error, also one in opening the cluster: people ask most when something is down. */
export async function readCluster(
  open: () => Cluster,
  read: (cluster: Cluster) => Promise<void>,
): Promise<Unread | undefined> {
  try {
    await read(open());
    return undefined;
  } catch (error) {
    const message = `Deployed commits, health, drift and rollbacks are not shown: the cluster was not read. ${messageOf(error)}`;
    return { code: 'no-cluster', message, cause: messageOf(error) };
  }
}
