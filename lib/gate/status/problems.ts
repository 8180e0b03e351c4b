// What is wrong with one Application. The sweep counts these for the alarm, and `status` shows them.

import { ANNOTATIONS } from '../../argocd/annotations.js';
import { type Application, annotation } from '../../argocd/application.js';
import { errorsOf, failedToDiff } from '../../argocd/status.js';
import type { Problem } from '../../common/errors.js';
import type { Settings } from '../../common/settings.js';
import { fallbackProblem } from '../../watch/inputs/fallback.js';
import { type AppConfig, configOf, isFollowed } from '../config.js';
import type { ClusterControls } from '../controls.js';
import { modeIgnoresHolds, unreadableHoldProblem } from '../hold/holds.js';
import { autoSyncProblem, lacksAutoSync } from '../migrate/modes.js';
import { membershipOf } from '../rollout/definition.js';
import type { AppProblem } from '../sweeping/report.js';
import type { AppCache } from '../table/cache.js';
import type { CursorOf } from '../table/cursor.js';
import { whyPassedOver } from './census.js';

export function stopping(problem: Problem): AppProblem {
  return { ...problem, effect: 'stops' };
}

/** Those that the cluster shows. Each raises the alarm. */
export function problemsOn(
  app: Application,
  config: AppConfig,
  controls: ClusterControls,
  cache?: AppCache,
): AppProblem[] {
  const { mode, problem, caveats } = config;
  const isGuarded = mode === 'guard' && isFollowed(config);
  const fault = isGuarded ? membershipOf(controls.rollouts, app.metadata.labels)?.fault : undefined;
  // A hold for everyone is not meant for those that cannot be held.
  const hold = isFollowed(config) ? controls.holds.on(config.app, !isGuarded) : undefined;
  const unreadable = hold && unreadableHoldProblem(hold);
  const futile = hold && !isGuarded && modeIgnoresHolds(mode);
  return [
    ...[problem, fault, lacksAutoSync(app, cache?.carried?.wasSync) && autoSyncProblem(app)].flatMap((one) =>
      one ? stopping(one) : [],
    ),
    ...(isFollowed(config) ? caveats : []),
    ...(futile
      ? [{ ...futile, message: `the hold in the ConfigMap ${hold.configMap} has no effect: ${futile.message}` }]
      : []),
    ...(unreadable ? [unreadable] : []),
  ];
}

const UNGATED: AppProblem = {
  code: 'ungated',
  message: 'its paths match no file, so every commit to the repository moves it',
  fix: `correct ${ANNOTATIONS.paths}; "pathgate doctor" gives the right value`,
  effect: 'widens',
};

/** Those that plan or reconcile has met. */
export function problemsIn(cache: AppCache, cursorOf: CursorOf): AppProblem[] {
  const blocking = [cache.problem, ...cache.sources.map((source) => source && cursorOf(source)?.problem)];
  const ofSources = cache.heads.flatMap((head): AppProblem[] => {
    if (head?.fallback)
      return [{ ...fallbackProblem(head.fallback), ...(head.fallback.whole && { effect: 'widens' }) }];
    return head?.ungated ? [UNGATED] : [];
  });
  return distinct([...blocking.flatMap((one) => (one ? stopping(one) : [])), ...ofSources]);
}

export function distinct(problems: AppProblem[]): AppProblem[] {
  return [...new Map(problems.map((problem) => [`${problem.code} ${problem.message}`, problem])).values()];
}

/** As Go reads a truth value. */
const SKIPPED = /^(?:1|t|T|true|True|TRUE)$/;

const SKIP_RECONCILE: Problem = {
  code: 'skip-reconcile',
  message: `Argo CD neither compares nor syncs it, since it has the annotation ${ANNOTATIONS.skipReconcile}`,
  fix: 'remove that annotation; a change that waits then goes out',
};

/** The errors that Argo CD shows on the Application. */
export function argocdErrors(app: Application): Problem[] {
  // Kubernetes allows no name that a shell would read as anything but a word.
  const { namespace, name } = app.metadata;
  const refresh = `kubectl -n ${namespace} annotate --overwrite applications.argoproj.io ${name} ${ANNOTATIONS.refresh}=hard`;
  const errors = errorsOf(app).map(({ type, message }) => ({
    code: 'argocd-error',
    message: `Argo CD shows ${type}: ${message}`,
    fix:
      type === 'ComparisonError' && failedToDiff(app)
        ? `write the whole SHA in place of a short one, on which Argo CD fails again and again; then have it compare afresh: ${refresh}`
        : 'put right what Argo CD names; it tries again at its next refresh',
  }));
  return SKIPPED.test(annotation(app, ANNOTATIONS.skipReconcile) ?? '') ? [SKIP_RECONCILE, ...errors] : errors;
}

/** Why an installation with these settings does not follow an Application that exists. */
export function whyUnserved(app: Application, settings: Settings): Problem {
  const config = configOf(app, settings);
  return whyPassedOver(app, settings, config) ?? config.problem ?? NOT_SEEN;
}

const NOT_SEEN: Problem = {
  code: 'not-swept',
  message: 'no sweep has seen it yet',
  fix: "wait for the next sweep; if it stays so, check that your kubeconfig names the installation's cluster",
};
