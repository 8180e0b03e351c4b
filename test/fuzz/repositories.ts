import { CASES } from '../analysis/doctor/cases.js';
import { generateHelm } from '../analysis/doctor/generated-helm.js';
import { generateKustomize } from '../analysis/doctor/generated-kustomize.js';
import { link } from '../analysis/doctor/support.js';
import type { Random } from '../model/random.js';
import { AUTO_CASES } from '../watch/auto/cases.js';
import { generateGlob, generateTemplate, times } from './shapes.js';

// Repositories for the fuzzer: sound ones that are damaged at random, and ones that are built to be costly.
// Each gives `files`, and the `source` to read, whose path is apps/cart unless it says otherwise.

const FRAGMENTS = [
  ...'"\'`\\/*?[]{}(),.:#&!|>-$%@=\n\t\0 é😀a',
  ...[
    '../',
    './',
    'a/',
    '**/',
    '{a,b}',
    '{,',
    '[a-z]',
    '[!',
    '*a',
    '?a',
    '://',
    '//a',
    'a@',
    '?ref=',
    '${',
    '$$',
    '-1.1',
    '---\n',
    '- ',
    ': ',
    '? ',
  ],
  ...[
    '/*',
    '*/',
    '//',
    '|||\n ',
    '@"',
    'import "a"',
    'import ',
    '\\u',
    '<<: *a\n',
    '&a ',
    '*a,',
    '__proto__',
    'constructor',
    'charts/',
    'secrets://',
  ],
  ...[
    '{{',
    '}}',
    '{{/*',
    '{{ if 1 }}',
    '{{ else }}',
    '{{ end }}',
    '{{ range $a, $b := ',
    '$a = ',
    ' $a',
    '.Files',
    '.Files.Get ',
    '.Files.Glob "*" ',
    '%s',
    'printf ',
    'list ',
    'to',
  ],
];

/** Inserts, repeats or drops pieces of a text. A repeat makes it up to `longest`. */
function damaged({ below, pick, weighted }: Random, text: string, longest: number): string {
  return times(1 + below(3), () => 0).reduce((old) => {
    const [at, length] = [below(old.length + 1), 1 + below(pick([2, 8, 40]))];
    const repeated = (piece: string) =>
      piece.repeat(Math.max(0, longest - old.length) / (piece.length || 1) / pick([1, 1, 2, 30]));
    const added = weighted([
      [3, () => pick(FRAGMENTS)],
      [2, () => repeated(times(1 + below(2), () => pick(FRAGMENTS)).join(''))],
      [2, () => repeated(old.slice(at, at + length))],
      [1, () => ''],
    ])();
    return old.slice(0, at) + added + old.slice(added ? at : at + length);
  }, text);
}

function damagedValue(random: Random, value, longest: number) {
  if (typeof value === 'string') return random.chance(0.3) ? damaged(random, value, longest) : value;
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => damagedValue(random, item, longest));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, damagedValue(random, item, longest)]));
}

const CART = 'apps/cart';
const own = (files) => Object.fromEntries(Object.entries(files).map(([name, file]) => [`${CART}/${name}`, file]));
const many = (count: number, entry) => Object.fromEntries(times(count, entry));
const listed = (count: number, item) => `[${times(count, item).join()}]`;
const chart = (files) => own({ 'Chart.yaml': 'name: cart\n', 'README.md': '', ...files });
const override = (options) => own({ '.argocd-source.yaml': JSON.stringify(options) });

const kustomized = (fields) => own({ 'kustomization.yaml': JSON.stringify(fields) });
const withHelm = (helm) => ({ ...chart({ 'templates/a': '{{ tpl }}' }), ...override({ helm }) });

/** Each place in which a text is taken for a name, a pattern or code. */
const PLACES = {
  resource: (text) => kustomized({ resources: [text] }),
  URL: (text) => kustomized({ resources: [`https://${text}`] }),
  plugin: (text) => kustomized({ generators: [text], patchesStrategicMerge: [text] }),
  "plugin's base": (text) =>
    own({
      'kustomization.yaml': 'generators: [a]',
      'a/kustomization.yaml': JSON.stringify({ resources: [text], patches: [text] }),
    }),
  "plugin's field": (text) =>
    own({ 'kustomization.yaml': 'generators: [a]', a: JSON.stringify({ kind: 'a', a: text }) }),
  "generator's file": (text) => kustomized({ secretGenerator: [{ files: [text] }] }),
  "kustomization's chart": (text) => kustomized({ helmCharts: [{ name: text, repo: text }] }),
  replacement: (text) => kustomized({ replacements: [{ source: { fieldPath: text } }] }),
  component: (text) => ({ ...kustomized({}), ...override({ kustomize: { components: [`*${text}`] } }) }),
  'value file': (text) => withHelm({ valueFiles: [text] }),
  'glob of value files': (text) => withHelm({ valueFiles: [`*${text}`] }),
  'encrypted value file': (text) => withHelm({ valueFiles: [`secrets://${text}`] }),
  'inline values': (text) =>
    withHelm({ values: `${text}Files`, parameters: [{ name: text, value: `{{.Files}}${text}` }] }),
  dependency: (text) =>
    chart({
      'Chart.yaml': JSON.stringify({ dependencies: [{ repository: `file://${text}`, condition: text }] }),
      'values.yaml': '',
    }),
  '.helmignore': (text) => chart({ '.helmignore': text }),
  template: (text) => chart({ 'templates/a': `{{ .Files.Get ${text} }}` }),
  "template's text": (text) => chart({ 'templates/a': `{{ .Files.Glob (printf ${JSON.stringify(text)}) }}${text}` }),
  include: (text) => ({ ...own({ 'a.yaml': '' }), ...override({ directory: { include: text } }) }),
  exclude: (text) => ({ ...own({ 'a.yaml': '' }), ...override({ directory: { exclude: `{${text}}` } }) }),
  'Jsonnet option': (text) =>
    override({ directory: { jsonnet: { libs: [text], tlas: [{ code: true, value: text }] } } }),
  import: (text) => own({ 'a.jsonnet': `import ${JSON.stringify(text)} ${text}` }),
  symlink: (text) => own({ 'a.yaml': link(text) }),
};

const JSONNET = `// one\n/* two */ local a = import "a.libsonnet", b = |||\n  text\n|||;\n{ c: importstr @'b.txt', d: 'it\\'s' }\n`;

/** `longest` bounds each text. */
export function damagedRepository(random: Random, longest: number) {
  const { pick, below, chance } = random;
  const glob = () => generateGlob(random);
  const { files, source } = pick([
    () => generateKustomize(below(1e6)),
    () => generateHelm(below(1e6)),
    () => ({ files: pick(Object.values(PLACES))(damaged(random, 'a/b', longest / 2)) }),
    () => {
      const { files, application } = pick([...CASES, ...AUTO_CASES].filter((one) => one.application.spec.source));
      return { files, source: application.spec.source };
    },
    () => ({
      files: chart({
        'templates/a.yaml': generateTemplate(random),
        '.helmignore': `${glob()}\n*.md\n`,
        'conf/a.txt': '',
      }),
    }),
    () => ({ files: own({ 'main.jsonnet': JSONNET, 'a.libsonnet': JSONNET, 'b.txt': '' }) }),
    () => ({
      files: {
        ...own({ 'conf/a.yaml': '' }),
        ...override({ directory: { recurse: true, include: glob(), exclude: glob() } }),
      },
    }),
    () => ({
      files: {
        ...chart({}),
        ...override({ helm: { valueFiles: [glob(), 'secrets://a?b'], values: generateTemplate(random) } }),
      },
    }),
    () => ({
      files: {
        ...own({ 'kustomization.yaml': 'resources: [a]' }),
        ...override({ kustomize: { components: [`../${glob()}`] } }),
      },
    }),
  ])();
  const changed = { ...files };
  for (const path of times(1 + below(3), () => pick(Object.keys(files)))) {
    const file = files[path];
    changed[path] =
      typeof file === 'string' ? damaged(random, file, longest) : link(damaged(random, file.content, longest));
  }
  const { repoURL, targetRevision, ...options } = source ?? {};
  return { files: changed, source: chance(0.3) ? damagedValue(random, options, Math.min(longest, 40_000)) : options };
}

const aliases = (levels: number) =>
  `k0: &k0 [x]\n${times(levels, (at) => `k${at + 1}: &k${at + 1} ${listed(9, () => `*k${at}`)}\n`).join('')}`;
const configs = (count: number, length: number) => many(count, (at) => [`conf/${'a'.repeat(length)}${at}.yaml`, '']);

/** Each takes two sizes, which go up to a few thousand. */
export const COSTLY = {
  'aliases in a replacement': (n) =>
    own({ 'kustomization.yaml': `${aliases(10 + (n % 30))}replacements: [{source: {options: {index: *k10}}}]` }),
  'aliases in a plugin': (n) =>
    own({ 'kustomization.yaml': 'generators: [a.yaml]', 'a.yaml': `${aliases(10 + (n % 30))}kind: *k10\npaths: *k10` }),
  'as many aliases as may be, in many files': (n, m) => ({
    ...own({ 'kustomization.yaml': `resources: ${listed(n, (at) => `../${at}`)}` }),
    ...many(n, (at) => [
      `apps/${at}/kustomization.yaml`,
      `#${at}${' '.repeat(m)}\na: &a ${listed(40, () => '{}')}\npatches: *a\nconfigMapGenerator: ${listed(30 + (m >> 4), () => '{files: *a}')}`,
    ]),
  }),
  'a chain of bases': (n) =>
    many(2 * n, (at) => [`apps/${at || 'cart'}/kustomization.yaml`, at + 1 < 2 * n ? `resources: [../${at + 1}]` : '']),
  'bases that all include each other': (n) =>
    many(Math.min(n, 400), (at) => [
      `apps/${at || 'cart'}/kustomization.yaml`,
      `resources: ${listed(Math.min(n, 400), (to) => `../${to || 'cart'}`)}`,
    ]),
  'many large bases': (n, m) => ({
    ...own({ 'kustomization.yaml': `resources: ${listed(Math.min(n, 60), (at) => `../${at}`)}` }),
    ...many(Math.min(n, 60), (at) => [
      `apps/${at}/kustomization.yaml`,
      `#${at}\nreplacements: ${listed(m * 50, () => '{}')}`,
    ]),
  }),
  'many missing names': (n, m) =>
    own({ 'kustomization.yaml': `resources: ${listed(n * 10, (at) => `${'a/'.repeat(m % 40)}r${at}`)}` }),
  'many plugins': (n, m) =>
    own({
      'kustomization.yaml': `generators: ${listed(n, (at) => `"kind: k${at}"`)}\ntransformers: [a.yaml]`,
      'a.yaml': `a: ${listed(m * 20, (at) => `w${at}`)}`,
    }),
  'a very long name': (n) => own({ 'kustomization.yaml': `resources: [${'a/'.repeat(n * 100)}a]` }),
  'long names of files': (n, m) => ({
    ...own(configs(m, n)),
    ...override({ directory: { recurse: true, include: '*a*b*' } }),
  }),
  'value files with wildcards, in one directory': (n, m) => ({
    ...chart(configs(m, 100)),
    ...override({ helm: { valueFiles: times(n, (at) => `conf/x*a*${at}*`), ignoreMissingValueFiles: true } }),
  }),
  'symlinks that double': (n) =>
    chart({
      a: link('../0'),
      ...many(2 * (5 + (n % 40)), (at) => [`../${at >> 1}/${at % 2}`, link(`../${(at >> 1) + 1}`)]),
    }),
  'many rules in .helmignore': (n, m) =>
    chart({ '.helmignore': times(n, (at) => `*a*a*${at}x\n`).join(''), ...configs(m, 100) }),
  'many globs in a template': (n, m) =>
    chart({ 'templates/a.yaml': times(n, (at) => `{{ .Files.Glob "**a*[a-c]${at}x" }}`).join(''), ...configs(m, 100) }),
  'files that each ask for the next': (n) =>
    chart({
      'templates/a.yaml': '{{ tpl (.Files.Get "0") . }}',
      ...many(n, (at) => [at, `{{ .Files.Get "${at + 1}" }}`]),
    }),
  'many large templates': (n, m) =>
    chart(
      many(Math.min(n, 40), (at) => [
        `templates/${at}.yaml`,
        `${at}${'{{ $a := list 1 2 }}{{ .Files.Get $a }}'.repeat(m * 5)}`,
      ]),
    ),
  'names that double': (n) =>
    chart({
      'templates/a.yaml': `{{ $a := "a" }}${'{{ $a = print $a (default $a "b") }}{{ .Files.Get $a }}'.repeat(n * 4)}`,
    }),
  'many dependencies': (n, m) => ({
    ...chart({
      'Chart.yaml': `dependencies: ${listed(n, (at) => `{name: d${at}, condition: d${at}.on, repository: file://../lib}`)}`,
      'values.yaml': 'a: 1',
    }),
    ...many(m, (at) => [`apps/lib/${at ? `templates/${at}` : 'Chart.yaml'}`, `a: ${at}`]),
  }),
  'many charts in a kustomization': (n, m) =>
    own({
      'kustomization.yaml': `helmCharts: ${listed(Math.min(n, 100), (at) => `{name: c${at}}`)}`,
      ...many(Math.min(n, 100) * 3, (at) => [
        `charts/c${Math.floor(at / 3)}/${['Chart.yaml', 'a', 'templates/a'][at % 3]}`,
        at % 3 < 2 ? '' : `${at}${'{{.Files.a}}'.repeat(m * 10)}`,
      ]),
    }),
  'many value files': (n, m) => ({
    ...chart({ 'templates/a': '{{ tpl }}', ...configs(m, 5) }),
    ...override({ helm: { valueFiles: times(n * 5, (at) => (at % 2 ? `**/*${at}.yaml` : `${at}.yaml`)) } }),
  }),
  'many patterns in include': (n, m) => ({
    ...own(configs(m, 100)),
    ...override({
      directory: { recurse: true, include: `{${times(n, (at) => `*a*${at}x`)}}`, exclude: '{a,b}'.repeat(n) },
    }),
  }),
  'globs of components': (n, m) => ({
    ...own({ 'kustomization.yaml': '', ...many(2 + (m % 50), (at) => [at, link('.')]) }),
    ...override({ kustomize: { components: ['*/'.repeat(5 + (n % 30))] } }),
  }),
  'slashes in a glob of components': (n) => ({
    ...own({ 'kustomization.yaml': '' }),
    ...override({ kustomize: { components: [`*${'/'.repeat(n * 100)}a`] } }),
  }),
  'a name that goes up and up': (n) => PLACES["plugin's base"](`a${'../'.repeat(n * 50)}a`),
  'a glob of value files at many depths': (n) => PLACES['glob of value files']('**/'.repeat(n * 10)),
  'unclosed variables': (n) => PLACES['value file'](['$', '{$'.repeat(n * 100), 'a/'.repeat(n)].join('')),
  'unclosed comments in Jsonnet': (n) => own({ 'a.jsonnet': '/* '.repeat(n * 80) }),
  'many imports and libraries': (n, m) => ({
    ...own({ 'a.jsonnet': times(n, (at) => `import "${at}"`).join() }),
    ...override({ directory: { jsonnet: { libs: times(m, (at) => `lib/${at}`) } } }),
  }),
  'a wide directory': (n, m) => ({
    ...own(many(n * 10, (at) => [`${at % m}/${at}.yaml`, ''])),
    ...override({ directory: { recurse: true } }),
  }),
};

export function costlyRepository(name: string, n: number, m: number) {
  const files = Object.entries(COSTLY[name](n, m)).map(([path, file]) => [path.replace('cart/../', ''), file]);
  return { files: Object.fromEntries(files), source: {} };
}
