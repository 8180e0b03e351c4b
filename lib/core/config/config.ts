import { ANNOTATIONS } from '../argocd/annotations.js';
import { type Application, annotation, appName, autoSyncIsOn, type Source, sourcesOf } from '../argocd/application.js';
import { type Owner, ownerOf } from '../argocd/ownership.js';
import { specDigest } from '../argocd/sources.js';
import { trackedRef } from '../git/refs.js';
import { repositoryOn } from '../git/repository.js';
import type { Recipe } from '../inputs/recipe.js';
import type { Problem } from '../problem.js';
import { type DriftPolicy, isMode, type Mode, type Settings } from '../settings.js';
import { digest } from '../util/digest.js';
import { parseIgnore } from '../watch/ignore.js';
import { watchedPaths } from '../watch/paths.js';
import { driftPolicyOf, driftPolicyProblem } from './drift-policy.js';
import { pathChoiceOf, pathChoiceProblem } from './path-choice.js';
import { fixedCommits, parseTrack } from './pin-annotations.js';
import { pinHazards } from './pin-hazards.js';
import { inputProblem, modeProblem, pathsProblem } from './problems.js';
import { pluginSources, storedRecipeOf } from './recipe-of.js';
import { waivedCodes } from './waivers.js';

export interface GatedSource {
  /** `owner/name` in lower case. */
  repo: string;
  /** As the Application spells it: `HEAD`, a name, a full name or a range. See `trackedRef` for a prefix. */
  ref: string;
  /** Relative to the repository's root; `['']` is all of it. */
  paths: string[];
  /** It watches what it reads, and `paths` only where that is not known. */
  auto?: true;
  /** Argo CD needs this source at the same commit as the other tied ones in its repository. */
  tied?: true;
  /** The commit that the spec is fixed at now. */
  pin?: string;
}

/** What pathgate makes of an Application's spec and annotations. */
export interface AppConfig {
  uid: string;
  app: string;
  mode: Mode;
  /** One for each source. Null is a source that pathgate leaves alone. */
  sources: (GatedSource | null)[];
  ignore: string[];
  /** Apply reads it from the live Application, so it is no part of the key. */
  onDrift: DriftPolicy;
  /** Present if a source has `auto`. */
  recipe?: Recipe;
  /** With a recipe: see `pluginSources`. */
  plugins?: number[];
  owner?: Owner;
  /** Why the Application is not served. */
  problem?: Problem;
  /** What its pin breaks, or a setting that has no effect. It is served all the same: a pin must not stay for ever. */
  caveat?: Problem;
}

/** Never throws: whatever is wrong with the Application is in `problem`. */
export function configOf(app: Application, settings: Settings): AppConfig {
  const asked = annotation(app, ANNOTATIONS.mode)?.trim() ?? settings.defaultMode;
  const chosen = isMode(asked) ? asked : settings.defaultMode;
  // The guard leaves a source hydrator alone.
  const mode = chosen === 'guard' && app.spec.sourceHydrator ? 'refresh' : chosen;
  const owner = ownerOf(app);
  const track = parseTrack(app);
  const refs = 'refs' in track ? track.refs : [];
  const unreadable = asked === 'off' ? undefined : inputProblem(app, asked);
  const gated = unreadable?.code === 'over-limit' ? [] : gatedSources(app, refs, settings);
  const unusable = unreadable ?? (asked === 'off' ? undefined : pathsProblem(gated));
  const oversized = unusable?.code === 'over-limit';
  const sources = oversized ? [] : gated;
  const ignore = oversized ? [] : [...settings.ignore, ...parseIgnore(annotation(app, ANNOTATIONS.ignore))];
  const inferring = sources.some((source) => source?.auto) && {
    recipe: storedRecipeOf(app, { mode, sources }, settings),
    plugins: pluginSources(app),
  };
  const onDrift = annotation(app, ANNOTATIONS.onDrift);
  const caveat =
    mode === 'off'
      ? undefined
      : (pathChoiceProblem(annotation(app, ANNOTATIONS.pathChoice)) ?? driftPolicyProblem(onDrift, mode));
  const config: AppConfig = {
    uid: app.metadata.uid,
    app: appName(app),
    mode,
    sources,
    ignore,
    onDrift: driftPolicyOf(onDrift, settings),
    ...inferring,
    owner,
    caveat,
  };
  const problem = unusable ?? modeProblem(app, config, 'error' in track ? track.error : undefined);
  if (problem || mode !== 'pin') return { ...config, problem };
  const waived = waivedCodes(app.metadata.annotations);
  const hazards = pinHazards(app, sources).filter((hazard) => !waived.includes(hazard.problem.code));
  return {
    ...config,
    problem: hazards.find(({ isPinned }) => !isPinned)?.problem,
    caveat: hazards.find(({ isPinned }) => isPinned)?.problem ?? caveat,
  };
}

function gatedSources(app: Application, tracked: (string | null)[], settings: Settings): (GatedSource | null)[] {
  const sources = sourcesOf(app);
  const repos = sources.map((source) =>
    source.chart ? undefined : repositoryOn(settings.githubServerUrl, source.repoURL),
  );
  const tied = tiedSources(sources, repos);
  const fixed = fixedCommits(app);
  const isAuto = pathChoiceOf(annotation(app, ANNOTATIONS.pathChoice), settings) === 'auto';
  return sources.map((source, index) => {
    const repo = repos[index];
    const pin = fixed[index];
    const ref = pin ? tracked[index] : source.targetRevision || 'HEAD';
    if (!repo || !ref) return null;
    // A hydrator's sync source watches its own path, whatever the annotation says.
    const isHydrated = app.spec.sourceHydrator && index === 0;
    const paths = isHydrated ? '.' : annotation(app, ANNOTATIONS.paths);
    return {
      repo,
      ref: trackedRef(ref, source.tagPrefix),
      paths: watchedPaths(paths, source.path),
      ...(isAuto && !isHydrated && { auto: true }),
      ...(tied.has(index) && { tied: true }),
      ...(pin && { pin }),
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

/** The Application's choice of pruning, from `automated` (also with `enabled: false`) or else from annotations. */
export function prunePolicy(app: Application): { prune: boolean; allowEmpty: boolean } {
  const automated = app.spec.syncPolicy?.automated;
  const annotated = (key: string): boolean => !autoSyncIsOn(app) && annotation(app, key)?.trim() === 'true';
  return {
    prune: automated?.prune ?? annotated(ANNOTATIONS.prune),
    allowEmpty: automated?.allowEmpty ?? annotated(ANNOTATIONS.allowEmpty),
  };
}

export function hasUnpinnedSource({ sources }: AppConfig): boolean {
  return sources.some((source) => source && !source.pin);
}

/** Null for a source that is not gated, or not pinned. */
export function pinsOf({ sources }: AppConfig): (string | null)[] {
  return sources.map((source) => source?.pin ?? null);
}

export function withoutPins(sources: AppConfig['sources']): AppConfig['sources'] {
  return sources.map((source) => {
    if (!source) return null;
    const { pin: _, ...rest } = source;
    return rest;
  });
}

/** Covers everything that a decision rests on, and stays the same through pathgate's own writes. */
export function configKey(app: Application, config: AppConfig): string {
  const { mode, sources, ignore, problem, recipe } = config;
  const parts = [mode, withoutPins(sources), ignore, problem?.code, specDigest(app, sources), prunePolicy(app)];
  return digest(recipe ? [...parts, recipe] : parts);
}
