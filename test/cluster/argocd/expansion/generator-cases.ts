import { ALL, byHash, type Case, directories, fails, files, gives, go, list, named, plain, tags } from './case.js';
import { FILES } from './files.js';

const PATH = [
  'path',
  'path.basename',
  'path.basenameNormalized',
  'path.filename',
  'path.filenameNormalized',
  'path[1]',
];
const items = (name: string, count: number) => Array.from({ length: count }, (_, at) => `${name}.${at}`);

const LISTS: Case[] = [
  gives(
    3,
    'a list, with values and elementsYaml',
    plain(
      [
        {
          list: {
            elements: [{ name: 'a', values: { x: '1' } }, { name: 'b' }],
            elementsYaml: '- {name: c, size: 1, values: {x: z}}',
          },
        },
      ],
      { name: '{{name}}', shows: tags(' name ', 'values.x', 'size', 'missing', '', '.name', 'constructor') },
    ),
  ),
  gives(
    2,
    'a list of any values',
    go([{ list: { elements: [{ a: [1, { b: true }] }], elementsYaml: '- {a: no}' } }], byHash),
  ),
  gives(1, 'an element with no parameters', go([list({})], { shows: ['{{ .kept }}'] })),
  gives(0, 'an empty list', plain([list()])),
  fails('as string', 'a number in a plain list', plain([list({ size: 1 })])),
  fails('values map', 'values that are not a map', plain([list({ values: 'x' })])),
  fails('ElementsYaml', 'elementsYaml that is not a list', go([{ list: { elements: [], elementsYaml: 'a: b' } }])),
];

const GIT: Case[] = [
  gives(
    2,
    'directories, with an exclusion first',
    plain(
      [
        directories(['!apps/ol?', 'apps/*', 'apps/.hidden/*', 'apps/[', './saved', 'bad/'], {
          values: { x: '{{path.basename}}-{{values.y}}', y: 'y' },
        }),
      ],
      { name: '{{path.basenameNormalized}}', shows: tags(...PATH, 'values.x') },
    ),
  ),
  gives(
    2,
    'directories with values',
    go([directories(['apps/**/*/dev', '[r-s]a*'], { values: { x: '{{ .path.basename | upper }}' } })], byHash),
  ),
  gives(
    1,
    'directories with a plain prefix',
    plain([directories(['apps/api'], { pathParamPrefix: 'p' })], {
      shows: tags('path', 'p.path', 'p.path[0]', 'p.path.basename'),
    }),
  ),
  gives(
    1,
    'directories win over files',
    go([directories(['apps/api'], { pathParamPrefix: 'p', files: [{ path: 'root.yaml' }] })], byHash),
  ),
  gives(
    5,
    'files, where a star crosses slashes',
    plain([files(['apps/*/config.json', '!apps/old', 'root.yaml'], { values: { env: '{{cluster.env}}' } })], {
      name: '{{name}}',
      shows: tags(...PATH, 'path[0]', 'port', 'cluster', 'cluster.zones.1', 'items.0.item', 'values.env'),
    }),
  ),
  gives(
    4,
    'files by the rules of a pathspec',
    go(
      [
        files([
          './apps//[[:upper:]]*.json',
          'apps/api/overlays/',
          'apps/[!a-n.W]l?/*',
          'apps/**/api/config.json',
          'apps/ap?',
          '{root,x}.yaml',
          'saved/../root.yaml',
        ]),
      ],
      byHash,
    ),
  ),
  gives(1, 'files with a prefix', go([files(['apps/api/config.json'], { pathParamPrefix: 'p' })], byHash)),
  gives(13, 'files as people save them', go([files(['saved'])], byHash)),
  gives(1, 'YAML 1.1', go([files(['scalars/*'])], { shows: [...ALL, '{{ . }}'] })),
  gives(
    1,
    'YAML 1.1, flattened',
    plain([files(['scalars/*'])], {
      shows: tags(
        ...items('flags', 9),
        ...items('whole', 15),
        ...items('broken', 16),
        'nulls.0',
        'nothing',
        'true',
        '1.5',
        'hollow.map',
        'before.a',
        '__proto__.polluted',
      ),
    }),
  ),
  ...Object.keys(FILES)
    .filter((path) => path.startsWith('bad/'))
    .map((path) => fails('unable to', `the file ${path}`, go([named('fine'), files([path])]))),
  fails('unable to list', 'a file outside the repository', go([files(['/root.yaml'])])),
  fails('is empty', 'a Git generator without paths', go([files([])])),
];

export const GENERATOR_CASES = [...LISTS, ...GIT];
