import { readFileSync } from 'node:fs';
import { link, manifest, yaml } from './support.js';

// Small repositories, each with an Application, a second commit, and whether Argo CD then renders something else.
// test/cluster/rendered-cases.test.ts checks `moves` on a real Argo CD, and cases.test.ts holds doctor to it.

const measured = JSON.parse(readFileSync(new URL('measured-cases.json', import.meta.url), 'utf8'));

export const FIELD_CASES = Object.entries(measured).map(([name, { files, symlinks, ...rest }]) => {
  const links = Object.entries(symlinks).map(([path, target]) => [path, link(target)]);
  return { name, files: { ...files, ...Object.fromEntries(links) }, ...rest };
});

export const moves = (name, files, options, change) => ({
  name,
  files,
  application: manifest({ name: 'kiosk', spec: SPEC, ...options }),
  change,
  moves: true,
});
export const stays = (...parts) => ({ ...moves(...parts), moves: false });

const SPEC = { project: 'default', destination: { server: 'https://kubernetes.default.svc', namespace: 'shop' } };
export const configMap = (name, v = '1') =>
  yaml({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data: { v } });
const template = (name, expression) => `${configMap(name).replace("'1'", '')}    {{ ${expression} | quote }}\n`;
export const chart = (dir, expression = '.Values.v', fields = {}) => {
  const name = dir.split('/').at(-1);
  return {
    [`${dir}/Chart.yaml`]: yaml({ apiVersion: 'v2', name, version: '1.0.0', ...fields }),
    [`${dir}/values.yaml`]: 'v: plain',
    [`${dir}/templates/cm.yaml`]: template(name, expression),
  };
};
const component = (v) => yaml({ kind: 'Component', commonAnnotations: { v } });
const jsonnet = (expression) =>
  `{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' }, data: { v: ${expression} } }`;

const KIOSK = chart('apps/kiosk');
const PLAIN = { 'apps/kiosk/kustomization.yaml': 'resources: [cm.yaml]', 'apps/kiosk/cm.yaml': configMap('a') };
const SITES = { 'sites/a.yaml': 'v: a', 'sites/b.yaml': 'v: b' };
const NEW_A = { 'sites/a.yaml': 'v: new' };
const NEW_B = { 'sites/b.yaml': 'v: new' };
const valueFiles = (...names) => ({ source: { helm: { valueFiles: names } } });
const overriding = (...texts) => ({
  ...KIOSK,
  ...SITES,
  'apps/kiosk/.argocd-source.yaml': texts[0],
  ...(texts[1] && { 'apps/kiosk/.argocd-source-kiosk.yaml': texts[1] }),
});

const DECODING = [
  moves(
    'a nested key of a kustomization in capitals',
    { ...SITES, 'apps/kiosk/kustomization.yaml': 'CONFIGMAPGENERATOR: [{Name: a, FILES: [../../sites/a.yaml]}]' },
    {},
    NEW_A,
  ),
  stays(
    'a key of a kustomization that another spelling replaces',
    {
      ...PLAIN,
      'apps/kiosk/kustomization.yaml': 'resources: [cm.yaml]\nResources: [../../cm.yaml]',
      'cm.yaml': configMap('b'),
    },
    {},
    { 'cm.yaml': configMap('b', '2') },
  ),
  moves(
    "a chart's dependencies in capitals",
    {
      ...chart('apps/kiosk', '1', { Dependencies: [{ Name: 'db', Version: '1.0.0', Repository: 'file://../db' }] }),
      ...chart('apps/db'),
    },
    {},
    { 'apps/db/values.yaml': 'v: new' },
  ),
  moves('an override in capitals', overriding('Helm: {VALUEFILES: [/sites/a.yaml]}'), {}, NEW_A),
  stays(
    'an override in capitals, which the spec is decoded over',
    overriding('helm: {ValueFiles: [/sites/a.yaml]}'),
    valueFiles('/sites/b.yaml'),
    NEW_A,
  ),
  moves(
    'two overrides that spell one key differently',
    overriding('helm: {valuefiles: [/sites/a.yaml]}', 'helm: {valueFiles: [/sites/b.yaml]}'),
    {},
    NEW_B,
  ),
  moves('an override with a null', overriding('helm: {valueFiles: null}'), valueFiles('/sites/a.yaml'), NEW_A),
  moves(
    'a directory that is named like a date',
    {
      'apps/kiosk/kustomization.yaml': 'resources: [2026-01-31]',
      'apps/kiosk/2026-01-31/kustomization.yaml': 'resources: [../../../cm.yaml]',
      'cm.yaml': configMap('a'),
    },
    {},
    { 'cm.yaml': configMap('a', '2') },
  ),
];

const GENERATOR = { apiVersion: 'builtin', kind: 'HelmChartInflationGenerator', metadata: { name: 'booth' } };
const patchedGenerator = (overlay) => ({
  ...chart('charts/booth'),
  ...SITES,
  'gen/kustomization.yaml': 'resources: [booth.yaml]',
  'gen/booth.yaml': yaml({ ...GENERATOR, name: 'booth', releaseName: 'booth', valuesFile: '../../sites/a.yaml' }),
  'apps/kiosk/kustomization.yaml': 'generators: [gen]',
  'apps/kiosk/gen/kustomization.yaml': yaml({ resources: ['../../../gen'], ...overlay }),
});
const TO_B = { ...GENERATOR, chartHome: '../../charts', valuesFile: '../../sites/b.yaml' };

const PATCHED_GENERATORS = [
  moves(
    'a chart home that a patch adds',
    patchedGenerator({ patches: [{ patch: yaml(TO_B) }] }),
    {},
    {
      'charts/booth/templates/cm.yaml': template('booth', '2'),
    },
  ),
  moves(
    'a patch that doctor cannot apply, but whose file it finds',
    patchedGenerator({ patches: [{ patch: yaml(TO_B), target: { name: '(b|o|t|h)+' } }] }),
    {},
    NEW_B,
  ),
];

const LINKED = { ...chart('charts/booth'), 'sites/north/chart': link('../../charts/booth') };
const throughLink = (source) => ({ source: { path: 'sites/north/chart', ...source } });

const SYMLINKS = [
  moves(
    "a file parameter beside a chart's symlink",
    { ...LINKED, 'sites/north/v': '1', 'charts/v': '1' },
    throughLink({ helm: { fileParameters: [{ name: 'v', path: '../v' }] } }),
    { 'sites/north/v': '2' },
  ),
  moves(
    "a glob beside a chart's symlink",
    { ...LINKED, 'sites/north/a.yaml': 'v: a' },
    throughLink({ helm: { valueFiles: ['../*.yaml'] } }),
    { 'sites/north/b.yaml': 'v: b' },
  ),
  moves(
    'a value file that is a symlink, in a chart that is one',
    { ...LINKED, ...SITES, 'charts/booth/site.yaml': link('../../a.yaml'), 'a.yaml': 'v: root' },
    throughLink({ helm: { valueFiles: ['site.yaml'] } }),
    NEW_A,
  ),
  stays('a chart behind a symlink, with no helm section', LINKED, throughLink(), {
    'charts/booth/values.yaml': 'v: 2',
  }),
  moves(
    'a Jsonnet import from a directory below a symlink',
    {
      'real/app/main.jsonnet': jsonnet("importstr '../../v'"),
      'sites/north': link('../real'),
      'sites/v': '1',
      v: '1',
    },
    { source: { path: 'sites/north/app' } },
    { 'sites/v': '2' },
  ),
];

const MAIN = { 'apps/kiosk/main.jsonnet': jsonnet("import 'v.libsonnet'") };
const withLibs = (libs, more) => ({ source: { directory: { jsonnet: { libs, ...more } } } });

const NEW_FILES = [
  moves(
    'the first override for a fixed list of files',
    { 'env/a.yaml': configMap('a'), 'env/b.yaml': configMap('b') },
    { source: { path: 'env', directory: { include: 'a.yaml' } } },
    { 'env/.argocd-source.yaml': 'directory: {include: b.yaml}' },
  ),
  moves(
    'the first override, under a pattern that ignores dotted files',
    PLAIN,
    { annotations: { 'pathgate/ignore': '.*' } },
    { 'apps/kiosk/.argocd-source-kiosk.yaml': 'kustomize: {namePrefix: new-}' },
  ),
  moves(
    'a component that was missing',
    PLAIN,
    { source: { kustomize: { components: ['../../zones/north'], ignoreMissingComponents: true } } },
    { 'zones/north/kustomization.yaml': component('1') },
  ),
  moves(
    'the first file that a template asks for',
    chart('apps/kiosk', '.Files.Get "help.md"'),
    { annotations: { 'pathgate/ignore': '*.md' } },
    { 'apps/kiosk/help.md': 'one' },
  ),
  moves(
    "a library's file that shadows one in the source's directory",
    {
      'apps/kiosk/main.jsonnet': jsonnet("import '../../util/a.libsonnet'"),
      'apps/kiosk/v.libsonnet': "'1'",
      'util/a.libsonnet': "import 'v.libsonnet'",
    },
    withLibs(['lib']),
    { 'lib/v.libsonnet': "'2'" },
  ),
  stays(
    'a new file in an earlier library',
    { ...MAIN, 'lib/v.libsonnet': "'1'", 'vendor/other.libsonnet': '{}' },
    withLibs(['vendor', 'lib']),
    { 'vendor/v.libsonnet': "'2'" },
  ),
];

const IGNORING = { annotations: { 'pathgate/ignore': '*.md;docs/' } };
const HELP = { 'apps/kiosk/help.md': 'one' };
const NEW_HELP = { 'apps/kiosk/help.md': 'two' };
const ASKING = '{{ .Files.Get "help.md" }}';
const EVALUATING = { ...chart('apps/kiosk', 'tpl .Values.v .'), ...HELP };
const ignoringWith = (helm) => ({ ...IGNORING, source: { helm } });

const TEMPLATES = [
  moves('.Files in inline values', EVALUATING, ignoringWith({ values: `v: ${JSON.stringify(ASKING)}` }), NEW_HELP),
  moves('.Files in a values object', EVALUATING, ignoringWith({ valuesObject: { v: ASKING } }), NEW_HELP),
  moves(
    '.Files in a parameter',
    EVALUATING,
    ignoringWith({ parameters: [{ name: 'v', value: `x${ASKING}` }] }),
    NEW_HELP,
  ),
  moves(
    '.Files in the value file of a ref',
    { ...EVALUATING, 'sites/a.yaml': yaml({ v: ASKING }) },
    {
      ...IGNORING,
      sources: [{ path: 'apps/kiosk', helm: { valueFiles: ['$values/sites/a.yaml'] } }, { ref: 'values' }],
    },
    NEW_HELP,
  ),
  moves(
    ".Files in a parent's values, for a dependency's file",
    {
      ...chart('apps/kiosk', '1', { dependencies: [{ name: 'db', version: '1.0.0', repository: 'file://../db' }] }),
      ...chart('apps/db', 'tpl .Values.v .'),
      'apps/kiosk/values.yaml': yaml({ db: { v: ASKING } }),
      'apps/db/help.md': 'one',
    },
    IGNORING,
    { 'apps/db/help.md': 'two' },
  ),
  moves(
    'a file in an ignored directory',
    { ...chart('apps/kiosk', '.Files.Get "docs/a/[b].txt"'), 'apps/kiosk/docs/a/[b].txt': 'one' },
    IGNORING,
    { 'apps/kiosk/docs/a/[b].txt': 'two' },
  ),
  stays(
    '.Files in a value that goes through no tpl',
    { ...KIOSK, ...HELP },
    ignoringWith({ valuesObject: { v: ASKING } }),
    NEW_HELP,
  ),
];

const ZONES = { ...PLAIN, 'zones/north/kustomization.yaml': component('1') };
const withComponents = (pattern, more) => ({ source: { kustomize: { components: [pattern], ...more } } });
const NEW_NORTH = { 'zones/north/kustomization.yaml': component('2') };

const GLOBS = [
  moves('a new component that a glob matches', ZONES, withComponents('../../zones/*'), {
    'zones/south/kustomization.yaml': component('2'),
  }),
  moves('a glob in the middle of a component', ZONES, withComponents('../../z[m-p]nes/n?rth'), NEW_NORTH),
  stays(
    'a glob of components, with ignoreMissingComponents',
    ZONES,
    withComponents('../../zones/*', { ignoreMissingComponents: true }),
    NEW_NORTH,
  ),
];

const named = (name, written, source) =>
  moves(
    `the value file ${written}`,
    { ...KIOSK, [name]: 'v: a' },
    { source: { helm: { valueFiles: [written] }, ...source } },
    { [name]: 'v: b' },
  );

const VARIABLES = [
  // biome-ignore lint/suspicious/noTemplateCurlyInString: Argo CD's other spelling
  named('sites/main-shop.yaml', '/sites/${ARGOCD_APP_SOURCE_TARGET_REVISION}-${ARGOCD_APP_NAMESPACE}.yaml'),
  named('sites/default/apps/kiosk.yaml', '/sites/$ARGOCD_APP_PROJECT_NAME/$ARGOCD_APP_SOURCE_PATH.yaml'),
  named('sites/a.yaml', '/sites/a$ARGOCD_APP_SOURCE_TARGET_REVISION.yaml', { targetRevision: undefined }),
  named('sites/a$.yaml', '/sites/a$UNSET$$.yaml'),
  named('sites/a.yaml', '$values/sites/a.yaml'),
  moves(
    'a variable in the code of a Jsonnet variable, which imports from the libraries first',
    {
      'apps/kiosk/main.jsonnet': jsonnet("std.extVar('v')"),
      'apps/kiosk/main.txt': '1',
      'lib/main.txt': '1',
    },
    withLibs(['lib'], {
      extVars: [{ name: 'v', code: true, value: "importstr '$ARGOCD_APP_SOURCE_TARGET_REVISION.txt'" }],
    }),
    { 'lib/main.txt': '2' },
  ),
];

const NEEDING_DB = { dependencies: [{ name: 'db', version: '1.0.0', repository: 'file://../db' }] };

const DEPENDENCIES = [
  stays(
    'the original of a dependency that the chart has a copy of',
    { ...chart('apps/kiosk', '1', NEEDING_DB), ...chart('apps/kiosk/charts/db'), ...chart('apps/db') },
    {},
    { 'apps/db/values.yaml': 'v: new' },
  ),
];

export const CASES = [
  FIELD_CASES,
  DECODING,
  PATCHED_GENERATORS,
  SYMLINKS,
  NEW_FILES,
  TEMPLATES,
  GLOBS,
  VARIABLES,
  DEPENDENCIES,
].flat();
