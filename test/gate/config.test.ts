import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parseApplication } from '../../lib/argocd/application.js';
import { DEFAULT_SETTINGS } from '../../lib/common/settings.js';
import { configOf } from '../../lib/gate/config.js';
import { cacheFor } from '../../lib/gate/table/cache.js';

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
const described = (...args) => configOf(application(...args), DEFAULT_SETTINGS);

describe('what pathgate makes of an Application', () => {
  it('leaves alone charts, other hosts and SHAs that a person fixed', () => {
    const sources = [
      source({ chart: 'web' }),
      source({ repoURL: 'https://gitlab.com/acme/fleet' }),
      source({ targetRevision: SHA }),
      source(),
    ];
    expect(described({}, { sources }).sources.map((served) => served?.ref)).toEqual([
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
    expect(described({}, { sources }).sources.map((served) => served.tied)).toEqual([true, true, undefined, undefined]);
  });

  it('has fingerprints that outlast a new Helm value, but not a new value file', () => {
    const key = (helm) => {
      const app = application({}, { source: source({ helm }) });
      return cacheFor(undefined, app, configOf(app, DEFAULT_SETTINGS), 0).key;
    };
    expect(key({ valuesObject: { replicas: 2 } })).toBe(key({ valuesObject: { replicas: 1 } }));
    expect(key({ valueFiles: ['b.yaml'] })).not.toBe(key({ valueFiles: ['a.yaml'] }));
  });

  it.each([
    [undefined, 'guard', []],
    [' refresh ', 'refresh', []],
    ['off', 'off', []],
    ['Off', 'guard', ['unknown-mode']],
  ])('takes the mode %j for %s', (written, mode, codes) => {
    const config = described({ 'pathgate/mode': written });
    expect([config.mode, config.caveats.map(({ code }) => code)]).toEqual([mode, codes]);
  });
});

describe('the annotation parsers', () => {
  const text = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.json(),
    fc.constantFrom('pin', 'sync', '["main"]', '['.repeat(20_000), '*a'.repeat(5000)),
  );
  const keys = ['mode', 'track', 'pinned', 'ignore', 'paths', 'on-drift'].map((name) => `pathgate/${name}`);
  const annotations = fc.dictionary(fc.constantFrom(...keys, 'argocd.argoproj.io/manifest-generate-paths'), text);

  it('give a reading or a problem with its cure for any text', () => {
    const sources = fc.array(fc.record({ path: text, targetRevision: fc.oneof(text, fc.constant(SHA)) }).map(source), {
      minLength: 1,
      maxLength: 3,
    });
    const property = fc.property(annotations, sources, (given, list) => {
      const config = described(given, { sources: list });
      expect(config.problem ? config.problem.fix.length > 0 : config.sources.length === list.length).toBe(true);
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
  const read = (targetRevision, status) => {
    const app = application({}, { source: source({ targetRevision }) });
    const [served] = configOf({ ...app, status: status?.(app.spec.source) }, DEFAULT_SETTINGS).sources;
    return served?.ref;
  };
  const compared = (revision) => (source) => ({ sync: { status: 'Synced', revision, comparedTo: { source } } });

  it.each(['facade2', '1234567', 'ABCDEF12'])('%s is a name until Argo CD has taken it for a commit', (text) => {
    expect([read(text), read(text, compared(SHA))]).toEqual([text, text]);
    expect([read(text, compared(text)), read(text, compared(text.toLowerCase().padEnd(40, '0')))]).toEqual([
      undefined,
      undefined,
    ]);
  });
});
