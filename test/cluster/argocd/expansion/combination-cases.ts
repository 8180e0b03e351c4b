import {
  byHash,
  type Case,
  directories,
  fails,
  files,
  gives,
  go,
  list,
  matrix,
  merge,
  named,
  plain,
  tags,
} from './case.js';

const selecting = (generator: object, selector: object) => ({ ...generator, selector });
const where = (key: string, operator: string, ...values: string[]) => ({
  matchExpressions: [{ key, operator, values }],
});

const SELECTORS: Case[] = [
  gives(
    4,
    'each operator of a selector',
    plain(
      [
        selecting(list({ name: 'a', url: 'https://a' }, { name: 'b' }), { matchLabels: { url: 'https://a' } }),
        selecting(list({ name: 'c', env: 'dev' }, { name: 'd' }), where('env', 'NotIn', 'dev')),
        selecting(list({ name: 'e', env: '' }, { name: 'f' }), where('env', 'Exists')),
        selecting(list({ name: 'g', env: '' }, { name: 'h' }), where('env', 'DoesNotExist')),
      ],
      { name: '{{name}}' },
    ),
  ),
  gives(
    3,
    'selectors on nested values',
    go(
      [
        selecting(files(['apps/*.json']), { matchLabels: { 'cluster.zones.1': 'b', port: '80' } }),
        selecting(directories(['apps/*'], { values: { x: '{{ .path.basename }}' } }), where('values.x', 'In', 'old')),
        selecting(directories(['saved']), where('path.segments.0', 'DoesNotExist')),
      ],
      byHash,
    ),
  ),
  gives(
    1,
    'selectors at every level',
    go(
      [
        selecting(
          matrix(
            selecting(named('a', 'b'), where('name', 'In', 'a')),
            matrix(
              selecting(list({ x: 'a' }, { x: 'b' }), where('x', 'In', '{{ .name }}')),
              selecting(list({ y: 'a' }, { y: 'b' }, { y: 'c' }), where('y', 'NotIn', 'c')),
            ),
          ),
          where('y', 'In', 'b', 'c'),
        ),
      ],
      byHash,
    ),
  ),
  fails('label selector', 'a selector with a bad key', plain([selecting(named('a'), where('path[0]', 'Exists'))])),
  fails('label selector', 'a selector without values', plain([selecting(named('a'), where('name', 'In'))])),
];

const COMBINED: Case[] = [
  gives(
    3,
    'a matrix whose second generator is templated',
    plain(
      [
        matrix(
          list({ app: 'api' }, { app: 'old' }),
          files(['apps/{{app}}/*.json'], { values: { x: '{{app}}-{{name}}' } }),
        ),
      ],
      { name: '{{name}}', shows: tags('app', 'path', 'values.x') },
    ),
  ),
  gives(
    2,
    'a matrix with elementsYaml from a file',
    go([matrix(files(['root.yaml']), { list: { elements: [], elementsYaml: '{{ .items | toJson }}' } })], byHash),
  ),
  gives(
    1,
    'a matrix of two Git generators',
    go(
      [
        matrix(
          directories(['apps/api'], { values: { a: 'first' } }),
          files(['{{ .path.path }}/overlays/*'], { values: { a: 'second', b: '{{ .values.a }}' } }),
        ),
      ],
      byHash,
    ),
  ),
  gives(
    1,
    'a matrix whose generators overlap',
    go(
      [
        matrix(
          {
            list: {
              elements: [],
              elementsYaml: '- {a: "", b: null, c: {x: 1, z: []}, d: [], e: {x: 1}, f: 1, g: {}, h: false, i: {x: 1}}',
            },
          },
          list({
            a: 'a',
            b: 'b',
            c: { x: 2, y: '{{ .f }}', z: [1] },
            d: [1],
            e: 'e',
            f: { x: 1 },
            g: { x: 1 },
            h: true,
            i: {},
          }),
        ),
      ],
      byHash,
    ),
  ),
  gives(
    1,
    'a plain matrix makes text of everything',
    plain([matrix({ list: { elements: [], elementsYaml: '- {a: 1, b: {c: [x]}}' } }, list({ a: '1' }))], {
      shows: tags('a', 'b'),
    }),
  ),
  gives(
    2,
    'a plain merge',
    plain(
      [
        merge(
          ['path.basename'],
          directories(['apps/[ao]*'], { values: { x: 'base' } }),
          list({ 'path.basename': 'api', values: { x: '' } }, { 'path.basename': 'other' }),
          list({ 'path.basename': 'api', y: 'y' }),
        ),
      ],
      { name: '{{path.basename}}', shows: tags('values.x', 'y') },
    ),
  ),
  gives(
    3,
    'a merge of nested values',
    go(
      [
        merge(
          ['name', 'name'],
          files(['apps/api/*.json', 'apps/old']),
          list({ name: 'api', port: 0, cluster: { zones: ['c'], new: true } }),
        ),
      ],
      byHash,
    ),
  ),
  gives(
    2,
    'a matrix in a merge',
    go(
      [
        merge(
          ['name', 'env'],
          matrix(named('a'), list({ env: 'dev' }, { env: 'prod' })),
          list({ name: 'a', env: 'prod', size: 3 }),
        ),
      ],
      byHash,
    ),
  ),
  gives(
    2,
    'a merge in a matrix',
    plain([matrix(named('a', 'b'), merge(['k'], list({ k: '1', v: 'base' }), list({ k: '1', v: '{{name}}' })))], {
      name: '{{name}}',
      shows: tags('v'),
    }),
  ),
  gives(2, 'two kinds in one item', go([{ ...named('a'), ...files(['root.yaml']) }], byHash)),
  fails('duplicate key', 'a plain matrix that disagrees', plain([matrix(named('a'), named('b'))])),
  fails('more than two', 'a matrix of three', go([matrix(named('a'), named('b'), named('c'))])),
  fails(
    'no parameters',
    'three levels of matrix',
    go([matrix(named('a'), matrix(named('b'), matrix(named('c'), named('d'))))]),
  ),
  fails(
    'more than one',
    'two kinds in one item of a matrix',
    go([matrix(named('a'), { ...named('b'), ...files(['root.yaml']) })]),
  ),
  fails('less than two', 'a merge of one', go([merge(['name'], named('a'))])),
  fails('no merge keys', 'a merge without keys', go([merge([], named('a'), named('a'))])),
  fails('not unique', 'a repeated merge key', plain([merge(['name'], named('a'), named('b', 'b'))])),
  fails(
    'not unique',
    'a merge key that is a path',
    go([merge(['path.basename'], directories(['apps/*']), named('a'))]),
  ),
];

export const COMBINATION_CASES = [...SELECTORS, ...COMBINED];
