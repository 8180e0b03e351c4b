import fc from 'fast-check';
import { load as parse } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { exceptionsFor, ignoreMatcher, parseIgnore } from '../../../lib/watch/ignore.js';
import { application, codesOf, examine, examinerOf, FLEET, link, PATHS, snapshotOf, yaml } from './support.js';

const CHARTS = 'https://github.com/acme/charts.git';
const many = (count, pathOf) => Object.fromEntries(Array.from({ length: count }, (_, index) => [pathOf(index), '']));

const FILES = {
  'README.md': '',
  'apps/cart/kustomization.yaml': yaml({ resources: ['web/deployment.yaml', '../../modules/db'] }),
  'apps/cart/web/deployment.yaml': '',
  'apps/plain/a.yaml': '',
  'modules/db/kustomization.yaml': yaml({ resources: ['db.yaml'] }),
  'modules/db/db.yaml': '',
  'env/cart.yaml': '',
  'env/cart/values.yaml': '',
  ...many(30, (index) => `apps/other-${index}/a.yaml`),
};
const withValues = (chart, file) => [{ ...chart, helm: { valueFiles: [`$values/${file}`] } }, { ref: 'values' }];
const REGISTRY = { repoURL: 'https://charts.test', chart: 'web', targetRevision: '1.0.0' };

describe('cases from the field', () => {
  test('a base that the paths leave out is an error, with the annotation that covers it', async () => {
    expect(await examine(FILES)).toMatchObject([
      {
        severity: 'error',
        code: 'input-left-out',
        files: ['modules/db/kustomization.yaml', 'modules/db/db.yaml'],
        fix: `Set ${PATHS}: ".;/modules/db"`,
      },
    ]);
  });

  test('"." on a ref source watches everything, and the value file is proposed', async () => {
    const found = await examine(FILES, { sources: withValues(REGISTRY, 'env/cart.yaml') });
    expect(found).toMatchObject([{ code: 'paths-too-wide', annotation: '/env/cart.yaml' }]);
  });

  describe('paths that match nothing in the repository of the chart', () => {
    const sources = withValues({ repoURL: CHARTS, path: 'charts/web' }, 'env/cart/values.yaml');
    const app = application({ paths: '/env/cart', sources });

    test('are an error', async () => {
      const repositories = { [FLEET]: snapshotOf(FILES), [CHARTS]: snapshotOf({ 'charts/web/Chart.yaml': '' }) };
      expect(await examinerOf(repositories)(app)).toMatchObject([
        { severity: 'error', code: 'source-unwatched', annotation: '/charts/web;/env/cart/values.yaml' },
      ]);
    });

    test('are found even without that repository', async () => {
      const found = await examinerOf({ [FLEET]: snapshotOf(FILES) })(app);
      expect(codesOf(found)).toEqual(['source-not-checked', 'input-left-out']);
      expect(found[1].annotation).toBe('/charts/web;/env/cart/values.yaml');
    });
  });

  test.for([{ [FLEET]: snapshotOf(FILES) }, {}])(
    'a missing slash is named, with or without files',
    async (repositories) => {
      const found = await examinerOf(repositories)(application({ name: 'plain', paths: 'apps/plain' }));
      expect(found.filter(({ severity }) => severity !== 'info')).toMatchObject([
        {
          severity: 'error',
          code: 'missing-slash',
          annotation: '.',
          message: expect.stringContaining('apps/plain/apps/plain'),
        },
      ]);
    },
  );
});

describe('an annotation', () => {
  test.for([
    ['.; /modules/db', []],
    ['.;../../modules', []],
    ['.;/modules/*/*.yaml', []],
    ['.;modules/db', ['missing-slash']],
    ['.;/modules/**', ['input-left-out', 'double-star']],
    ['.;/modules/*', ['input-left-out', 'glob-on-directories']],
    ['.;/modules/*/', ['input-left-out', 'glob-on-directories']],
    ['*;/modules', ['input-left-out', 'glob-on-directories']],
    ['.;/modules;/gone', ['path-matches-nothing']],
    ['/apps;/modules', ['paths-too-wide']],
    ['/', ['paths-too-wide']],
    [null, ['no-paths']],
    [' ; ', ['no-paths']],
  ])('%j gives %j', async ([paths, codes]) => {
    const found = await examine(FILES, { paths });
    expect(codesOf(found)).toEqual(codes);
    for (const { annotation } of found) expect(annotation).toBe('.;/modules/db');
  });

  test.for([
    ['!*.md', 'pathgate/ignore'],
    ['/{a,b}', 'no braces'],
    ['/a, /b', 'Only semicolons'],
    ['$values/env', "source's ref"],
    ['/env/$ARGOCD_APP_NAME.yaml', 'no variables'],
    ['/env/[', 'not a valid pattern'],
    ['env', '"/env"'],
  ])('with %s is told why that matches nothing', async ([item, hint]) => {
    const [found] = await examine(FILES, { name: 'plain', paths: `.;${item}` });
    expect(found.message).toContain(hint);
  });

  test('that lists the files of a plain directory is told that a new one would be missed', async () => {
    expect(codesOf(await examine(FILES, { name: 'plain', paths: 'a.yaml' }))).toEqual(['possible-input-left-out']);
    expect(await examine(FILES, { name: 'plain', paths: '*.yaml' })).toEqual([]);
  });

  test("covers a source only through that source's own paths, unless they move together", async () => {
    const files = { ...FILES, 'charts/web/Chart.yaml': '' };
    const apart = [{ path: 'apps/cart' }, { path: 'modules/db' }];
    expect(codesOf(await examine(files, { sources: apart }))).toEqual(['input-left-out']);
    const tied = [
      { path: 'charts/web', helm: { valueFiles: ['$values/env/cart.yaml'] } },
      { path: 'apps/plain', ref: 'values' },
    ];
    expect(codesOf(await examine(files, { sources: tied, paths: '.' }))).toEqual(['input-left-out']);
    expect(await examine(files, { sources: tied, paths: '.;/env/cart.yaml' })).toEqual([]);
  });

  test('is not judged where the gate does without it, since it is over a limit', async () => {
    const repeated = Array(257).fill('.').join(';');
    expect(codesOf(await examine(FILES, { paths: repeated }))).toEqual(['over-limit']);
  });

  test('is not judged for an Application that is off, or fixed to a commit', async () => {
    expect(await examine(FILES, { annotations: { 'pathgate/mode': 'off' } })).toEqual([]);
    expect(await examine(FILES, { source: { targetRevision: 'a'.repeat(40) } })).toEqual([]);
  });
});

describe('the proposal', () => {
  const AWKWARD = ['a;b', 'end ', '*', `"it's" #1: x`, 'é\u0085\u2028', '[x]'];
  const files = {
    ...FILES,
    ...Object.fromEntries(AWKWARD.map((name) => [`odd/${name}/a.yaml`, ''])),
    ...many(300, (index) => `flat/${index}.yaml`),
    'root.yaml': '',
    'apps/top.yaml': '',
    'apps/linked': link('../charts/web'),
    'apps/wide/kustomization.yaml': yaml({ resources: Object.keys(many(300, (index) => `../../flat/${index}.yaml`)) }),
    'charts/web/Chart.yaml': yaml({ dependencies: [{ repository: 'file://../lib' }] }),
    'charts/lib/Chart.yaml': '',
  };
  const groups = [
    ...['apps/cart', 'apps/plain', 'apps', '.', 'apps/wide'].map((path) => [{ path }]),
    [{ path: 'apps/linked', helm: { valueFiles: ['../top.yaml'] } }],
    [{ path: 'apps/cart', kustomize: { components: ['../../modules/d*'] } }],
    ...AWKWARD.map((name) => [{ path: `odd/${name}` }]),
    [{ path: 'modules', directory: { recurse: true } }],
    [{ path: 'env', directory: { include: 'cart.yaml' } }],
    [{ path: 'flat', directory: { include: '2*.yaml' } }],
    [{ path: '.', directory: { include: 'modules/d*', recurse: true } }],
    [{ path: 'charts/web', helm: { valueFiles: ['/env/*.yaml', '/later/**/*.yaml'], ignoreMissingValueFiles: true } }],
    withValues({ path: 'charts/web' }, 'env/cart.yaml'),
    withValues(REGISTRY, 'env/*/values.yaml'),
  ];

  test('passes doctor, and reads back from YAML, for any mix of sources', async () => {
    const examiner = examinerOf({ [FLEET]: snapshotOf(files) });
    const mixes = fc.shuffledSubarray(groups, { minLength: 1, maxLength: 3 }).map((chosen) => chosen.flat());
    const property = fc.asyncProperty(mixes, async (sources) => {
      const [{ fix, annotation }] = await examiner(application({ sources, paths: '/nowhere' }));
      expect(parse(fix.replace('Set ', ''))).toEqual({ [PATHS]: annotation });
      expect(await examiner(application({ sources, paths: annotation }))).toEqual([]);
    });
    await fc.assert(property, { seed: 5, numRuns: 300, examples: groups.map((group) => [group]) });
  });

  test('does not take in the subdirectories of a directory that is read without them', async () => {
    const [found] = await examine(
      { ...files, ...many(99, (n) => `apps/x/${n}`) },
      { paths: null, source: { path: 'apps' } },
    );
    expect(found.annotation).toBe('/apps/*');
  });
});

describe('an ignore pattern', () => {
  const chart = (template) => ({
    'apps/cart/Chart.yaml': '',
    'apps/cart/README.md': '',
    'apps/cart/templates/a.yaml': template,
  });
  const ignoring = { annotations: { 'pathgate/ignore': '*.md' } };

  test.for([
    ['kind: Service', []],
    ['{{ .Files.Get "config.ini" }}', []],
    ['{{ .Files.Get "README.md" }}', ['ignored-file-read']],
    ['{{ (.Files.Glob "**.md").AsConfig }}', ['ignored-file-read']],
    ['{{ .Files.Get (printf "config/%s" .Values.name) }}', []],
    ['{{ .Files.Get .Values.name }}', ['ignored-file-may-be-read']],
  ])("for a chart's README, with the template %s, gives %j", async ([template, codes]) => {
    expect(codesOf(await examine(chart(template), ignoring))).toEqual(codes);
  });

  test("may hide what a dependency's template reads, where that template is not at hand", async () => {
    const dependencies = [{ name: 'common', repository: 'https://charts.test' }];
    const using = (template) => ({ ...chart(template), 'apps/cart/Chart.yaml': yaml({ dependencies }) });
    expect(codesOf(await examine(using('{{ include "common.all" . }}'), ignoring))).toEqual([
      'ignored-file-may-be-read',
    ]);
    expect(await examine(using('{{ define "own" }}{{ end }}{{ include "own" . }}'), ignoring)).toEqual([]);
  });

  test('that would hide new files of any name gets no exception for one', async () => {
    expect(await examine(chart(''), { annotations: { 'pathgate/ignore': 'crds/' } })).toMatchObject([
      { code: 'ignored-file-may-be-read', fix: 'Narrow the patterns.' },
    ]);
  });

  test('is cured for exactly the files that are named, whatever their names', () => {
    const path = fc.array(fc.constantFrom('docs', 'a.md', '[a]*', 'a;b', '#a', 'a '), { minLength: 1, maxLength: 3 });
    const paths = fc.array(path.map((names) => names.join('/')));
    const patterns = fc.subarray(['*.md', 'docs/', '/docs/*', '*', '!a.md']);
    const property = fc.property(patterns, paths, paths, (written, wanted, others) => {
      const isIgnored = ignoreMatcher(parseIgnore([...written, ...exceptionsFor(written, wanted)].join(';')));
      expect(wanted.filter(isIgnored)).toEqual([]);
      const unrelated = others.filter((other) => !wanted.some((one) => `${other}/`.startsWith(`${one}/`)));
      expect(unrelated.filter(isIgnored)).toEqual(unrelated.filter(ignoreMatcher(written)));
    });
    fc.assert(property, { seed: 5, numRuns: 200 });
  });

  test('of the installation is an error if it hides a generated file, and the advised exception cures it', async () => {
    const files = {
      'apps/cart/kustomization.yaml': yaml({ configMapGenerator: [{ files: ['help=help.md'] }] }),
      'apps/cart/help.md': '',
    };
    const surroundings = { settings: { ignore: ['*.md'] } };
    const [found] = await examine(files, {}, surroundings);
    expect(found).toMatchObject({ severity: 'error', files: ['apps/cart/help.md'] });
    const annotations = { 'pathgate/ignore': /"(.*)"/.exec(found.fix)[1] };
    expect(await examine(files, { annotations }, surroundings)).toEqual([]);
  });
});

test('a base is read once, however many Applications share it', async () => {
  const overlays = Object.keys(many(50, (index) => `app-${index}`));
  const snapshot = snapshotOf({
    ...FILES,
    ...Object.fromEntries(overlays.map((name) => [`apps/${name}/kustomization.yaml`, 'resources: [../../modules/db]'])),
  });
  const examiner = examinerOf({ [FLEET]: snapshot });
  const found = await Promise.all(overlays.map((name) => examiner(application({ name }))));
  expect(found.flatMap(codesOf)).toEqual(overlays.map(() => 'input-left-out'));
  expect(snapshot.reads).toHaveLength(overlays.length + 1);
});
