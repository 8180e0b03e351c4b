// What pathgate makes of an Application's spec and annotations.

import { ANNOTATIONS } from '../argocd/annotations.js';
import {
  type Application,
  annotation,
  appName,
  asApplication,
  DRY_SOURCE,
  type MalformedApplication,
  type Source,
  sourcesOf,
} from '../argocd/application.js';
import { fixedCommits } from '../argocd/sources.js';
import type { Problem } from '../common/errors.js';
import { LIMITS } from '../common/limits.js';
import { parseSelector, selects } from '../common/selector.js';
import {
  DRIFT_POLICIES,
  type DriftPolicy,
  isDriftPolicy,
  isMode,
  isPathChoice,
  MODES,
  type Mode,
  PATH_CHOICES,
  type Settings,
} from '../common/settings.js';
import { labelsOf, metadataOf } from '../common/values.js';
import { OVER_LIMIT } from '../git/host.js';
import { repositoryOn, trackedRef } from '../git/refs.js';
import { ignoreProblem, parseIgnore } from '../watch/ignore.js';
import { pluginSources, storedRenderSpecOf } from '../watch/inputs/render-spec.js';
import { coversOptionalFiles } from '../watch/optional-files.js';
import { watchedPaths } from '../watch/paths.js';
import type { ServedSource, Watching } from '../watch/watches.js';
import { FORMER_MODES, pinProblem, withRefsBack } from './migrate/modes.js';

export interface AppConfig extends Watching {
  uid: string;
  app: string;
  mode: Mode;
  onDrift: DriftPolicy;
  /** Why it is not served. It then has no sources. */
  problem?: Problem;
  /** Mistakes in its annotations. The guard cannot see them and goes on refusing, so it is served all the same. */
  caveats: Problem[];
}

/** Never throws: whatever is wrong with the Application is in `problem` or `caveats`. */
export function configOf(written: Application, settings: Settings): AppConfig {
  const mode = modeOf(written, settings.defaultMode);
  const app = mode === 'guard' ? withRefsBack(written) : written;
  const onDrift = annotation(app, ANNOTATIONS.onDrift)?.trim();
  // A value that cannot be read holds, since drift that was overwritten cannot be got back.
  const policy = !onDrift ? settings.defaultOnDrift : isDriftPolicy(onDrift) ? onDrift : 'hold';
  const known = { uid: app.metadata.uid, app: appName(app), mode, onDrift: policy } as const;
  const problem = shapeProblem(app) ?? pinProblem(written, mode);
  if (problem) return { ...known, sources: [], ignore: [], caveats: [], ...(mode !== 'off' && { problem }) };

  const badPaths = pathsProblem(app);
  const badIgnore = sizeProblem(app, ANNOTATIONS.ignore) ?? patternProblem(app);
  const sources = servedSources(app, badPaths ? undefined : annotation(app, ANNOTATIONS.paths), settings);
  const caveats = [badPaths, badIgnore, ...choiceProblems(app.metadata.annotations, mode)];
  return {
    ...known,
    sources,
    ignore: [...settings.ignore, ...(badIgnore ? [] : parseIgnore(annotation(app, ANNOTATIONS.ignore)))],
    ...(sources.some((source) => source?.auto) && {
      renderSpec: storedRenderSpecOf(app, settings),
      plugins: pluginSources(app),
    }),
    caveats: mode === 'off' ? [] : caveats.filter((caveat) => caveat !== undefined),
  };
}

/** Undefined if it is over a limit, since pathgate then does without it. */
export function pathsAnnotation(app: Application): string | undefined {
  return pathsProblem(app) ? undefined : (annotation(app, ANNOTATIONS.paths) ?? '');
}

/** An unknown mode counts as `guard`, so that a typing mistake costs no drift. The policy says the same. */
export function modeOf(app: Application, defaultMode: Mode): Mode {
  const written = annotation(app, ANNOTATIONS.mode)?.trim();
  return !written ? defaultMode : isMode(written) ? written : 'guard';
}

/** Whether there is a ref for pathgate to follow. */
export function isFollowed({ mode, sources }: AppConfig): boolean {
  return mode !== 'off' && sources.some(Boolean);
}

/** Whether the installation's namespaces and selector take it in. The Application need not be well formed. */
export function isInScope(application: unknown, { namespaces, selector }: Settings): boolean {
  const parsed = parseSelector(selector ?? '');
  const isSelected = 'selector' in parsed && selects(parsed.selector, labelsOf(application));
  return isSelected && namespaces.includes(String(metadataOf(application).namespace));
}

/** Undefined unless `raw` is an Application whose refs this installation follows. */
export function followed(raw: unknown, settings: Settings): { app: Application; config: AppConfig } | undefined {
  const app = isInScope(raw, settings) ? asApplication(raw) : undefined;
  const config = app && configOf(app, settings);
  return app && config && isFollowed(config) ? { app, config } : undefined;
}

function servedSources(app: Application, paths: string | undefined, settings: Settings): (ServedSource | null)[] {
  const sources = sourcesOf(app);
  const repos = sources.map((source) =>
    source.chart ? undefined : repositoryOn(settings.githubServerUrl, source.repoURL),
  );
  const tied = tiedSources(sources, repos);
  const fixed = fixedCommits(app);
  const choice = annotation(app, ANNOTATIONS.pathChoice)?.trim() ?? '';
  const isAuto = (isPathChoice(choice) ? choice : settings.defaultPaths) === 'auto';
  return sources.map((source, index) => {
    const repo = repos[index];
    if (!repo || fixed[index]) return null;
    // A hydrator's sync source watches the manifests in its own path, whatever the annotations say.
    const isHydrated = app.spec.sourceHydrator && index !== DRY_SOURCE;
    const watched = watchedPaths(isHydrated ? '.' : paths, source.path);
    const auto = isAuto || isHydrated;
    return {
      repo,
      ref: trackedRef(source.targetRevision || 'HEAD', source.tagPrefix),
      paths: watched,
      ...(auto && { auto: true }),
      ...(tied.has(index) && { tied: true }),
      ...(!auto && coversOptionalFiles(app, index, watched, settings) && { optional: true }),
    };
  });
}

/** Argo CD refuses to render a source whose `$ref` files come from two commits of one repository. */
function tiedSources(sources: Source[], repos: (string | undefined)[]): Set<number> {
  const tied = new Set<number>();
  for (const [index, source] of sources.entries()) {
    const files = [...(source.helm?.valueFiles ?? []), ...(source.helm?.fileParameters ?? []).map(({ path }) => path)];
    const names = new Set(files.map((file) => file?.split('/', 1)[0]));
    const used = [...sources.keys()].filter((other) => other === index || names.has(`$${sources[other]?.ref}`));
    for (const one of used) {
      if (used.some((other) => other !== one && repos[other] === repos[one])) tied.add(one);
    }
  }
  return tied;
}

export function malformedProblem({ cause }: MalformedApplication): Problem {
  return { code: 'malformed-application', message: cause, fix: 'correct that field of the Application' };
}

function shapeProblem(app: Application): Problem | undefined {
  const sources = sourcesOf(app);
  const overLimit = (message: string, fix: string): Problem => ({ code: OVER_LIMIT, message, fix });
  if (sources.length === 0) {
    return { code: 'no-source', message: 'the Application has no source', fix: 'set spec.source or spec.sources' };
  }
  if (sources.length > LIMITS.sourcesPerApplication) {
    const message = `the Application has ${sources.length} sources; the limit is ${LIMITS.sourcesPerApplication}`;
    return overLimit(message, 'split it into several Applications');
  }
  if (sources.some((source) => isNestedDeeperThan(source, LIMITS.sourceDepth))) {
    return overLimit(`a source is nested over ${LIMITS.sourceDepth} levels deep`, 'move those values into a file');
  }
  if (!sources.some((source) => (source.targetRevision?.length ?? 0) > LIMITS.refLength)) return undefined;
  return overLimit(`a targetRevision is over ${LIMITS.refLength} characters`, 'use a shorter ref');
}

function isNestedDeeperThan(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth === 0 || Object.values(value).some((inner) => isNestedDeeperThan(inner, depth - 1));
}

const FEWER_ITEMS = 'name directories instead of single files; until then pathgate does without the annotation';

function sizeProblem(app: Application, key: string): Problem | undefined {
  const text = annotation(app, key) ?? '';
  const { annotationLength, annotationItems } = LIMITS;
  if (text.length <= annotationLength && text.split(/[;\n]/).filter((item) => item.trim()).length <= annotationItems)
    return undefined;
  const message = `${key} is over the limit of ${annotationLength} characters or ${annotationItems} items`;
  return { code: OVER_LIMIT, message, fix: FEWER_ITEMS };
}

/** Each item is joined to each source's path, so small parts can still add up to more than a table item holds. */
function pathsProblem(app: Application): Problem | undefined {
  const tooLarge = sizeProblem(app, ANNOTATIONS.paths);
  if (tooLarge) return tooLarge;
  const paths = sourcesOf(app).flatMap(({ path }) => watchedPaths(annotation(app, ANNOTATIONS.paths), path));
  if (paths.reduce((sum, path) => sum + path.length, 0) <= LIMITS.pathsLength) return undefined;
  const message = `the watched paths of all sources add up to over ${LIMITS.pathsLength} characters`;
  return { code: OVER_LIMIT, message, fix: FEWER_ITEMS };
}

function patternProblem(app: Application): Problem | undefined {
  const message = ignoreProblem(parseIgnore(annotation(app, ANNOTATIONS.ignore)));
  return message
    ? { code: 'invalid-ignore', message, fix: `simplify that pattern in ${ANNOTATIONS.ignore}` }
    : undefined;
}

/** Annotations that take one of a few words, and have another. */
function choiceProblems(annotations: Record<string, string> = {}, mode: Mode): (Problem | undefined)[] {
  const wrong = (
    code: string,
    key: string,
    words: readonly string[],
    effect: string,
    fix = '',
  ): Problem | undefined => {
    const text = annotations[key]?.trim();
    if (!text || words.includes(text)) return undefined;
    const message = `${key} is ${JSON.stringify(text.slice(0, 40))}, which ${effect}`;
    return { code, message, fix: fix || `set it to ${words.join(' or ')}` };
  };
  const modes = `set ${ANNOTATIONS.mode} to one of ${MODES.join(', ')}`;
  const choices = `set it to auto or annotation; a list of paths belongs in ${ANNOTATIONS.paths}`;
  const futile = 'has no effect in mode refresh, where Argo CD syncs by itself';
  return [
    wrong('unknown-mode', ANNOTATIONS.mode, [...MODES, ...FORMER_MODES], 'counts as guard', modes),
    wrong('unknown-paths', ANNOTATIONS.pathChoice, PATH_CHOICES, 'has no effect', choices),
    mode === 'refresh'
      ? wrong(
          'on-drift-in-refresh',
          ANNOTATIONS.onDrift,
          ['revert'],
          futile,
          'use mode guard, or remove the annotation',
        )
      : wrong('unknown-on-drift', ANNOTATIONS.onDrift, DRIFT_POLICIES, 'counts as hold'),
  ];
}
