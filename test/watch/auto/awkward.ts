import type { Random } from '../../model/random.js';

// Repositories in which "#" and blank lines often are text, and random edits to them.

const DATA = `  plain: one
    two
  quoted: "one #1
    two #2"
  escaped: "one #1\\
    two\\
    three"
  single: 'it''s #1'
  flow: "a #b"
  literal: |
    #!/bin/sh

    echo one # two
  kept: |+
    one

  folded: >-
    one
    two
  indented: |2
      one
    # two
  number: "12345678901234567890"
  anchored: &one one
  alias: *one
`;
const configMap = (name: string, data = DATA) =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\ndata:\n${data}`;
const indented = (text: string, spaces: number) => text.replace(/^(?=.)/gm, ' '.repeat(spaces));
const thing = (items: string) =>
  `apiVersion: x/v1\nkind: Thing\nmetadata: {name: thing}\nspec:\n  big: 12345678901234567890\n  on: yes\n  items: [\n    "a #", ${items}\n  ]\n`;

const KUSTOMIZED = {
  'apps/cart/kustomization.yaml': `resources:
- ../../base
- both.yaml
patches:
- path: patch.yaml
- patch: |
${indented(configMap('one', '  inline: |\n    # one\n\n    two\n'), 4)}- target: {name: two}
  patch: |-
    - op: add
      path: /data/added
      value: |
        one
        # two
configMapGenerator:
- name: generated
  files: [text.yaml, both.yaml]
  literals:
  - |
    literal=one
    # two
`,
  'apps/cart/patch.yaml': thing('{name: b}'),
  'apps/cart/both.yaml': configMap('both', '  a: one\n'),
  'apps/cart/text.yaml': 'a: 1\n',
  'base/kustomization.yaml': 'resources: [maps.yaml, thing.yaml]\n',
  'base/maps.yaml': `${configMap('one')}---\n${configMap('two', '  last: |\n    one\n')}`,
  'base/thing.yaml': thing('{name: a}'),
};

const CHART = {
  'apps/cart/Chart.yaml': 'apiVersion: v2\nname: cart\nversion: 1.0.0\ndescription: |\n  one\n  # two\n',
  'apps/cart/values.yaml': `data:\n${DATA}big: 12345678901234567890\nsub:\n  on: yes\n`,
  'apps/cart/prod.yaml': `prod:\n${DATA}last: |\n  one\n`,
  'apps/cart/read.yaml': 'read: 1\n',
  'apps/cart/parameter.yaml': 'a: 1\n',
  'apps/cart/templates/all.yaml': configMap(
    'all',
    '  all: {{ list .Values .Chart (.Files.Get "read.yaml") (.Files.Get "values.yaml") | toJson | quote }}\n',
  ),
  'apps/cart/charts/sub/Chart.yaml': 'apiVersion: v2\nname: sub\nversion: 1.0.0\n',
  'apps/cart/charts/sub/values.yaml': `data:\n${DATA}`,
};

export const AWKWARD = {
  kustomize: { files: KUSTOMIZED, source: {}, command: 'kustomize build apps/cart' },
  Helm: {
    files: CHART,
    source: {
      helm: { valueFiles: ['prod.yaml', 'read.yaml'], fileParameters: [{ name: 'p', path: 'parameter.yaml' }] },
    },
    command:
      'helm template cart apps/cart -f apps/cart/prod.yaml -f apps/cart/read.yaml --set-file p=apps/cart/parameter.yaml',
  },
};

const COMMENTS = [
  '# why',
  '#',
  '# a: "b',
  '## |',
  '# ---',
  '# {{ fail "x" }}',
  '# *one',
  '# {"x-kubernetes-patch-strategy":"merge"}',
  '#\u0085a: b',
  '#\u0007',
];

/** One edit of the kind that a person might take for harmless. */
export function editAtRandom({ below, pick, weighted }: Random, text: string): string {
  const lines = text.split('\n');
  const at = below(lines.length);
  const spliced = (removed: number, ...added: string[]) => lines.toSpliced(at, removed, ...added).join('\n');
  const margin = () => pick(['', '', ' '.repeat(below(11)), /^ */.exec(lines[at])[0], '\t']);
  return weighted([
    [6, () => spliced(0, margin() + pick(COMMENTS))],
    [3, () => spliced(0, margin())],
    [4, () => spliced(1, lines[at] + pick([' ', '  ', '', '\t']) + pick(COMMENTS))],
    [2, () => (/^\s*(#|$)/.test(lines[at]) ? spliced(1) : spliced(1, `${lines[at]} `))],
    [1, () => spliced(1, lines[at].replace(/#\w*/, '#3'))],
    [1, () => spliced(1, lines[at].replace(/: (\w+)$/, ': "$1"').replace('890', '891'))],
    [1, () => (text.endsWith('\n') ? text.slice(0, -1) : `${text}\n`)],
  ])();
}
