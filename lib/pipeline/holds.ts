import { HOLD_LABEL } from '../core/argocd/annotations.js';
import { type Holds, readHolds } from '../core/hold/holds.js';
import type { Clock, Cluster } from '../core/ports.js';
import type { Settings } from '../core/settings.js';

export interface HoldSource {
  cluster: Pick<Cluster, 'listConfigMaps'>;
  settings: Pick<Settings, 'argocdNamespace'>;
  clock: Clock;
}

/** One call, however many Applications are held: a ConfigMap names many. Whatever value the label has counts. */
export async function listHolds({ cluster, settings, clock }: HoldSource): Promise<Holds> {
  const at = clock.now();
  return readHolds(await cluster.listConfigMaps(settings.argocdNamespace, HOLD_LABEL), at);
}
