// What is wrong with one Application. The sweep counts these for the alarm, and `status` shows them.

import { ANNOTATIONS } from '../../argocd/annotations.js';
import { type Application, annotation, sourcesOf } from '../../argocd/application.js';
import { errorsOf, failedToDiff } from '../../argocd/status.js';
import type { Problem } from '../../common/errors.js';
import { parseSelector, selects } from '../../common/selector.js';
import type { Settings } from '../../common/settings.js';
import { repositoryOn } from '../../git/refs.js';
import { fallbackProblem } from '../../watch/inputs/fallback.js';
import { type AppConfig, configOf, isFollowed } from '../config.js';
import type { ClusterControls } from '../controls.js';
import { modeIgnoresHolds, unreadableHoldProblem } from '../hold/holds.js';
import { autoSyncProblem, lacksAutoSync } from '../migrate/modes.js';
import { membershipOf } from '../rollout/definition.js';
import type { AppProblem } from '../sweeping/report.js';
import type { AppCache } from '../table/cache.js';
import type { CursorOf } from '../table/cursor.js';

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
  const blocking = cache.problem ?? cache.sources.map((source) => source && cursorOf(source)?.problem).find(Boolean);
  const ofSources = cache.heads.flatMap((head): AppProblem[] => {
    if (head?.fallback)
      return [{ ...fallbackProblem(head.fallback), ...(head.fallback.whole && { effect: 'widens' }) }];
    return head?.ungated ? [UNGATED] : [];
  });
  return distinct([...(blocking ? [stopping(blocking)] : []), ...ofSources]);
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
  const { namespace, labels } = app.metadata;
  if (!settings.namespaces.includes(namespace)) {
    return {
      code: 'other-namespace',
      message: `the installation serves ${settings.namespaces.join(', ')}, and not the namespace ${namespace}`,
      fix: "add it to the installation's namespaces",
    };
  }
  const parsed = parseSelector(settings.selector ?? '');
  if ('selector' in parsed && !selects(parsed.selector, labels)) {
    return {
      code: 'not-selected',
      message: `its labels do not match the installation's selector, ${settings.selector}`,
      fix: 'label it, or widen the selector',
    };
  }
  const config = configOf(app, settings);
  if (config.mode === 'off') {
    const isOwn = annotation(app, ANNOTATIONS.mode) !== undefined;
    return {
      code: 'mode-off',
      message: isOwn ? `${ANNOTATIONS.mode} is off` : `it has no ${ANNOTATIONS.mode}, and the default mode is off`,
      fix: isOwn ? `remove ${ANNOTATIONS.mode}, or set it to guard` : `set ${ANNOTATIONS.mode} to guard`,
    };
  }
  if (config.problem) return config.problem;
  if (config.sources.some(Boolean)) {
    return {
      code: 'not-swept',
      message: 'no sweep has seen it yet',
      fix: "wait for the next sweep; if it stays so, check that your kubeconfig names the installation's cluster",
    };
  }
  const hosted = sourcesOf(app).find(({ chart, repoURL }) => !chart && repositoryOn(settings.githubServerUrl, repoURL));
  return hosted
    ? {
        code: 'fixed-revision',
        message: `its targetRevision is the commit ${hosted.targetRevision}`,
        fix: 'set targetRevision to a branch or a tag',
      }
    : {
        code: 'other-host',
        message: `none of its sources is a Git repository on ${settings.githubServerUrl}`,
        fix: 'leave it to Argo CD, or correct repoURL',
      };
}
