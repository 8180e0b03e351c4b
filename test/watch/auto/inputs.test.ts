import { describe, expect, test } from 'vitest';
import { LIMITS } from '../../../lib/common/limits.js';
import { CASES } from '../../analysis/doctor/cases.js';
import { generateHelm } from '../../analysis/doctor/generated-helm.js';
import { generateKustomize } from '../../analysis/doctor/generated-kustomize.js';
import { codesOf, examine, inputsOf, link, manifest, PATHS } from '../../analysis/doctor/support.js';
import { chartFiles } from '../../rig/charts.js';
import { AUTO_CASES } from './cases.js';
import { judge, kustomization } from './support.js';

const KUSTOMIZED = {
  'apps/cart/kustomization.yaml': kustomization('web.yaml', '../../base'),
  'apps/cart/web.yaml': 'a: 1\n',
  'base/kustomization.yaml': kustomization('db.yaml'),
  'base/db.yaml': 'a: 1\n',
  'docs/notes.md': '1',
};
const cart = (options = {}) => manifest({ paths: null, ...options });
const AUTO = { 'pathgate/paths': 'auto' };
const OWN = 'apps/cart/kustomization.yaml';

test.for(CASES)(
  'moves exactly where Argo CD renders something else: $name',
  async ({ files, application, change, moves }) => {
    const { [PATHS]: _, 'pathgate/ignore': __, ...annotations } = application.metadata.annotations ?? {};
    const bare = { ...application, metadata: { ...application.metadata, annotations } };
    const { affected, reason } = await judge(files, bare, change);
    expect(affected).toBe(moves || reason.includes('it watches the whole repository'));
  },
);

test.for(AUTO_CASES)('knows without falling back: $name', async ({ files, application, change, moves }) => {
  const { affected, reason } = await judge(files, application, change);
  expect([affected, reason]).toEqual([moves, expect.not.stringContaining('it watches')]);
});

describe.for([
  ['kustomize', generateKustomize],
  ['Helm', generateHelm],
])('in a generated %s repository', ([, generate]) => {
  test.for([0, 1, 2, 3])('whatever moves it is found by a push, and each input moves it: seed %i', async (seed) => {
    const { files, absent, source } = generate(seed);
    const inputs = await inputsOf(files, { source }, ['read']);
    const changes = Object.keys(files).flatMap((path) => [{ [path]: null }, { [path]: 'other: text\n' }]);
    for (const change of [...changes, ...Object.entries(absent).map(([path, text]) => ({ [path]: text }))]) {
      const { affected } = await judge(files, cart({ source }), change);
      if (inputs.includes(Object.keys(change)[0])) expect(affected, Object.keys(change)[0]).toBe(true);
    }
  });
});

describe('a file', () => {
  test.for([
    ['in a base', { 'base/db.yaml': 'a: 2\n' }, true],
    ['that is deleted', { 'base/db.yaml': null }, true],
    ['that would be read if it existed', { 'apps/cart/.argocd-source-cart.yaml': 'kustomize: {}\n' }, true],
    ['that kustomize would stumble over', { 'base/Kustomization': 'resources: []\n' }, true],
    ['that becomes a symlink', { 'base/db.yaml': link('../apps/cart/web.yaml') }, true],
    ['beside a kustomization', { 'apps/cart/README.md': '1', 'base/unlisted.yaml': 'a: 1\n' }, false],
    ['for another Application', { 'apps/cart/.argocd-source-mail.yaml': 'kustomize: {}\n' }, false],
    ['that becomes executable', { 'base/db.yaml': { content: 'a: 1\n', mode: '100755' } }, false],
  ])('%s', async ([, change, moves]) => {
    expect((await judge(KUSTOMIZED, cart({ paths: '.' }), change)).affected).toBe(moves);
  });

  test('is named with the files that lead to it', async () => {
    expect(await judge(KUSTOMIZED, cart(), { 'base/db.yaml': 'a: 2\n', 'base/README.md': '1' })).toMatchObject({
      reason: '1 watched file changed',
      through: [{ file: 'base/db.yaml', chain: [OWN, 'base/kustomization.yaml'] }],
    });
  });

  test('that is ignored does not count', async () => {
    const ignoring = cart({ annotations: { 'pathgate/ignore': 'db.yaml' } });
    expect((await judge(KUSTOMIZED, ignoring, { 'base/db.yaml': 'a: 2\n' })).affected).toBe(false);
  });

  test.for([
    ['{{ .Files.Get (printf "conf/%s" (.a | lower)) | quote }}', false],
    ['{{ $a := printf "conf/%s" .a }}{{ if .b }}{{ $a = "conf/b" }}{{ end }}{{ .Files.Get $a }}', false],
    ['{{ .Files.Get (printf "OTHER/%s" .a | lower) }}', true],
    ['{{ $a := printf "conf/%s" .a | replace "conf" "other" }}{{ .Files.Get $a }}', true],
    ['{{ $a := "conf/a" }}{{ $a = .a }}{{ .Files.Get $a }}', true],
    ['{{ $a := "conf/a" }}{{ range $a, $b := .all }}{{ $.Files.Get $a }}{{ end }}', true],
    ['{{ $a := "conf/a" }}{{ .Files.Get $a.name }}', true],
    ['{{ .Files.Get $a }}', true],
  ])('of a chart counts if a computed name can be its own: %s', async ([text, anyCounts]) => {
    const files = { ...chartFiles('apps/cart'), 'apps/cart/conf/a': '1', 'apps/cart/other/a': '1' };
    for (const [template, helm] of [[text], ['{{ tpl .Values.a . }}', { valuesObject: { a: text } }]]) {
      const moves = async (name) =>
        (
          await judge({ ...files, 'apps/cart/templates/b.yaml': template }, cart({ source: { helm } }), {
            [`apps/cart/${name}/a`]: '2',
          })
        ).affected;
      expect([await moves('conf'), await moves('other')]).toEqual([true, anyCounts]);
    }
  });

  test('of a chart counts if values in another repository could ask for it', async () => {
    const files = { ...chartFiles('chart'), 'chart/README.md': '1', 'a.yaml': '' };
    const sources = [
      { path: 'chart', helm: { valueFiles: ['$values/a.yaml'] } },
      { repoURL: 'https://github.com/acme/values', ref: 'values' },
    ];
    const moves = async (more) =>
      (await judge({ ...files, ...more }, cart({ sources }), { 'chart/README.md': '2' })).files;
    expect(await moves({})).toEqual([]);
    expect(await moves({ 'chart/templates/b.yaml': '{{ tpl .Values.b . }}' })).toEqual(['chart/README.md']);
  });
});

describe('where it cannot tell', () => {
  const big = `${KUSTOMIZED[OWN]}${'# padding\n'.repeat(LIMITS.inputBytes / 10)}`;
  const many = Object.fromEntries(Array.from({ length: 30_000 }, (_, at) => [`apps/cart/${at % 170}/${at}.yaml`, '']));
  const withOwn = (...more) => ({ [OWN]: kustomization('../../base', ...more) });
  const CAUSES = [
    ['a plugin', {}, { source: { plugin: {} } }, 'A config management plugin renders apps/cart'],
    [
      'a kustomize plugin',
      { [OWN]: 'generators: [s.yaml]\n', 'apps/cart/s.yaml': 'kind: ksops\n' },
      {},
      'the kustomize plugin ksops',
    ],
    ['a broken kustomization', { [OWN]: 'resources: [\n' }, {}, `${OWN} is not valid YAML`],
    ['a missing file', withOwn('gone.yaml'), {}, 'there is no apps/cart/gone.yaml'],
    ['a submodule', { ...withOwn('../../sub/x'), sub: { content: '1', mode: '160000' } }, {}, 'in the submodule sub'],
    ['its own repository by URL', withOwn('https://github.com/Acme/fleet//x?ref=main'), {}, 'from its own repository'],
    ['a file past the limit', { [OWN]: big }, {}, `${OWN} is over the limit of 1 MiB`],
    ['too many files', many, { source: { directory: { recurse: true } } }, 'over the limit of 5,000,000 steps'],
    [
      'options past the limit',
      {},
      { source: { kustomize: { components: ['x'.repeat(50_000)] } } },
      'options are over the limit',
    ],
  ];

  test.for(CAUSES)('for %s it watches the whole repository, and says so', async ([, more, options, cause]) => {
    const files = { ...KUSTOMIZED, ...more };
    const { affected, reason } = await judge(files, cart(options), { 'docs/notes.md': '2' });
    expect([affected, reason]).toEqual([true, expect.stringContaining('it watches the whole repository')]);
    expect(reason).toContain(cause);
    const findings = await examine(files, { paths: null, annotations: AUTO, ...options });
    expect(findings.find(({ code }) => code === 'auto-watches-everything').message).toContain(cause);
  });

  test('it watches the annotation and what is known, byte for byte, and says so also if nothing moves', async () => {
    const files = {
      ...KUSTOMIZED,
      [OWN]: `${KUSTOMIZED[OWN]}generators: [s.yaml]\n`,
      'apps/cart/s.yaml': 'kind: x\n',
      'keys/a': '1',
    };
    const verdict = (change, paths = '/keys') => judge(files, cart({ paths }), change);
    for (const change of [{ 'keys/a': '2' }, { 'base/db.yaml': '# why\na: 1\n' }]) {
      expect((await verdict(change)).affected).toBe(true);
    }
    const unrelated = { 'docs/notes.md': '2' };
    expect(await verdict(unrelated)).toMatchObject({
      affected: false,
      reason: expect.stringContaining('kustomize plugin x'),
    });
    expect((await verdict(unrelated, '/kyes')).affected).toBe(true);
    expect(codesOf(await examine(files, { paths: '/keys', annotations: AUTO }))).toEqual([
      'inputs-unknown',
      'auto-falls-back',
    ]);
  });

  test.for([
    ['value file', { helm: { valueFiles: ['../../env/a.yaml'] } }, 'env/a.yaml'],
    ['glob of value files', { helm: { valueFiles: ['/env/*.yaml'] } }, 'env/new.yaml'],
    ['file parameter', { helm: { fileParameters: [{ name: 'a', path: '/env/a.yaml' }] } }, 'env/a.yaml'],
    ['component', { kustomize: { components: ['../../base'] } }, 'base/db.yaml'],
    ['patch', { kustomize: { patches: [{ path: '../../env/a.yaml' }] } }, 'env/a.yaml'],
    ['Jsonnet library', { directory: { jsonnet: { libs: ['env'] } } }, 'env/a.libsonnet'],
  ])('for a source in a submodule, it watches a %s outside that', async ([, options, path]) => {
    const files = { ...KUSTOMIZED, 'env/a.yaml': 'a: 1\n', vendor: { content: '1', mode: '160000' } };
    const moves = async (change) =>
      (await judge(files, cart({ paths: '.', source: { path: 'vendor/web', ...options } }), change)).affected;
    const changes = [{ [path]: 'a: 2\n' }, { vendor: { content: '2', mode: '160000' } }, { 'docs/notes.md': '2' }];
    expect(await Promise.all(changes.map(moves))).toEqual([true, true, false]);
  });

  test('a URL of another repository, or of a fixed commit, is no such case', async () => {
    const urls = [
      'https://github.com/acme/fleet-base//x?ref=main',
      `https://github.com/acme/fleet//x?ref=${'a'.repeat(40)}`,
    ];
    expect((await judge({ ...KUSTOMIZED, ...withOwn(...urls) }, cart(), { 'docs/notes.md': '2' })).affected).toBe(
      false,
    );
  });
});

test.for([
  [null, []],
  ['.;/base', []],
  ['.', ['annotation-too-narrow']],
])('doctor asks for no annotation, and minds only one that misleads Argo CD: %s', async ([paths, codes]) => {
  expect(codesOf(await examine(KUSTOMIZED, { paths, annotations: AUTO }))).toEqual(codes);
});
