import type { Recipe, RecipeSource } from './recipe.js';

/** Argo CD's build environment. Null is a value that depends on the commit. */
export type Variables = ReadonlyMap<string, string | null>;

export const TARGET_REVISION = 'ARGOCD_APP_SOURCE_TARGET_REVISION';

export function variablesOf(recipe: Recipe, source: RecipeSource): Variables {
  return new Map([
    ['ARGOCD_APP_NAME', recipe.name],
    ['ARGOCD_APP_NAMESPACE', recipe.namespace],
    ['ARGOCD_APP_PROJECT_NAME', recipe.project],
    ['ARGOCD_APP_SOURCE_PATH', source.path ?? ''],
    ['ARGOCD_APP_SOURCE_REPO_URL', source.repoURL],
    [TARGET_REVISION, source.revision],
    ['ARGOCD_APP_REVISION', null],
    ['ARGOCD_APP_REVISION_SHORT', null],
    ['ARGOCD_APP_REVISION_SHORT_8', null],
  ]);
}

/** Go's `os.Expand`: a digit or a shell's special character is a name by itself, and an unclosed `${` is dropped. */
const VARIABLE = /\$(?:\{([^}]*)\}|([*#$@!?\d-]|\w+)|\{)/g;

/** As in Argo CD, `$$` is a dollar and any other name is empty. A value that cannot be known becomes `*`. */
export function expand(written: string, variables: Variables): { text: string; isKnown: boolean } {
  let isKnown = true;
  const text = written.replace(VARIABLE, (_, braced?: string, bare?: string) => {
    const name = braced ?? bare ?? '';
    const value = name === '$' ? name : variables.get(name);
    if (value === null) isKnown = false;
    return value === null ? '*' : (value ?? '');
  });
  return { text, isKnown };
}
