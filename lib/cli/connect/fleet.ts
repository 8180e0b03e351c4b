import { type Fleet, loadFleet } from '../../services/fleet/fleet.js';
import type { FileScope, FleetOrigin } from '../../services/fleet/open.js';
import { type SettingsOptions, settingsFrom } from '../options/settings.js';

/** The files of `--apps`, or else the kubeconfig's cluster, whose client is slow to load. */
export async function fleetOrigin(apps: string | undefined, scope: FileScope): Promise<FleetOrigin> {
  if (apps !== undefined) return { path: apps, scope };
  const { localCluster } = await import('./cluster.js');
  return { cluster: localCluster() };
}

export async function fleetFrom(options: SettingsOptions & { apps?: string }): Promise<Fleet> {
  const settings = settingsFrom(options);
  // Whoever names a file means all that is in it, unless they also name namespaces.
  const named = options.namespace !== undefined || Boolean(process.env.PATHGATE_NAMESPACES?.trim());
  return loadFleet(await fleetOrigin(options.apps, named ? 'named namespaces' : 'all namespaces'), settings);
}
