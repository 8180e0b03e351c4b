import { ANNOTATIONS } from '../argocd/annotations.js';
import { type Application, annotation, sourcesOf } from '../argocd/application.js';
import { configOf } from '../config/config.js';
import { repositoryOn } from '../git/repository.js';
import { parseSelector, selects } from '../kubernetes/selector.js';
import type { Problem } from '../problem.js';
import type { Settings } from '../settings.js';

/** Why an installation with these settings has no record of an Application that exists. */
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
  if (config.mode === 'sync' || config.sources.some(Boolean)) {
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
        message: `its targetRevision is the commit ${hosted.targetRevision}, and it tracks no ref`,
        fix: `set targetRevision to a branch or a tag, or name one in ${ANNOTATIONS.track}`,
      }
    : {
        code: 'other-host',
        message: `none of its sources is a Git repository on ${settings.githubServerUrl}`,
        fix: 'leave it to Argo CD, or correct repoURL',
      };
}
