import { describe, expect, it } from 'vitest';
import { FINDINGS, notesOn } from '../../lib/argocd/notes.js';
import { REFUSAL_LEAD } from '../../lib/argocd/status.js';
import { reconcile } from '../../lib/gate/reconcile.js';
import { reconcileMessage } from '../../lib/gate/table/cache.js';
import { startFleet } from '../rig/fleet.js';

// Argo CD's comparison and its record of a sync are written apart, and a person's dry run replaces that record.

describe('a revert that Argo CD shows as Synced', () => {
  async function notesAfterRevert(comparedAfterSyncMs: number) {
    const rig = await startFleet({ cart: {} });
    await rig.push('cart');
    await rig.step();
    const revert = rig.commitFiles({ 'apps/cart/cm.yaml': 'version: 0' });
    const { finishedAt } = (await rig.application('cart')).status.operationState;
    const reconciledAt = new Date(Date.parse(finishedAt) + comparedAfterSyncMs).toISOString();
    await rig.edit('cart', { status: { sync: { status: 'Synced', revision: revert }, reconciledAt } });
    await rig.sweep();
    return { revert, notes: notesOn(await rig.application('cart')) };
  }

  it.each([-1000, 0])('gets a permit if that was %d ms from the end of the sync that it reverts', async (ms) => {
    const { revert, notes } = await notesAfterRevert(ms);
    expect(notes).toEqual({ permit: revert });
  });

  it('needs no sync if that was later', async () => {
    const { revert, notes } = await notesAfterRevert(1000);
    expect(notes).toEqual({ settled: revert });
  });
});

it('with no history, an edit of the sources after a dry run is not noted as deployed', async () => {
  const rig = await startFleet({ cart: {} });
  await rig.hold(['cart']);
  const revision = await rig.push('cart');
  const operation = { sync: { revision, dryRun: true }, initiatedBy: { username: 'admin' }, info: null };
  const conditions = [{ type: 'SyncError', message: `${REFUSAL_LEAD}held. ${FINDINGS.edited} ${revision}.` }];
  await rig.edit('cart', {
    spec: { revisionHistoryLimit: 0, source: { kustomize: { images: ['web:new'] } } },
    status: {
      history: null,
      sync: { status: 'OutOfSync', revision },
      conditions,
      operationState: { operation, finishedAt: '2020-01-01T00:00:00Z' },
    },
  });
  for (const _ of [1, 2]) await rig.sweep();
  expect(notesOn(await rig.application('cart')).settled).toBeUndefined();
});

it('the end of a rollback is noted again after a dry run, since the guard reads no table', async () => {
  const rig = await startFleet({ cart: {} });
  await rig.push('cart');
  await rig.step();
  await rig.rollBack('cart');
  await rig.unhold(['cart']);
  const revision = rig.commitFiles({ 'apps/cart/cm.yaml': 'version: 0' });
  await rig.edit('cart', { status: { sync: { status: 'Synced', revision } } });
  await rig.sweep();
  const notes = async () => notesOn(await rig.application('cart'));
  expect(await notes()).toEqual({ settled: rig.first });

  const operation = { sync: { revision, dryRun: true }, initiatedBy: { username: 'admin' }, info: null };
  await rig.edit('cart', { status: { operationState: { operation } } });
  expect(await notes()).toEqual({});
  await rig.sweep();
  expect(await notes()).toEqual({ settled: rig.first });
});

/** The API says that cart's ConfigMap was deleted by hand, which makes a change wait. */
async function withChangeThatWaits(meanwhile = async (_rig, _commit: string) => {}) {
  const name = { group: '', kind: 'ConfigMap', namespace: 'cart', name: 'cart' };
  const at = (version: string) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: name, data: { version } });
  const argo = {
    manifests: async (_, [revision]) => [at(revision)],
    async managedResources() {
      await meanwhile(rig, commit);
      return [{ ...name, target: at(commit) }];
    },
  };
  const rig = await startFleet({ cart: {} }, { argo });
  await rig.drift('cart');
  const commit = await rig.push('cart');
  await rig.step();
  return { ...rig, waits: () => rig.logs.filter(({ message }) => message === 'a change waits for drift').length };
}

describe("a slow answer from Argo CD's API", () => {
  it('makes the change wait if the Application is as it was', async () => {
    expect((await withChangeThatWaits()).waits()).toBe(1);
  });

  it('is dropped if the change was deployed meanwhile', async () => {
    expect((await withChangeThatWaits((rig, commit) => rig.syncByHand('cart', commit))).waits()).toBe(0);
  });
});

it('a change that waits for drift keeps its reason while Argo CD refreshes', async () => {
  const rig = await withChangeThatWaits();
  const { standing } = await rig.cache('cart');
  expect(standing.blocker).toBe('drift');
  await rig.edit('cart', { metadata: { annotations: { 'argocd.argoproj.io/refresh': 'normal' } } });
  await rig.sweep();
  expect((await rig.cache('cart')).standing).toEqual(standing);
  await rig.step();
  expect(rig.waits()).toBe(1);
});

it('a decision ends once, with all its writes, if a reconcile with an older cache ends it', async () => {
  const rig = await startFleet({ cart: {} });
  const { context, store } = rig;
  await rig.edit('cart', { metadata: { annotations: { 'argocd.argoproj.io/refresh': 'normal' } } });
  await rig.push('cart');
  const stale = await store.caches.get('uid-cart');
  await rig.step();
  await rig.argo();
  const caches = { ...store.caches, get: async () => stale };
  const message = reconcileMessage(stale.value, { v: 1, delivery: 'sweep-1', hops: 0 });
  await reconcile({ ...context, store: { ...store, caches } }, message);
  await rig.sweep();
  expect((await rig.cache('cart')).decision).toMatchObject({
    writes: [{ kind: 'permit' }],
    end: { outcome: 'synced' },
  });
  expect(rig.logs.filter(({ message }) => message === 'ended')).toHaveLength(1);
});

describe('a reconcile that reads the cache just before plan stores a decision', () => {
  /** The reconcile sees the cache as it was before the first push, and the head as it is after it. */
  async function overtaken(afterItsWrite = async (_rig) => {}) {
    const rig = await startFleet({ cart: {} });
    const { context, store } = rig;
    const stale = await store.caches.get('uid-cart');
    await rig.edit('cart', { metadata: { annotations: { 'argocd.argoproj.io/refresh': 'normal' } } });
    const commit = await rig.push('cart');
    await rig.edit('cart', { metadata: { annotations: { 'argocd.argoproj.io/refresh': null } } });
    async function update(...args) {
      await afterItsWrite(rig);
      return store.caches.update(...args);
    }
    const caches = { ...store.caches, get: async () => stale, update };
    const message = reconcileMessage(stale.value, { v: 1, delivery: 'sweep-1', hops: 0 });
    await reconcile({ ...context, store: { ...store, caches } }, message);
    return { rig, commit, decision: (await rig.cache('cart')).decision };
  }

  it('adds its write to that decision', async () => {
    const { rig, commit, decision } = await overtaken();
    expect(await rig.permit('cart')).toBe(commit);
    expect(decision).toMatchObject({ commit, files: ['apps/cart/cm.yaml'], writes: [{ kind: 'permit' }] });
  });

  it('adds none to the decision on a later commit', async () => {
    const { commit, decision } = await overtaken(async (rig) => {
      await rig.push('cart');
    });
    expect(decision.commit).not.toBe(commit);
    expect(decision.writes.map(({ detail }) => detail)).toEqual([`permitted ${decision.commit.slice(0, 7)}`]);
  });
});
