import { describe, expect, it } from 'vitest';
import { pinMode } from '../../lib/core/modes/pin.js';
import { A, ADMIN, AUTO_SYNC, B, cart, finished, historyOf, situationOf } from './scene.js';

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
