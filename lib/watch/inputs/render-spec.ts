import { z } from 'zod';
import { type Application, hasSourceList, sourcesOf } from '../../argocd/application.js';
import { LIMITS } from '../../common/limits.js';
import type { Settings } from '../../common/settings.js';
import { type Fields, fieldsOf, isPlainObject, storedObject } from '../../common/values.js';
import { inlineOf, inlineSchema } from './helm-switches.js';
import { callsOf, fileCallsIn, VALUES } from './helm-template.js';
import { importStatementsIn } from './jsonnet.js';
import { withoutCredentials } from './repo-path.js';
import { optionsOf } from './source-options.js';
import { fieldWithCommit } from './variables.js';

const source = storedObject({
  /** Without credentials. */
  repoURL: z.string(),
  path: z.string().optional(),
  ref: z.string().optional(),
  /** What `$ARGOCD_APP_SOURCE_TARGET_REVISION` stands for. */
  revision: z.string(),
  /** It renders nothing, and only lends its files to others. */
  lends: z.literal(true).optional(),
  /** The field that puts the commit into its manifests. */
  rendersCommit: z.string().optional(),
  /** Its `helm`, `kustomize`, `directory` and `plugin`, reduced by `namesOnly`. */
  options: z.record(z.string(), z.unknown()),
  inline: inlineSchema.optional(),
});

/** All that discovery needs of an Application. Plan cannot read the cluster, so this is stored, and holds no values. */
export const renderSpecSchema = storedObject({
  /** Argo CD's name for the Application. */
  name: z.string(),
  /** Of the destination. */
  namespace: z.string(),
  project: z.string(),
  /** It has `spec.sources`, without which there are no refs. */
  isList: z.boolean(),
  /** Empty if they are too large to store. */
  sources: z.array(source),
});

export type RenderSpec = z.infer<typeof renderSpecSchema>;
export type RenderSource = z.infer<typeof source>;

export function renderSpecOf(app: Application, settings: Settings): RenderSpec {
  const sources = sourcesOf(app);
  const { name, namespace } = app.metadata;
  return {
    name: namespace === settings.argocdNamespace ? name : `${namespace}_${name}`,
    namespace: app.spec.destination?.namespace ?? '',
    project: app.spec.project || 'default',
    isList: hasSourceList(app),
    sources: sources.map((source) => ({
      repoURL: withoutCredentials(source.repoURL),
      path: source.path,
      ref: source.ref,
      revision: source.targetRevision ?? '',
      ...(sources.length > 1 && source.ref && !source.path && !source.chart && { lends: true }),
      rendersCommit: source.chart ? undefined : fieldWithCommit(source),
      options: namesOnly(optionsOf(source)),
      inline: source.chart ? undefined : inlineOf(fieldsOf(source.helm)),
    })),
  };
}

/** A spec that is too large for a table item is stored empty, and the Application then watches its whole repository. */
export function storedRenderSpecOf(app: Application, settings: Settings): RenderSpec {
  const renderSpec = renderSpecOf(app, settings);
  if (JSON.stringify(renderSpec).length <= LIMITS.pathsLength) return renderSpec;
  return { name: '', namespace: '', project: '', isList: false, sources: [] };
}

/** The positions of the sources that Argo CD rendered with a plugin. Undefined while it does not say. */
export function pluginSources({ status, spec }: Application): number[] | undefined {
  const types = status?.sourceTypes?.length ? status.sourceTypes : [status?.sourceType];
  // With a hydrator, that is the type of its output.
  if (spec.sourceHydrator || !types.some(Boolean)) return undefined;
  return types.flatMap((type, index) => (type === 'Plugin' ? index : []));
}

const NAMES = /^(valueFiles|path|components|include|exclude|libs)$/i;
const FLAGS = /^(ignoreMissing\w+|recurse|code)$/i;

/** Keeps only the options that name files, as they are spelt. The result is stored, and others may hold passwords. */
export function namesOnly(options: unknown): Fields {
  function reduced(value: unknown, key: string): unknown {
    if (value === null) return null;
    if (/^values$/i.test(key))
      return (typeof value === 'string' ? callsOf(VALUES.parse(value)) : fileCallsIn(value)).join('\n');
    if (/^parameters$/i.test(key)) return fileCallsIn(value).map((call) => ({ value: call }));
    // An override is merged into this one, and takes the place of the two above.
    if (/^valuesObject$/i.test(key)) return Object.fromEntries(fileCallsIn(value).map((call) => [call, call]));
    if (Array.isArray(value)) return value.map((item) => reduced(item, key));
    if (isPlainObject(value)) {
      return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, reduced(item, name)]));
    }
    if (NAMES.test(key)) return typeof value === 'string' ? withoutCredentials(value) : value;
    if (/^value$/i.test(key)) return importStatementsIn(String(value));
    return FLAGS.test(key) ? value : '';
  }
  return fieldsOf(reduced(options, ''));
}
