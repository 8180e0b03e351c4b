import { describe, expect, it } from 'vitest';
import { ForbiddenError } from '../../../lib/common/errors.js';
import { fleetOf } from '../harness.js';
import { holdMap, startOnCall } from './support.js';

const TWO = { cart: { mode: 'pin' }, mail: { mode: 'pin' } };
const HOUR = 3_600_000;
const namesIn = (configMaps) => configMaps.map(({ data }) => data.applications.split('\n'));

describe('checking holds', () => {
  it('costs a push one call for each Application changed, however many there are or are held', async () => {
    for (const size of [5, 600]) {
      const fleet = fleetOf(size, { mode: 'pin' });
      const rig = await startOnCall(fleet);
      await rig.hold(Object.keys(fleet).slice(1));
      await rig.sweep();
      rig.forgetCalls();
      await rig.deliver(rig.push({ 'docs/notes.md': 'new' }));
      await rig.drain();
      expect(rig.calls.cluster).toEqual([]);

      await rig.change('app-0', 'app-1');
      const calls = rig.calls.cluster.map(([name]) => name).sort();
      expect(calls).toEqual([
        'getApplication',
        'getApplication',
        'listConfigMaps',
        'listConfigMaps',
        'patchApplication',
      ]);
      expect([rig.patched(), rig.configMaps.length]).toEqual([['app-0'], 1]);
    }
  });

  it('costs nothing in mode refresh, where they hold nothing', async () => {
    const rig = await startOnCall({ cart: {} }, { configMaps: [holdMap({})] });
    await rig.change('cart');
    expect(rig.calls.cluster.map(([name]) => name)).toEqual(['getApplication', 'patchApplication']);
  });

  it('comes before any write, so nothing is deployed while they cannot be listed', async () => {
    const rig = await startOnCall(TWO);
    rig.faults.cluster.listConfigMaps = () => Promise.reject(new ForbiddenError('403'));
    const commit = await rig.change('cart');
    expect([rig.patched(), (await rig.record('cart')).problem.code]).toEqual([[], 'forbidden']);
    rig.faults.cluster.listConfigMaps = undefined;
    await rig.sweep();
    expect(await rig.pin('cart')).toBe(commit);
  });
});

describe('a hold', () => {
  it('turns down a write that had looked for holds just before it', async () => {
    const rig = await startOnCall(TWO);
    rig.faults.cluster.patchApplication = async (...args) => {
      await rig.hold(['cart']);
      return rig.cluster.patchApplication(...args);
    };
    await rig.change('cart');
    expect([rig.patched(), await rig.pin('cart')]).toEqual([['cart'], rig.first]);
    expect((await rig.record('cart')).target.blocker).toBe('hold');
  });

  it('is replaced and ended for one Application of several', async () => {
    const rig = await startOnCall({ ...TWO, shop: { mode: 'pin' } });
    await rig.hold(['cart', 'mail', 'shop']);
    await rig.hold(['cart'], { until: rig.clock.now() + HOUR });
    expect(namesIn(rig.configMaps)).toEqual([['argocd/mail', 'argocd/shop'], ['argocd/cart']]);
    await rig.hold(['cart']);
    expect(rig.configMaps[1].data.until).toBeUndefined();
    await rig.unhold(['mail']);
    const commit = await rig.change('cart', 'mail', 'shop');
    expect(await Promise.all(['cart', 'mail', 'shop'].map(rig.pin))).toEqual([rig.first, commit, rig.first]);
  });

  it('takes another name where a ConfigMap that is no hold has its own, and clears away what has run out', async () => {
    const other = {
      metadata: { namespace: 'argocd', name: 'pathgate-hold.argocd.cart', resourceVersion: 'x' },
      data: { applications: 'theirs' },
    };
    const over = holdMap({ applications: 'mail', until: '2020-01-01T00:00:00Z' });
    const rig = await startOnCall(TWO, { configMaps: [other, over] });
    await rig.hold(['cart']);
    expect(namesIn(rig.configMaps)).toEqual([['theirs'], ['argocd/cart']]);
  });

  it('keeps a change that waits through a rollback by hand', async () => {
    const rig = await startOnCall(TWO);
    const older = rig.repository.commit({ 'apps/cart/cm.yaml': 'older' }, { branch: 'older' });
    await rig.hold(['cart']);
    const commit = await rig.change('cart');
    await rig.edit('cart', { spec: { source: { targetRevision: older } } });
    await rig.sweep();
    expect(await rig.pin('cart')).toBe(older);
    await rig.unhold(['cart']);
    await rig.sweep();
    expect(await rig.pin('cart')).toBe(commit);
  });

  it('is not said to have ended while the mode is mistyped', async () => {
    const rig = await startOnCall(TWO);
    await rig.hold(['cart']);
    for (const mode of ['pin', 'PIN', 'pin']) {
      await rig.edit('cart', { metadata: { annotations: { 'pathgate/mode': mode } } });
      await rig.sweep();
    }
    await rig.flush();
    expect(rig.events.map(({ reason }) => reason)).toEqual(['Held']);
  });

  it('raises its own alarm if it has no end, and not that of a long wait', async () => {
    const rig = await startOnCall(TWO);
    await rig.hold(['mail'], { until: rig.clock.now() + 100 * HOUR });
    rig.clock.time += HOUR;
    await rig.hold(['cart']);
    await rig.change('cart');
    rig.clock.time += 30 * HOUR;
    await rig.sweep();
    expect(rig.metrics).toMatchObject({ ApplicationsHeld: 2, OldestWaitSeconds: 0, OldestHoldSeconds: 30 * 3600 + 60 });
    await rig.unhold(['cart']);
    await rig.sweep();
    expect(rig.metrics).toMatchObject({ ApplicationsHeld: 1, OldestWaitSeconds: 0, OldestHoldSeconds: 0 });
  });

  it('that cannot be read is logged once, and counts its Application as unserved', async () => {
    const rig = await startOnCall(TWO);
    rig.configMaps.push(holdMap({ applications: 'cart', until: 'soon' }));
    for (const _ of [1, 2]) await rig.sweep();
    expect(rig.logs.filter(({ code }) => code === 'hold-unreadable')).toMatchObject([{ app: 'argocd/cart' }]);
    expect(rig.metrics.ApplicationsUnserved).toBe(1);
  });
});
