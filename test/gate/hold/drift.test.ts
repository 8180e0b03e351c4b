import { describe, expect, it } from 'vitest';
import { MINUTE, startFleet } from '../../rig/fleet.js';

const onDrift = (policy: string) => ({ annotations: { 'pathgate/on-drift': policy } });

async function drifted(cart: object, settings = {}) {
  const rig = await startFleet({ cart }, { settings });
  await rig.drift('cart');
  await rig.sweep();
  return {
    ...rig,
    /** Long enough for a dry run and a sync. */
    async run(): Promise<void> {
      for (const _ of [1, 2, 3]) await rig.step();
    },
    standing: async () => (await rig.cache('cart')).standing,
    overwritten: async () => (await rig.store.decisionLog.recent('argocd/cart', 1, 0))[0].overwritten,
  };
}

describe('a change that meets drift', () => {
  it.each([
    ['the annotation', onDrift('hold'), {}],
    ["the installation's default", {}, { defaultOnDrift: 'hold' }],
    ['a value that cannot be read', onDrift('Keep'), {}],
  ])('waits by %s, and goes on when the drift has gone', async (_, cart, settings) => {
    const rig = await drifted(cart, settings);
    const commit = await rig.push('cart');
    await rig.run();
    expect([await rig.deployed('cart'), (await rig.standing()).reason]).toEqual([
      rig.first,
      'the drift on ConfigMap/cart to go, or for "pathgate unhold"',
    ]);
    await rig.drift('cart', false);
    await rig.sweep(MINUTE);
    await rig.run();
    expect([await rig.deployed('cart'), await rig.overwritten()]).toEqual([commit, undefined]);
  });

  it('waits although an earlier commit with the same files had its permit before the drift', async () => {
    const rig = await startFleet({ cart: onDrift('hold') });
    expect(await rig.push('cart')).toBe(await rig.permit('cart'));
    rig.commitFiles({ 'docs/notes.md': 'later' });
    await rig.edit('cart', { status: { sync: { status: 'OutOfSync' } } });
    await rig.sweep();
    await rig.sweep();
    expect((await rig.application('cart')).operation).toMatchObject({ sync: { revision: rig.first, dryRun: true } });
  });

  it('goes on with revert, whatever the default, and logs what it overwrote', async () => {
    const rig = await drifted(onDrift('revert'), { defaultOnDrift: 'hold' });
    expect(await rig.push('cart')).toBe(await rig.permit('cart'));
    await rig.step();
    expect(await rig.overwritten()).toEqual({ resources: ['ConfigMap/cart'], count: 1 });
  });

  it('is not let go by an unhold from before it, or by a hold that runs out', async () => {
    const rig = await drifted(onDrift('hold'));
    await rig.unhold(['cart']);
    const commit = await rig.push('cart');
    await rig.run();
    expect((await rig.standing()).blocker).toBe('drift');
    await rig.hold(['cart'], { until: rig.clock.now() + 1000 });
    await rig.run();
    expect([await rig.deployed('cart'), (await rig.standing()).blocker]).toEqual([rig.first, 'drift']);
    await rig.unhold(['cart']);
    await rig.run();
    expect(await rig.deployed('cart')).toBe(commit);
  });

  it('says that it cannot tell after a sync that failed', async () => {
    const rig = await drifted(onDrift('hold'));
    await rig.edit('cart', { status: { operationState: { phase: 'Failed' } } });
    await rig.push('cart');
    expect((await rig.standing()).reason).toBe(
      '"pathgate unhold": pathgate cannot tell whether there is drift, as its last sync did not succeed',
    );
  });

  it('is not kept waiting in mode refresh, which is reported', async () => {
    const rig = await drifted({ mode: 'refresh', ...onDrift('hold') });
    await rig.push('cart');
    expect((await rig.cache('cart')).decision.writes).toMatchObject([{ kind: 'refresh' }]);
    expect((await rig.guard()).lastSweep.findings.problems).toMatchObject([{ code: 'on-drift-in-refresh' }]);
  });
});
