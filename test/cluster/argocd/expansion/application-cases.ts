import { type Case, directories, fails, gives, go, list, plain, REPO } from './case.js';

const ONE = [list({ name: 'a', blank: '' })];
const EVERY_TOOL = {
  helm: {
    ...{ releaseName: '{{name}}', values: 'a: {{name}}', version: 'v3', namespace: 'n', kubeVersion: '1.30' },
    ...{
      passCredentials: true,
      ignoreMissingValueFiles: true,
      skipCrds: true,
      skipTests: true,
      skipSchemaValidation: true,
    },
    valueFiles: ['{{name}}.yaml', '{{blank}}'],
    apiVersions: ['v1'],
    parameters: [{ name: 'p', value: '{{blank}}', forceString: true }],
    fileParameters: [{ name: 'f', path: 'f' }],
    valuesObject: { '{{name}}': ['{{name}}', 1.5, false, null, { gone: null }], gone: null, empty: {} },
  },
  kustomize: {
    ...{ namePrefix: 'p', nameSuffix: 's', version: 'v5', namespace: 'n', kubeVersion: '1.30', apiVersions: ['v1'] },
    ...{ forceCommonLabels: true, forceCommonAnnotations: true, commonAnnotationsEnvsubst: true },
    ...{ ignoreMissingComponents: true, labelWithoutSelector: true, labelIncludeTemplates: true },
    ...{ images: ['i:{{name}}'], components: ['c'], commonLabels: { a: '' }, commonAnnotations: { a: 'b' } },
    replicas: [
      { name: 'r', count: 0 },
      { name: 's', count: '{{name}}' },
    ],
    patches: [
      { path: 'p', patch: 'q', options: { allowNameChange: false }, target: {} },
      {
        target: {
          group: 'g',
          version: 'v',
          kind: 'k',
          name: 'n',
          namespace: 's',
          labelSelector: 'l',
          annotationSelector: 'a',
        },
      },
    ],
  },
  directory: {
    ...{ recurse: true, include: 'i', exclude: 'e' },
    jsonnet: { libs: ['l'], extVars: [{ name: 'e', value: '', code: true }], tlas: [{ name: 't', value: 'v' }] },
  },
  plugin: {
    name: 'p',
    env: [{ name: 'E', value: '' }],
    parameters: [
      { name: 's', string: '' },
      { name: 'm', map: { a: 'b' } },
      { name: 'l', array: ['x'] },
    ],
  },
};
const EMPTY_TOOLS = {
  helm: { valueFiles: [], releaseName: '{{blank}}' },
  kustomize: { forceCommonLabels: true },
  directory: { recurse: false },
  plugin: {},
};

const FIELDS: Case[] = [
  gives(
    1,
    'every field of an Application',
    plain(ONE, {
      metadata: {
        namespace: 'other',
        labels: { 'example.com/{{name}}': '{{blank}}' },
        finalizers: ['example.com/{{name}}'],
      },
      app: {
        source: { targetRevision: '{{blank}}', chart: 'c', ref: 'r', name: 'n', unknown: 'x', ...EVERY_TOOL },
        destination: { server: null, name: 'in-cluster', namespace: '{{name}}' },
        syncPolicy: {
          automated: { prune: false, selfHeal: true, allowEmpty: false, enabled: false },
          syncOptions: ['A={{name}}'],
          retry: { limit: 2, refresh: true, backoff: { duration: '5s', factor: 0, maxDuration: '1m' } },
          managedNamespaceMetadata: { labels: { a: 'b' }, annotations: { c: 'd' } },
        },
        ignoreDifferences: [
          {
            group: '',
            kind: 'K',
            name: 'n',
            namespace: 's',
            jsonPointers: ['/a'],
            jqPathExpressions: ['.a'],
            managedFieldsManagers: ['m'],
          },
        ],
        info: [{ name: 'i', value: '{{blank}}' }],
        revisionHistoryLimit: 0,
      },
    }),
  ),
  gives(
    1,
    'a source hydrator',
    plain(ONE, {
      app: {
        source: null,
        sourceHydrator: {
          drySource: { repoURL: REPO, targetRevision: 'HEAD', path: '{{name}}', directory: { recurse: true } },
          syncSource: { targetBranch: 'b', path: 'p' },
          hydrateTo: { targetBranch: 'n' },
        },
      },
    }),
  ),
  gives(1, 'empty fields of a source', plain(ONE, { app: { source: EMPTY_TOOLS, syncPolicy: { syncOptions: [] } } })),
  gives(
    1,
    'empty fields of several sources',
    plain(ONE, { app: { source: null, sources: [{ repoURL: REPO, ...EMPTY_TOOLS }], syncPolicy: { automated: {} } } }),
  ),
  gives(1, 'preserveResourcesOnDeletion', plain(ONE, { syncPolicy: { preserveResourcesOnDeletion: true } })),
  gives(
    1,
    'braces in the plain style',
    plain(ONE, { shows: ['{{name', '{{\nname}}', '{{name}}{{\nname}}', '{{{name}}}', '}}{{name}}}}', '$& {{name}}'] }),
  ),
  fails('invalid template', 'a plain tag that is never closed', plain(ONE, { shows: ['{{name}} {{name'] })),
];

const pair = (bad: string, good: string, parts: object) =>
  plain([list({ name: 'bad', it: bad }, { name: 'good', it: good })], { name: '{{name}}', ...parts });

const FAULTS: Case[] = [
  fails(
    'duplicate name',
    'a repeated name',
    plain([list({ name: 'a' }, { name: 'b' }), list({ name: 'a' })], { name: '{{name}}' }),
    1,
  ),
  fails('metadata.name', 'a name that Kubernetes refuses', pair('A_b', 'b', { name: '{{it}}' }), 1),
  fails(
    'metadata.labels',
    'a label that Kubernetes refuses',
    pair('a/b', 'b', { metadata: { labels: { a: '{{it}}' } } }),
    1,
  ),
  fails(
    'metadata.annotations',
    'an annotation that Kubernetes refuses',
    pair('a b', 'A.b/C', { metadata: { annotations: { '{{it}}': '' } } }),
    1,
  ),
  fails('project', 'no project', pair('', 'default', { app: { project: '{{it}}' } }), 1),
  fails('destination', 'two destinations', pair('in-cluster', '', { app: { destination: { name: '{{it}}' } } }), 1),
  fails(
    'getting project',
    'a Git generator in a set without a project',
    plain([directories(['apps/api'])], { app: { project: '' } }),
  ),
  fails(
    'no entry',
    'a missing key in one of several',
    go([list({ name: 'a' }, { other: 'b' })], { name: '{{ .name }}', goTemplateOptions: ['missingkey=error'] }),
  ),
];

export const APPLICATION_CASES = [...FIELDS, ...FAULTS];
