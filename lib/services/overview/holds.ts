import { messageOf } from '../../core/errors.js';
import { type Holds, spellingsOf } from '../../core/hold/holds.js';
import type { Cluster } from '../../core/ports.js';
import { DEFAULT_SETTINGS } from '../../core/settings.js';
import { firstFew } from '../../core/util/first-few.js';
import { listHolds } from '../../pipeline/holds.js';
import type { Notice } from './notices.js';
import type { Overview } from './overview.js';

const NAMES_SHOWN = 3;
const IGNORED: Notice = {
  code: 'holds-ignored',
  message:
    'The cluster has holds, but the installation runs a release that IGNORES them. Upgrade it, or use "pathgate pause".',
};

/** The holds as they are now. The table knows of one only after a sweep. */
export async function readLiveHolds(
  { heartbeat }: Overview,
  cluster: Cluster,
): Promise<{ holds?: Holds; notices: Notice[] }> {
  const argocdNamespace = heartbeat?.scope?.argocdNamespace ?? DEFAULT_SETTINGS.argocdNamespace;
  try {
    const holds = await listHolds({ cluster, settings: { argocdNamespace }, clock: Date });
    // Only a release that knows holds notes its namespace.
    const areIgnored = heartbeat?.scope && !heartbeat.scope.argocdNamespace && holds.inForce.length > 0;
    return areIgnored ? { notices: [IGNORED] } : { holds, notices: [] };
  } catch (error) {
    const message = `Holds are shown as the last sweep saw them. ${messageOf(error)}`;
    return { notices: [{ code: 'holds-unread', message }] };
  }
}

/** A slip in a name holds nothing, and would otherwise show nowhere. It may also be another installation's. */
export function strayHolds({ records, caches }: Overview, holds: Holds | undefined): Notice[] {
  const served = new Set([...records, ...caches].flatMap(({ app }) => spellingsOf(app)));
  return (holds?.inForce ?? []).flatMap(({ kind, names, hold }): Notice[] => {
    const strays = kind === 'hold' && names !== 'everything' ? names.filter((name) => !served.has(name)) : [];
    const message = `The hold in the ConfigMap ${hold.configMap} names ${firstFew(strays, NAMES_SHOWN)}, which this installation does not serve. Correct the name, or end it with "pathgate unhold".`;
    return strays.length > 0 ? [{ code: 'stray-hold', message }] : [];
  });
}
