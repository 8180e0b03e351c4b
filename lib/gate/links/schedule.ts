// A sweep that answers `check` may still never be started.

import { baseName } from '../../common/names.js';
import { ago } from '../../common/time.js';
import type { BaseContext } from '../context.js';
import { LAST_SWEEP, UNFINISHED_SWEEP } from '../table/store.js';
import { holds, type Proof } from './link.js';

const GRACE_MS = 5 * 60_000;

/** A sweep that failed counts as started. Before the first one there is nothing to judge. */
export async function proveSchedule({ store, clock, settings }: BaseContext, intervalMs: number): Promise<Proof[]> {
  const [whole, failed, unfinished] = await Promise.all([
    store.sweeps.get(LAST_SWEEP),
    store.sweepFailures.get(LAST_SWEEP),
    store.checkpoints.get(UNFINISHED_SWEEP),
  ]);
  const last = Math.max(whole.value?.at ?? 0, failed.value?.at ?? 0, unfinished.value?.stoppedAt ?? 0);
  if (last === 0) return [];
  if (clock.now() - last <= intervalMs + GRACE_MS) return [holds('schedule', 'the sweep is started on time')];
  const rule = `${baseName(settings.installation)}-sweep`;
  return [
    {
      link: 'schedule',
      outcome: 'broken',
      message: `the last sweep that left a trace ran ${ago(last, clock.now())}`,
      fix: `if another link was broken until now, wait for the next sweep; otherwise run "aws events enable-rule --name ${rule}"`,
    },
  ];
}
