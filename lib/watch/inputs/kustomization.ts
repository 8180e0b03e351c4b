import { type Fields, fieldsOf, textOf, textsOf } from '../../common/values.js';
import type { FileTree } from './file-tree.js';
import type { Referrer } from './gaps.js';
import { listOf, type Struct, struct, text } from './go-struct.js';
import type { Reader } from './reading.js';
import { childOf, joinPath } from './repo-path.js';

// The fields of kustomize's files that name other files.

export const KUSTOMIZATION_NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

/** The file or option that names other files, and the directory that those names are relative to. */
export interface Origin {
  reader: Reader;
  dir: string;
  by: Referrer;
  /** A missing file is not reported. */
  optional?: boolean;
}

export const replacementOf = struct({ path: text, source: struct({ fieldPath: text }) });

const patch = struct({ path: text, patch: text });
/** Strategic merge patches, and an old form of `patches`, are each a file's name or the patch itself. */
const patches = listOf((entry) =>
  patch(typeof entry === 'string' ? { [isInline(entry) ? 'patch' : 'path']: entry } : entry),
);

const SOURCES = { files: textsOf, envs: textsOf };
const generators = listOf(struct({ ...SOURCES, env: text }));

const CHART = {
  name: text,
  version: text,
  repo: text,
  valuesFile: text,
  additionalValuesFiles: textsOf,
  valuesInline: fieldsOf,
};

export const kustomizationOf = struct({
  resources: textsOf,
  bases: textsOf,
  components: textsOf,
  generators: textsOf,
  transformers: textsOf,
  validators: textsOf,
  crds: textsOf,
  configurations: textsOf,
  // kustomize decodes this into a map, not a struct, so `path` must be in lower case.
  openapi: (map) => textOf(fieldsOf(map).path),
  patches,
  patchesStrategicMerge: patches,
  patchesJson6902: patches,
  replacements: listOf(replacementOf),
  configMapGenerator: generators,
  secretGenerator: generators,
  helmGlobals: struct({ chartHome: text }),
  helmCharts: listOf(struct(CHART)),
  helmChartInflationGenerator: listOf(
    struct({
      chartName: text,
      chartVersion: text,
      chartRepoUrl: text,
      chartHome: text,
      values: text,
      valuesLocal: fieldsOf,
    }),
  ),
});

/** The fields of all built-in plugins together. */
export const builtinOf = struct({
  path: text,
  ...SOURCES,
  ...CHART,
  chartHome: text,
  paths: patches,
  replacements: listOf(replacementOf),
  targetFilePath: text,
});

export type Kustomization = ReturnType<typeof kustomizationOf>;
export type Replacement = ReturnType<typeof replacementOf>;
export type Chart = Struct<typeof CHART> & { chartHome?: string };

/** More than one is a fault, for which kustomize refuses the directory. */
export async function kustomizationNamesIn(tree: FileTree, dir: string): Promise<string[]> {
  const kinds = await Promise.all(KUSTOMIZATION_NAMES.map((name) => tree.kindOf(childOf(dir, name))));
  return KUSTOMIZATION_NAMES.filter((_, at) => (kinds[at] ?? 'directory') !== 'directory');
}

/** The charts of `helmCharts` and of the older `helmChartInflationGenerator`, which share one `chartHome`. */
export function chartsOf(kustomization: Kustomization): Chart[] {
  const { helmGlobals, helmCharts = [], helmChartInflationGenerator: old = [] } = kustomization;
  const chartHome = (helmGlobals ?? old.findLast((one) => one.chartHome))?.chartHome;
  const converted = old.map((one) => ({
    name: one.chartName,
    version: one.chartVersion,
    repo: one.chartRepoUrl,
    valuesFile: one.values,
    valuesInline: one.valuesLocal,
  }));
  return [...helmCharts, ...converted].map((one) => ({ ...one, chartHome }));
}

export function isBuiltin(config: Fields): boolean {
  return config.apiVersion === 'builtin';
}

export function isInline(entry: string): boolean {
  return /\n|^\s*\{|: /.test(entry.trim());
}

export async function isRemote({ reader, dir }: Origin, name: string): Promise<boolean> {
  if (/^([a-z][a-z0-9+.-]*:\/\/|git::|[\w.-]+@[\w.-]+:)/i.test(name)) return true;
  const looksRemote = /^(github\.com|gitlab\.com|bitbucket\.org)[/:]|\?(ref|version)=|\.git(\/|$)/.test(name);
  return looksRemote && (await reader.tree.resolve(joinPath(dir, name))).kind === 'missing';
}

export function generatorFiles({
  files = [],
  envs = [],
  env,
}: {
  files?: string[];
  envs?: string[];
  env?: string;
}): string[] {
  return [...files.map(withoutKey), ...envs, ...textsOf(env)];
}

/** A generator's file may be written `key=path`. */
export function withoutKey(entry: string): string {
  return entry.slice(entry.indexOf('=') + 1);
}
