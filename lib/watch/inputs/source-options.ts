import type { Source } from '../../argocd/application.js';
import { mergePatch } from '../../common/merge-patch.js';
import { type Fields, fieldsOf, isPlainObject, nodesOf, textsOf } from '../../common/values.js';
import { flag, listOf, struct, text } from './go-struct.js';

const withPath = listOf(struct({ path: text }));
const jsonnetVariables = listOf(struct({ value: text, code: flag }));

export const decodeOptions = struct({
  plugin: struct({}),
  kustomize: struct({ components: textsOf, ignoreMissingComponents: flag, patches: withPath }),
  helm: struct({
    valueFiles: textsOf,
    ignoreMissingValueFiles: flag,
    fileParameters: withPath,
    values: text,
    valuesObject: fieldsOf,
    parameters: listOf(struct({ value: text })),
  }),
  directory: struct({
    recurse: flag,
    include: text,
    exclude: text,
    jsonnet: struct({ libs: textsOf, tlas: jsonnetVariables, extVars: jsonnetVariables }),
  }),
});

/** The parts of a source that decide what it reads, by tool. */
export type SourceOptions = ReturnType<typeof decodeOptions>;
export type Tool = keyof SourceOptions;
export type OptionsOf<Name extends Tool> = NonNullable<SourceOptions[Name]>;

export const TOOLS: Tool[] = ['plugin', 'kustomize', 'helm', 'directory'];

/** Argo CD's controller drops a tool's section when it is empty. */
export function optionsOf(source: Source): SourceOptions {
  const isSet = (tool: Tool): boolean =>
    isPlainObject(source[tool]) &&
    (tool === 'plugin' || nodesOf(source[tool]).some((node) => typeof node !== 'object' && Boolean(node)));
  return decodeOptions(Object.fromEntries(TOOLS.filter(isSet).map((tool) => [tool, source[tool]])));
}

/** Argo CD merges an override in, and decodes the result over what it had. So a null takes nothing away. */
export function withOverride(options: SourceOptions, override: Fields): SourceOptions {
  return decodeOptions(mergePatch(options, mergePatch(options, override)));
}
