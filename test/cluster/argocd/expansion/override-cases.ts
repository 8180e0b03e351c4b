import { type Case, directories, fails, gives, go, list, matrix, plain } from './case.js';

const own = (metadata: object, spec: object) => ({ metadata, spec: { project: '', destination: {}, ...spec } });
const withTemplate = (generator: object, template: object) =>
  Object.fromEntries(Object.entries(generator).map(([kind, body]) => [kind, { ...body, template }]));

const OVERRIDES: Case[] = [
  gives(
    2,
    "a generator's own template",
    plain(
      [
        withTemplate(
          list({ name: 'a' }),
          own(
            { labels: { own: 'own', both: 'own', blank: '' } },
            {
              source: { repoURL: '', path: 'own/{{name}}', helm: { valueFiles: ['own'], valuesObject: { own: 1 } } },
              syncPolicy: { automated: { prune: false, selfHeal: false } },
              revisionHistoryLimit: 0,
            },
          ),
        ),
        list({ name: 'b' }),
      ],
      {
        name: '{{name}}',
        metadata: { labels: { base: 'base', both: 'base', blank: 'base' } },
        app: {
          source: { helm: { releaseName: 'base', valueFiles: ['base'], valuesObject: { base: 1 } } },
          syncPolicy: { automated: { prune: true, allowEmpty: false } },
          revisionHistoryLimit: 3,
        },
      },
    ),
  ),
  gives(
    1,
    "a matrix's template, and not its children's",
    go([
      withTemplate(
        matrix(withTemplate(directories(['apps/api']), own({ labels: { inner: 'x' } }, {})), list({ a: 'b' })),
        own({ name: '$set-{{ .a }}' }, {}),
      ),
    ]),
  ),
];

const patch = (templatePatch: string, parts = {}) =>
  go([list({ name: 'a', files: ['x', 'y'], values: { b: { c: 1 } } })], { templatePatch, ...parts });
const valuesObject = (values: object) => ({ app: { source: { helm: { valuesObject: values } } } });

const PATCHES: Case[] = [
  gives(
    1,
    'a templatePatch',
    patch(
      `
metadata:
  name: $set-renamed
  annotations: {t0: null, added: "{{ .name }}"}
  finalizers: [example.com/new, example.com/b]
spec:
  project: other
  unknown: x
  syncPolicy:
    automated: {prune: yes, selfHeal: null}
  source:
    path:
    helm:
      valueFiles:
      {{- range .files }}
      - {{ . }}.yaml
      {{- end }}
      valuesObject: {{ .values | toYaml | nindent 8 }}
        replaced: [{gone: null}]
`,
      {
        shows: ['dropped', 'kept'],
        metadata: { finalizers: ['example.com/a', 'example.com/b', 'example.com/c'] },
        app: { source: { helm: { valueFiles: ['base'], valuesObject: { kept: {}, replaced: 1 } } } },
      },
    ),
  ),
  gives(
    1,
    'a templatePatch that replaces sources',
    patch('spec: {sources: [{repoURL: a, helm: {valuesObject: {a: null}}}]}', {
      app: { source: null, sources: [{ repoURL: 'b' }, { repoURL: 'c' }] },
    }),
  ),
  gives(
    1,
    'a templatePatch that adds sources',
    patch('spec: {source: null, sources: [{repoURL: a, helm: {valuesObject: {a: null}}}]}'),
  ),
  gives(1, 'a templatePatch that gives nothing', patch('{{ if .missing }}spec: {}{{ end }}\n')),
  gives(1, 'a templatePatch in JSON', patch(' {"metadata": {"finalizers": ["example.com/{{ .name }}"]}}')),
  gives(
    1,
    'a plain templatePatch',
    plain([list({ name: 'a' })], { templatePatch: 'spec:\n  source:\n    path: {{name}}' }),
  ),
  fails('templatePatch', 'a templatePatch with a number for text', patch('metadata: {labels: {a: 1}}')),
  fails('templatePatch', 'a templatePatch that only looks like JSON', patch('{spec: {}}')),
  fails('converting', 'a templatePatch that is not YAML', patch('spec: [')),
  fails(
    'templatePatch',
    'a templatePatch into a map of valuesObject',
    patch('spec: {source: {helm: {valuesObject: {a: {c: 2}}}}}', valuesObject({ a: { b: 1 } })),
  ),
  fails(
    'templatePatch',
    'a templatePatch over a list of valuesObject',
    patch('spec: {source: {helm: {valuesObject: {a: [2]}}}}', valuesObject({ a: [1] })),
  ),
];

export const OVERRIDE_CASES = [...OVERRIDES, ...PATCHES];
