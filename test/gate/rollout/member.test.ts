import { describe, expect, test } from 'vitest';
import { admit, judge, nextMember } from '../../../lib/gate/rollout/member.js';
import { phaseOf } from '../../../lib/gate/rollout/stages.js';
import { MINUTE } from '../../rig/fleet.js';

const NOW = Date.parse('2030-01-01T12:00:00Z');
const [ADMITTED, SYNCED] = [NOW - MINUTE, NOW - 30_000];
const at = (time: number) => new Date(time).toISOString();
const AT_REST = { state: 'up to date', reason: 'synced' };
const OWED = { state: 'waiting', reason: 'its stage', owes: 'change', blocker: 'stage' };

const application = (status = {}, source = {}) => ({
  metadata: {},
  spec: { source: { repoURL: 'https://github.com/acme/fleet', ...source } },
  status: {
    sync: { status: 'Synced', revision: 'c1' },
    health: { status: 'Healthy' },
    operationState: { phase: 'Succeeded', operation: { sync: { revision: 'c1' } }, finishedAt: at(SYNCED) },
    ...status,
  },
});
const idle = { uid: 'u', app: 'argocd/cart', stages: ['canary'], revisions: ['c1'], since: 0 };
const moving = admit({ ...idle, staging: { change: 'c1' } }, application(), 'canary', ADMITTED);
const withStaging = (changes: object) => ({ ...moving, staging: { ...moving.staging, ...changes } });

describe('a member that was admitted', () => {
  function judged(status, { member = moving, verdict = AT_REST, source = {}, now = NOW } = {}) {
    const { staging } = judge(member, application(status, source), verdict, now);
    return staging.failure ?? phaseOf(staging);
  }
  const outOfSync = (reconciledAt: number) => ({ sync: { status: 'OutOfSync' }, reconciledAt: at(reconciledAt) });
  const degradedSince = (time: number) => ({ health: { status: 'Degraded', lastTransitionTime: at(time) } });

  test.each([
    ['Healthy', 'passed'],
    ['Progressing', 'moving'],
    ['Suspended', 'moving'],
    ['Missing', 'moving'],
    ['Degraded', 'Degraded'],
  ])('and is Synced and %s has the result %s', (status, expected) => {
    expect(judged({ health: { status } })).toBe(expected);
  });

  test('is not judged by its health from before the sync', () => {
    expect(judged({}, { verdict: { ...OWED, blocker: undefined } })).toBe('moving');
    expect(judged(outOfSync(SYNCED - 1000))).toBe('moving');
    expect(judged({ sync: { status: 'Synced', revision: 'c0' }, reconciledAt: at(SYNCED) })).toBe('moving');
    expect(judged({ ...outOfSync(SYNCED - 1000), health: { status: 'Degraded' } })).toBe('moving');
    expect(judged(outOfSync(SYNCED + 1000), { now: SYNCED + 2000 })).toBe('moving');
  });

  test('passes in spite of drift after the sync', () => {
    expect(judged(outOfSync(SYNCED + 1000))).toBe('passed');
  });

  test('has five minutes to recover if it was Degraded before its fix', () => {
    expect(judged(degradedSince(ADMITTED - MINUTE))).toBe('moving');
    expect(judged(degradedSince(ADMITTED - MINUTE), { now: SYNCED + 5 * MINUTE })).toBe('Degraded');
    expect(judged(degradedSince(SYNCED))).toBe('Degraded');
  });

  test('still fails when it goes Degraded after passing, and stays failed when it recovers', () => {
    expect(judged(degradedSince(NOW), { member: withStaging({ passedAt: SYNCED }) })).toBe('Degraded');
    expect(judged({}, { member: withStaging({ failure: 'Degraded' }) })).toBe('Degraded');
  });

  test('fails by a failed sync, a rollback, or an edit of its sources that may be why it is Healthy', () => {
    expect(judged({}, { verdict: { state: 'failed', reason: 'failed to sync' } })).toBe('failed to sync');
    expect(judged({}, { verdict: { state: 'rolled back' } })).toBe('a person rolled it back');
    expect(judged({}, { source: { kustomize: { images: ['web:good'] } } })).toContain('its sources were edited');
  });
});

describe('when its files change', () => {
  const changed = (before, head: string, verdict = OWED) =>
    nextMember(before, { app: application(), verdict, heads: [head], isUnchanged: false, blank: {} }, NOW);

  test('one that was on its way, or had failed, keeps its slot through any number of commits', () => {
    expect(changed(changed(moving, 'c2'), 'c3').staging).toEqual({ change: 'c3', moving: true });
    expect(changed(withStaging({ failure: 'Degraded' }), 'c2').staging).toEqual({ change: 'c2', moving: true });
    expect(changed(withStaging({ passedAt: SYNCED }), 'c2').staging).toEqual({ change: 'c2' });
  });

  test('one that a person has synced already is judged all the same, unless it is new to the rollout', () => {
    expect(changed(idle, 'c2', AT_REST).staging).toEqual({ change: 'c2' });
    expect(changed(undefined, 'c2', AT_REST).staging).toBeUndefined();
  });
});
