import { describe, expect, test } from 'vitest';
import { judge } from '../../watch/auto/support.js';
import { codesOf, discover, examine, inputsOf, link, manifest, yaml } from './support.js';

// Kustomize and Helm are also compared with the real programs, in test/cluster/doctor-inputs.test.ts.

const empty = (...paths) => Object.fromEntries(paths.map((path) => [path, '']));
const CHART = yaml({ name: 'web' });

describe('the type of a source', () => {
  const both = {
    'apps/cart/Chart.yaml': CHART,
    'apps/cart/kustomization.yaml': yaml({ resources: ['a.yaml'] }),
    ...empty('apps/cart/a.yaml', 'apps/cart/values.yaml'),
  };

  test('is kustomize where there is a chart as well, and an empty section changes nothing', async () => {
    for (const source of [{}, { helm: { valueFiles: [] } }, { directory: { recurse: false, jsonnet: {} } }]) {
      expect(await inputsOf(both, { source })).toEqual(['apps/cart/a.yaml', 'apps/cart/kustomization.yaml']);
    }
  });

  test('is the one that the Application names', async () => {
    const inputs = await inputsOf(both, { source: { helm: { releaseName: 'x' } } });
    expect(inputs).toEqual(['apps/cart/Chart.yaml', 'apps/cart/values.yaml']);
  });

  test("follows overrides in Git, the Application's own last", async () => {
    const files = {
      'apps/cart/Chart.yaml': CHART,
      'apps/cart/.argocd-source.yaml': yaml({ helm: { valueFiles: ['/env/all.yaml'] } }),
      'apps/cart/.argocd-source-team_cart.yaml': yaml({ helm: { valueFiles: ['/env/team.yaml'] } }),
      ...empty('env/all.yaml', 'env/team.yaml'),
    };
    expect(await inputsOf(files)).toEqual(['apps/cart/.argocd-source.yaml', 'apps/cart/Chart.yaml', 'env/all.yaml']);
    const inTeam = await inputsOf(files, { metadata: { namespace: 'team' } });
    expect(inTeam.filter((path) => path.startsWith('env/'))).toEqual(['env/team.yaml']);
  });

  test.for([
    ['cannot take a section away', 'helm: null', ['apps/cart/Chart.yaml', 'apps/cart/values.yaml']],
    ['refers to itself', 'helm: &own {values: *own}', ['apps/cart/Chart.yaml', 'apps/cart/values.yaml']],
  ])('follows an override that %s', async ([, text, inputs]) => {
    const files = { ...both, 'apps/cart/.argocd-source.yaml': text };
    const source = { helm: { releaseName: 'x' } };
    expect(await inputsOf(files, { source })).toEqual(['apps/cart/.argocd-source.yaml', ...inputs]);
  });

  test('may be a plugin, of which nothing is known and whose paths are not narrowed', async () => {
    const found = await examine(both, { paths: '/', source: { plugin: {} } });
    expect(found).toMatchObject([{ code: 'inputs-unknown', severity: 'info' }]);
    expect(codesOf(await examine(both, { paths: 'apps/cart', source: { plugin: {} } }))).toContain('missing-slash');
  });
});

describe('a plain directory', () => {
  const files = empty(
    ...['a.yaml', 'b.json', 'README.md', 'sub/c.yml', 'sub/d.yaml'].map((name) => `apps/cart/${name}`),
  );

  test.for([
    [{}, ['a.yaml', 'b.json']],
    [{ recurse: true }, ['a.yaml', 'b.json', 'sub/c.yml', 'sub/d.yaml']],
    [{ recurse: true, include: '*.yaml' }, ['a.yaml', 'sub/d.yaml']],
    [{ recurse: true, exclude: '{sub/*,b.*son}' }, ['a.yaml']],
    [{ recurse: true, include: '**/[a-c].*' }, ['sub/c.yml']],
    [{ include: '[!a].*' }, ['b.json']],
    [{ recurse: true, include: 'sub/d*' }, ['sub/d.yaml']],
    [{ include: '{a.yaml,sub/d.yaml}' }, ['a.yaml']],
  ])('with %j reads %j', async ([directory, names]) => {
    expect(await inputsOf(files, { source: { directory } })).toEqual(names.map((name) => `apps/cart/${name}`));
  });

  test.for([
    [{ exclude: '[a-cx-z].*' }, 'Argo CD cannot compile directory.exclude', ['a.yaml', 'b.json']],
    [{ include: '[a-cx-z].*' }, 'Argo CD cannot compile directory.include', []],
    [{ exclude: 'a{,?}.yaml' }, 'not sure what Argo CD makes of directory.exclude', ['a.yaml', 'b.json']],
  ])('with %j says: %s', async ([directory, message, names]) => {
    const options = { source: { directory }, paths: null, annotations: { 'pathgate/paths': 'auto' } };
    expect(await inputsOf(files, options)).toEqual(names.map((name) => `apps/cart/${name}`));
    expect(await examine(files, options)).toMatchObject([{ message: expect.stringContaining(message) }]);
  });
});

test('a pattern of many unclosed choices is past the limit', async () => {
  const directory = { include: `*${'{,a'.repeat(10_000)}` };
  const [{ gaps }] = await discover(empty('apps/cart/a.yaml'), { source: { directory } });
  expect(gaps).toMatchObject([{ kind: 'read-failed', cause: expect.stringContaining('over the limit') }]);
});

describe('Jsonnet', () => {
  test('follows imports beside the file, then in the last library first, then in the source', async () => {
    const files = {
      'apps/cart/main.jsonnet': `
        // import "commented.libsonnet"
        local text = "import 'quoted.libsonnet'", block = |||
          import "block.libsonnet"
        |||;
        (import /* why */ 'k.libsonnet') + { data: importstr @"../../data/a.txt" }`,
      'first/k.libsonnet': '{}',
      'second/k.libsonnet': `(import "more/util.libsonnet") + (import 'config.libsonnet')`,
      'second/more/util.libsonnet': `import "../k.libsonnet"`,
      'data/a.txt': 'import "data.libsonnet"',
      ...empty(...['config', 'commented', 'quoted', 'block', 'data'].map((name) => `apps/cart/${name}.libsonnet`)),
    };
    const options = { source: { directory: { jsonnet: { libs: ['first', 'second'] } } } };
    expect(await inputsOf(files, options)).toEqual([
      'apps/cart/config.libsonnet',
      'apps/cart/main.jsonnet',
      'data/a.txt',
      'second/k.libsonnet',
      'second/more/util.libsonnet',
    ]);
    expect(await examine(files, options)).toMatchObject([
      { code: 'input-left-out', annotation: '.;/data/a.txt;/first/config.libsonnet;/second' },
    ]);
  });

  test('ends when a file imports itself through symlinks to its own directory', async () => {
    const files = {
      'apps/cart/main.jsonnet': '[import "a/main.jsonnet", import "b/main.jsonnet"]',
      'apps/cart/a': link('.'),
      'apps/cart/b': link('.'),
    };
    expect(await inputsOf(files)).toEqual(Object.keys(files).sort());
  });
});

describe('Helm value files', () => {
  const files = {
    'apps/cart/Chart.yaml': CHART,
    ...empty('env/a.yaml', 'env/b.yml', 'env/eu/c.yaml', 'env/cart.yaml', 'keys/tls.crt'),
  };
  const outside = async (helm) =>
    (await inputsOf(files, { source: { helm } })).filter((path) => !path.startsWith('apps'));

  test.for([
    ['../../env/a.yaml', ['env/a.yaml']],
    ['/env/*.yaml', ['env/a.yaml', 'env/cart.yaml']],
    ['/env/**/[!c]*.{yaml,yml}', ['env/a.yaml', 'env/b.yml']],
    ['/env/**', ['env/a.yaml', 'env/b.yml', 'env/cart.yaml', 'env/eu/c.yaml']],
    ['/env/$ARGOCD_APP_NAME.yaml', ['env/cart.yaml']],
    ['secrets://../../env/a.yaml', ['env/a.yaml']],
  ])('%s names %j', async ([name, expected]) => {
    expect(await outside({ valueFiles: [name] })).toEqual(expected);
  });

  test('take the ref that a pinned source tracks for its revision', async () => {
    const helm = { valueFiles: ['/env/$ARGOCD_APP_SOURCE_TARGET_REVISION.yaml'] };
    const source = { helm, targetRevision: 'a'.repeat(40) };
    const annotations = {
      'pathgate/mode': 'pin',
      'pathgate/track': 'a',
      'pathgate/pinned': JSON.stringify({ revisions: [source.targetRevision] }),
    };
    expect(await inputsOf(files, { source, annotations })).toEqual(['apps/cart/Chart.yaml', 'env/a.yaml']);
  });

  test('that are named after the commit get a note, and a pattern in the proposal', async () => {
    const helm = { valueFiles: ['/env/$ARGOCD_APP_REVISION_SHORT.yaml'] };
    expect(await examine(files, { source: { helm } })).toMatchObject([
      { code: 'inputs-unknown' },
      { annotation: '.;/env/*.yaml' },
    ]);
  });

  test('by a glob inside a submodule are unknown, not missing', async () => {
    const options = { paths: '.;/vendor', source: { helm: { valueFiles: ['/vendor/*.yaml'] } } };
    expect(codesOf(await examine({ ...files, vendor: { mode: '160000' } }, options))).toEqual(['inputs-unknown']);
  });

  test('include file parameters', async () => {
    expect(await outside({ fileParameters: [{ name: 'crt', path: '/keys/tls.crt' }] })).toEqual(['keys/tls.crt']);
  });

  test('may be missing only with ignoreMissingValueFiles, and should then be watched', async () => {
    const helm = { valueFiles: ['/env/later.yaml'] };
    const lenient = { helm: { ...helm, ignoreMissingValueFiles: true } };
    expect(codesOf(await examine(files, { source: { helm } }))).toEqual(['input-missing']);
    expect(await examine(files, { source: lenient })).toMatchObject([
      { code: 'possible-input-left-out', severity: 'warning', annotation: '.;/env/later.yaml' },
    ]);
    expect(await examine(files, { source: lenient, paths: '.;/env/later.yaml' })).toEqual([]);
  });

  test('are reported when they name a ref that no source has', async () => {
    const naming = (name) => ({ path: 'apps/cart', helm: { valueFiles: [`$values/env/${name}`] } });
    for (const options of [{ sources: [naming('a.yaml')] }, { source: naming('elsewhere.yaml') }]) {
      const [found] = await examine(files, options);
      expect(found).toMatchObject({ code: 'input-missing', message: expect.stringContaining('$values') });
    }
  });
});

describe('kustomize', () => {
  test("follows the Application's own components and patches", async () => {
    const files = empty('apps/cart/kustomization.yml', 'parts/tls/Kustomization', 'patches/size.yaml');
    const kustomize = {
      components: ['../../parts/tls', '../../parts/absent'],
      ignoreMissingComponents: true,
      patches: [{ path: '../../patches/size.yaml' }, { patch: 'kind: Service' }],
    };
    expect(await inputsOf(files, { source: { kustomize } })).toEqual(Object.keys(files));
  });

  test('notes remote resources, without their credentials', async () => {
    const resources = ['https://bot:hunter2@git.test/base?ref=v1', 'github.com/acme/base//x?token=hunter2'];
    const found = await examine({ 'apps/cart/kustomization.yaml': yaml({ resources }) });
    expect(found).toMatchObject([{ code: 'remote-input', message: expect.stringContaining('git.test/base?ref=v1') }]);
    expect(JSON.stringify(found)).not.toContain('hunter2');
  });

  const running = (program) => ({ metadata: { annotations: { 'config.kubernetes.io/function': yaml(program) } } });
  test.for([
    ['a plugin of its own', { kind: 'Vault' }],
    ['a script that stands in for ksops', running({ exec: { path: './ksops' } })],
    ['a container that stands in for ksops', running({ container: { image: 'ksops' } })],
  ])('doubts a file that %s names', async ([, fields]) => {
    const config = { apiVersion: 'viaduct.ai/v1', kind: 'ksops', files: ['../../secrets/db.yaml'], ...fields };
    const found = await examine({
      'apps/cart/kustomization.yaml': yaml({ generators: ['sops.yaml'] }),
      'apps/cart/sops.yaml': yaml(config),
      'secrets/db.yaml': '',
    });
    expect(found).toMatchObject([{ code: 'inputs-unknown' }, { annotation: '.;/secrets/db.yaml' }]);
  });
});

describe("a kustomize plugin's configuration", () => {
  const CONFIG = { apiVersion: 'builtin', kind: 'ConfigMapGenerator', metadata: { name: 'a' }, files: ['gone.ini'] };
  const madeBy = (fields, more) => ({
    'apps/cart/kustomization.yaml': 'generators: [gen]',
    'apps/cart/gen/kustomization.yaml': yaml({ resources: ['config.yaml'], ...fields }),
    'apps/cart/gen/config.yaml': yaml(CONFIG),
    'env/a.ini': '',
    ...more,
  });
  const NAME = '../../env/a.ini';

  const PATCH = yaml({ ...CONFIG, files: [NAME] });
  const EDITS = [
    ['patches', { patches: [{ patch: PATCH }] }],
    ['patches', { patches: [{ path: 'patch.yaml' }] }, { 'apps/cart/gen/patch.yaml': PATCH }],
    ['patches', { patches: [{ patch: `[{op: add, path: /files, value: [${NAME}]}]` }] }],
    ['replacements', { replacements: [{ sourceValue: NAME, targets: [{ fieldPaths: ['files.0'] }] }] }],
    ['transformers', { transformers: [yaml({ ...CONFIG, kind: 'ValueAddTransformer', files: [], value: NAME })] }],
  ];

  test('is read through kustomizations that only list resources', async () => {
    const files = madeBy({ kind: 'Kustomization' }, { 'apps/cart/gen/config.yaml': PATCH });
    expect(await examine(files)).toMatchObject([{ code: 'input-left-out', files: ['env/a.ini'] }]);
  });

  test.for(EDITS)('is unknown after %s, with no false error: %#', async ([cause, fields, more]) => {
    expect(await examine(madeBy(fields, more))).toMatchObject([
      { code: 'inputs-unknown', message: expect.stringContaining(cause) },
      { code: 'possible-input-left-out', annotation: '.;/env/a.ini' },
    ]);
  });

  test('makes auto watch the whole repository once it is edited, whatever the annotation says', async () => {
    const options = { delimiter: '/', index: 3 };
    const files = madeBy(
      { replacements: [{ sourceValue: 'a.ini', targets: [{ fieldPaths: ['files.0'], options }] }] },
      { 'apps/cart/gen/config.yaml': yaml({ ...CONFIG, files: ['../../env/gone.ini'] }) },
    );
    expect(await judge(files, manifest(), { 'env/a.ini': 'a=2' })).toMatchObject({
      affected: true,
      reason: expect.stringContaining('the whole repository'),
    });
    const found = await examine(files, { annotations: { 'pathgate/paths': 'auto' } });
    expect(codesOf(found)).toContain('auto-watches-everything');
  });

  test('is read once where its kustomizations multiply, or include each other', async () => {
    const doubling = Array.from({ length: 40 }, (_, at) => [
      `apps/cart/${at}/kustomization.yaml`,
      yaml({ resources: [`../${(at + 1) % 40}`, `../${(at + 1) % 40}`] }),
    ]);
    const found = await examine(madeBy({ resources: ['../0'] }, Object.fromEntries(doubling)));
    expect(new Set(codesOf(found))).toEqual(new Set(['input-cycle']));
  });
});

describe('symlinks', () => {
  test('count with every link of a chain', async () => {
    const files = {
      'apps/cart/a.yaml': link('../../now/a.yaml'),
      now: link('v2'),
      'v2/a.yaml': link('b.yaml'),
      'v2/b.yaml': '',
    };
    expect(await inputsOf(files)).toEqual(Object.keys(files));
  });

  test("can be the source's own path, whose real files the paths then miss", async () => {
    const files = { 'apps/cart': link('../real'), 'real/Chart.yaml': CHART };
    const found = await examine(files, { source: { helm: { releaseName: 'cart' } } });
    expect(found).toMatchObject([{ code: 'input-left-out', annotation: '.;/real' }]);
  });

  test("are reported as the source's own path where no tool is named, since nothing is rendered then", async () => {
    const [found] = await examine({ 'apps/cart': link('../real'), 'real/Chart.yaml': CHART });
    expect(found).toMatchObject({ code: 'inputs-unknown', fix: expect.stringContaining('Set the path to real') });
  });
});

describe('a dead end', () => {
  const naming = (...resources) => ({ 'apps/cart/kustomization.yaml': yaml({ resources }) });
  const needing = (path) => yaml({ dependencies: [{ repository: `file://${path}` }] });

  test.for([
    [
      'kustomizations in a ring',
      'input-cycle',
      { ...naming('../b'), 'apps/b/kustomization.yaml': 'resources: [../cart]' },
    ],
    ['a missing dependency', 'input-missing', { 'apps/cart/Chart.yaml': needing('../b') }],
    ['a symlink to itself', 'input-cycle', { 'apps/cart/a.yaml': link('a.yaml') }],
    ['a chart that holds itself', 'input-cycle', { 'apps/cart/Chart.yaml': CHART, 'apps/cart/self': link('.') }],
    [
      'a broken symlink that a chart ignores',
      'input-missing',
      { 'apps/cart/Chart.yaml': CHART, 'apps/cart/.helmignore': 'old', 'apps/cart/old': link('gone') },
    ],
    ['a resource above the root', 'input-outside-repository', naming('../../../base')],
    ['an absolute resource', 'input-outside-repository', naming('/etc/hosts')],
    ['an absolute symlink', 'input-outside-repository', { 'apps/cart/a.yaml': link('/etc/hosts') }],
    ['a symlink above the root', 'input-outside-repository', { 'apps/cart/a.yaml': link('../../../a.yaml') }],
    ['an import above the root', 'input-outside-repository', { 'apps/cart/a.jsonnet': 'import "../../../a"' }],
    ['a missing resource', 'input-missing', naming('gone.yaml')],
    ['a directory with no kustomization', 'input-missing', { ...naming('sub'), 'apps/cart/sub/a.yaml': '' }],
    ['a missing source', 'input-missing', { 'apps/mail/a.yaml': '' }],
    ['broken YAML', 'input-unreadable', { 'apps/cart/kustomization.yaml': 'resources:\n  - [a' }],
    ['a submodule', 'inputs-unknown', { ...naming('../lib/x'), 'apps/lib': { mode: '160000' } }],
  ])('is a finding: %s', async ([, code, files]) => {
    expect(codesOf(await examine(files, { paths: '/apps' }))).toEqual([code]);
  });

  test('is a gap, as data, to whoever asks without doctor', async () => {
    const [{ gaps }] = await discover({ ...naming('gone.yaml', 'a.yaml'), 'apps/cart/a.yaml': link('a.yaml') });
    const by = { kind: 'path', path: 'apps/cart/kustomization.yaml' };
    expect(gaps).toEqual([
      { kind: 'missing', by, name: 'gone.yaml', path: 'apps/cart/gone.yaml' },
      { kind: 'symlink-loop', by, name: 'a.yaml', link: 'apps/cart/a.yaml' },
    ]);
  });

  test('is not a base that is reached in two ways', async () => {
    const files = {
      ...naming('../a', '../b'),
      'apps/a/kustomization.yaml': 'bases: [../b]',
      'apps/b/kustomization.yaml': '',
    };
    expect(await examine(files, { paths: '/apps' })).toEqual([]);
  });
});
