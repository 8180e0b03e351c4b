import { type Application, hasSourceList, sourcesOf } from '../argocd/application.js';
import { LimitError } from '../errors.js';
import { namesOnly } from '../inputs/names-only.js';
import type { Recipe } from '../inputs/recipe.js';
import { withoutCredentials } from '../inputs/repo-path.js';
import { optionsOf } from '../inputs/source-options.js';
import { fieldWithCommit } from '../inputs/variables.js';
import { LIMITS } from '../limits.js';
import type { Mode, Settings } from '../settings.js';

interface Described {
  mode: Mode;
  sources: ({ ref: string; pin?: string } | null)[];
}

/** It stays the same through pathgate's own writes, since a pin stands for the ref that it tracks. */
export function recipeOf(app: Application, { mode, sources: gated }: Described, settings: Settings): Recipe {
  const sources = sourcesOf(app);
  const { name, namespace } = app.metadata;
  return {
    name: namespace === settings.argocdNamespace ? name : `${namespace}_${name}`,
    namespace: app.spec.destination?.namespace ?? '',
    project: app.spec.project || 'default',
    isList: hasSourceList(app),
    sources: sources.map((source, index) => ({
      repoURL: withoutCredentials(source.repoURL),
      path: source.path,
      ref: source.ref,
      revision: (mode === 'pin' || gated[index]?.pin ? gated[index]?.ref : undefined) ?? source.targetRevision ?? '',
      ...(sources.length > 1 && source.ref && !source.path && !source.chart && { lends: true }),
      rendersCommit: source.chart ? undefined : fieldWithCommit(source),
      options: namesOnly(optionsOf(source)),
    })),
  };
}

/** One that fits into a record. */
export function storedRecipeOf(app: Application, described: Described, settings: Settings): Recipe {
  try {
    const recipe = recipeOf(app, described, settings);
    if (JSON.stringify(recipe).length <= LIMITS.pathsLength) return recipe;
  } catch (error) {
    if (!(error instanceof LimitError)) throw error;
  }
  return { name: '', namespace: '', project: '', isList: false, sources: [] };
}

/** The positions of the sources that Argo CD rendered with a plugin. Undefined while it does not say. */
export function pluginSources({ status, spec }: Application): number[] | undefined {
  const types = status?.sourceTypes?.length ? status.sourceTypes : [status?.sourceType];
  // With a hydrator, that is the type of its output.
  if (spec.sourceHydrator || !types.some(Boolean)) return undefined;
  return types.flatMap((type, index) => (type === 'Plugin' ? index : []));
}
