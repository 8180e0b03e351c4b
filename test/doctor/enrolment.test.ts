import { load as parse } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { defaultEnrolmentMode, planEnrolment, planRelease } from '../../lib/core/config/enrolment.js';
import { DEFAULT_SETTINGS } from '../../lib/core/settings.js';
import { application } from './support.js';

const [A, B] = ['a'.repeat(40), 'b'.repeat(40)];
const AUTO = { syncPolicy: { automated: { prune: true } } };
const GENERATED = { ownerReferences: [{ kind: 'ApplicationSet', name: 'shops' }] };
const enrol = (options, mode) =>
  planEnrolment(application(options), mode, DEFAULT_SETTINGS, { objections: [], keepsEnabled: true });

describe('enrolment', () => {
  test.for([
    ['pin', {}],
    ['pin', { metadata: GENERATED, spec: AUTO }],
    ['sync', { metadata: GENERATED }],
    ['sync', { metadata: GENERATED, spec: AUTO, sources: [{ path: 'a' }, { path: 'b' }] }],
    ['sync', { annotations: { 'pathgate/mode': 'sync' } }],
  ])('chooses %s for %j', ([mode, options]) => {
    expect(defaultEnrolmentMode(application(options))).toBe(mode);
  });

  test('never turns auto-sync off for an Application that pathgate would not move', () => {
    const plan = enrol({ spec: AUTO, source: { repoURL: 'https://gitlab.com/acme/fleet' } }, 'sync');
    expect(plan).toMatchObject({ action: 'refuse', problems: [{ code: 'nothing-to-gate' }] });
  });

  test('gives the change to an ApplicationSet as YAML', () => {
    const [{ fix }] = enrol({ metadata: GENERATED, spec: AUTO }, 'sync').problems;
    expect(parse(fix.slice(fix.indexOf('\n'))).spec.template).toEqual({
      metadata: { annotations: { 'pathgate/mode': 'sync' } },
      spec: { syncPolicy: { automated: { enabled: false } } },
    });
  });

  test('warns that selfHeal still reverts drift', () => {
    const plan = enrol({ spec: { syncPolicy: { automated: { selfHeal: true } } } }, 'pin');
    expect(plan.warnings).toEqual([expect.stringContaining('selfHeal')]);
  });
});

describe('release', () => {
  const release = ({ annotations, status, ...options } = {}) => {
    const pinned = JSON.stringify({ v: 1, decision: '1', revisions: [A] });
    const app = application({
      source: { targetRevision: A },
      spec: AUTO,
      annotations: { 'pathgate/mode': 'pin', 'pathgate/track': 'main', 'pathgate/pinned': pinned, ...annotations },
      ...options,
    });
    return planRelease({ ...app, status }, DEFAULT_SETTINGS);
  };

  test.for([
    [{}, []],
    [{ status: { sync: { status: 'OutOfSync' } } }, ['revert its drift']],
    [{ status: { sync: { status: 'OutOfSync' } }, spec: {} }, []],
    [{ source: { targetRevision: B } }, ['rollback']],
    [{ annotations: { 'pathgate/track': '' } }, ['no ref']],
    [{ metadata: GENERATED }, ['ApplicationSet shops']],
  ])('of %j warns of %j', ([options, words]) => {
    expect(release(options).warnings).toEqual(words.map((word) => expect.stringContaining(word)));
  });

  test('keeps a ref that a person put in place of the pin', () => {
    expect(release({ source: { targetRevision: 'hotfix' } }).patch.spec).toBeUndefined();
  });

  test('does not guess a ref', () => {
    const plan = release({ annotations: { 'pathgate/track': '["main",' } });
    expect(plan).toMatchObject({ action: 'refuse', problems: [{ code: 'invalid-track' }] });
  });
});
