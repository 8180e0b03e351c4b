import { describe, expect, test } from 'vitest';
import { checkRollout, checkTemplate } from '../../../lib/analysis/doctor/examine.js';
import { GENERATES_NOTHING } from '../../../lib/analysis/fleet/sets.js';
import { REFRESH_SETTINGS } from '../../rig/settings.js';
import { codesOf, examine, manifest } from './support.js';

const FILES = { 'apps/cart/a.yaml': '' };
const GUARD = { 'pathgate/mode': 'guard' };

test.for([
  ['unknown-mode', { annotations: { 'pathgate/mode': 'pinned' } }],
  ['auto-sync-off', { annotations: { 'pathgate/mode': 'sync' } }],
])('%s is an error with its cure', async ([code, options]) => {
  expect(await examine(FILES, options)).toMatchObject([{ code, severity: 'error', fix: expect.any(String) }]);
});

test.for([
  [{ 'pathgate/paths': '.;/base' }, 'pathgate/paths'],
  [{ ...GUARD, 'pathgate/on-drift': 'stay' }, 'pathgate/on-drift'],
])('an unknown value in %j is a warning', async ([annotations, key]) => {
  expect(await examine(FILES, { annotations })).toMatchObject([
    { code: 'near-miss-annotation', severity: 'warning', message: expect.stringContaining(key) },
  ]);
});

test('on-drift is a warning in mode refresh alone', async () => {
  const codes = async (mode) =>
    codesOf(await examine(FILES, { annotations: { ...mode, 'pathgate/on-drift': 'hold' } }));
  expect([await codes({}), await codes(GUARD)]).toEqual([['near-miss-annotation'], []]);
});

test.for([
  ['pinned', ['unknown-mode', 'applicationset-not-expanded']],
  ['{{ .mode }}', ['applicationset-not-expanded']],
])('an ApplicationSet that generates nothing is judged by its template: mode %s', ([mode, codes]) => {
  const template = manifest({ annotations: { 'pathgate/mode': mode } });
  const applicationSet = { metadata: { name: 'shops' }, spec: { template } };
  expect(codesOf(checkTemplate(applicationSet, REFRESH_SETTINGS, GENERATES_NOTHING))).toEqual(codes);
});

describe('rollouts', () => {
  const rollout = (name, text) =>
    checkRollout({ metadata: { name, namespace: 'argocd' }, data: { 'rollout.yaml': text } });
  const selecting = (name, tier) => rollout(name, `selector: {matchLabels: {tier: ${tier}}}\nstages: [{name: all}]`);
  const member = (annotations, rollouts) =>
    examine(FILES, { annotations, metadata: { labels: { tier: 'web' } } }, { rollouts });

  test('that select one Application are both named', async () => {
    const found = await member(GUARD, [selecting('a', 'web'), selecting('b', 'web'), selecting('c', 'db')]);
    expect(found).toMatchObject([
      { code: 'rollout-overlap', message: expect.stringContaining('(argocd/a, argocd/b)') },
    ]);
  });

  test('do not stage an Application in mode refresh', async () => {
    expect(codesOf(await member({}, [selecting('a', 'web')]))).toEqual(['rollout-not-applied']);
    expect(await member(GUARD, [selecting('a', 'web')])).toEqual([]);
  });

  test('are invalid with a line and a cause, or without their key', () => {
    const { fault } = rollout('a', 'selector: {}\nstages:\n  - {name: all, soak: soon}');
    expect(fault.finding.message).toMatch(/^Line 3 of rollout\.yaml: stages\[0\]\.soak/);
    expect(rollout('b', undefined).fault.finding.code).toBe('rollout-invalid');
  });
});
