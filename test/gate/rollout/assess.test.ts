import { describe, expect, test } from 'vitest';
import { assess } from '../../../lib/gate/rollout/assess.js';
import { membershipOf, readRollouts } from '../../../lib/gate/rollout/definition.js';
import { MINUTE, rolloutMap } from '../../rig/fleet.js';
import { EXAMPLE, environment } from './support.js';

const NOW = Date.parse('2030-01-01T12:00:00Z');
const rolloutOf = (stages: object[], name?: string) => readRollouts([rolloutMap(stages, name)])[0];
const example = rolloutOf(EXAMPLE);

const moving = (stage, admittedAt = NOW - MINUTE) => ({ stage, admittedAt });
const passed = (stage, passedAt = NOW - 1000) => ({ stage, admittedAt: passedAt - 1000, passedAt });
const failed = (stage) => ({ ...moving(stage), failure: 'Degraded' });
const NEWER = [{ change: 'newer' }, { since: NOW - 1 }];

/** `given` has each Application's staging, or its staging and more of its entry. A name starts with its environment. */
function assessed(given, { rollout = example, state = {}, now = NOW } = {}) {
  const members = Object.entries(given).map(([app, fields]) => {
    const [staging, more] = [fields].flat();
    const { stages } = membershipOf([rollout], { app: 'web', environment: app.split('-')[0] });
    return { uid: app, app, stages, since: NOW - MINUTE, staging: { change: 'older', ...staging }, ...more };
  });
  const assessment = assess(rollout.spec, { members, paused: false, resumedAt: 0, ...state }, now);
  const names = (list) => list.map(({ app }) => app);
  return {
    ...assessment,
    placed: assessment.stages.map((stage) => names(stage.members)),
    blocked: assessment.stages.flatMap(({ blocked }) => names(blocked)),
    admitted: names(assessment.admitted),
    timedOut: names(assessment.timedOut),
    finished: names(assessment.finished),
  };
}

const many = (prefix, count, staging = {}) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`${prefix}-${index + 1}`, staging]));

describe('stages', () => {
  test('each Application is in the first stage that selects it and has room, by name, and the others go last', () => {
    const { placed, admitted } = assessed({
      'staging-2': {},
      'other-1': {},
      ...many('production', 2),
      'staging-1': {},
    });
    expect(placed).toEqual([['staging-1'], ['staging-2'], ['production-1'], ['production-2'], ['other-1']]);
    expect(admitted).toEqual(['staging-1']);
  });

  test('stages with no members are complete at once, before and after the one that has any', () => {
    expect(assessed({ 'production-1': {} }).admitted).toEqual(['production-1']);
    const done = assessed({ 'production-1': passed('production canary', NOW - 10 * MINUTE) });
    expect(done).toMatchObject({ current: undefined, finished: ['production-1'] });
  });

  test('one that has started keeps its stage when another sorts before it', () => {
    const { placed } = assessed({ 'staging-1': {}, 'staging-2': moving('staging canary') });
    expect(placed.slice(0, 2)).toEqual([['staging-2'], ['staging-1']]);
  });

  test('a canary that passed an older change leaves room for the next change to have its own', () => {
    const { placed } = assessed({ 'staging-1': passed('staging canary'), 'staging-2': NEWER, 'staging-3': NEWER });
    expect(placed.slice(0, 2)).toEqual([['staging-1', 'staging-2'], ['staging-3']]);
  });

  test('the next stage waits for the soak, which promote skips', () => {
    const members = { 'production-1': passed('production canary', NOW - MINUTE), 'production-2': {} };
    expect(assessed(members)).toMatchObject({ admitted: [], wakeAt: NOW + 9 * MINUTE, finished: [] });
    expect(assessed(members, { now: NOW + 9 * MINUTE }).admitted).toEqual(['production-2']);
    const promoted = { ...members['production-1'], promoted: true };
    expect(assessed({ ...members, 'production-1': promoted }).admitted).toEqual(['production-2']);
  });

  test('maxParallel counts those on their way, and a percentage is of the stage', () => {
    const canary = passed('production canary', NOW - 10 * MINUTE);
    const members = { ...many('production', 9), 'production-1': canary, 'production-5': moving('production') };
    expect(assessed(members).admitted).toEqual(['production-2']);
  });

  test('one that is still syncing an older change takes its own slot again', () => {
    const rollout = rolloutOf([{ name: 'all', maxParallel: 1 }]);
    expect(assessed({ 'a-1': {}, 'a-2': { moving: true } }, { rollout }).admitted).toEqual(['a-2']);
  });

  test('a paused rollout lets nobody go and finds nobody late', () => {
    const members = { 'staging-1': passed('staging canary'), 'staging-2': moving('staging', 0), 'staging-3': {} };
    expect(assessed(members, { state: { paused: true } })).toMatchObject({ admitted: [], timedOut: [] });
  });
});

describe('failures', () => {
  test('one halts its own stage and the later ones', () => {
    const members = { ...many('staging', 3), 'staging-1': passed('staging canary'), 'staging-2': failed('staging') };
    expect(assessed({ ...members, 'production-1': {} })).toMatchObject({
      halted: 'staging-2: Degraded',
      admitted: [],
      blocked: ['staging-3', 'production-1'],
    });
  });

  test('a production-only hotfix waits behind a halted canary', () => {
    const { admitted, blocked } = assessed({ 'staging-1': failed('staging canary'), 'production-1': NEWER });
    expect([admitted, blocked]).toEqual([[], ['production-1']]);
  });

  test('a newer change starts from the first stage though a later one is halted', () => {
    const { admitted, blocked } = assessed({ 'staging-1': NEWER, 'production-1': failed('production canary') });
    expect([admitted, blocked]).toEqual([['staging-1'], []]);
  });

  test('production waits again when a newer commit reaches a canary that had passed', () => {
    expect(assessed({ 'staging-1': NEWER, 'production-1': NEWER }).admitted).toEqual(['staging-1']);
    expect(assessed({ 'staging-1': NEWER, 'production-1': {} }).admitted).toEqual(['staging-1']);
  });
});

describe('time-outs', () => {
  const rollout = rolloutOf([{ name: 'all', maxParallel: 1, timeout: '10m' }]);
  const took = (from, to) => ({ stage: 'all', admittedAt: NOW - from * MINUTE, passedAt: NOW - to * MINUTE });

  test("the time is the stage's, not each Application's", () => {
    const members = { 'a-1': took(9, 2), 'a-2': moving('all', NOW - 2 * MINUTE) };
    expect(assessed(members, { rollout })).toMatchObject({ timedOut: [], wakeAt: NOW + MINUTE });
    expect(assessed(members, { rollout, now: NOW + MINUTE }).timedOut).toEqual(['a-2']);
  });

  test('hours spent waiting for a fix do not count', () => {
    const members = { 'a-1': took(300, 299), 'a-2': moving('all', NOW - 2 * MINUTE) };
    expect(assessed(members, { rollout })).toMatchObject({ timedOut: [], wakeAt: NOW + 7 * MINUTE });
  });

  test('Applications that move side by side use the time once', () => {
    const members = { 'a-1': took(6, 1), 'a-2': took(5, 2), 'a-3': moving('all', NOW - 6 * MINUTE) };
    expect(assessed(members, { rollout }).wakeAt).toBe(NOW + 4 * MINUTE);
  });

  test('resume starts the clock again', () => {
    const state = { resumedAt: NOW - MINUTE };
    expect(assessed({ 'a-1': moving('all', 0) }, { rollout, state }).wakeAt).toBe(NOW + 9 * MINUTE);
  });
});

describe('membership', () => {
  const labels = { app: 'web', environment: 'staging' };
  const broken = (text, known) => readRollouts([{ metadata: { name: 'web' }, data: { 'rollout.yaml': text } }], known);

  test('two rollouts that select one Application hold it, and with it the later stages', () => {
    const other = rolloutOf([{ name: 'all', selector: environment('staging') }], 'other');
    const { fault } = membershipOf([example, other], labels);
    expect(fault).toMatchObject({ code: 'rollout-overlap', message: expect.stringContaining('web, other') });
    expect(assessed({ 'staging-1': [{}, { fault }], 'production-1': {} }).admitted).toEqual([]);
  });

  test('an unreadable rollout holds whom it last selected, and everyone if it never had a selector', () => {
    const held = (rollouts) => [labels, {}].map((own) => membershipOf(rollouts, own)?.fault?.code);
    expect(held(broken('{', [example]))).toEqual(['rollout-invalid', undefined]);
    expect(held(broken('{', []))).toEqual(['rollout-invalid', 'rollout-invalid']);
  });
});
