import { directories, files, go, list, matrix, merge, named, plain } from '../cluster/argocd/expansion/case.js';
import type { SetCase } from './set-case.js';

const times = <Item>(length: number, item: (at: number) => Item): Item[] => Array.from({ length }, (_, at) => item(at));
const keyed = (size: number, value: unknown = 'v') => Object.fromEntries(times(size, (at) => [`k${at}`, value]));
const listOf = (elements: unknown[]) => ({ list: { elements } });
const numbered = (key: string, size: number) => listOf(times(size, (at) => ({ [key]: `${at}` })));
const nested = (depth: number, inner: unknown) => times(depth, () => 0).reduce((value) => ({ a: value }), inner);
const tree = (size: number, path: (at: number) => string, text = '') =>
  Object.fromEntries(times(size, (at) => [path(at), text]));

const showing = (text: string, parameters = {}): SetCase => ({
  spec: go([list({ name: 'a', ...parameters })], { shows: [text] }),
});
const inFile = (text: string): SetCase => ({ spec: go([files(['*'])]), texts: { 'a.yaml': text } });
const manyApplications = (size: number, parts: object, style = go): SetCase => ({
  spec: style([matrix(numbered('a', Math.ceil(size / 100)), numbered('b', 100))], {
    name: style === go ? '{{ .a }}-{{ .b }}' : '{{a}}-{{b}}',
    ...parts,
  }),
});

/** Runs `body` again and again, with `$t` as 1,000 characters, `$l` as a list and `$m` as a map of 200 entries. */
const loop =
  (body: string, unit = 'aB c-1/é.,') =>
  (size: number): SetCase =>
    showing(`{{ $t := .t }}{{ $l := .l }}{{ $m := .m }}{{ range $i := ${size} }}{{ $_ := ${body} }}{{ end }}`, {
      t: unit.repeat(1000 / unit.length),
      l: times(200, (at) => `${(at * 7919) % 200}`),
      m: keyed(200),
    });

/** Calls a function once, on a text of that many units. */
const long =
  (call: string, unit: string, end = '') =>
  (size: number): SetCase =>
    showing(`{{ $_ := ${call} .t }}`, { t: unit.repeat(size) + end });

const aliasTower = (size: number): string =>
  times(Math.ceil(Math.log2(size + 1)), (at) => `a${at + 1}: &a${at + 1} [${`*a${at},`.repeat(9)}]\n`).reduce(
    (text, line) => text + line,
    'a0: &a0 x\n',
  );

const TEXT_CALLS = `trim,trimAll "a",upper,title,untitle,swapcase,camelcase,snakecase,quote,toJson,toYaml,sha256sum,b64enc,clean,dir,base,normalize,slugify,indent 2,trunc 3,splitList "",split "",replace "" "-",regexQuoteMeta,printf "%s",fromYaml,fromJson,atoi,int`;
const YAML_UNITS = [
  '- a\n',
  'a: b\n',
  '[',
  '[a,',
  '{a: ',
  '- ',
  ' ',
  '\n',
  '#\n',
  '? ',
  '"\\/',
  'a ',
  '1',
  '0',
  '&a ',
  '\t',
];

/** Sets whose cost grows with a size, by the name of their shape. */
export const COSTLY_SETS: Record<string, (size: number) => SetCase> = {
  'a path that goes up and up': long('clean', '../', 'a'),
  'aliases in a file': (size) => inFile(aliasTower(size)),
  'aliases in elementsYaml': (size) => ({
    spec: go([{ list: { elementsYaml: `- ${aliasTower(size).replaceAll('\n', '\n  ')}` } }]),
  }),
  'aliases in templatePatch': (size) => manyApplications(size, { templatePatch: aliasTower(size) }),
  'aliases in fromYaml': (size) => showing('{{ fromYaml .t | len }}', { t: aliasTower(size) }),
  'aliases as keys': (size) => inFile(`${aliasTower(size)}*a1 : b\n`),
  'merge keys in a file': (size) => inFile(`a: &a ${JSON.stringify(keyed(200))}\nb:\n${'- <<: *a\n'.repeat(size)}`),
  'keys in a file': (size) => inFile(times(size, (at) => `k${at}: v\n`).join('')),
  'nested brackets in a file': (size) => inFile(`a: ${'['.repeat(90)}${'a,'.repeat(size)}${']'.repeat(90)}`),
  'nested brackets around a long text': (size) => inFile(`a: ${'['.repeat(90)}${'a '.repeat(size)}${']'.repeat(90)}`),
  'a block at the end of a file': (size) => inFile(`a:\n${'- '.repeat(50)}|\n${' '.repeat(100)}${'a'.repeat(size)}`),
  ...Object.fromEntries(
    YAML_UNITS.map((unit) => [`a file of ${JSON.stringify(unit)}`, (size: number) => inFile(`${unit.repeat(size)}x`)]),
  ),
  'many files': (size) => ({
    spec: go([files(['*'])], { name: '{{ .path.basename }}' }),
    texts: tree(size, (at) => `apps/${at}/config.yaml`, 'a: b'),
  }),
  'many bad files': (size) => ({
    spec: go([matrix(numbered('a', 20), files(['{{ .a }}*'])), ...times(size, (at) => files([`${at}`]))]),
    texts: tree(size, (at) => `${at}`, '!tag a'),
  }),
  'many symlinks': (size) => ({
    spec: go([files(['l*'])], { name: '{{ .path.filename }}' }),
    texts: { ...tree(size, (at) => `l${at}`, `${'d/../'.repeat(800)}d/a`), 'd/a': '' },
    kinds: Object.fromEntries(times(size, (at) => [`l${at}`, 'symlink'])),
  }),
  'deep directories': (size) => ({
    spec: go([directories(['x'])]),
    texts: tree(Math.ceil(size / 10), (at) => `${at}/${'d/'.repeat(95)}a`),
  }),
  'many globs for files': (size) => ({
    spec: go([files(times(size, (at) => `*/*${at}x`))]),
    texts: tree(2000, (at) => `apps/${at}/config.yaml`),
  }),
  'many globs for directories': (size) => ({
    spec: go([directories(times(size, (at) => `*/*${at}x`))]),
    texts: tree(2000, (at) => `apps/${at}/config.yaml`),
  }),
  'a slow glob for files': (size) => ({
    spec: go([files([`*${'[ab]'.repeat(100)}b`])]),
    texts: tree(size, (at) => `${'a'.repeat(240)}${at}`),
  }),
  'a slow glob for directories': (size) => ({
    spec: go([directories([`*${'[éa]'.repeat(60)}b`])]),
    texts: tree(size, (at) => `${'é'.repeat(120)}${at}/a`),
  }),
  'a glob for each result': (size) => ({
    spec: go([matrix(numbered('a', size), files(['*{{ .a }}x']))]),
    texts: tree(2000, (at) => `apps/${at}/config.yaml`),
  }),
  'a revision for each result': (size) => ({
    spec: go([matrix(numbered('a', 100), directories(['x'], { revision: '{{ .a }}' }))]),
    texts: tree(size, (at) => `apps/${(at * 7919) % size}/config.yaml`),
  }),

  Applications: (size) => manyApplications(size, {}),
  'ordinary Applications': (size) => ({
    spec: go([files(['sites/*/config.yaml'])], {
      name: '{{ .path.basename | kebabcase }}',
      metadata: { labels: { team: '{{ .team }}', region: '{{ .region | lower }}' } },
      app: {
        source: { path: '{{ .path.path }}', helm: { values: '{{ merge .values .defaults | toYaml }}' } },
        destination: { namespace: '{{ .team }}' },
        syncPolicy: { syncOptions: ['CreateNamespace=true'] },
      },
      templatePatch: '{{ if .auto }}\nspec:\n  syncPolicy:\n    automated: {prune: true}\n{{ end }}',
    }),
    texts: tree(
      size,
      (at) => `sites/site${at}/config.yaml`,
      'team: shop\nregion: EU\nauto: true\nvalues: {size: 2, tls: {enabled: true}}\ndefaults: {size: 1, tier: web}\n',
    ),
  }),
  'plain Applications': (size) => manyApplications(size, { shows: ['{{a}}'.repeat(200)] }, plain),
  'empty tags': (size) => manyApplications(size, { shows: ['{{}}'.repeat(2000)] }, plain),
  'patched Applications': (size) => manyApplications(size, { templatePatch: 'spec: {source: {path: "{{ .a }}"}}' }),
  'Applications that are left out': (size) => manyApplications(size, { shows: [`${'\n'.repeat(999)}{{ now }}`] }),
  'a template that cannot be parsed': (size) => manyApplications(size, { shows: [`${'{{.a}}'.repeat(999)}{{0x1}}`] }),
  'many labels': (size) => manyApplications(size, { metadata: { labels: keyed(200, '{{ .a }}') } }),
  'many sources': (size) => manyApplications(size, { app: { sources: times(200, () => ({ helm: {} })) } }),
  'deep values': (size) =>
    manyApplications(size, { app: { source: { helm: { valuesObject: nested(90, '{{ .a }}') } } } }),
  'many generators': (size) => ({
    spec: go(
      times(size, () => list({})),
      { metadata: { labels: keyed(200) } },
    ),
  }),
  'many generators that need a cluster': (size) => ({ spec: go(times(size, () => ({ clusters: {} }))) }),
  'a matrix of nothing': (size) => ({ spec: go([matrix(numbered('a', size), matrix(numbered('b', 500), list()))]) }),
  'a matrix of large maps': (size) => ({
    spec: go([matrix(list({ m: keyed(2000) }), listOf(times(size, (at) => ({ m: { at } }))))]),
  }),
  'a matrix with a large second result': (size) => ({ spec: go([matrix(numbered('a', size), list(keyed(2000)))]) }),
  selectors: (size) => ({
    spec: go([{ ...matrix(list({ m: keyed(500) }), numbered('a', size)), selector: { matchLabels: { a: 'x' } } }]),
  }),
  'a merge over a matrix': (size) => {
    const overrides = listOf(times(size, (at) => ({ a: `${at}`, m: { [`own${at}`]: 1 } })));
    return {
      spec: go([merge(['a'], matrix(list({ m: keyed(9) }), numbered('a', size)), overrides)], { name: '{{ .a }}' }),
    };
  },
  'a merge of many generators': (size) => ({
    spec: go([merge(['name'], named('a'), ...times(size, () => list({ name: 'a', m: keyed(5) })))]),
  }),
  'edits in any order': (size) => ({
    spec: go([merge(['a'], numbered('a', size), list())], {
      shows: times(50, (at) => `{{ set . "k${at}" 1 | empty }}`),
    }),
  }),
  'a deep set': (size) => showing('', { deep: nested(Math.min(size, 2000), 1) }),

  brackets: (size) => showing(`{{ ${'('.repeat(size)}1${')'.repeat(size)} }}`),
  blocks: (size) => showing(`${'{{ if 1 }}'.repeat(size)}${'{{ end }}'.repeat(size)}`),
  'else if': (size) => showing(`{{ if 0 }}${'{{ else if 0 }}'.repeat(size)}{{ end }}`),
  actions: (size) => showing('{{1}}'.repeat(size)),
  arguments: (size) => showing(`{{ list ${'1 '.repeat(size)}| len }}`),
  pipes: (size) => showing(`{{ 1 ${'|not'.repeat(size)} }}`),
  fields: (size) => showing(`{{ ${'.a'.repeat(size)} }}`),
  'a long name': (size) => showing(`{{ range 9999 }}{{ $.${'é'.repeat(size)} }}{{ end }}`),
  'a long key': (size) => showing('{{ range 99999 }}{{ $_ := hasKey $ $.t }}{{ end }}', { t: 'a'.repeat(size) }),
  'long keys': (size) =>
    showing(
      `{{ $m := dict }}{{ range ${size} }}{{ $_ := set $m (print $.t (add 1000000 .)) 1 }}{{ end }}{{ range 999 }}{{ range $m }}{{ end }}{{ end }}`,
      {
        t: 'a'.repeat(20_000),
      },
    ),
  variables: (size) => showing(`${times(250, (at) => `{{$v${at}:=1}}`).join('')}${'{{$v0=$}}'.repeat(size)}`),
  'an empty loop': (size) => showing(`{{ range ${size} }}{{ range 1000 }}{{ end }}{{ end }}`),
  'a map that grows': (size) => showing(`{{ $m := dict }}{{ range ${size} }}{{ $_ := set $m (print .) 1 }}{{ end }}`),
  'a map that deepens': (size) =>
    showing(`{{ $m := dict }}{{ range ${size} }}{{ $m = set (dict) "a" $m }}{{ end }}{{ merge $m $m | len }}{{ $m }}`),
  'a map that holds itself': (size) => ({
    spec: go([{ ...matrix(numbered('a', size), list({ b: '{{ set . "c" . | empty }}' })), selector: {} }]),
  }),
  ...Object.fromEntries(
    [
      ...TEXT_CALLS.split(',').map((call) => `${call} $t`),
      ...['uniq', 'sortAlpha', 'toYaml', 'toPrettyJson', 'print', 'join ""', 'quote'].map((call) => `${call} $l`),
      ...['deepCopy', 'toYaml', 'toJson', 'print', 'merge (dict)', 'mergeOverwrite $m'].map((call) => `${call} $m`),
      'set $m "a" $i',
      'omit $m "a"',
      'until 200',
      'add 1 (mul $i 2)',
      'eq $t $t',
      'not 1',
      'sha1sum ""',
      'fromYaml ""',
      'fromJson "["',
      'toYaml "a"',
      'printf "%d" 1',
      'camelcase "a"',
      'snakecase "a"',
      'regexMatch "a" "a"',
      'regexMatch (print $i) "a"',
      'regexMatch (print $i "(") "a"',
      'regexMatch (print $i "(?i)[\\\\pL\\\\pN]") "a"',
      'regexMatch (print $i "(?i)[B-\\\\x{1e942}]") "a"',
      'regexMatch (print "^" $i "\\\\pL{400}$") "a"',
      'regexMatch (print $i "(?:abcdefghij|k){1000}") "a"',
      'regexMatch "[^x]{90}x" $t',
      'regexReplaceAll "" "abcdefghij" "$0"',
      'regexReplaceAll "(.)(.)(.)(.)(.)(.)(.)(.)" $t "$1"',
      'regexSplit "(.*)*x|a" $t -1',
      '(semver "1.2.3").IncPatch.Major',
      'semverCompare "1" "1"',
      'semverCompare (repeat 500 "1") "1"',
      'semverCompare (print (repeat 250 " ") (repeat 125 "1 ")) "1"',
      'semverCompare (print "1-" (repeat 250 "1.") "1") "1"',
    ].map((body) => [`a loop of ${body}`, loop(body)]),
  ),
  'a loop of nospace': loop('nospace $t', 'a '),
  'a loop of lower': loop('lower $t', 'É'),
  'a loop of escapes': loop('toJson $t', '<'),
  ...Object.fromEntries(
    TEXT_CALLS.split(',').flatMap((call) =>
      ['a', 'A', '0', ' ', '-', 'a/../', 'a\n'].map((unit) => [
        `${call} of many ${JSON.stringify(unit)}`,
        long(call, unit, 'x'),
      ]),
    ),
  ),
  'a long pattern': (size) => showing('{{ regexMatch .t "a" }}', { t: `(?:${'ab'.repeat(size)}){1000}` }),
  'a pattern with many groups': (size) =>
    showing(`{{ regexReplaceAll "${'(a?)'.repeat(250)}b" .t "$1" | len }}`, { t: `${'a'.repeat(size)}b` }),
  'a pattern with many states': (size) =>
    showing('{{ regexMatch "[01]*1[01]{20}[^01]" .t }}', { t: times(size, (at) => (at * at).toString(2)).join('') }),
  'a long text for a pattern': long('regexFind "(a|b)*c|a$"', 'a'),
  'many matches': (size) => showing('{{ regexReplaceAll "[^a-z]+" .t "-" | len }}', { t: 'word '.repeat(size) }),
  'a search for a long text': (size) =>
    showing('{{ contains (print .t "b" .t) (repeat 4 .t) }}', { t: 'a'.repeat(size) }),
};
