import { describe, expect, it } from 'vitest';
import { manifest, PATHS } from './support.js';

const brief = (slips) => slips.map(({ code, field, fix }) => [code, field.join(' '), fix]);
const of = (options) => brief(slipsOfApplication(manifest(options)));

describe('an annotation that nearly is ours', () => {
  it.each([
    ['pathgate/mdoe', 'pathgate/mode'],
    ['pathgate.io/mode', 'pathgate/mode'],
    ['Pathgate/Mode', 'pathgate/mode'],
    ['pathgate.mode', 'pathgate/mode'],
    ['pahtgate.dev/mdoe', 'pathgate/mode'],
    ['pathgate.argoproj.io/mode', 'pathgate/mode'],
    ['argocd.argoproj.io/pathgate-mode', 'pathgate/mode'],
    ['pathgate/mode\u00a0', 'pathgate/mode'],
    ['pathgate/allowEmpty', 'pathgate/allow-empty'],
    ['pathgate/ignores', 'pathgate/ignore'],
    ['pathgate/waiver', 'pathgate/waive'],
    ['pathgate/path', 'pathgate/paths'],
    ['argocd.argoproj.io/manifest-generate-path', PATHS],
    ['argocd.argoproj.io/manifests-generated-paths', PATHS],
    ['argocd.argoproj.io/generate-manifest-paths', PATHS],
    ['argoproj.io/manifest_generate_paths', PATHS],
    ['manifest-generate-paths', PATHS],
  ])('%s stands for %s', (key, meant) => {
    expect(of({ annotations: { [key]: 'x' } })).toEqual([
      ['near-miss-annotation', `metadata annotations ${key}`, `Rename it to ${meant}.`],
    ]);
  });

  it.each([
    [{ 'pathgate/strategy': 'pin' }, 'write one of pathgate/mode'],
    [{ 'pathgate/rollout': 'web' }, "labels a rollout's ConfigMap"],
    [{ 'pathgate/mode': null }, 'Give it one'],
    [{ 'pathgate/paths': '.;/base' }, `a list of paths belongs in ${PATHS}`],
    [{ 'pathgate/paths': 'Auto' }, 'Set it to auto or annotation'],
    [{ 'pathgate/on-drift': 'keep' }, 'Set it to revert or hold'],
    [{ 'pathgate/hold': 'true' }, 'run "pathgate hold"'],
    [{ 'pathgate/prune': 'yes' }, 'Set it to "true" or "false"'],
    [{ 'pathgate/owner-ignores-pin': 'True' }, 'Set it to "true" or "false"'],
    [{ 'pathgate/waive': 'input-mising' }, 'Write input-missing.'],
  ])('%j has no effect', (annotations, cure) => {
    expect(of({ annotations }).map(([, , fix]) => fix)).toEqual([expect.stringContaining(cure)]);
  });

  const MODE = { 'pathgate/mode': 'pin' };
  it.each([
    [{ metadata: { labels: MODE } }, 'metadata labels'],
    [{ metadata: MODE }, 'metadata'],
    [{ spec: { annotations: MODE } }, 'spec annotations'],
    [{ spec: { metadata: { annotations: MODE } } }, 'spec metadata annotations'],
    [{ sources: [{}, { annotations: MODE }] }, 'spec sources 1 annotations'],
  ])('is in the wrong place in %j', (options, place) => {
    expect(of(options)).toEqual([
      ['near-miss-annotation', `${place} pathgate/mode`, 'Move it to metadata.annotations.'],
    ]);
  });

  it("is not another tool's, a label for a selector, or a value for a child", () => {
    const annotations = {
      ...MODE,
      'pathgate/prune': 'false',
      'argocd.argoproj.io/sync-wave': '1',
      'argocd.argoproj.io/refresh': 'hard',
      'argocd-image-updater.argoproj.io/pathgate.update-strategy': 'semver',
      'example.com/mode': 'a',
    };
    const labels = { ...MODE, pathgate: 'on', 'pathgate/team': 'shop', 'pathgate/rollout': 'web' };
    const source = { helm: { valuesObject: { annotations: { 'pathgate/mode': 'sync' } } } };
    expect(of({ metadata: { annotations, labels }, source })).toEqual([]);
  });
});

describe('a field that nearly is one', () => {
  it.each([
    [{ source: { targetRevison: 'v1' } }, 'spec source targetRevison', 'Rename it to targetRevision.'],
    [{ source: { branch: 'v1' } }, 'spec source branch', 'Rename it to targetRevision.'],
    [{ sources: [{ helm: { valuesFiles: [] } }] }, 'spec sources 0 helm valuesFiles', 'Rename it to valueFiles.'],
    [{ metadata: { Labels: {} } }, 'metadata Labels', 'Rename it to labels.'],
    [{ spec: { targetRevision: 'v1' } }, 'spec targetRevision', 'Indent it so that it is directly under source.'],
    [
      { spec: { syncPolicy: { prune: true } } },
      'spec syncPolicy prune',
      'Indent it so that it is directly under automated.',
    ],
  ])('is found in %j', (options, field, fix) => {
    expect(of(options)).toEqual([['near-miss-field', field, fix]]);
  });

  it('is none of those that Argo CD has and pathgate does not read', () => {
    const source = { name: 'a', helm: { namespace: 'b', values: '', parameters: [] }, kustomize: { namespace: 'b' } };
    expect(of({ source, spec: { destination: { name: 'a', namespace: 'b' }, info: [], newField: 1 } })).toEqual([]);
  });
});

it.each([
  [{ source: { repoURL: '“https://github.com/acme/fleet”' } }, 'spec.source.repoURL has typographic quotes'],
  [{ sources: [{}, { targetRevision: 'main,' }] }, 'spec.sources.1.targetRevision has a comma at its end'],
  [{ source: { targetRevision: 'main\n' } }, 'has a space or a line break at one end'],
  [{ source: { path: 'apps/\u200bcart' } }, 'has an invisible character'],
  [{ annotations: { 'pathgate/ignore': '‘*.md’' } }, 'pathgate/ignore has typographic quotes'],
])('finds what pasting left in %j', (options, cause) => {
  expect(slipsOfApplication(manifest(options))).toMatchObject([
    { code: 'near-miss-field', message: expect.stringContaining(cause) },
  ]);
});

it('finds a placeholder that was never filled in', () => {
  expect(of({ source: { repoURL: '{{ .Values.repo }}' } })).toEqual([
    ['template-not-rendered', 'spec source repoURL', expect.stringContaining('Render')],
  ]);
});

describe('an ApplicationSet', () => {
  const template = (annotations) => ({
    metadata: { name: '{{name}}', annotations },
    spec: { source: { repoURL: '{{url}}' } },
  });
  const fields = (metadata, spec) => slipsOfApplicationSet({ metadata, spec }).map(({ field }) => field.join(' '));

  it('may hold placeholders, waivers of its own, and our keys among its parameters', () => {
    const spec = {
      template: template({
        'pathgate/mode': '{{mode}}',
        'pathgate/prune': '{{prune}}',
        'pathgate/waive': '{{ .waive }}',
      }),
      generators: [{ list: { elements: [{ annotations: { 'pathgate/mode': 'pin' } }] } }],
      templatePatch: 'metadata:\n  annotations:\n    pathgate/ignore: a',
    };
    expect(fields({ annotations: { 'pathgate/waive': 'pin-owned' } }, spec)).toEqual([]);
  });

  it('has its slips found in its own metadata and in every template', () => {
    const spec = {
      template: template({ 'pathgate/mode': false }),
      generators: [{ matrix: { generators: [{ git: { template: template({ 'pathgate.io/mode': 'pin' }) } }] } }],
      templatePatch: 'metadata:\n  annotations:\n    pathgate/mdoe: pin',
    };
    expect(fields({ annotations: { [PATHS]: '.' } }, spec)).toEqual([
      `metadata annotations ${PATHS}`,
      'spec templatePatch',
      'spec template metadata annotations pathgate/mode',
      'spec generators 0 matrix generators 0 git template metadata annotations pathgate.io/mode',
    ]);
  });
});
