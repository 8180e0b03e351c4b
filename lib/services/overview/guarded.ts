import type { Application } from '../../core/argocd/application.js';
import { ForbiddenError } from '../../core/errors.js';
import type { Holds } from '../../core/hold/holds.js';
import { readHolds } from '../../core/hold/holds.js';
import type { Heartbeat } from '../../core/installation/state.js';
import type { Cluster } from '../../core/ports.js';
import type { RolloutView } from '../../core/rollout/assess.js';
import { DEFAULT_SETTINGS, type Settings } from '../../core/settings.js';
import type { AppStatus } from '../../core/status/app-status.js';
import { placesIn } from '../../core/status/places.js';
import { ago } from '../../core/util/duration.js';
import type { AppCache } from '../../gate/cache.js';
import { controlsOf } from '../../gate/controls.js';
import { type Guard, readGuard } from '../../gate/guard.js';
import { listProgress, progressView } from '../../gate/progress.js';
import { guardedStatus } from '../../gate/status.js';
import type { Notice } from './notices.js';
import type { Overview } from './overview.js';

// What the cluster knows of the guard, for `status`, `explain` and `rollout status`.

export interface GuardedOverview {
  guard?: Guard;
  /** Those of the table, with the progress that is kept in the cluster. */
  rollouts: RolloutView[];
  notices: Notice[];
  appStatus(cache: AppCache, app?: Application): AppStatus;
}

/** The installation's settings, as far as its last sweep has noted them. */
export function settingsOf(heartbeat: Heartbeat | undefined): Settings {
  return { ...DEFAULT_SETTINGS, ...heartbeat?.scope, dryRun: heartbeat?.dryRun ?? false };
}

/** Without `cluster`, it goes by the table alone. */
export async function readGuarded(
  overview: Overview,
  now: number,
  cluster?: Cluster,
  holds?: Holds,
): Promise<GuardedOverview> {
  const { heartbeat, pause, cursorOf, caches } = overview;
  const settings = settingsOf(heartbeat);
  const access = cluster && caches[0] && { cluster, settings };
  const guard = access ? await readGuard(access) : undefined;
  const stored = access && guard ? await listProgress(access).catch(noneIfForbidden) : [];
  const progress = stored.map(({ spec }) => spec);
  const rollouts = overview.rollouts.map((view) => {
    const own = view.members[0] ? undefined : progress.find(({ rollout }) => rollout === view.rollout.name);
    return own ? progressView(view.rollout, own, now) : view;
  });
  const places = new Map(
    rollouts.flatMap(({ rollout, state, assessment }) =>
      assessment ? [...placesIn(rollout.name, assessment, state)] : [],
    ),
  );
  // A person who may not read the guard's settings still learns of it from the last sweep.
  const found =
    guard ?? (heartbeat?.guard ? { metadata: { namespace: '', name: '' }, spec: { v: 1 as const } } : undefined);
  const controls = {
    guard: found,
    pause,
    holds: holds ?? readHolds([], now),
    rollouts: rollouts.map((view) => view.rollout),
    progress,
  };
  const controlsFor = controlsOf(controls, settings, now);
  const isUnread = !guard && heartbeat?.guard !== undefined && caches.some(({ rollout }) => rollout);
  return {
    guard,
    rollouts: isUnread ? rollouts.filter(({ members, rollout }) => members[0] ?? rollout.error) : rollouts,
    notices: [...(isUnread ? [PROGRESS_UNREAD] : []), ...(settings.dryRun ? [] : outageNotices(guard, now))],
    appStatus(cache, app) {
      const live = app && { app, controls: { ...controlsFor(app), ...(!holds && { hold: cache.hold }) } };
      return guardedStatus(cache, { settings, cursorOf, live, place: places.get(cache.uid), now });
    },
  };
}

function noneIfForbidden(error: unknown): [] {
  if (error instanceof ForbiddenError) return [];
  throw error;
}

const PROGRESS_UNREAD: Notice = {
  code: 'progress-unread',
  message:
    'Rollouts are not shown: their progress is kept in the cluster. That needs a kubeconfig with the rights of "pathgate rbac --on-call".',
};

function outageNotices(guard: Guard | undefined, now: number): Notice[] {
  const until = Date.parse(guard?.spec.aliveUntil ?? '');
  if (!(until < now) || !guard?.spec.repositories?.length) return [];
  const message = `The guard took pathgate to be down ${ago(until, now)}. Argo CD's poll now deploys to the Applications without drift, and the others wait. Check that pathgate runs, and may patch Applications.`;
  return [{ code: 'guard-alone', message }];
}
