import type { Log } from '../../core/ports.js';
import { coverageLine } from '../../gate/coverage.js';
import type { SweepContext } from '../../pipeline/context.js';
import { readStatuses } from '../../services/overview/fleet-status.js';
import { readOverview } from '../../services/overview/overview.js';

const NAMES_SHOWN = 20;

/** Says what is protected, as `status` does. */
export async function logCoverage({ store, cluster, clock }: SweepContext, log: Log): Promise<void> {
  const { coverage } = await readStatuses(await readOverview(store, clock.now()), () => cluster);
  if (!coverage) return log.warn('cannot tell how many keep manual changes; see "pathgate status"');
  log.info(coverageLine(coverage), { kept: coverage.kept, total: coverage.total });
  for (const { code, message: cause, fix, apps } of coverage.exceptions) {
    log.warn('manual changes can be reverted', {
      code,
      apps: apps.slice(0, NAMES_SHOWN),
      count: apps.length,
      cause,
      fix,
    });
  }
}
