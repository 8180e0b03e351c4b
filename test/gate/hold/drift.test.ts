import { describe, expect, it } from 'vitest';
import { startOnCall } from './support.js';

const HOLDS = { 'pathgate/on-drift': 'hold' };
const resource = (name: string, status = 'OutOfSync') => ({ kind: 'Deployment', name, status });

async function drifted(application: object, status: object = {}, options = {}) {
  const rig = await startOnCall({ cart: application }, options);
  await rig.compare('cart');
  const resources = [resource('cart'), resource('idle', 'Synced'), { ...resource('old'), requiresPruning: true }];
  await rig.edit('cart', { status: { sync: { status: 'OutOfSync' }, resources, ...status } });
  return { ...rig, target: async () => (await rig.record('cart')).target };
}

describe('a change that meets drift', () => {
  it.each([
    ['the annotation', { annotations: HOLDS }, {}],
    ["the installation's default", {}, { defaultOnDrift: 'hold' }],
    ['a value that cannot be read', { annotations: { 'pathgate/on-drift': 'Keep' } }, {}],
  ])('waits by %s, and goes on when the drift has gone', async (_, application, settings) => {
    const rig = await drifted({ mode: 'pin', ...application }, {}, { settings });
    const commit = await rig.change('cart');
    await rig.sweep();
    expect([await rig.pin('cart'), await rig.target()]).toMatchObject([
      rig.first,
      { waitingFor: 'the drift on Deployment/cart to go, or for "pathgate unhold"' },
    ]);
    await rig.edit('cart', { status: { sync: { status: 'Synced' } } });
    await rig.sweep();
    await rig.flush();
    expect([await rig.pin('cart'), rig.events.map(({ reason }) => reason)]).toEqual([commit, ['WaitingForDrift']]);
  });

  it('goes on with revert, whatever the default, and has the drift on its record before it writes', async () => {
    const application = { mode: 'pin', annotations: { 'pathgate/on-drift': 'revert' } };
    const rig = await drifted(application, {}, { settings: { defaultOnDrift: 'hold' } });
    let noted: unknown;
    rig.faults.cluster.patchApplication = async (...args) => {
      noted = (await rig.target()).progress.overwrites;
      return rig.cluster.patchApplication(...args);
    };
    expect(await rig.change('cart')).toBe(await rig.pin('cart'));
    expect(noted).toEqual({ resources: ['Deployment/cart'], count: 1 });

    await rig.change('cart');
    const [displaced] = await rig.store.decisionLog.recent('argocd/cart', 1, 0);
    expect(displaced.overwritten).toEqual({ ...noted, doubt: 'the sync was not seen to succeed' });
  });

  it('is not let go by an unhold from before it, or by the end of a hold', async () => {
    const rig = await drifted({ mode: 'pin', annotations: HOLDS });
    await rig.unhold(['cart']);
    rig.clock.time += 1;
    await rig.change('cart');
    expect((await rig.target()).blocker).toBe('drift');
    await rig.hold(['cart'], { until: rig.clock.now() + 1000 });
    await rig.sweep();
    expect(rig.patched()).toEqual([]);
    await rig.unhold(['cart']);
    await rig.sweep();
    expect(await rig.pin('cart')).toBe(rig.repository.head());
  });

  it('says that it cannot tell after a sync that failed', async () => {
    const rig = await drifted({ mode: 'pin', annotations: HOLDS }, { operationState: { phase: 'Failed' } });
    await rig.change('cart');
    expect((await rig.target()).waitingFor).toBe(
      '"pathgate unhold": pathgate cannot tell whether there is drift on Deployment/cart, as its last sync did not succeed',
    );
  });

  it('does not take the moment after a sync for drift', async () => {
    const rig = await drifted({ mode: 'pin' });
    await rig.edit('cart', { status: { operationState: { finishedAt: new Date(rig.clock.now()).toISOString() } } });
    const commit = await rig.change('cart');
    await rig.edit('cart', { status: { sync: { status: 'Synced' } } });
    await rig.drain(1);
    expect([await rig.pin('cart'), (await rig.target()).progress.overwrites]).toEqual([commit, undefined]);
  });

  it('is not kept waiting in mode refresh, which says so and records what it overwrites', async () => {
    const rig = await drifted({ annotations: HOLDS });
    await rig.change('cart');
    await rig.compare('cart');
    await rig.drain();
    const [{ overwritten }] = await rig.store.decisionLog.recent('argocd/cart', 1, 0);
    expect([(await rig.record('cart')).caveat.code, overwritten.resources]).toEqual([
      'on-drift-in-refresh',
      ['Deployment/cart'],
    ]);
  });
});
