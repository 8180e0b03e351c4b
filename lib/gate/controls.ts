import { type Application, appName } from '../core/argocd/application.js';
import type { Holds } from '../core/hold/holds.js';
import type { Pause } from '../core/installation/state.js';
import { membershipOf, type Rollout } from '../core/rollout/rollout.js';
import type { Settings } from '../core/settings.js';
import { memoize } from '../core/util/memoize.js';
import type { Controls } from './facts.js';
import { type Guard, laterPause } from './guard.js';
import { admissionsIn, type Progress } from './progress.js';

// What stands between a change and its permit: holds, the pause and stages. All of it is kept in the cluster.

export interface ClusterControls {
  guard?: Guard;
  /** The table's. */
  pause: Pause;
  holds: Holds;
  rollouts: Rollout[];
  progress: Progress[];
}

export function controlsOf(
  found: ClusterControls,
  { dryRun }: Pick<Settings, 'dryRun'>,
  now: number,
): (app: Application) => Controls {
  const { guard, pause, holds, rollouts, progress } = found;
  const { paused } = laterPause(guard?.spec, pause);
  // A dry run says what pathgate would do with the guard.
  const isGuarded = guard !== undefined || dryRun;
  const admissions = new Map<string, ReturnType<typeof admissionsIn>>();

  function stageOf(app: Application): Controls['stage'] {
    const { rollouts: [own] = [], held: fault } = membershipOf(rollouts, 'guard', app.metadata.labels);
    if (!own) return undefined;
    const { rollout } = own;
    if (fault) return { rollout, waitingFor: 'its rollout to be corrected', fault };
    const known = memoize(admissions, rollout, () =>
      admissionsIn(
        rollouts.find(({ name }) => name === rollout),
        progress.find((one) => one.rollout === rollout),
        now,
      ),
    );
    return { rollout, waitingFor: 'its stage', ...known.get(app.metadata.uid) };
  }

  return (app) => ({
    ...{ isGuarded, dryRun, paused },
    hold: holds.on(appName(app)),
    consentAt: holds.consentAt(appName(app)),
    stage: isGuarded ? stageOf(app) : undefined,
  });
}
