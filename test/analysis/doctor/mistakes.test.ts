import { describe, expect, it } from 'vitest';
import { mistakesInApplication, mistakesInSet } from '../../../lib/analysis/doctor/mistakes.js';
import { manifest, PATHS } from './support.js';

const of = (options) =>
  mistakesInApplication(manifest(options)).map(({ code, field, fix }) => [code, field.join(' '), fix]);
const MODE = { 'pathgate/mode': 'off' };

describe('an Application', () => {
  it.each([
    ['pathgate/mdoe', 'off', 'near-miss-annotation', 'write one of pathgate/mode'],
    ['pathgate/mode', null, 'near-miss-annotation', 'Give it one'],
    ['pathgate/waive', 'input-mising', 'unknown-waiver', 'List only codes'],
  ])('has the annotation %s: %s named', (key, value, code, fix) => {
    expect(of({ annotations: { [key]: value } })).toEqual([
      [code, `metadata annotations ${key}`, expect.stringContaining(fix)],
    ]);
  });

  it('has an annotation named that is written as a label', () => {
    expect(of({ metadata: { labels: MODE } })).toEqual([
      ['near-miss-annotation', 'metadata labels pathgate/mode', 'Move it to metadata.annotations.'],
    ]);
  });

  it("may hold other tools' annotations, a label for a selector, and values for a child", () => {
    const annotations = { ...MODE, 'argocd.argoproj.io/sync-wave': '1', 'example.com/mode': 'a' };
    const labels = { ...MODE, pathgate: 'on', 'pathgate/team': 'shop', 'pathgate/rollout': 'web' };
    const source = { helm: { valuesObject: { annotations: { 'pathgate/mdoe': 'off' } } } };
    expect(of({ metadata: { annotations, labels }, source })).toEqual([]);
  });

  it('has a placeholder named that was never filled in', () => {
    expect(of({ source: { repoURL: '{{ .Values.repo }}' } })).toEqual([
      ['template-not-rendered', 'spec source repoURL', expect.stringContaining('Render')],
    ]);
  });
});

describe('an ApplicationSet', () => {
  const template = (annotations) => ({
    metadata: { name: '{{name}}', annotations },
    spec: { source: { repoURL: '{{url}}' } },
  });
  const fields = (metadata, spec) => mistakesInSet({ metadata, spec }).map(({ field }) => field.join(' '));

  it('may hold placeholders, waivers of its own, and our keys among its parameters', () => {
    const spec = {
      template: template({ 'pathgate/mode': '{{mode}}', 'pathgate/waive': '{{ .waive }}' }),
      generators: [{ list: { elements: [{ annotations: { 'pathgate/mdoe': 'off' } }] } }],
    };
    expect(fields({ annotations: { 'pathgate/waive': 'no-paths' } }, spec)).toEqual([]);
  });

  it('has mistakes named in its own metadata and in every template', () => {
    const spec = {
      template: template({ 'pathgate/mode': false }),
      generators: [{ matrix: { generators: [{ git: { template: template({ 'pathgate/mdoe': 'off' }) } }] } }],
    };
    expect(fields({ annotations: { [PATHS]: '.' } }, spec)).toEqual([
      `metadata annotations ${PATHS}`,
      'spec template metadata annotations pathgate/mode',
      'spec generators 0 matrix generators 0 git template metadata annotations pathgate/mdoe',
    ]);
  });
});
