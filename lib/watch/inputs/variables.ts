import { z } from 'zod';
import { fieldsOf } from '../../common/values.js';
import type { RenderSource, RenderSpec } from './render-spec.js';

/** Argo CD's build environment. Null is a value that depends on the commit. */
export type Variables = ReadonlyMap<string, string | null>;

const TARGET_REVISION = 'ARGOCD_APP_SOURCE_TARGET_REVISION';

const COMMIT_VARIABLES = ['ARGOCD_APP_REVISION', 'ARGOCD_APP_REVISION_SHORT', 'ARGOCD_APP_REVISION_SHORT_8'];

export function variablesOf(renderSpec: RenderSpec, source: RenderSource): Variables {
  return new Map<string, string | null>([
    ['ARGOCD_APP_NAME', renderSpec.name],
    ['ARGOCD_APP_NAMESPACE', renderSpec.namespace],
    ['ARGOCD_APP_PROJECT_NAME', renderSpec.project],
    ['ARGOCD_APP_SOURCE_PATH', source.path ?? ''],
    ['ARGOCD_APP_SOURCE_REPO_URL', source.repoURL],
    [TARGET_REVISION, source.revision],
    ...COMMIT_VARIABLES.map((name) => [name, null] as const),
  ]);
}

/** Go's `os.Expand`: a digit or a shell's special character is a name by itself, and an unclosed `${` is dropped. */
const VARIABLE = /\$(?:([*#$@!?\d-]|\w+)|\{([^}]*)\})/g;
/** After the last `}`, where looking for one at each `${` would take quadratic time. */
const UNCLOSED = /\$(?:([*#$@!?\d-]|\w+)|\{())/g;

/** As in Argo CD, `$$` is a dollar and any other name is empty. A value that cannot be known becomes `*`. */
export function expand(written: string, variables: Variables): { text: string; isKnown: boolean } {
  let isKnown = true;
  const valueFor = (_: string, bare?: string, braced?: string): string => {
    const name = bare ?? braced ?? '';
    const value = name === '$' ? name : variables.get(name);
    if (value === null) isKnown = false;
    return value === null ? '*' : (value ?? '');
  };
  const end = written.lastIndexOf('}') + 1;
  const text = written.slice(0, end).replace(VARIABLE, valueFor) + written.slice(end).replace(UNCLOSED, valueFor);
  return { text, isKnown };
}

const list = <Item extends z.ZodType>(item: Item) => z.array(item).catch([]);
const values = list(z.object({ value: z.string().catch('') }).transform(({ value }) => value));
const mapValues = z
  .record(z.string(), z.unknown())
  .transform((map) => Object.values(map).map(String))
  .catch([]);
const section = <Shape extends z.ZodRawShape>(shape: Shape) => z.object(shape).optional().catch(undefined);

const expanded = z.object({
  helm: section({
    valueFiles: list(z.string()),
    fileParameters: list(z.object({ path: z.string().catch('') }).transform(({ path }) => path)),
    parameters: values,
  }),
  kustomize: section({
    images: list(z.string()),
    commonLabels: mapValues,
    commonAnnotations: mapValues,
    commonAnnotationsEnvsubst: z.boolean().catch(false),
  }),
  directory: section({ jsonnet: section({ tlas: values, extVars: values }) }),
  plugin: section({ env: values }),
});

/** The first of a source's fields in which Argo CD would expand one of these variables. It leaves inline Helm values alone. */
function fieldUsing(source: Record<string, unknown>, names: readonly string[]): string | undefined {
  if (!source.helm && !source.kustomize && !source.directory && !source.plugin) return undefined;
  const { helm, kustomize, directory, plugin } = expanded.parse(source);
  const fields = {
    'helm.valueFiles': helm?.valueFiles,
    'helm.fileParameters': helm?.fileParameters,
    'helm.parameters': helm?.parameters,
    'kustomize.images': kustomize?.images,
    'kustomize.commonLabels': kustomize?.commonLabels,
    'kustomize.commonAnnotations': kustomize?.commonAnnotationsEnvsubst ? kustomize.commonAnnotations : [],
    'directory.jsonnet.tlas': directory?.jsonnet?.tlas,
    'directory.jsonnet.extVars': directory?.jsonnet?.extVars,
    'plugin.env': plugin?.env,
  };
  const unknown = new Map(names.map((name) => [name, null]));
  return Object.entries(fields).find(([, texts]) => texts?.some((text) => !expand(text, unknown).isKnown))?.[0];
}

/** The field that puts the commit into the manifests, as an image's tag often does. Any commit then changes them. */
export function fieldWithCommit(source: Record<string, unknown>): string | undefined {
  // A value file's name and a plugin are gaps of their own.
  const helm = { ...fieldsOf(source.helm), valueFiles: [] };
  return fieldUsing({ ...source, helm, plugin: undefined }, COMMIT_VARIABLES);
}
