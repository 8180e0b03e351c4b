import { describe, expect, test } from 'vitest';
import { expandSet } from '../../lib/analysis/expansion/expand.js';
import { LimitError, UnavailableError } from '../../lib/common/errors.js';
import type { FileKind } from '../../lib/watch/inputs/file-tree.js';
import { directories, files, go, list, matrix, merge, named, plain } from '../cluster/argocd/expansion/case.js';
import { COSTLY_SETS } from '../fuzz/costly-sets.js';
import { expandCase, setOf } from '../fuzz/set-case.js';

// What the controller does is in test/cluster/argocd/expansion.ts. Here is what pathgate does on its own account.

const expand = (spec: object, texts?: Record<string, string>, kinds?: Record<string, FileKind>) =>
  expandCase({ spec, texts, kinds });

const showing = (text: string) => go([list({ name: 'a', map: { a: 1 }, size: 1 })], { shows: [text] });
const gap = (why: string, cause: string) => ({ why, cause: expect.stringContaining(cause) });
const only = (why: string, cause: string) => ({ applications: [], notExpanded: [gap(why, cause)] });
const numbered = (key: string, length: number) => ({
  list: { elements: Array.from({ length }, (_, at) => ({ [key]: `${at}` })) },
});

describe('what is not expanded is named', () => {
  test.each(['clusters', 'clusterDecisionResource', 'scmProvider', 'pullRequest', 'plugin'])(
    'the generator %s, while its sibling is expanded',
    async (kind) => {
      const nested = matrix(named('b'), merge(['name'], named('c'), { [kind]: {} }));
      expect(await expand(plain([{ [kind]: {} }, named('a'), nested], { name: '{{name}}' }))).toMatchObject({
        applications: [{ metadata: { name: 'set-a' } }],
        notExpanded: [gap('outside', `"${kind}"`)],
      });
    },
  );

  test.each([
    ['{{ now }}', 'the function "now"'],
    ['{{ define "a" }}{{ end }}', 'the action "define"'],
    ['{{ printf "%.2f" .size }}', '"printf"'],
    ['{{ printf "%d" .size }}', '"printf" for a float64'],
    ['{{ 0x10 }}', 'a number in this form'],
    ['{{ regexMatch "\\\\p{Emoji}" .name }}', 'this Unicode class'],
    ['{{ regexMatch "(?P<a>a)(?P<a>b)" .name }}', 'this regular expression'],
    ['{{ semver "1" | deepCopy }}', '"deepCopy" of a version'],
    ['{{ kebabcase "日本" }}', 'in this script'],
    ['{{ keys .map | first }}', '"keys" without "sortAlpha"'],
    ['{{ merge (dict "a" .map "b" .map) (dict "a" (dict) "b" (dict)) }}', 'by two paths'],
    ['{{ trunc 1 "é" }}', 'a cut through a character'],
  ])('the template %s', async (text, cause) => {
    expect(await expand(showing(text))).toEqual(only('unsupported', cause));
  });

  test.each([
    ['a: !vault x', 'unknown tag'],
    ['\ufffd\ufffda\0:\0', 'not in UTF-8'],
    ['a: {url: http://x?y}', 'in brackets'],
    ['1e6: a', 'number as a key'],
  ])('the parameter file %j', async (text, cause) => {
    expect(await expand(go([files(['*'])]), { 'a.yaml': text })).toEqual(only('unsupported', cause));
  });

  test.each([
    ['the generator "oci"', go([{ oci: {} }])],
    ['"repoUrl" for "repoURL"', go([{ git: { repoUrl: 'a' } }])],
    ['pathspec magic', go([files([':(glob)*'])])],
    ['the directive "$patch"', go([named('a')], { templatePatch: 'spec: {source: {$patch: replace}}' })],
    ['two keys', plain([named('a')], { metadata: { labels: { a: '1', '{{name}}': '2' } } })],
  ])('%s', async (cause, spec) => {
    expect(await expand(spec)).toEqual(only('unsupported', cause));
  });

  const sharing = (...overrides: object[]) =>
    merge(
      ['name'],
      matrix(list({ m: { a: 1 } }), named('0', '1', '2')),
      list(...overrides.map((override, at) => ({ name: `${at}`, ...override }))),
    );

  test.each([
    ...[
      '.m.a',
      '.m',
      'toYaml .m',
      'index .m "a"',
      'dig "m" "a" 0 . | empty',
      'get .m "a" | empty',
      'pluck "a" .m | len',
      'merge (dict) .m | len',
    ].map((read) => [
      'a value in a shared map',
      go([sharing({ m: { a: 2 } }, { m: { a: 3 } }, { m: { a: 2 } })], { shows: [`{{ ${read} }}`] }),
    ]),
    [
      'a value in a shared map',
      go([sharing({ m: { a: 2 } }, { m: { a: 1 } })], { shows: ['{{ range .m }}{{ if . }}{{ end }}{{ end }}'] }),
    ],
    [
      'a value in a shared map',
      go([{ ...sharing({ m: { a: 2 } }, { m: { a: 1 } }), selector: { matchLabels: { 'm.a': '1' } } }]),
    ],
    ['overrides', go([sharing({ m: { b: null } }, { m: { b: { c: 1 } } }, { m: { b: null } })])],
    ['the Applications of', go([sharing()], { name: '{{ .name }}', shows: ['{{ merge .m (dict "b" .name) }}'] })],
    ['template.metadata.annotations', go([list({ m: {} })], { shows: ['{{ .m }}', '{{ set .m "a" 1 }}'] })],
    [
      'in templatePatch',
      go([named('a')], { shows: ['{{ $_ := set . "a" 1 }}', '{{ $_ := set . "a" 2 }}'], templatePatch: '# {{ .a }}' }),
    ],
  ])("edits whose end depends on the controller's random order: %s (%#)", async (cause, spec) => {
    const expansion = await expand(spec);
    expect(expansion).toEqual(only('unsupported', cause));
    expect(expansion.notExpanded[0].cause).toContain('random order');
  });

  test('only the Applications that meet an unsupported form are left out, and it is named once', async () => {
    const spec = go([named('a', 'b', 'c')], {
      name: '{{ .name }}',
      shows: ['{{ if ne .name "b" }}{{ now }}{{ end }}'],
    });
    expect(await expand(spec)).toMatchObject({
      applications: [{ metadata: { name: 'set-b' } }],
      notExpanded: [gap('unsupported', '"now"')],
    });
  });

  test('a repository or a submodule that is not at hand', async () => {
    const absent = await expandSet(setOf(go([files(['*'])])), async () => ({ absent: 'it is on another host' }));
    expect(absent).toEqual(only('no files', 'it is on another host'));
    const within = (pattern: string) => expand(go([directories([pattern])]), { 'a/b': '' }, { 'a/b': 'submodule' });
    expect(await within('a/*/*')).toEqual(only('no files', 'the submodule "a/b"'));
    expect(await within('a/*')).toMatchObject({ applications: [{ kind: 'Application' }], notExpanded: [] });
  });
});

describe('bad input', () => {
  test.each([null, 'text', [], {}, { spec: [] }, { spec: { generators: 1, template: {} } }])('%j', async (set) => {
    expect(await expandSet(set, async () => ({ absent: '' }))).toEqual(only('invalid', 'spec'));
  });

  test('an unknown option', async () => {
    expect(await expand(go([named('a')], { goTemplateOptions: ['strict'] }))).toEqual(
      only('invalid', 'spec.goTemplateOptions[0]'),
    );
  });

  test('a key named __proto__ stays a key', async () => {
    const templatePatch = 'spec: {source: {helm: {valuesObject: {{ pick . "__proto__" | toJson }} }}}';
    const spec = go([matrix(files(['*']), files(['*']))], { templatePatch });
    const { applications } = await expand(spec, { a: '{"__proto__": {"polluted": true}}' });
    expect(JSON.stringify(applications)).toContain('"valuesObject":{"__proto__":{"polluted":true}}');
    expect({}).not.toHaveProperty('polluted');
  });

  test('a failed read passes through, and a limit does not', async () => {
    const failing = (error: Error) =>
      expandSet(setOf(go([files(['*'])])), async () => ({
        files: new Map([['a', 'file']]),
        read: () => Promise.reject(error),
      }));
    await expect(failing(new UnavailableError('away'))).rejects.toThrow(UnavailableError);
    expect(await failing(new LimitError('too large'))).toEqual(only('unsupported', 'too large'));
  });
});

test.for([
  ['"a*" "baac😀" "-"', '-b-c-😀-'],
  ['"^|$" "ab" "-"', '-ab-'],
  ['"^a" "aaa" "-"', '-aa'],
  ['"\\\\b" "ab cd" "|"', '|ab| |cd|'],
  ['"(a)(x)?" "a" "$1|$1x|$2|$3|$01|$$|$|$0"', 'a|||||$|$|a'],
  ['"(?i)(?P<tier>PROD)-\\\\pL" "prod-é" "$tier$constructor"', 'prod'],
])('regexReplaceAll %s follows Go', async ([given, t0]) => {
  const { applications } = await expand(showing(`{{ regexReplaceAll ${given} }}`));
  expect(applications).toMatchObject([{ metadata: { annotations: { t0 } } }]);
});

describe('a cause says where the fault is, and quotes nothing', () => {
  const SECRET = 'hunter2';
  const URL = `https://me:${SECRET}@github.com/acme/fleet.git`;
  const inValues = (text: string, style = go) =>
    style([list({ secret: SECRET })], { app: { source: { helm: { values: `password: ${SECRET}\nb: ${text}` } } } });

  async function causeOf(spec: object, texts?: Record<string, string>, kinds?: Record<string, FileKind>) {
    const { notExpanded } = await expand(spec, texts, kinds);
    expect(notExpanded).toHaveLength(1);
    expect(notExpanded[0].cause).not.toMatch(new RegExp(`${SECRET}|7777`, 'i'));
    return notExpanded[0].cause;
  }

  test.for([
    [`{{ ${SECRET} }}`, 7],
    [`{{ $${SECRET} }}`, 7],
    [`{{ 1 "a""${SECRET}" }}`, 12],
    [`{{ "${SECRET}`, 7],
    [`{{ "${SECRET}"`, 4],
    [`{{ '${SECRET}' }}`, 7],
    [`{{ 1${SECRET} }}`, 7],
    [`{{ "\\${SECRET}" }}`, 7],
    [`{{ if "${SECRET}" }}{{ .a }}`, 4],
    [`{{ define "${SECRET}" }}`, 4],
    ['{{ .secret.a }}', 7],
    ['{{ .secret | fail }}', 17],
    ['{{ print (semver .secret) }}', 14],
    ['{{ semverCompare .secret "1" }}', 7],
    ['{{ (semver "1").SetMetadata (print .secret "!") }}', 7],
    ['{{ regexFind (print "(" .secret) "" }}', 7],
    ['{{ regexFind (print "\\\\p{" .secret "}") "" }}', 7],
    ['{{ printf (print "%" .secret) 1 }}', 7],
    ['{{ int (print 1 .secret) }}', 7],
    ['{{ index (list) 7777 }}', 7],
    ['{{ substr 7777 1 .secret }}', 7],
    ['{{ fromJson "7777e20" | toYaml }}', 28],
    ['{{ fromYaml (print "a: *" .secret) }}', 7],
    ['{{ fromYamlArray .secret }}', 7],
  ] as const)('the template %s', async ([text, column]) => {
    expect(await causeOf(inValues(text))).toContain(`at line 2, column ${column}, in template.spec.source.helm.values`);
  });

  test.for([
    `a: *${SECRET}`,
    `a: !${SECRET} b`,
    `a: !${SECRET}!b c`,
    `a: !${SECRET}{ b`,
    `a: !${SECRET}%ff b`,
    `a: !!str [${SECRET}]`,
    `a: &${SECRET}. b`,
    `a: "${SECRET}`,
    `a: ${SECRET}: b`,
    `%TAG !${SECRET}! a\n%TAG !${SECRET}! a\n---\na: b`,
    `%TAG !a! ${SECRET}%ff\n---\na: b`,
    `{"a": ${SECRET}`,
    SECRET,
  ])('the YAML %j', async (text) => {
    expect(await causeOf(go([files(['*'])]), { 'a.yaml': text })).toContain(
      'in the file "a.yaml", in spec.generators[0].git',
    );
    expect(await causeOf(go([{ list: { elementsYaml: text } }]))).toContain(
      'in elementsYaml, in spec.generators[0].list',
    );
    expect(await causeOf(go([named('a')], { templatePatch: text }))).toContain('in the rendered templatePatch');
  });

  const withSecret = (parts: object) => go([list({ secret: `${SECRET}!`, url: URL })], parts);
  const selecting = (requirement: object) => go([{ ...named('a'), selector: { matchExpressions: [requirement] } }]);

  test.for([
    ['line 2, column 14, in template.spec.source.helm.values', inValues(`{{secret}}{{${SECRET}`, plain)],
    ['there is no key "size"', { ...inValues('{{ .size }}'), goTemplateOptions: ['missingkey=error'] }],
    ['line 1, column 13, in templatePatch', withSecret({ templatePatch: `${SECRET}: {{ fail .url }}` })],
    ['a value in patch.metadata.labels', withSecret({ templatePatch: 'metadata: {labels: { {{ .secret }}: 1 } }' })],
    ['"$deleteFromPrimitiveList"', withSecret({ templatePatch: `$deleteFromPrimitiveList/${SECRET}: []` })],
    [
      'valuesObject.db["a.b"][0]',
      withSecret({ app: { source: { helm: { valuesObject: { db: { 'a.b': ['{{ fail .url }}'] } } } } } }),
    ],
    ['a key of template.metadata.labels', withSecret({ metadata: { labels: { [`${SECRET}{{`]: 'a' } } })],
    ['two keys', withSecret({ metadata: { labels: { '{{ .secret }}': 'a', '{{.secret}}': 'b' } } })],
    ['a value for the label "a"', withSecret({ metadata: { labels: { a: '{{ .secret }}' } } })],
    ['a key in metadata.labels', withSecret({ metadata: { labels: { '{{ .secret }}': 'a' } } })],
    ['a key in metadata.annotations', withSecret({ metadata: { annotations: { '{{ .secret }}': 'a' } } })],
    ['has a name that', withSecret({ name: '{{ .url }}' })],
    ['"set-Web_Shop" has a name that', withSecret({ name: 'Web_Shop' })],
    ['spec.goTemplateOptions[0]', withSecret({ goTemplateOptions: [SECRET] })],
    ['spec.template.spec.source.path', withSecret({ app: { source: { path: [SECRET] } } })],
    ['spec.generators[0].merge', go([merge(['name'], named(SECRET, SECRET), named('a'))])],
    ['"name", in spec.generators[0].matrix', plain([matrix(named(SECRET), named(`${SECRET}a`))])],
    [
      'spec.generators[0].matrix.generators[1].git.repoURL',
      go([matrix(named('a'), files(['*'], { repoURL: `${URL}{{` }))]),
    ],
    ['values.a, in spec.generators[0].git', go([directories(['d'], { values: { a: `${SECRET}{{` } })])],
    ['outside the repository', go([files([`/${SECRET}`], { repoURL: URL })])],
    ['pathspec magic', go([files([`:${SECRET}`])])],
    ['the submodule "d/sub"', go([directories([`d/sub/${SECRET}`])])],
    ['the symlink "link"', go([files(['link'])])],
    ["a selector's operator", selecting({ key: 'a', operator: SECRET, values: [SECRET] })],
    ["a selector's key", selecting({ key: URL, operator: 'Exists' })],
  ] as const)('%s', async ([place, spec]) => {
    const cause = await causeOf(spec, { 'd/sub': '', link: `/${SECRET}` }, { 'd/sub': 'submodule', link: 'symlink' });
    expect(cause).toContain(place);
  });
});

describe('limits', () => {
  test.for([
    ['aliases in a file', 1000, 'aliases expand past the limit'],
    ['aliases in elementsYaml', 1000, 'aliases expand past the limit'],
    ['aliases in templatePatch', 100, 'aliases expand past the limit'],
    ['aliases in fromYaml', 1000, 'aliases expand past the limit'],
    ['a long pattern', 500, 'steps'],
    ['a slow glob for directories', 10_000, 'steps'],
    ['many symlinks', 1000, 'steps'],
    ['a revision for each result', 10_000, 'steps'],
    ['a matrix of large maps', 5000, 'steps'],
    ['a map that deepens', 10_000, 'levels'],
    ['a map that holds itself', 1, 'levels'],
    ['long keys', 1, 'a key of over'],
  ] as const)('%s', async ([shape, size, cause]) => {
    expect(await expandCase(COSTLY_SETS[shape](size))).toEqual(only('unsupported', cause));
  });

  test('a map can grow to 50,000 keys, since adding one does not cost more as it does', async () => {
    expect((await expandCase(COSTLY_SETS['a map that grows'](50_000))).notExpanded).toEqual([]);
  });

  test.each([
    ['20,000 results', plain([{ list: { elements: Array(20_001).fill({}) } }])],
    ['100 repositories', plain([matrix(numbered('a', 101), files(['*'], { revision: '{{a}}' }))])],
    ['in one pattern', plain([files(['*a'.repeat(600)])])],
    ['in one template', showing('{{ repeat 999999999999 "a" }}')],
    ['in one template', showing('{{ $a := "a" }}{{ range 99 }}{{ $a = print $a $a }}{{ end }}')],
    ['in one template', showing('{{ $a := list }}{{ range 99 }}{{ $a = list $a $a }}{{ end }}')],
    ['levels', showing(`{{ ${'('.repeat(5000)} }}`)],
    ['levels', showing('{{ if 1 }}'.repeat(5000))],
    ['levels', showing('{{ $a := dict }}{{ set $a "a" $a }}')],
    ['nested over the limit', go([{ list: { elementsYaml: '['.repeat(5000) } }])],
    ['levels', go([{ list: { elementsYaml: '- &a {a: *a}' } }])],
    ['steps', showing('{{ $a := repeat 500000 "a" }}{{ range 9999 }}{{ $_ := len $a }}{{ end }}')],
    ['steps', showing('{{ regexMatch "(a?){900}b" (repeat 500000 "a") }}')],
    ['steps', showing('{{ regexReplaceAll "(a|b)*c|a" (repeat 500000 "a") "" }}')],
  ])('%s (%#)', async (cause, spec) => {
    expect(await expand(spec)).toEqual(only('unsupported', cause));
  });

  test('a pattern that would make JavaScript backtrack for ever is answered', async () => {
    const spec = showing(`{{ regexMatch "^(a+)+$" "${'a'.repeat(200)}b" }}`);
    expect((await expand(spec)).applications).toMatchObject([{ metadata: { annotations: { t0: 'false' } } }]);
  });

  test('10,000 Applications are within them', async () => {
    const spec = go([matrix(numbered('a', 100), numbered('b', 100))], {
      name: '{{ regexReplaceAll "[^a-z0-9]+" .a "-" }}-{{ .b | lower }}',
    });
    const { applications, notExpanded } = await expand(spec);
    expect([applications.length, notExpanded]).toEqual([10_000, []]);
  });
});
