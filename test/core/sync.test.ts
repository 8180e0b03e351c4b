import { expect, it } from 'vitest';
import { operationMarker } from '../../lib/core/argocd/status.js';
import { syncMode } from '../../lib/core/modes/sync.js';
import { A, B, C, cart, PATHGATE, situationOf, sourceAt } from './scene.js';

it('a source that does not move stays at its commit only if it was synced to that, since Argo CD may have cached old manifests for it', () => {
  function revisionsSyncedWithFirstAt(revision: string): string[] {
    const history = [{ id: 0, revisions: [A, A], initiatedBy: PATHGATE }];
    const resources = [{ kind: 'Deployment', name: 'cart', status: 'OutOfSync' }];
    const single = cart('sync', { history, resources, sync: { status: 'OutOfSync', revisions: [C, C] } });
    const sources = [sourceAt('main'), { ...sourceAt('main'), path: 'env/cart' }];
    const app = { ...single, spec: { sources, syncPolicy: single.spec.syncPolicy } };
    app.status.sync.comparedTo = { sources };
    const progress = { refresh: 'asked', refreshedAfter: operationMarker(app) };
    const situation = situationOf(app, C, { cause: 'changed', moved: [1], progress });
    const record = { ...situation.record, positions: [{ revision }, { revision: C }] };
    return syncMode({ ...situation, record }).patch.operation.sync.revisions;
  }
  expect([revisionsSyncedWithFirstAt(A), revisionsSyncedWithFirstAt(B)]).toEqual([
    [A, C],
    [C, C],
  ]);
});
