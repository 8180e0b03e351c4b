import { describe, expect, test } from 'vitest';
import { manifest } from '../../analysis/doctor/support.js';
import { chartFiles } from '../../rig/charts.js';
import { judge } from './support.js';

const moves = async (files, change, source = {}) =>
  (await judge(files, manifest({ paths: null, source }), change)).affected;
const edited = (before, after, path = 'apps/cart/a.yaml') => moves({ [path]: before }, { [path]: after });

describe('in a manifest', () => {
  test.for([
    ['a comment', 'a: 1\nb: [x]\n', '# why\na: 1   # one\n\n      # deep\nb: [x] # list\n\n'],
    ['a comment between documents', 'a: 1\n---\nb: 1\n', 'a: 1\n# first\n---\n# second\nb: 1\n'],
    ['a comment after block text', 'a: |\n  x\nb: 1\n', 'a: | # text\n  x\n\n# next\nb: 1\n'],
    [
      'a comment among anchors',
      'a: &a {x: 1}\nb:\n  <<: *a\nc:\n',
      'a: &a {x: 1} # *\nb:\n  # same\n  <<: *a # *b\nc: # none\n',
    ],
    ['a comment on Windows', '\ufeffa: 1\r\nb: 1\r\n', '\ufeffa: 1 # one\r\n\r\n# two\r\nb: 1\r\n'],
    ['a last line break', 'a: 1', 'a: 1\n'],
  ])('%s does not count', async ([, before, after]) => {
    expect([await edited(before, after), await edited(after, before)]).toEqual([false, false]);
  });

  test.for([
    ['a "comment" in block text', 'a: |\n  x\n', 'a: |\n  # why\n  x\n'],
    ['a blank line in block text', 'a: >\n  x\n  y\n', 'a: >\n  x\n\n  y\n'],
    ['a blank line that block text keeps', 'a: |+\n  x\nb: 1\n', 'a: |+\n  x\n\nb: 1\n'],
    ['a blank line in a long scalar', 'a: x\n  y\n', 'a: x\n\n  y\n'],
    ['a space at the end of block text', 'a: |\n  x\n', 'a: |\n  x \n'],
    ['the line break that ends block text', 'a: |\n  x', 'a: |\n  x\n# end'],
    ['a "#" in quotes', 'a: "x #1"\n', 'a: "x #2"\n'],
    ['quotes', 'a: yes\n', 'a: "yes"\n'],
    ['the kind of quotes', "a: 'x'\n", 'a: "x"\n'],
    ['quotes behind a quoted "#"', 'a: ["x #", 1]\n', 'a: ["x #", "1"]\n'],
    ['brackets behind a quoted "#"', 'a: ["x #", [b], c]\n', 'a: ["x #", [b, c]]\n'],
    [
      'an alias behind a quoted "#"',
      'a: &a [1]\nb: &b [2]\nc: ["x #", *a]\n',
      'a: &a [1]\nb: &b [2]\nc: ["x #", *b]\n',
    ],
    ['an anchor behind a quoted "#"', 'a: &a 1\nb: ["x #", &a 2]\nc: *a\n', 'a: &a 1\nb: ["x #", &b 2]\nc: *a\n'],
    ['a tag behind a quoted "#"', 'a: ["x #", ! "1"]\n', 'a: ["x #", "1"]\n'],
    ['the digits of a long number', 'a: 12345678901234567890\n', 'a: 12345678901234567891\n'],
    ['a zero', 'a: 1.0\n', 'a: 1.00\n'],
    ["Argo CD's marker", 'a: 1\n', '# +argocd:skip-file-rendering\na: 1\n'],
    ["kustomize's schema", 'a: [1]\n', 'a: [1] # {"x-kubernetes-patch-strategy":"merge"}\n'],
    ['the words by which Argo CD knows a manifest', 'a: 1\n', '# apiVersion: kind: metadata:\na: 1\n'],
    ['what Go takes for a line break', 'a: 1\n', 'a: 1 # \u2028b: 2\n'],
    ['a tab before a comment', 'a: 1\n', '\t# why\na: 1\n'],
    ['a comment between a text and a tab', 'a: x\n \t# one\n', 'a: x\n# why\n \t# one\n'],
    ['a blank line after a backslash', 'a: "x\\\n  y"\n', 'a: "x\\\n\n  y"\n'],
    ['a blank line after a backslash behind a "#"', 'a: "x #\\\n  y"\n', 'a: "x #\\\n \n  y"\n'],
    ['a comment that ends block text before the last line', '- |\n # a', '- |\n   # a\n # a'],
    ["a comment before a key's colon", '- {? a\n  :b}\n', '- {? a\n # why\n  :b}\n'],
    ['a blank line in what only looks like a document', '---x\n- [\n  a]\n', '---x\n- [\n\n  a]\n'],
    ['a comment before JSON', '{"a": 1}\n', '# why\n{"a": 1}\n'],
    ['a comment in a file that does not parse', 'a: [\n', '# why\na: [\n'],
    ['a comment in a file past the limit', `a: ${'x'.repeat(2 ** 20)}\n`, `# why\na: ${'x'.repeat(2 ** 20)}\n`],
  ])('%s counts', async ([, before, after]) => {
    expect([await edited(before, after), await edited(after, before)]).toEqual([true, true]);
  });

  test('a comment counts among aliases that multiply past the limit', async () => {
    const bomb = Array.from({ length: 40 }, (_, at) => `k${at + 1}: &k${at + 1} [*k${at}, *k${at}]\n`).join('');
    expect(await edited(`k0: &k0 [x]\n${bomb}`, `# why\nk0: &k0 [x]\n${bomb}`)).toBe(true);
  });
});

describe('a comment', () => {
  const commented = (files, path, source) => moves(files, { [path]: `# why\n${files[path]}` }, source);
  const OWN = 'apps/cart/kustomization.yaml';
  const patch = (text) => `patches:\n- patch: &p |\n${text.replace(/^/gm, '    ')}\n`;

  test.for([
    ['kustomization.yaml', false],
    ['web.yaml', false],
    ['patch.yaml', false],
    ['settings.yaml', true],
    ['both.yaml', true],
    ['a.env', true],
  ])("in kustomize's %s", async ([name, counts]) => {
    const generator = 'configMapGenerator: [{files: [settings.yaml, both.yaml], envs: [a.env]}]\n';
    const others = ['web.yaml', 'patch.yaml', 'settings.yaml', 'both.yaml', 'a.env'].map((one) => [
      `apps/cart/${one}`,
      'a: 1\n',
    ]);
    const own = `resources: [web.yaml, both.yaml]\npatches: [{path: patch.yaml}]\n${generator}`;
    expect(await commented({ [OWN]: own, ...Object.fromEntries(others) }, `apps/cart/${name}`)).toBe(counts);
  });

  test.for([
    ['an inline patch', patch('a: 1'), patch('# why\n\na: 1 # one'), false],
    ['block text in an inline patch', patch('a: |\n  x'), patch('a: |\n  # why\n  x'), true],
    [
      'a patch that is also a literal',
      ...['a: 1', '# why\na: 1'].map((text) => `${patch(text)}secretGenerator: [{literals: [*p]}]\n`),
      true,
    ],
  ])('in %s', async ([, before, after, counts]) => {
    expect(await edited(before, after, OWN)).toBe(counts);
  });

  test.for([
    ['Chart.yaml', false],
    ['values.yaml', false],
    ['values-prod.yaml', false],
    ['values-other.yaml', false],
    ['values-read.yaml', true],
    ['parameter.yaml', true],
    ['templates/web.yaml', true],
    ['templates/NOTES.txt', true],
  ])("in a chart's %s", async ([name, counts]) => {
    const others = ['values-prod', 'values-other', 'values-read', 'parameter'].map((one) => [
      `apps/cart/${one}.yaml`,
      'a: 1\n',
    ]);
    const files = {
      ...chartFiles('apps/cart'),
      'apps/cart/templates/NOTES.txt': 'a: 1\n',
      ...Object.fromEntries(others),
      'apps/cart/templates/b.yaml': '{{ .Files.Get "values-read.yaml" }}',
    };
    const helm = {
      valueFiles: ['values-prod.yaml', 'values-read.yaml'],
      fileParameters: [{ name: 'a', path: 'parameter.yaml' }],
    };
    expect(await commented(files, `apps/cart/${name}`, { helm })).toBe(counts);
  });

  test.for([
    ['spec.settings', true],
    ['data.host', false],
  ])('in a resource from whose %s a replacement copies', async ([fieldPath, counts]) => {
    const files = { 'apps/cart/a.yaml': 'a: 1\n', 'apps/cart/r.yaml': `source: {fieldPath: ${fieldPath}}\n` };
    for (const replacement of [`source: {fieldPath: ${fieldPath}}`, 'path: r.yaml']) {
      const own = `resources: [a.yaml]\nreplacements: [{${replacement}}]\n`;
      expect(await commented({ ...files, [OWN]: own }, 'apps/cart/a.yaml')).toBe(counts);
    }
  });

  test('in what Jsonnet takes as text', async () => {
    const files = { 'apps/cart/main.jsonnet': 'importstr "a.yaml"', 'apps/cart/a.yaml': 'a: 1\n' };
    expect(await commented(files, 'apps/cart/a.yaml')).toBe(true);
  });
});
