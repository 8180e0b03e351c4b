import type { Application, Source } from '../argocd/application.js';
import type { GatedSource } from '../config/config.js';

/** Argo CD's build environment. Null is a value that depends on the commit. */
export type Variables = ReadonlyMap<string, string | null>;

/** `instance` is Argo CD's name for the Application. A pin stands for the ref that it tracks. */
export function variablesOf(
  app: Application,
  source: Source,
  gated: GatedSource | undefined,
  instance: string,
): Variables {
  return new Map([
    ['ARGOCD_APP_NAME', instance],
    ['ARGOCD_APP_NAMESPACE', app.spec.destination?.namespace ?? ''],
    ['ARGOCD_APP_PROJECT_NAME', app.spec.project || 'default'],
    ['ARGOCD_APP_SOURCE_PATH', source.path ?? ''],
    ['ARGOCD_APP_SOURCE_REPO_URL', source.repoURL],
    ['ARGOCD_APP_SOURCE_TARGET_REVISION', gated?.pin ? gated.ref : (source.targetRevision ?? '')],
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
