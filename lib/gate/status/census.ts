// Which of the Applications in sight an installation serves, and why it passes the others over.

import { z } from 'zod';
import { ANNOTATIONS } from '../../argocd/annotations.js';
import { type Application, annotation, isInGit, type Source, sourcesOf } from '../../argocd/application.js';
import { type Problem, problemSchema } from '../../common/errors.js';
import { parseSelector, selects } from '../../common/selector.js';
import type { Settings } from '../../common/settings.js';
import { plural } from '../../common/text.js';
import { storedObject } from '../../common/values.js';
import { hostOf, repositoryOn } from '../../git/refs.js';
import { type AppConfig, configOf, isFollowed } from '../config.js';

/** The sweep's report is one small object. */
const MOST_REASONS = 10;
const MOST_NAMES = 3;

export const censusSchema = storedObject({
  /** Those with a fault of their own are seen, and neither served nor passed over. */
  seen: z.number(),
  served: z.number(),
  passedOver: z.number(),
  /** The widest first, each with the first few of its `count` Applications. */
  reasons: z.array(storedObject({ ...problemSchema.shape, count: z.number(), apps: z.array(z.string()) })),
});

export type Census = z.infer<typeof censusSchema>;

export function emptyCensus(): Census {
  return { seen: 0, served: 0, passedOver: 0, reasons: [] };
}

/** `fate` is what `whyPassedOver` said, or else whether pathgate follows it. */
export function addToCensus(census: Census, app: string, fate: Problem | boolean): void {
  census.seen++;
  if (fate === true) census.served++;
  if (typeof fate === 'boolean') return;
  census.passedOver++;
  const { reasons } = census;
  const known = reasons.find(({ message }) => message === fate.message);
  if (known) known.count++;
  if (known && known.apps.length < MOST_NAMES) known.apps.push(app);
  // Only hosts can be many, and they must not crowd out the other reasons.
  const hasRoom = reasons.length < MOST_REASONS || reasons.every(({ code }) => code !== fate.code);
  if (!known && hasRoom) reasons.push({ ...fate, count: 1, apps: [app] });
  reasons.sort((a, b) => b.count - a.count);
}

/** Undefined if the installation follows the Application, or would but for a fault that is reported as its problem. */
export function whyPassedOver(
  app: Application,
  settings: Settings,
  config: AppConfig = configOf(app, settings),
): Problem | undefined {
  const outside = whyOutOfScope(app.metadata, settings);
  if (outside || isFollowed(config)) return outside;
  if (config.mode !== 'off') return config.problem ? undefined : whyNoRef(sourcesOf(app).filter(isInGit), settings);
  const isOwn = annotation(app, ANNOTATIONS.mode) !== undefined;
  return {
    code: 'mode-off',
    message: isOwn ? `${ANNOTATIONS.mode} is off` : `it has no ${ANNOTATIONS.mode}, and the default mode is off`,
    fix: isOwn ? `remove ${ANNOTATIONS.mode}, or set it to guard` : `set ${ANNOTATIONS.mode} to guard`,
  };
}

export function whyOutOfScope(
  { namespace, labels }: { namespace: string; labels?: Record<string, string> },
  { namespaces, selector }: Settings,
): Problem | undefined {
  if (!namespaces.includes(namespace)) {
    return {
      code: 'other-namespace',
      message: `the installation serves ${namespaces.join(', ')}, and not the namespace ${namespace}`,
      fix: "add it to the installation's namespaces",
    };
  }
  const parsed = selector ? parseSelector(selector) : undefined;
  if (!parsed || 'error' in parsed || selects(parsed.selector, labels)) return undefined;
  return {
    code: 'not-selected',
    message: `its labels do not match the installation's selector, ${selector}`,
    fix: 'label it, or widen the selector',
  };
}

function whyNoRef(inGit: Source[], { githubServerUrl }: Settings): Problem {
  if (inGit.length === 0) {
    return {
      code: 'no-git-source',
      message: 'it has only Helm or OCI sources, which no push changes',
      fix: 'leave it to Argo CD',
    };
  }
  const elsewhere = inGit.find(({ repoURL }) => !repositoryOn(githubServerUrl, repoURL));
  if (!elsewhere) {
    return {
      code: 'fixed-revision',
      message: 'its targetRevision is a commit',
      fix: 'set targetRevision to a branch or a tag',
    };
  }
  const host = hostOf(elsewhere.repoURL);
  if (!host || host === hostOf(githubServerUrl)) {
    return {
      code: 'other-host',
      message: `its repoURL is not of the form ${githubServerUrl}/owner/name`,
      fix: 'leave it to Argo CD, or correct repoURL',
    };
  }
  return {
    code: 'other-host',
    message: `its repository is on ${host}, and githubServerUrl is ${githubServerUrl}`,
    fix: `if that host is your GitHub, set githubServerUrl (GITHUB_SERVER_URL) to https://${host}; otherwise leave it to Argo CD`,
  };
}

/** An installation that serves nothing has a wrong setting, however quiet it is. One that serves some may be meant so. */
export function nothingServed(
  { seen, served, reasons }: Census,
  { namespaces, selector }: Pick<Settings, 'namespaces' | 'selector'>,
): Problem | undefined {
  if (served > 0) return undefined;
  const code = 'nothing-served';
  if (seen === 0) {
    const matching = selector ? ` that matches the selector ${selector}` : '';
    return {
      code,
      message: `pathgate sees no Application in ${namespaces.join(', ')}${matching}`,
      fix: `create one, or correct the installation's ${selector ? 'selector, ' : ''}namespaces or cluster`,
    };
  }
  const message = `pathgate sees ${plural(seen, 'Application')}, and serves none`;
  // Charts are rightly passed over, so however many they are, the cure lies with the others.
  const reason = reasons.find((one) => one.code !== 'no-git-source') ?? reasons[0];
  // With no reason, each has a problem that says it better.
  return reason && { code, message: `${message}. Take ${reason.apps[0]}: ${reason.message}`, fix: reason.fix };
}
