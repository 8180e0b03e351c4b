// The sweep's care of the guard: keep its settings true, prove that it is in force, and tell it that pathgate is alive.

import { asApplication, splitName } from '../../argocd/application.js';
import { ForbiddenError, messageOf, type Problem, UnavailableError } from '../../common/errors.js';
import type { SweepContext } from '../context.js';
import { type ClusterControls, readControls } from '../controls.js';
import { guardMissing, NOT_INSTALLED, proveGuard } from '../guard/proof.js';
import { type GuardSpec, holdsFor, scopeOf, selectorsIn, serves, updateGuard, withPause } from '../guard/settings.js';
import { listHolds } from '../hold/holds.js';
import type { RenewMessage, Requeue } from '../messages.js';
import { carryRollouts, formerPause, formerSelectors } from '../migrate/table.js';
import { listRolloutDefinitions, readRollouts } from '../rollout/definition.js';
import { listProgress, type StoredProgress } from '../rollout/progress.js';
import type { SweepRun } from './applications.js';

/** The guard takes pathgate to be down once this many sweeps have been missed. */
const MISSED_SWEEPS = 10;

/**
 * Writes the holds, the rollouts and the scope to the Guard. It comes first, so that an ended hold blocks no permit of
 * this sweep.
 */
export async function enterControls(context: SweepContext): Promise<ClusterControls> {
  const { settings, store } = context;
  if (settings.dryRun) return readControls(context);
  const isConnected = context.argo !== undefined;
  let found: Pick<ClusterControls, 'holds' | 'rollouts'> | undefined;
  const guard = await updateGuard(context, async (spec) => {
    const [holds, definitions, pause] = await Promise.all([
      listHolds(context),
      listRolloutDefinitions(context),
      formerPause(store.former),
    ]);
    const rollouts = readRollouts(definitions, [
      ...selectorsIn(spec),
      ...(definitions[0] ? await formerSelectors(store.former) : []),
    ]);
    if (rollouts[0]) await carryRollouts(context, store.former, rollouts);
    found = { holds, rollouts };
    const entered = {
      ...spec,
      ...scopeOf(settings, rollouts),
      isConnected,
      holds: holdsFor(holds),
    };
    return pause && pause.changedAt > (spec.pause?.changedAt ?? -1) ? withPause(entered, pause) : entered;
  });
  if (!guard || !found) return readControls(context);

  const stored = await listProgress(context);
  const { rollouts } = found;
  const isDefined = ({ spec }: StoredProgress): boolean => rollouts.some(({ name }) => name === spec.rollout);
  for (const gone of stored.filter((one) => !isDefined(one))) await context.cluster.deleteOwn('rolloutstates', gone);
  return {
    ...found,
    guard,
    isConnected,
    pause: guard.spec.pause,
    progress: stored.filter(isDefined).map(({ spec }) => spec),
  };
}

/**
 * Says why the guard is not in force, if it is not. With `isWhole`, a repository that the sweep has not met is
 * dropped.
 */
export async function keepGuard(run: SweepRun, isWhole: boolean, intervalMs: number): Promise<Problem | undefined> {
  const { context, chain, checkpoint, controls } = run;
  const withRepositories = (spec: GuardSpec): GuardSpec => ({
    ...spec,
    repositories: [...new Set([...run.repositories, ...(isWhole ? [] : (spec.repositories ?? []))])].sort(),
  });
  const guard = controls.guard && (await updateGuard(context, withRepositories));
  if (!checkpoint.probe) return undefined;
  if (!guard) return NOT_INSTALLED;
  try {
    const app = asApplication(await context.cluster.getApplication(...splitName(checkpoint.probe)));
    if (!app || !serves(guard.spec, app)) {
      throw new UnavailableError(`the guard could not be proved, since ${checkpoint.probe} has just changed`);
    }
    const problem = await proveGuard(context.cluster, app, context.settings.installation);
    await context.outbox.send([{ ...chain, kind: 'renew', until: context.clock.now() + MISSED_SWEEPS * intervalMs }]);
    return problem;
  } catch (error) {
    // A pathgate that may not write permits is not renewed, so the guard goes on as in an outage.
    if (error instanceof ForbiddenError) return guardMissing(messageOf(error));
    throw error;
  }
}

/** It runs where reconcile does, and not in the sweep, so that "alive" means that a permit could have been written. */
export async function renew(context: SweepContext, { until }: RenewMessage): Promise<Requeue[]> {
  if (until > context.clock.now())
    await updateGuard(context, (spec) => ({ ...spec, aliveUntil: new Date(until).toISOString() }));
  return [];
}
