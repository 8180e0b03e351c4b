import { link, yaml } from './support.js';

// A repository that uses every way of naming a file. The word "mark" stands wherever a change reaches the output of
// whatever reads that file.

export const configMap = (name, data = { key: 'mark' }) =>
  yaml({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data });
const addition = (key) => yaml([{ op: 'add', path: `/data/${key}`, value: 'mark' }]);
const builtin = (kind, fields) =>
  yaml({ apiVersion: 'builtin', kind, metadata: { name: kind.toLowerCase() }, ...fields });
const annotating = (key) => ({ commonAnnotations: { [key]: 'mark' } });
const BASE = { kind: 'ConfigMap', name: 'base' };
const replacement = (key) => ({
  source: { ...BASE, fieldPath: 'data.key' },
  targets: [{ select: BASE, fieldPaths: [`data.${key}-mark`], options: { create: true } }],
});
export const chart = (name, fields) =>
  yaml({ apiVersion: 'v2', name, version: '1.0.0', appVersion: 'mark', ...fields });
export const template = (name, ...expressions) =>
  configMap(name, Object.fromEntries(['"mark"', ...expressions].map((text, index) => [`k${index}`, `<${text}>`])))
    .replaceAll('<', '{{ ')
    .replaceAll('>', ' | toJson | quote }}');

export const KUSTOMIZE_FILES = {
  'apps/shop/kustomization.yaml': yaml({
    ...annotating('overlay'),
    resources: ['own.yaml', 'linked.yaml', '../../current', '../../loose/widget.yaml'],
    bases: ['../../legacy'],
    components: ['../../parts/tls'],
    patches: [{ path: '../../patches/merge.yaml' }, { patch: addition('inline'), target: BASE }],
    patchesStrategicMerge: ['../../patches/strategic.yaml', configMap('base', { inlineMerge: 'x' })],
    patchesJson6902: [{ path: '../../patches/json.yaml', target: { version: 'v1', ...BASE } }],
    configMapGenerator: [
      { name: 'files', files: ['../../config/a.ini', 'b=../../config/b.ini'], envs: ['../../config/a.env'] },
    ],
    secretGenerator: [{ name: 'secret', env: '../../config/secret.env' }],
    replacements: [{ path: '../../patches/replacement.yaml' }],
    configurations: ['../../config/fields.yaml'],
    crds: ['../../config/crd.json'],
    generators: ['../../plugins/generator.yaml'],
    transformers: [
      '../../plugins/bundle',
      builtin('PatchTransformer', { path: '../../patches/inline.yaml', target: BASE }),
    ],
    validators: ['../../plugins/validator.yaml'],
    helmGlobals: { chartHome: '../../charts' },
    helmCharts: [{ name: 'small', valuesFile: '../../env/small.yaml', additionalValuesFiles: ['../../env/more.yaml'] }],
  }),
  'apps/shop/own.yaml': configMap('own'),
  'apps/shop/unlisted.yaml': configMap('unlisted'),
  'apps/shop/linked.yaml': link('../../loose/hop.yaml'),
  'apps/schema/kustomization.yaml': yaml({
    ...annotating('schema'),
    resources: ['../../loose/widget.yaml'],
    openapi: { path: '../../config/openapi.json' },
  }),
  'loose/hop.yaml': link('end.yaml'),
  'loose/end.yaml': configMap('linked'),
  'loose/widget.yaml': yaml({
    apiVersion: 'example.com/v1',
    kind: 'Widget',
    metadata: { name: 'w' },
    spec: { a: 'mark' },
  }),
  current: link('bases/v2'),
  'bases/v1/kustomization.yaml': yaml(annotating('old')),
  'bases/v2/kustomization.yml': yaml({ ...annotating('base'), resources: ['base.yaml', '../common'] }),
  'bases/v2/base.yaml': configMap('base'),
  'bases/v2/README.md': 'mark',
  'bases/common/Kustomization': yaml({ ...annotating('common'), resources: ['common.yaml'] }),
  'bases/common/common.yaml': configMap('common'),
  'legacy/kustomization.yaml': yaml({ configMapGenerator: [{ name: 'legacy', literals: ['key=mark'] }] }),
  'parts/tls/kustomization.yaml': yaml({ kind: 'Component', ...annotating('tls'), resources: ['tls.yaml'] }),
  'parts/tls/tls.yaml': configMap('tls'),
  'patches/merge.yaml': configMap('base', { merge: 'mark' }),
  'patches/strategic.yaml': configMap('base', { strategic: 'mark' }),
  'patches/json.yaml': addition('json'),
  'patches/inline.yaml': addition('inlinePlugin'),
  'patches/replacement.yaml': yaml(replacement('field')),
  'patches/plugin-merge.yaml': configMap('base', { pluginMerge: 'mark' }),
  'patches/plugin-replacement.yaml': yaml(replacement('plugin')),
  'patches/unused.yaml': addition('unused'),
  'config/a.ini': 'mark',
  'config/b.ini': 'mark',
  'config/a.env': 'A=mark',
  'config/secret.env': 'S=mark',
  'config/plugin.ini': 'mark',
  'config/fields.yaml': yaml({ commonAnnotations: [{ kind: 'Widget', path: 'spec/mark', create: true }] }),
  'config/crd.json': '{}',
  'config/openapi.json': '{"definitions": {}}',
  'plugins/generator.yaml': builtin('ConfigMapGenerator', { files: ['mark=../../config/plugin.ini'] }),
  'plugins/validator.yaml': builtin('LabelTransformer', { labels: {}, fieldSpecs: [] }),
  'plugins/bundle/kustomization.yaml': yaml({ resources: ['deep/merge.yaml', 'deep/replace.yaml'] }),
  'plugins/bundle/deep/merge.yaml': builtin('PatchStrategicMergeTransformer', {
    paths: ['../../patches/plugin-merge.yaml'],
  }),
  'plugins/bundle/deep/replace.yaml': builtin('ReplacementTransformer', {
    replacements: [{ path: '../../patches/plugin-replacement.yaml' }],
  }),
  'charts/small/Chart.yaml': chart('small'),
  'charts/small/values.yaml': 'own: mark',
  'charts/small/templates/all.yaml': template('small', '.Values', '.Chart.AppVersion'),
  'env/small.yaml': 'small: mark',
  'env/more.yaml': 'more: mark',
};

export const HELM_FILES = {
  'charts/web/Chart.yaml': chart('web', {
    dependencies: [{ name: 'lib', version: '1.0.0', repository: 'file://../lib' }],
  }),
  'charts/web/values.yaml': 'own: mark',
  'charts/web/values.schema.json': '{}',
  'charts/web/values-prod.yaml': 'prod: mark',
  'charts/web/values-dev.yaml': 'dev: mark',
  'charts/web/README.md': 'mark',
  'charts/web/.helmignore': '*.bak\n/drafts/\n',
  'charts/web/crds/crd.yaml': configMap('crd'),
  'charts/web/files/a.conf': 'mark',
  'charts/web/files/a.bak': 'mark',
  'charts/web/drafts/a.conf': 'mark',
  'charts/web/motd.txt': 'mark',
  'charts/web/for-lib.txt': 'mark',
  'charts/web/dashboards': link('../../dashboards'),
  'charts/web/templates/NOTES.txt': 'mark',
  'charts/web/templates/old.yaml.bak': template('old'),
  'charts/web/templates/shared.yaml': link('../../../templates/shared.yaml'),
  'charts/web/templates/all.yaml': template(
    'web',
    '.Values',
    '.Chart.AppVersion',
    '.Files.Get "motd.txt"',
    '(.Files.Glob "**.{conf,bak}").AsConfig',
    '.Files.Get (printf "dashboards/%s.json" "main")',
    'include "lib.text" .',
  ),
  'charts/web/charts/inner/Chart.yaml': chart('inner'),
  'charts/web/charts/inner/README.md': 'mark',
  'charts/web/charts/inner/templates/all.yaml': template('inner', '.Chart.AppVersion'),
  'charts/lib/Chart.yaml': chart('lib', {
    dependencies: [{ name: 'core', version: '1.0.0', repository: 'file://../core' }],
  }),
  'charts/lib/templates/_text.tpl': '{{ define "lib.text" }}mark {{ .Files.Get "for-lib.txt" }}{{ end }}',
  'charts/core/Chart.yaml': chart('core'),
  'charts/core/values.yaml': 'core: mark',
  'charts/core/templates/all.yaml': template('core', '.Values'),
  'charts/unused/Chart.yaml': chart('unused'),
  'dashboards/main.json': '"mark"',
  'templates/shared.yaml': template('shared'),
  'env/prod.yaml': 'env: mark',
  'env/dev.yaml': 'env: mark',
  'env/tls.crt': 'mark',
};
