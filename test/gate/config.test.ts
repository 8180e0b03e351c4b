import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parseApplication } from '../../lib/argocd/application.js';
import { configOf } from '../../lib/gate/config.js';
import { REFRESH_SETTINGS } from '../rig/settings.js';

const SHA = 'c'.repeat(40);
const SEEDED = { seed: 7, numRuns: 500 };
const source = (fields = {}) => ({
  repoURL: 'https://github.com/acme/fleet',
  path: 'apps/cart',
  targetRevision: 'main',
  ...fields,
});
const application = (annotations = {}, spec = { source: source() }, metadata = {}) => ({
  metadata: { name: 'cart', namespace: 'argocd', uid: 'u', annotations, ...metadata },
  spec,
});
const described = (...args) => configOf(application(...args), REFRESH_SETTINGS);
const PIN = { 'pathgate/mode': 'pin' };

describe('an Application’s entry', () => {
  it('leaves alone charts, other hosts and SHAs that a person fixed', () => {
    const sources = [
      source({ chart: 'web' }),
      source({ repoURL: 'https://gitlab.com/acme/fleet' }),
      source({ targetRevision: SHA }),
      source(),
    ];
    expect(described(PIN, { sources }).sources.map((gated) => gated?.ref)).toEqual([
      undefined,
      undefined,
      undefined,
      'main',
    ]);
  });

  it('ties only the sources of one repository that are rendered together', () => {
    const chart = source({ helm: { valueFiles: ['$values/env/cart.yaml', '$other/x.yaml'] } });
    const sources = [
      chart,
      source({ ref: 'values' }),
      source(),
      source({ ref: 'other', repoURL: 'https://github.com/acme/other' }),
    ];
    expect(described(PIN, { sources }).sources.map((gated) => gated.tied)).toEqual([true, true, undefined, undefined]);
  });

  it.each([
    ['an ApplicationSet', {}, { ownerReferences: [{ kind: 'ApplicationSet', name: 'fleet' }] }, 'pin-owned'],
    [
      'a parent’s tracking id',
      { 'argocd.argoproj.io/tracking-id': 'root:argoproj.io/Application:argocd/cart' },
      {},
      'pin-owned',
    ],
    ['a parent’s label', {}, { labels: { 'app.kubernetes.io/instance': 'root' } }, 'pin-owned'],
    [
      'a tracking id copied from another',
      { 'argocd.argoproj.io/tracking-id': 'root:argoproj.io/Application:argocd/mail' },
      {},
      undefined,
    ],
    [
      'an owner that ignores the pin',
      { 'pathgate/owner-ignores-pin': 'true' },
      { labels: { 'app.kubernetes.io/instance': 'root' } },
      undefined,
    ],
  ])('judges a pin under %s', (_, annotations, metadata, code) => {
    expect(described({ ...PIN, ...annotations }, undefined, metadata).problem?.code).toBe(code);
  });

  it('keeps its key through pinning, and changes it when a Helm value becomes false', () => {
    const key = (annotations, fields) => {
      const app = application({ ...PIN, ...annotations }, { source: source(fields) });
      return configKey(app, configOf(app, REFRESH_SETTINGS));
    };
    expect(key({ 'pathgate/track': 'main' }, { targetRevision: SHA, directory: { recurse: false } })).toBe(key());
    expect(key({}, { helm: { valuesObject: { on: false } } })).not.toBe(key({}, { helm: { valuesObject: {} } }));
  });
});

describe('the annotation parsers', () => {
  const text = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.json(),
    fc.constantFrom('pin', 'sync', '["main"]', '['.repeat(20_000), '*a'.repeat(5000)),
  );
  const keys = ['mode', 'track', 'pinned', 'ignore', 'owner-ignores-pin'].map((name) => `pathgate/${name}`);
  const annotations = fc.dictionary(
    fc.constantFrom(...keys, 'argocd.argoproj.io/manifest-generate-paths', 'argocd.argoproj.io/tracking-id'),
    text,
  );

  it('give a reading or a problem with its cure for any text', () => {
    const sources = fc.array(fc.record({ path: text, targetRevision: fc.oneof(text, fc.constant(SHA)) }).map(source), {
      minLength: 1,
      maxLength: 3,
    });
    const property = fc.property(annotations, sources, (given, list) => {
      const config = described(given, { sources: list });
      expect(config.problem ? config.problem.fix.length > 0 : config.sources.length === list.length).toBe(true);
      expect(parsePinned(application(given, { sources: list }))?.revisions.length ?? list.length).toBe(list.length);
    });
    fc.assert(property, SEEDED);
  });

  it('read back what pinning writes', () => {
    const refs = fc
      .array(fc.option(fc.stringMatching(/^[\w<>=*][\w ./,"*-]{0,12}\w$/)), { minLength: 1, maxLength: 4 })
      .filter((all) => all.some(Boolean));
    const property = fc.property(refs, (tracked) => {
      const spec = { sources: tracked.map(() => source({ targetRevision: SHA })) };
      const revisions = tracked.map((ref) => ref && SHA);
      const written = {
        'pathgate/track': formatTrack(application({}, spec), tracked),
        'pathgate/pinned': formatPinned('id', revisions),
      };
      expect(parseTrack(application(written, spec))).toEqual({ refs: tracked });
      expect(parsePinned(application(written, spec))).toEqual({ v: 1, decision: 'id', revisions });
    });
    fc.assert(property, SEEDED);
  });

  it('name the field of any value that is not an Application', () => {
    const property = fc.property(fc.anything(), (spec) => {
      const parsed = parseApplication(application({}, spec ?? 0));
      expect('application' in parsed ? parsed.application.metadata.name : parsed.malformed.field[0]).toMatch(
        /^(cart|spec)$/,
      );
    });
    fc.assert(property, SEEDED);
  });
});

describe('a revision that may be a name or a short SHA', () => {
  const TRACKED = { ...PIN, 'pathgate/track': 'main' };
  const read = (targetRevision, annotations, status) => {
    const app = application(annotations, { source: source({ targetRevision }) });
    const [gated] = configOf({ ...app, status: status?.(app.spec.source) }, REFRESH_SETTINGS).sources;
    return gated && [gated.ref, gated.pin];
  };
  const compared = (revision) => (source) => ({ sync: { status: 'Synced', revision, comparedTo: { source } } });
  const failing = (revision, deployed) => (source) => ({
    sync: { status: 'Unknown', revision, comparedTo: { source } },
    history: deployed && [{ revision: deployed, source }],
  });

  it.each(['facade2', '1234567', 'ABCDEF12'])('%s is what Argo CD has made of it', (text) => {
    expect(read(text, PIN, compared(SHA))).toEqual([text, undefined]);
    expect(read(text, PIN, compared(text))).toBeNull();
    expect(read(text, TRACKED, compared(SHA))).toEqual([text, undefined]);
    expect(read(text, TRACKED, compared(text.toLowerCase().padEnd(40, '0')))).toEqual(['main', text]);
    expect(read(text, TRACKED, failing(text, SHA))).toEqual([text, undefined]);
  });

  it.each(['facade2', '1234567'])('until then %s is a rollback of a pin, and otherwise a name', (text) => {
    expect(read(text, TRACKED, failing(text))).toEqual(['main', text]);
    expect(read(text, PIN, failing(text))).toEqual([text, undefined]);
    expect(read(text, { ...PIN, 'pathgate/track': text })).toEqual([text, undefined]);
  });
});
