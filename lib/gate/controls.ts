// What stands between a change and its permit: holds, the pause and stages. All of it is kept in the cluster.

import type { ArgoApi } from '../argocd/api.js';
import { type Application, appName } from '../argocd/application.js';
import { memoize } from '../common/collections.js';
import type { Clock, Cluster } from '../common/ports.js';
import type { Mode, Settings } from '../common/settings.js';
import type { Controls } from './deciding/facts.js';
import { type Guard, isSwept, type Pause, readGuard, selectorsIn } from './guard/settings.js';
import { type Holds, listHolds } from './hold/holds.js';
import { formerPause } from './migrate/table.js';
import { listRolloutDefinitions, membershipOf, type Rollout, readRollouts } from './rollout/definition.js';
import { admissionsIn, listProgress, type Progress } from './rollout/progress.js';
import type { Store } from './table/store.js';

export interface ClusterControls {
  /** Absent where `install` has not been run. */
  guard?: Guard;
  isConnected: boolean;
  pause?: Pause;
  holds: Holds;
  rollouts: Rollout[];
  progress: Progress[];
}

export interface ControlsAccess {
  cluster: Cluster;
  settings: Settings;
  clock: Clock;
  store?: Store;
  argo?: ArgoApi;
}

/** What people set: the Guard, the holds and the rollouts' definitions. */
type Wishes = [Guard | undefined, Holds, unknown[]];

const SHARED_MS = 1000;
const lastReads = new WeakMap<Cluster, { begunAt: number; until: number; wishes: Promise<Wishes> }>();

/**
 * One push can reconcile hundreds of Applications, and three calls for each would cost more than their patches.
 * A read that began after a message arrived has seen all that led to the message, so it is shared for a second.
 */
function readWishes(access: ControlsAccess, since: number): Promise<Wishes> {
  const { cluster, clock } = access;
  const last = lastReads.get(cluster);
  if (last && last.begunAt > since && clock.now() < last.until) return last.wishes;
  const begunAt = performance.now();
  const wishes = Promise.all([readGuard(access), listHolds(access), listRolloutDefinitions(access)]);
  lastReads.set(cluster, { begunAt, until: clock.now() + SHARED_MS, wishes });
  wishes.catch(() => lastReads.delete(cluster));
  return wishes;
}

/**
 * As they were at some moment after `since`, a `performance.now()`. A hold or a rollout that was made by hand counts
 * at once, although the guard learns of it only from the sweep.
 */
export async function readControls(access: ControlsAccess, since = performance.now()): Promise<ClusterControls> {
  const [guard, holds, definitions] = await readWishes(access, since);
  const former = !isSwept(guard) && access.store?.former;
  return {
    guard,
    // A command has no connection of its own, and goes by what the last sweep has told the guard.
    isConnected: 'argo' in access ? access.argo !== undefined : guard?.spec.isConnected === true,
    pause: guard?.spec.pause ?? (former ? await formerPause(former) : undefined),
    holds,
    rollouts: readRollouts(definitions, selectorsIn(guard?.spec)),
    progress: guard && definitions[0] ? (await listProgress(access)).map(({ spec }) => spec) : [],
  };
}

/** The controls of each Application. They reach one in mode `refresh` only as the pause. */
export function controlsOf(
  { guard, isConnected, pause, holds, rollouts, progress }: ClusterControls,
  { dryRun }: Pick<Settings, 'dryRun'>,
  now: number,
): (app: Application, mode: Mode) => Controls {
  const paused = pause?.paused === true;
  // A dry run says what pathgate would do with the guard.
  const isGuarded = isSwept(guard) || dryRun;
  const admissions = new Map<string, ReturnType<typeof admissionsIn>>();

  function stageOf(app: Application): Controls['stage'] {
    const { rollout, fault } = membershipOf(rollouts, app.metadata.labels) ?? {};
    if (!rollout) return undefined;
    const { name } = rollout;
    if (fault) return { rollout: name, waitingFor: 'its rollout to be corrected', fault };
    const own = progress.find((one) => one.rollout === name);
    const known = memoize(admissions, name, () => admissionsIn(rollout, own, now));
    return { rollout: name, waitingFor: 'its stage', ...known.get(app.metadata.uid) };
  }

  return (app, mode) =>
    mode === 'guard'
      ? {
          ...{ isGuarded, isConnected, dryRun, paused },
          hold: holds.on(appName(app)),
          consentAt: holds.consentAt(appName(app)),
          stage: isGuarded ? stageOf(app) : undefined,
        }
      : { isGuarded: false, isConnected, dryRun, paused };
}
