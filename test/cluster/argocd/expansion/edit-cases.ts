import { ALL, byHash, type Case, files, gives, go, list, matrix, merge, named, plain, tags } from './case.js';

// Merges edit maps in place, which other fields and other Applications can see.

const helm = (values: string) => ({ source: { helm: { values } } });
const sites = files(['sites/*/shop.yaml']);
const MERGED = '{{ merge .values .defaults | toYaml }}';

const overridden = (kind: string) =>
  merge(['name'], matrix(files(['conf/base.yaml']), named('north', 'south', 'west')), files([`conf/${kind}/*.yaml`]));

/** Gives a higher number each time that it is rendered. */
const NEXT = '{{ $_ := set . "count" (add1 .count) }}n{{ .count }}';
const counting = (names: string) => Object.fromEntries(names.split(' ').map((name) => [name, NEXT]));
const listing = (names: string) => Object.fromEntries(names.split(' ').map((name) => [name, [NEXT, NEXT]]));
const pairs = [counting('name value')];

const TOOLS = {
  helm: {
    ...counting('releaseName values version namespace kubeVersion'),
    ...listing('valueFiles apiVersions'),
    parameters: pairs,
    fileParameters: [counting('name path')],
    valuesObject: counting('a'),
  },
  kustomize: {
    ...counting('namePrefix nameSuffix version namespace kubeVersion'),
    ...listing('images components apiVersions'),
    commonLabels: counting('a'),
    commonAnnotations: counting('a'),
    replicas: [counting('name count')],
    patches: [
      {
        ...counting('path patch'),
        target: counting('group version kind name namespace annotationSelector labelSelector'),
      },
    ],
  },
  directory: { ...counting('exclude include'), jsonnet: { extVars: pairs, tlas: pairs, ...listing('libs') } },
  plugin: { name: NEXT, env: pairs, parameters: [counting('name string')] },
};

const EVERY_FIELD = {
  source: { ...counting('repoURL path targetRevision chart ref name'), ...TOOLS },
  sources: [counting('repoURL path')],
  destination: counting('namespace'),
  syncPolicy: {
    ...listing('syncOptions'),
    retry: { backoff: counting('duration maxDuration') },
    managedNamespaceMetadata: { labels: counting('a'), annotations: counting('a') },
  },
  ignoreDifferences: [
    { ...counting('group kind name namespace'), ...listing('jsonPointers jqPathExpressions managedFieldsManagers') },
  ],
  info: pairs,
  sourceHydrator: {
    drySource: { ...counting('repoURL targetRevision path'), ...TOOLS },
    syncSource: counting('targetBranch path'),
    hydrateTo: counting('targetBranch'),
  },
};

export const EDIT_CASES: Case[] = [
  gives(
    2,
    'defaults that are merged into the parameters, which later fields see',
    go([sites], {
      name: '{{ .path.basename }}',
      shows: ['{{ .values.tier }}'],
      app: { ...helm(MERGED), destination: { namespace: '{{ .values.tier }}' } },
      templatePatch: 'metadata: {labels: {tier: {{ .values.tier }} }}',
    }),
  ),
  gives(2, 'the same merge in two annotations', go([sites], { name: '{{ .path.basename }}', shows: [MERGED, MERGED] })),
  gives(
    1,
    'the order in which fields are rendered',
    go([named('a')], {
      name: NEXT,
      shows: [NEXT],
      metadata: { namespace: NEXT, labels: counting('a') },
      app: EVERY_FIELD,
    }),
  ),
  gives(
    2,
    'a merge into a map that a matrix shares, which the next Application sees',
    go(
      [
        matrix(
          list({ values: { a: 1 } }),
          list({ name: 'a', defaults: { b: 1 } }, { name: 'b', defaults: { b: 2, c: 2 } }),
        ),
      ],
      {
        name: '{{ .name }}',
        app: helm(MERGED),
      },
    ),
  ),
  gives(
    2,
    'a merge in the second generator of a matrix',
    go([matrix(sites, { list: { elements: [], elementsYaml: '- {{ merge .values .defaults | toJson }}' } })], byHash),
  ),
  gives(
    2,
    'a merge in each Application of a merge generator',
    go([merge(['name'], matrix(list({ values: { a: 1 }, defaults: { b: 1 } }), named('a', 'b')), named('a'))], {
      name: '{{ .name }}',
      app: helm(MERGED),
    }),
  ),
  ...['flat', 'nested'].flatMap((kind) => [
    gives(
      3,
      `${kind} overrides of a matrix`,
      go([overridden(kind)], { name: '{{ .name }}', shows: ['{{ omit . "path" | toJson }}'] }),
    ),
    gives(
      3,
      `${kind} overrides of a plain matrix`,
      plain([overridden(kind)], { name: '{{name}}', shows: tags('tag', 'image.tag', 'image.pull', 'path') }),
    ),
  ]),
  gives(
    3,
    'one override of the path that a matrix shares',
    go([overridden('flat')], { name: '{{ .name }}', shows: ALL }),
  ),
  gives(
    1,
    'a selector beside a path that two overrides contest',
    go([{ ...overridden('nested'), selector: { matchLabels: { name: 'west' } } }], {
      shows: ['{{ .image }} {{ .path.path }}'],
    }),
  ),
  gives(
    2,
    'overrides that a matrix gives, in a merge of a merge',
    go(
      [
        merge(
          ['name'],
          merge(['name'], named('a', 'b'), list({ name: 'a', m: { x: 1, z: 1 } })),
          matrix(list({ m: { x: 2 } }), named('a', 'b')),
        ),
      ],
      byHash,
    ),
  ),
];
