import { describe, expect, it } from 'vitest';
import { refuse } from '../../lib/core/record/on-config.js';
import { onHead } from '../../lib/core/record/on-head.js';
import { A, ADMIN, AUTO_SYNC, B, C, cart, finished, historyOf, NOW, PATHGATE, secondsAgo, swept } from './scene.js';

const TYPO = { code: 'unknown-mode', message: 'a typo', fix: '' };

describe('an Application in mode sync that is met afresh', () => {
  const history = historyOf([A, PATHGATE], [B, PATHGATE]);
  const after = (operationState) => cart('sync', { history, operationState });
  const isOwedSync = (record): boolean => !record.target.end;

  it("is owed a sync after a person's failed sync of a new commit, which the branch may have dropped", () => {
    expect(isOwedSync(swept(after(finished('Failed', C, ADMIN))))).toBe(true);
  });

  it("is left alone after a person's failed rollback or dry run", () => {
    const toUndeployed = finished('Failed', C, ADMIN);
    toUndeployed.operation.info = [{ name: 'pathgate/rollback', value: 'id' }];
    const failures = [finished('Failed', A, ADMIN), toUndeployed, finished('Failed', C, ADMIN, { dryRun: true })];
    expect(failures.map((failure) => isOwedSync(swept(after(failure))))).toEqual([false, false, false]);
  });

  it.each([
    ['a dry run has replaced it', after(finished('Succeeded', C, ADMIN, { dryRun: true }))],
    ['a dry run is about to start', { ...after(undefined), operation: { sync: { dryRun: true }, initiatedBy: ADMIN } }],
    ['an operation has cleared it and vanished', after(undefined)],
  ])('is owed a sync after a mistyped mode, if only its record knows of a failed one because %s', (_, app) => {
    const corrected = (syncStartedAfter: number) => {
      const record = { ...swept(app), syncStartedAfter };
      return swept(app, refuse(record, record, TYPO, NOW));
    };
    expect([isOwedSync(corrected(1)), isOwedSync(corrected(0))]).toEqual([true, false]);
  });
});

describe('a rollback that is synced again', () => {
  const history = historyOf([A, PATHGATE, 900], [B, PATHGATE, 800], [A, ADMIN, 700], [A, ADMIN, 100]);
  const age = (app): number => (NOW - swept(app).positions[0].left.at) / 1000;

  it('dates from the last time in mode sync, where the person could have taken the head', () => {
    expect(age(cart('sync', { history }))).toBe(100);
  });

  it('dates from the start of its sync, so that a commit during that is delivered', () => {
    const slow = history.with(3, { ...history[3], deployStartedAt: secondsAgo(160) });
    expect(age(cart('sync', { history: slow }))).toBe(160);
  });

  it('dates from the first time in mode pin, where a sync only repeats the pin', () => {
    expect(age(cart('pin', { history }, A))).toBe(700);
  });
});

describe("a rollout's member whose mistyped mode is corrected", () => {
  function stagingWith(pin?: string, staging?: object) {
    const app = cart('pin', { history: historyOf([A, AUTO_SYNC]) }, pin);
    const record = swept(app);
    const member = {
      ...record,
      target: { ...record.target, staging },
      rollouts: [{ rollout: 'web', stages: ['canary'] }],
    };
    return swept(app, refuse(member, member, TYPO, NOW)).target.staging;
  }

  it('is judged as it stands if it has lost its pin, since auto-sync may have brought it the change', () => {
    expect([stagingWith(), stagingWith(A)]).toEqual([{ change: A }, undefined]);
  });

  it('is judged as it stands if it was waiting, since the branch may be back at a commit on which it failed', () => {
    expect(stagingWith(A, { change: B })).toEqual({ change: B });
    expect(stagingWith(A, { change: B, retired: true })).toBeUndefined();
  });
});

describe('a rollback from a failed sync, which only repeats the last deployment', () => {
  const history = historyOf([A, PATHGATE, 900], [A, ADMIN, 100]);
  const left = { from: A, at: NOW - 100_000, returned: true };

  it('is known by its operation, and a plain sync by hand is none', () => {
    const operationState = finished('Succeeded', A, ADMIN);
    expect(swept(cart('sync', { history, operationState })).positions[0].left).toBeUndefined();
    operationState.operation.info = [{ name: 'pathgate/rollback', value: 'id' }];
    expect(swept(cart('sync', { history, operationState })).positions[0].left).toEqual(left);
  });

  it('is known after a mistyped mode by the sync that pathgate had started', () => {
    const app = cart('sync', { history });
    const record = { ...swept(app), syncStartedAfter: 0 };
    expect(swept(app, refuse(record, record, TYPO, NOW)).positions[0].left).toEqual(left);
  });
});

it("a member that was promoted before plan found a person's rollback is judged afresh", () => {
  const record = swept(cart('sync', { history: historyOf([A, PATHGATE], [B, PATHGATE], [A, ADMIN]) }));
  const promoted = { ...record, target: { ...record.target, staging: { change: B, promoted: true } } };
  const stagingAfter = (rolledBack: boolean) => {
    const reading = { head: C, atHead: { digest: 'f' }, from: { revision: C, fingerprint: 'f' }, rolledBack };
    return onHead(promoted, [reading], { repo: 'acme/fleet', now: NOW }).target.staging;
  };
  expect([stagingAfter(true), stagingAfter(false)]).toEqual([{ change: C }, { change: B, promoted: true }]);
});
