import { type Fleet, loadFleet } from '../analysis/fleet/fleet.js';
import type { FileScope, FleetOrigin } from '../analysis/fleet/open.js';
import { InputError } from '../common/errors.js';
import { type HelmFlags, namesNamespaces, type SettingsOptions, settingsFrom } from './options.js';

interface FileOptions extends HelmFlags {
  apps?: string;
  repo?: string;
}

/** The files of `--apps`, or else the kubeconfig's cluster, whose client is slow to load. */
export async function fleetOrigin(options: FileOptions, scope: FileScope): Promise<FleetOrigin> {
  const { apps, repo, helmValues } = options;
  const helm = options.helm || helmValues ? { values: helmValues ?? [] } : undefined;
  if (apps !== undefined) return { path: apps, scope, repo, helm };
  if (helm) throw new InputError('--helm renders the charts under --apps. Give --apps their folder.');
  const { localCluster } = await import('./installation.js');
  return { cluster: localCluster() };
}

export async function fleetFrom(options: SettingsOptions & FileOptions): Promise<Fleet> {
  const settings = settingsFrom(options);
  // Whoever names a file means all that is in it, unless they also name namespaces.
  return loadFleet(
    await fleetOrigin(options, namesNamespaces(options) ? 'named namespaces' : 'all namespaces'),
    settings,
  );
}
