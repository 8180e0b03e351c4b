import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { checkRollout, checkTemplate } from '../../../lib/check/doctor/examine.js';
import { SEVERITIES } from '../../../lib/check/doctor/finding.js';
import { GENERATES_NOTHING } from '../../../lib/check/fleet/sets.js';
import { REFRESH_SETTINGS } from '../../rig/settings.js';
import { codesOf, examine, manifest } from './support.js';

const FILES = { 'apps/cart/a.yaml': '' };
const GENERATED = { ownerReferences: [{ kind: 'ApplicationSet', name: 'shops' }] };
const PIN = { 'pathgate/mode': 'pin' };
const SYNC = { 'pathgate/mode': 'sync' };
const SWORN = { ...PIN, 'pathgate/owner-ignores-pin': 'true' };
const IGNORING = { ignoreApplicationDifferences: [{ jsonPointers: ['/spec/source/targetRevision'] }] };
const PRESERVING = { preservedFields: { annotations: ['pathgate/track', 'pathgate/pinned'] } };
const ROLLING = { strategy: { type: 'RollingSync' } };

describe('a mode that cannot work', () => {
  test.for([
    ['unknown-mode', { annotations: { 'pathgate/mode': 'pinned' } }],
    ['sync-with-auto-sync', { annotations: SYNC, spec: { syncPolicy: { automated: {} } } }],
    ['pin-owned', { annotations: PIN, metadata: { labels: { 'app.kubernetes.io/instance': 'root' } } }],
  ])('is the error %s', async ([code, options]) => {
    expect(await examine(FILES, options)).toMatchObject([{ code, severity: 'error', fix: expect.any(String) }]);
  });
});

test('on-drift is a warning in mode refresh alone', async () => {
  const codes = async (mode) =>
    codesOf(await examine(FILES, { annotations: { ...mode, 'pathgate/on-drift': 'hold' } }));
  expect([await codes({}), await codes(PIN)]).toEqual([['near-miss-annotation'], []]);
});

describe('a generated Application', () => {
  test.for([
    [SYNC, {}, []],
    [SYNC, ROLLING, ['rolling-sync']],
    [{}, ROLLING, []],
    [SWORN, {}, ['owner-undoes-pin']],
    [SWORN, IGNORING, ['owner-drops-annotations']],
    [SWORN, { ...IGNORING, ...PRESERVING }, []],
    [SWORN, { ignoreApplicationDifferences: [{ jqPathExpressions: ['.spec.source'] }], ...PRESERVING }, []],
    [SWORN, { ignoreApplicationDifferences: [{ name: 'mail', jsonPointers: ['/spec'] }] }, ['owner-undoes-pin']],
    [SYNC, undefined, ['object-not-checked']],
  ])('with %j under %j gives %j', async ([annotations, spec, codes]) => {
    const found = await examine(FILES, { annotations, metadata: GENERATED }, { applicationSet: spec && { spec } });
    expect(codesOf(found)).toEqual(codes);
  });

  test.for([
    [PIN, ['pin-owned', 'applicationset-not-expanded']],
    [{ 'pathgate/mode': '{{ .mode }}' }, ['applicationset-not-expanded']],
  ])('is judged by the template alone: %j', ([annotations, codes]) => {
    const applicationSet = { metadata: { name: 'shops' }, spec: { template: manifest({ annotations }) } };
    expect(codesOf(checkTemplate(applicationSet, REFRESH_SETTINGS, GENERATES_NOTHING))).toEqual(codes);
  });
});

describe('rollouts', () => {
  const rollout = (name, text) =>
    checkRollout({ metadata: { name, namespace: 'argocd' }, data: { 'rollout.yaml': text } });
  const selecting = (name, tier) => rollout(name, `selector: {matchLabels: {tier: ${tier}}}\nstages: [{name: all}]`);
  const member = (annotations, rollouts) =>
    examine(FILES, { annotations, metadata: { labels: { tier: 'web' } } }, { rollouts });

  test('that select one Application are both named', async () => {
    const found = await member(PIN, [selecting('a', 'web'), selecting('b', 'web'), selecting('c', 'db')]);
    expect(found).toMatchObject([
      { code: 'rollout-overlap', message: expect.stringContaining('(argocd/a, argocd/b)') },
    ]);
  });

  test('do not stage an Application in mode refresh', async () => {
    expect(codesOf(await member({}, [selecting('a', 'web')]))).toEqual(['rollout-not-applied']);
    expect(await member(PIN, [selecting('a', 'web')])).toEqual([]);
  });

  test('are invalid with a line and a cause, or without their key', () => {
    const { fault } = rollout('a', 'selector: {}\nstages:\n  - {name: all, soak: soon}');
    expect(fault.finding.message).toMatch(/^Line 3 of rollout\.yaml: stages\[0\]\.soak/);
    expect(rollout('b', undefined).fault.finding.code).toBe('rollout-invalid');
  });
});

test('the manual lists every code with its severity, and no other', () => {
  const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
  const problems = [
    'lib/core/config/problems.ts',
    'lib/core/config/pin-hazards.ts',
    'lib/core/argocd/ownership.ts',
  ].flatMap((path) => [...read(path).matchAll(/code: '([\w-]+)'/g)].map(([, code]) => [code, 'error']));
  const listed = [...read('docs/doctor.md').matchAll(/^\| `([\w-]+)` +\| (error|warning|info) +\|/gm)];
  expect(Object.fromEntries(listed.map(([, code, severity]) => [code, severity]))).toEqual({
    ...SEVERITIES,
    ...Object.fromEntries(problems),
  });
});
