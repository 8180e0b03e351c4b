import { clipped } from '../util/clipped.js';
import type { Application } from './application.js';

/** For people, and for comparing: `shop on https://kubernetes.default.svc`. */
export function destinationOf({ destination }: Pick<Application['spec'], 'destination'>): string {
  return clipped(`${destination?.namespace || 'no namespace'} on ${destination?.name || destination?.server}`);
}

/** The present destination, if Argo CD has found it in sync. */
export function syncedDestination({ spec, status }: Application): string | undefined {
  const compared = status?.sync?.comparedTo?.destination;
  // Argo CD may have added the cluster's address to its name, or the other way round.
  const isPresent = (['namespace', 'name', 'server'] as const).every(
    (key) => !spec.destination?.[key] || compared?.[key] === spec.destination[key],
  );
  return status?.sync?.status === 'Synced' && isPresent ? destinationOf(spec) : undefined;
}
