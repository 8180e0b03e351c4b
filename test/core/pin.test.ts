import { describe, expect, it } from 'vitest';
import { formatPinned } from '../../lib/core/config/pin-annotations.js';
import { pinMode } from '../../lib/core/modes/pin.js';
import { reopened } from '../../lib/core/modes/reopen.js';
import { onStep, withProgress } from '../../lib/core/record/on-step.js';
import { replaceTarget } from '../../lib/core/record/replace-target.js';
import { wasSyncedSince } from '../../lib/core/record/rollback.js';
import { newTarget } from '../../lib/core/record/schema.js';
import { A, ADMIN, AUTO_SYNC, B, C, cart, finished, historyOf, NOW, situationOf, sourceAt, swept } from './scene.js';

describe('an unpinned Application whose sync of a dropped commit waits to retry', () => {
  function stepWhenStartedBy(initiatedBy: object) {
    const operationState = finished('Running', B, initiatedBy);
    const status = { history: historyOf([A, AUTO_SYNC]), sync: { status: 'OutOfSync', revision: A }, operationState };
    return pinMode(situationOf({ ...cart('pin', status), operation: operationState.operation }, A));
  }

  it("is pinned, and auto-sync's retry is ended, although the watched files are as deployed", () => {
    expect(stepWhenStartedBy(AUTO_SYNC).patch).toMatchObject({
      spec: { source: { targetRevision: A } },
      status: { operationState: { phase: 'Terminating' } },
    });
  });

  it("waits for a person's", () => {
    expect(stepWhenStartedBy(ADMIN)).toMatchObject({ kind: 'wait', reason: 'an operation by admin to finish' });
  });
});

describe("after a person's dry run that auto-sync takes for its attempt at the pin", () => {
  function stepWithDeployed(revision: string) {
    const dryRun = finished('Succeeded', B, ADMIN, { dryRun: true });
    const operationState = { ...dryRun, syncResult: { revision: B, source: sourceAt(B) } };
    const history = [{ id: 0, revision, source: sourceAt(revision) }];
    const app = cart('pin', { history, sync: { status: 'OutOfSync', revision: B }, operationState }, B);
    // An edit has made the target anew, so the dry run is older than it.
    const target = { cause: 'changed', moved: [0], progress: { pinWritten: true, refresh: 'asked' } };
    return pinMode(situationOf(app, B, target));
  }

  it('auto-sync is armed again if the pin was never deployed', () => {
    expect(stepWithDeployed(A)).toMatchObject({ write: 're-arm' });
  });

  it('drift stays if it was', () => {
    expect(stepWithDeployed(B)).toMatchObject({ outcome: 'nothing to sync' });
  });
});

describe("a pin that was recorded with no sync, and then had a person's dry run", () => {
  function isReopened(recordedAfter: number): boolean {
    const status = { history: historyOf([A, AUTO_SYNC], [B, AUTO_SYNC]), sync: { status: 'OutOfSync', revision: C } };
    const app = cart('pin', { ...status, operationState: finished('Succeeded', C, ADMIN, { dryRun: true }) }, C);
    const end = { outcome: 'nothing to sync', at: NOW, message: '' };
    const { record, config } = situationOf(app, C, { end, progress: { carried: true, recordedAfter } });
    return !reopened(record, app, config, NOW).target.end;
  }

  it('is taken up again only if auto-sync has deployed an older pin since', () => {
    expect([isReopened(0), isReopened(1)]).toEqual([true, false]);
  });
});

describe('a change that auto-sync has synced already', () => {
  function stepAfterSyncOf(targetRevision: string) {
    const syncResult = { revision: B, source: sourceAt(targetRevision) };
    const operationState = { ...finished('Succeeded', B, AUTO_SYNC), syncResult };
    const situation = situationOf(cart('pin', { operationState }, A), B, { cause: 'changed', moved: [0] });
    return pinMode({ ...situation, record: { ...situation.record, pinned: true } }).detail;
  }

  it('gets its hard refresh if the pin was undone at the time, since Argo CD may have used old manifests', () => {
    expect([stepAfterSyncOf('main'), stepAfterSyncOf(B)]).toEqual([
      'pinned bbbbbbb',
      'pinned bbbbbbb, which is deployed already',
    ]);
  });
});

describe('an Application that is OutOfSync after auto-sync took its pin together with an edit', () => {
  function writesAfterPin(mayBeStale: boolean): string[] {
    const operationState = { ...finished('Succeeded', B, AUTO_SYNC), syncResult: { revision: B, source: sourceAt(B) } };
    const status = { history: historyOf([B, AUTO_SYNC]), sync: { status: 'OutOfSync', revision: B }, operationState };
    const pinned = { cause: 'changed', moved: [0], progress: { pinWritten: true, mayBeStale } };
    const situation = situationOf(cart('pin', status, B), B, pinned);
    const target = replaceTarget(situation.record, newTarget('uid-cart', 9, 'edited', NOW), undefined);
    const record = { ...situation.record, target };
    const first = pinMode({ ...situation, record });
    const second = pinMode({ ...situation, record: onStep(record, first, NOW) });
    return [first.write, second.write ?? second.outcome];
  }

  it("is synced again if the pin's hard refresh may have been erased", () => {
    expect(writesAfterPin(true)).toEqual(['refresh', 're-arm']);
  });

  it('keeps its drift otherwise', () => {
    expect(writesAfterPin(false)).toEqual(['refresh', 'nothing to sync']);
  });
});

describe('a pin that a crash kept off the record, and that auto-sync took together with an edit', () => {
  function stepsAfterEdit(progress: object): string[] {
    const before = situationOf(cart('pin', {}, A), B, { cause: 'changed', moved: [0], progress }).record;
    const source = { ...sourceAt(B), kustomize: { namePrefix: 'new-' } };
    const operationState = { ...finished('Succeeded', B, AUTO_SYNC), syncResult: { revision: B, source } };
    const history = [{ ...historyOf([B, AUTO_SYNC])[0], source }];
    const app = cart('pin', { history, sync: { status: 'OutOfSync', revision: B }, operationState }, B);
    app.spec.source = source;
    app.metadata.annotations['pathgate/pinned'] = formatPinned(before.target.id, [B]);

    const situation = { ...situationOf(app, B), record: swept(app, before) };
    const first = pinMode(situation);
    const record = onStep(withProgress(situation.record, first.before), first, NOW);
    const second = pinMode({ ...situation, record });
    return [first.write, second.write ?? second.outcome];
  }

  it.for([
    ['before', {}],
    ['after', { refresh: 'asked', mayBeStale: true }],
  ])('is synced again if it is OutOfSync, with the edit found %s the next try', ([, progress]) => {
    expect(stepsAfterEdit(progress)).toEqual(['refresh', 're-arm']);
  });

  it.for([
    ['it named what was deployed already', { carried: true }],
    ['it has been synced again', { mayBeStale: true, rearmed: true }],
  ])('keeps its drift if %s', ([, progress]) => {
    expect(stepsAfterEdit(progress).at(-1)).toBe('nothing to sync');
  });
});

describe('a pin whose sync failed 30 seconds ago', () => {
  function countsAsSynced(deployedAgo: number, operationState: object): boolean {
    const app = cart('pin', { history: historyOf([A, AUTO_SYNC], [B, AUTO_SYNC, deployedAgo]), operationState }, B);
    const end = { outcome: 'failed to sync', at: NOW - 30_000 };
    return wasSyncedSince(situationOf(app, B, { end, progress: { first: { historyId: 0 } } }).record, app);
  }

  it('is not put right by its earlier sync from old manifests, however soon it failed and whatever ran since', () => {
    expect(countsAsSynced(30, finished('Failed', B, AUTO_SYNC))).toBe(false);
    expect(countsAsSynced(40, finished('Succeeded', B, ADMIN, { dryRun: true }))).toBe(false);
  });

  it('is put right by a later one', () => {
    expect(countsAsSynced(10, finished('Succeeded', B, ADMIN))).toBe(true);
  });
});
