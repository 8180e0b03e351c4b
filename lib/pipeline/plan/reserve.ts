import { isCurrent, PUSH_RESERVE, RESERVE_LASTS_MS } from '../../core/installation/reserve.js';
import type { PlanContext } from '../context.js';

/** Whether a run in this lane must stop calling GitHub. A push never must. */
export function isDownToReserve({ git, keepsReserve }: PlanContext, repo: string, lane: string | undefined): boolean {
  const allowance = keepsReserve && lane === undefined ? git.allowance?.(repo) : undefined;
  return allowance !== undefined && allowance.remaining <= allowance.limit * PUSH_RESERVE;
}

/** After the sweep's look: stores whether it had to stop, for `status` and the alarm. */
export async function noteReserve(context: PlanContext, repo: string): Promise<void> {
  const { store, git, clock, report } = context;
  const stored = await store.reserves.get(repo);
  if (!isDownToReserve(context, repo, undefined)) {
    if (stored.version > 0) await store.reserves.remove(stored);
    return;
  }
  const at = clock.now();
  if (isCurrent(stored.value, at)) return;
  const { limit = 0, remaining = 0 } = git.allowance?.(repo) ?? {};
  await store.reserves.replace(stored, { v: 1, at, limit }, Math.ceil((at + RESERVE_LASTS_MS) / 1000));
  await report({ event: 'down to reserve', repo, limit, remaining });
}
