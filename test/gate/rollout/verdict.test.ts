import { expect, test } from 'vitest';
import { configOf } from '../../../lib/gate/config.js';
import { REFRESH_SETTINGS } from '../../rig/settings.js';
import { EXAMPLE, liveApp, MINUTE, memberOf, NOW, rolloutOf, synced } from './support.js';

const rollout = rolloutOf(EXAMPLE);
const ADMITTED = NOW - MINUTE;
const ENDED = NOW - 30_000;
const at = (time: number) => new Date(time).toISOString();

const member = (staging = {}, end = synced(ENDED)) =>
  memberOf(rollout, 'staging-1', { admittedAt: ADMITTED, ...staging }, { end });

function verdict(status, { record = member(), app = liveApp('staging-1', status), now = NOW } = {}) {
  const config = configOf(app, REFRESH_SETTINGS);
  const hasTargetContent = (_, revision) => revision === C2 || revision === C3;
  const { staging } = judged({ record, app, config, now, hasTargetContent }).target;
  if (staging.retired) return 'retired';
  return staging.failure ?? (staging.passedAt ? 'passed' : 'waiting');
}

const outOfSync = (reconciledAt: number) => ({
  sync: { status: 'OutOfSync', revision: C2 },
  operationState: { phase: 'Succeeded', finishedAt: at(ENDED) },
  reconciledAt: at(reconciledAt),
});
const byPerson = (...revisions) => ({
  history: [
    ...liveApp('').status.history,
    ...revisions.map((revision, index) => ({ id: 2 + index, revision, initiatedBy: { username: 'admin' } })),
  ],
});
const degradedSince = (time: number) => ({ health: { status: 'Degraded', lastTransitionTime: at(time) } });

test.each([
  ['Healthy', 'passed'],
  ['Progressing', 'waiting'],
  ['Suspended', 'waiting'],
  ['Missing', 'waiting'],
  ['Degraded', 'Degraded'],
])('Synced and %s is %s', (status, expected) => {
  expect(verdict({ health: { status } })).toBe(expected);
});

test('health from before the sync counts for nothing', () => {
  expect(verdict(outOfSync(ENDED - 1000))).toBe('waiting');
  expect(verdict({ ...outOfSync(ENDED - 1000), health: { status: 'Degraded' } })).toBe('waiting');
  expect(verdict(outOfSync(ENDED + 1000), { now: ENDED + 2000 })).toBe('waiting');
  expect(verdict({}, { record: memberOf(rollout, 'staging-1', { admittedAt: ADMITTED }) })).toBe('waiting');
});

test('drift after the sync holds no stage', () => {
  expect(verdict(outOfSync(ENDED + 1000))).toBe('passed');
});

test('one that was Degraded before its fix has five minutes to recover', () => {
  expect(verdict(degradedSince(ADMITTED - MINUTE))).toBe('waiting');
  expect(verdict(degradedSince(ADMITTED - MINUTE), { now: ENDED + 5 * MINUTE })).toBe('Degraded');
  expect(verdict(degradedSince(ENDED))).toBe('Degraded');
});

test('one that has passed still fails when it goes Degraded, and a failure stays when it recovers', () => {
  expect(verdict(degradedSince(NOW), { record: member({ passedAt: ENDED }) })).toBe('Degraded');
  expect(verdict({}, { record: member({ failure: 'Degraded' }) })).toBe('Degraded');
});

test("a failed sync fails, until a person's sync has deployed the content", () => {
  const record = member({}, { outcome: 'failed to sync', at: ENDED, message: 'invalid' });
  const before = { ...outOfSync(NOW), history: [{ id: 0, revision: C1 }] };
  expect(verdict(before, { record })).toBe('failed to sync: invalid');
  const history = [...before.history, { id: 1, revision: C3, initiatedBy: { username: 'admin' } }];
  expect(verdict({ history }, { record })).toBe('passed');
});

test("a person's rollback fails it, and their sync of a later commit does not", () => {
  expect(verdict({ ...outOfSync(NOW), ...byPerson(C1) })).toBe('a person rolled it back');
  expect(verdict({ ...outOfSync(NOW), ...byPerson(C3, C3) })).toBe('passed');
  expect(verdict(byPerson(C1, C2))).toBe('passed');
});

test("health on a person's sync of other content, or of an edit that has been undone, counts for nothing", () => {
  expect(verdict({ ...outOfSync(NOW), ...byPerson('d'.repeat(40)) })).toBe('waiting');
  const { history } = byPerson(C2);
  history.at(-1).source = { ...liveApp('staging-1').spec.source, kustomize: { images: ['web:good'] } };
  expect(verdict({ ...outOfSync(NOW), history })).toBe('waiting');
});

test("health after a person's failed sync of other content counts for nothing", () => {
  const failed = (revision) => ({ phase: 'Failed', finishedAt: at(ENDED), syncResult: { revision } });
  expect(verdict({ ...outOfSync(NOW), operationState: failed('d'.repeat(40)) })).toBe('waiting');
  expect(verdict({ ...outOfSync(NOW), operationState: failed(C2) })).toBe('passed');
});

test("a person's edit of the pin fails it", () => {
  const pinnedAt = (targetRevision) => {
    const app = liveApp('staging-1', {}, { annotations: { 'pathgate/mode': 'pin', 'pathgate/track': 'main' } });
    app.spec.source.targetRevision = targetRevision;
    return verdict({}, { app, record: { ...member(), mode: 'pin' } });
  };
  expect([pinnedAt(C2), pinnedAt(C2.slice(0, 8)), pinnedAt(C1)]).toEqual([
    'passed',
    'passed',
    'a person rolled it back',
  ]);
});

test('one that is being deleted, or has left the rollout, takes no further part', () => {
  const app = liveApp('staging-1', {}, { deletionTimestamp: at(NOW) });
  expect(verdict({}, { app, record: member({ failure: 'Degraded' }) })).toBe('retired');
  expect(verdict({}, { record: { ...member(), rollouts: [] } })).toBe('retired');
});
