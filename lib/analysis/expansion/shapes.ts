// The Go structs of Argo CD 3.4 that an ApplicationSet passes through. Fields that hold text are in Go's order, in
// which the controller renders them.

import { memoize } from '../../common/collections.js';
import { invalid, unsupported } from './errors.js';
import { type Dict, isEmpty, isNil, StructDict, type Value } from './value.js';

/**
 * A field's name may end in a mark. With `!` it is written even when absent, as its zero value. With `*` it is a
 * pointer, and is written even when zero. Any other is left out when zero.
 */
export interface Struct {
  [field: string]: Shape;
}

export type Shape = 'text' | 'flag' | 'integer' | 'json' | 'texts by key' | 'flags by key' | [item: Shape] | Struct;

function all(shape: Shape, names: string): Struct {
  return Object.fromEntries(names.split(' ').map((name) => [name, shape]));
}

const NAMED_VALUE = all('text', 'name! value!');
const LABELLED = all('texts by key', 'labels annotations');

const TOOLS: Struct = {
  'helm*': {
    valueFiles: ['text'],
    parameters: [{ ...all('text', 'name value'), forceString: 'flag' }],
    ...all('text', 'releaseName values'),
    fileParameters: [all('text', 'name path')],
    version: 'text',
    'valuesObject*': 'json',
    ...all('text', 'namespace kubeVersion'),
    apiVersions: ['text'],
    ...all('flag', 'passCredentials ignoreMissingValueFiles skipCrds skipTests skipSchemaValidation'),
  },
  'kustomize*': {
    ...all('text', 'namePrefix nameSuffix'),
    images: ['text'],
    commonLabels: 'texts by key',
    version: 'text',
    commonAnnotations: 'texts by key',
    namespace: 'text',
    replicas: [{ 'name!': 'text', 'count*': 'json' }],
    patches: [
      {
        ...all('text', 'path patch'),
        'target*': all('text', 'group version kind name namespace annotationSelector labelSelector'),
        options: 'flags by key',
      },
    ],
    components: ['text'],
    kubeVersion: 'text',
    apiVersions: ['text'],
    ...all('flag', 'forceCommonLabels forceCommonAnnotations commonAnnotationsEnvsubst ignoreMissingComponents'),
    ...all('flag', 'labelWithoutSelector labelIncludeTemplates'),
  },
  'directory*': {
    recurse: 'flag',
    jsonnet: { ...all([{ ...NAMED_VALUE, code: 'flag' }], 'extVars tlas'), libs: ['text'] },
    ...all('text', 'exclude include'),
  },
  'plugin*': {
    name: 'text',
    env: [NAMED_VALUE],
    parameters: [{ 'name!': 'text', 'string*': 'text', 'map*': 'texts by key', 'array*': ['text'] }],
  },
};

const SOURCE: Struct = { ...all('text', 'repoURL! path targetRevision'), ...TOOLS, ...all('text', 'chart ref name') };

export const APPLICATION: Struct = {
  'metadata!': { ...all('text', 'name namespace'), ...LABELLED, finalizers: ['text'] },
  'spec!': {
    'source*': SOURCE,
    'destination!': all('text', 'server namespace name'),
    'project!': 'text',
    'syncPolicy*': {
      'automated*': all('flag', 'prune* selfHeal* allowEmpty* enabled*'),
      syncOptions: ['text'],
      'retry*': {
        limit: 'integer',
        refresh: 'flag',
        'backoff*': { ...all('text', 'duration maxDuration'), 'factor*': 'integer' },
      },
      'managedNamespaceMetadata*': LABELLED,
    },
    ignoreDifferences: [
      {
        ...all('text', 'group kind! name namespace'),
        ...all(['text'], 'jsonPointers jqPathExpressions managedFieldsManagers'),
      },
    ],
    info: [NAMED_VALUE],
    'revisionHistoryLimit*': 'integer',
    sources: [SOURCE],
    'sourceHydrator*': {
      'drySource!': { ...all('text', 'repoURL! targetRevision! path!'), ...TOOLS },
      'syncSource!': all('text', 'targetBranch! path!'),
      'hydrateTo*': all('text', 'targetBranch!'),
    },
  },
};

/** The generators that Git alone does not determine, with what each of them asks. */
export const OUTSIDE_GENERATORS = {
  clusters: 'a cluster',
  clusterDecisionResource: 'a cluster',
  scmProvider: "a Git host's list of repositories",
  pullRequest: "a Git host's list of pull requests",
  plugin: "the plugin's service",
};

const INNERMOST_GENERATOR: Struct = {
  ...Object.fromEntries(Object.keys(OUTSIDE_GENERATORS).map((name) => [`${name}*`, {}])),
  'list*': { elements: ['json'], 'template*': APPLICATION, elementsYaml: 'text' },
  'git*': {
    repoURL: 'text',
    ...all([{ path: 'text', exclude: 'flag' }], 'directories files'),
    revision: 'text',
    'template*': APPLICATION,
    pathParamPrefix: 'text',
    values: 'texts by key',
  },
  'selector*': {
    matchLabels: 'texts by key',
    matchExpressions: [{ ...all('text', 'key operator'), values: ['text'] }],
  },
};

function combining(child: Struct, own: Struct): Struct {
  return {
    ...INNERMOST_GENERATOR,
    'matrix*': { generators: [child], ...own },
    'merge*': { generators: [child], mergeKeys: ['text'], ...own },
  };
}

export const SET_SPEC: Struct = {
  generators: [combining(combining(INNERMOST_GENERATOR, {}), { 'template*': APPLICATION })],
  'template!': APPLICATION,
  'templatePatch*': 'text',
  goTemplate: 'flag',
  goTemplateOptions: ['text'],
  syncPolicy: { preserveResourcesOnDeletion: 'flag' },
};

interface Field {
  name: string;
  shape: Shape;
  mark: string;
  rank: number;
}

interface Layout {
  byLowerName: Map<string, Field>;
  required: Field[];
}

const layouts = new Map<Struct, Layout>();

/** What is left of a value once Go has read it into a struct and written it again. `place` names it in a cause. */
export function decodeStruct(value: Value, struct: Struct, place: string): Dict {
  const { byLowerName, required } = memoize(layouts, struct, () => layoutOf(struct));
  const decoded = new Map<Field, Value>();
  for (const [key, written] of dictOf(value, place)) {
    const field = byLowerName.get(key.toLowerCase());
    if (!field || isNil(written)) continue;
    // The API server drops such a field, while Go's decoder takes it.
    if (field.name !== key) unsupported(`"${key}" for "${field.name}" in ${place}`);
    const item = decode(written, field.shape, `${place}.${key}`);
    if (field.mark === '*' || !isEmpty(item)) decoded.set(field, item);
  }
  for (const field of required) if (!decoded.has(field)) decoded.set(field, decode(null, field.shape, place));
  return new StructDict([...decoded].sort(([a], [b]) => a.rank - b.rank).map(([{ name }, item]) => [name, item]));
}

function layoutOf(struct: Struct): Layout {
  const fields = Object.entries(struct).map(([marked, shape], rank) => {
    const name = marked.replace(/[!*]$/, '');
    return { name, shape, mark: marked.slice(name.length), rank };
  });
  return {
    byLowerName: new Map(fields.map((field) => [field.name.toLowerCase(), field])),
    required: fields.filter(({ mark }) => mark === '!'),
  };
}

function decode(value: Value, shape: Shape, place: string): Value {
  if (Array.isArray(shape)) {
    if (!Array.isArray(value)) invalid(`${place} is not a list`);
    return value.map((item, index) => decode(item, shape[0], `${place}[${index}]`));
  }
  switch (shape) {
    case 'json':
      return value;
    case 'text':
      return isNil(value) || typeof value === 'string' ? (value ?? '') : invalid(`${place} is not text`);
    case 'flag':
      return typeof value === 'boolean' ? value : invalid(`${place} is not true or false`);
    case 'integer':
      return Number.isSafeInteger(value) ? value : invalid(`${place} is not a whole number`);
    case 'texts by key':
    case 'flags by key': {
      const itemShape = shape === 'texts by key' ? 'text' : 'flag';
      const entries = [...dictOf(value, place)].filter(([, item]) => !isNil(item));
      return new Map(entries.map(([key, item]) => [key, decode(item, itemShape, `a value in ${place}`)]));
    }
    default:
      return decodeStruct(value, shape, place);
  }
}

/** Go reads null as an empty map. */
export function dictOf(value: Value, place: string): Dict {
  if (isNil(value)) return new Map();
  return value instanceof Map ? value : invalid(`${place} is not a map`);
}
