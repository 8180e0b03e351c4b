import { describe, expect, test } from 'vitest';
import { expandSet } from '../../lib/check/expansion/expand.js';
import { LimitError, UnavailableError } from '../../lib/common/errors.js';
import type { FileKind } from '../../lib/watch/inputs/snapshot.js';
import { directories, files, go, list, matrix, merge, named, plain } from '../cluster/argocd/expansion/case.js';

// What the controller does is in test/cluster/expansion.test.ts. Here is what pathgate does on its own account.

const setOf = (spec: object) => ({
  metadata: { name: 'set', namespace: 'argocd' },
  spec: JSON.parse(JSON.stringify(spec).replaceAll('$set', 'set')),
});

function expand(spec: object, texts: Record<string, string> = {}, kinds: Record<string, FileKind> = {}) {
  const listed = new Map(Object.keys(texts).map((path) => [path, kinds[path] ?? 'file']));
  return expandSet(setOf(spec), async () => ({ files: listed, read: async (path) => texts[path] }));
}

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
    ['{{ printf "%d" .size }}', '"%d" of a float64'],
    ['{{ 0x10 }}', 'the number "0x10"'],
    ['{{ regexMatch "(?=a)" .name }}', 'the regular expression "(?=a)"'],
    ['{{ keys .map | first }}', '"keys" without "sortAlpha"'],
    ['{{ set .map "b" 2 }}', 'a change to the parameters'],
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
    ['share', go([merge(['name'], matrix(list({ m: { a: 1 } }), named('a', 'b')), list({ name: 'a', m: { a: 2 } }))])],
  ])('%s', async (cause, spec) => {
    expect(await expand(spec)).toEqual(only('unsupported', cause));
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
    expect(await expand(go([named('a')], { goTemplateOptions: ['strict'] }))).toEqual(only('invalid', '"strict"'));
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

describe('limits', () => {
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
    ['nesting', go([{ list: { elementsYaml: '['.repeat(5000) } }])],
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
