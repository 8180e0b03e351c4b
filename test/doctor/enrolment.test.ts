import { load as parse } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { defaultEnrolmentMode, planEnrolment } from '../../lib/core/enrolment/enroll.js';
import { planRelease } from '../../lib/core/enrolment/release.js';
import { REFRESH_SETTINGS } from '../rig/settings.js';
import { application } from './support.js';

const [A, B] = ['a'.repeat(40), 'b'.repeat(40)];
const AUTO = { syncPolicy: { automated: { prune: true } } };
const GENERATED = { ownerReferences: [{ kind: 'ApplicationSet', name: 'shops' }] };
const CHILD = { labels: { 'app.kubernetes.io/instance': 'root' } };
const enrol = (options, mode) =>
  planEnrolment(application(options), { mode }, REFRESH_SETTINGS, { objections: [], keepsEnabled: true });

describe('enrolment', () => {
  test.for([
    ['pin', {}],
    ['sync', { metadata: GENERATED, spec: AUTO }],
    ['sync', { metadata: CHILD, spec: AUTO }],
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
    return planRelease({ ...app, status }, REFRESH_SETTINGS);
  };

  test.for([
    [{}, []],
    [{ status: { sync: { status: 'OutOfSync' } } }, ['revert its drift']],
    [{ status: { sync: { status: 'OutOfSync' } }, spec: {} }, []],
    [{ source: { targetRevision: B } }, ['rollback']],
    [{ annotations: { 'pathgate/track': '' } }, ['no ref']],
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

describe('the change in an owner', () => {
  const POINTER = ['/spec/source/targetRevision'];
  const OTHER = { group: 'apps', kind: 'Deployment', jsonPointers: ['/spec/replicas'] };
  const ruleFor = (name) => ({
    group: 'argoproj.io',
    kind: 'Application',
    name,
    namespace: 'argocd',
    jsonPointers: POINTER,
  });
  const child = (name, annotations, spec = AUTO) => application({ name, metadata: CHILD, spec, annotations });
  const under = (spec, ...chosen) => ({ owner: { kind: 'Application', name: 'root', object: { spec } }, chosen });
  const blocks = ({ problems: [{ fix }] }) =>
    fix
      .split(/^\S.*\n/m)
      .slice(1)
      .map((text) => parse(text));
  const enrolIn = (family, mode) =>
    planEnrolment(family.chosen[0], { mode }, REFRESH_SETTINGS, { objections: [], keepsEnabled: true, family });
  const releaseIn = (family) => planRelease(family.chosen[0], REFRESH_SETTINGS, family);

  test('names each chosen child, and keeps the lists that the parent has', () => {
    const spec = { ignoreDifferences: [OTHER], syncPolicy: { syncOptions: ['ServerSideApply=true'] } };
    const plan = enrolIn(under(spec, child('cart'), child('mail')), 'pin');
    expect(blocks(plan)[1].spec).toEqual({
      ignoreDifferences: [OTHER, ruleFor('cart'), ruleFor('mail')],
      syncPolicy: { syncOptions: ['ServerSideApply=true', 'RespectIgnoreDifferences=true'] },
    });
    expect(plan.problems[0].message).toContain('its other rules');
  });

  test('has pathgate/paths if that was asked for, also for one that is enrolled', () => {
    const family = under({}, child('cart', { 'pathgate/mode': 'sync' }, {}));
    const plan = planEnrolment(family.chosen[0], { mode: 'sync', paths: 'auto' }, REFRESH_SETTINGS, {
      objections: [],
      family,
    });
    expect(blocks(plan)).toEqual([
      { metadata: { annotations: { 'pathgate/mode': 'sync', 'pathgate/paths': 'auto' } } },
    ]);
  });

  test('says beforehand that sync ends selfHeal', () => {
    const healing = child('cart', {}, { syncPolicy: { automated: { selfHeal: true } } });
    expect(enrolIn(under({}, healing), 'sync').problems[0].message).toContain('ends selfHeal, which is on');
  });

  test('comes first in a release, and takes out only what kept this pin', () => {
    const mixed = { ...ruleFor('cart'), jsonPointers: [...POINTER, '/spec/syncPolicy'] };
    const pinned = child('cart', { 'pathgate/mode': 'pin', 'pathgate/owner-ignores-pin': 'true' });
    expect(blocks(releaseIn(under({ ignoreDifferences: [OTHER, mixed, ruleFor('mail')] }, pinned)))).toEqual([
      { metadata: { annotations: { 'pathgate/mode': 'off', 'pathgate/owner-ignores-pin': null } } },
      { spec: { ignoreDifferences: [OTHER, { ...mixed, jsonPointers: ['/spec/syncPolicy'] }, ruleFor('mail')] } },
    ]);
  });

  test('is still asked for while a rule outlives the pin', () => {
    const off = child('cart', { 'pathgate/mode': 'off' });
    expect(blocks(releaseIn(under({ ignoreDifferences: [ruleFor('cart')] }, off)))).toEqual([
      { spec: { ignoreDifferences: null } },
    ]);
    expect(releaseIn(under({}, off))).toMatchObject({ action: 'none' });
  });

  test('is not needed where the manifest in Git sets no mode', () => {
    const applied = { 'kubectl.kubernetes.io/last-applied-configuration': '{"metadata":{"name":"cart"}}' };
    expect(releaseIn(under({}, child('cart', { 'pathgate/mode': 'sync', ...applied })))).toMatchObject({
      action: 'write',
    });
  });
});
