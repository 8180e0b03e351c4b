import { describe, expect, it, vi } from 'vitest';
import { ForbiddenError } from '../../../lib/common/errors.js';
import { readControls } from '../../../lib/gate/controls.js';
import { whyNotHeld } from '../../../lib/gate/hold/on-call.js';
import { HOUR, startFleet } from '../../rig/fleet.js';
import { runHere } from '../../rig/operator.js';
import { holdMap } from './support.js';

const TWO = { cart: {}, mail: {} };
const namesIn = (configMaps) => configMaps.map(({ data }) => data.applications.split('\n'));

describe('reading the holds', () => {
  it.each([
    ['arrives after it', 0, () => performance.now()],
    ['has waited for a second', 1000, (arrivedAt: number) => arrivedAt],
  ])('is done anew for a message that %s', async (_, laterMs, since) => {
    const rig = await startFleet({ cart: {} });
    const arrivedAt = performance.now();
    const isHeld = async (from: number) => Boolean((await readControls(rig.context, from)).holds.on('argocd/cart'));
    expect(await isHeld(arrivedAt)).toBe(false);
    await rig.hold(['cart']);
    expect(await isHeld(arrivedAt)).toBe(false);
    rig.clock.time += laterMs;
    expect(await isHeld(since(arrivedAt))).toBe(true);
  });

  it('costs a push no more for many held Applications than for a few, and an unrelated push nothing', async () => {
    async function listings(size: number): Promise<number[]> {
      const names = Array.from({ length: size }, (_, at) => `app-${at}`);
      const rig = await startFleet(Object.fromEntries(names.map((name) => [name, {}])));
      await rig.hold(names.slice(1));
      const { calls } = vi.spyOn(rig.cluster, 'listConfigMaps').mock;
      await rig.push();
      const unrelated = calls.length;
      await rig.push('app-0', 'app-1');
      expect([await rig.permitted(), rig.configMaps.length]).toEqual([['app-0'], 1]);
      return [unrelated, calls.length];
    }
    // For both Applications that changed, one list of holds and one of rollouts.
    expect([await listings(3), await listings(60)]).toEqual([
      [0, 2],
      [0, 2],
    ]);
  });

  it('comes before any write, so nothing is permitted while they cannot be listed', async () => {
    const rig = await startFleet(TWO);
    const list = vi.spyOn(rig.cluster, 'listConfigMaps').mockRejectedValue(new ForbiddenError('403'));
    const commit = await rig.push('cart');
    expect([await rig.permitted(), (await rig.cache('cart')).problem.code]).toEqual([[], 'forbidden']);
    list.mockRestore();
    await rig.sweep();
    expect(await rig.permit('cart')).toBe(commit);
  });
});

describe('a hold', () => {
  it('is in the Guard when the command returns, and a permit from before it is withdrawn', async () => {
    const rig = await startFleet(TWO);
    await rig.push('cart');
    expect(await rig.hold(['cart'])).toMatchObject([{ problem: undefined }]);
    expect((await rig.guard()).holds).toEqual([{ applications: ['argocd/cart'], note: ' by sre (incident)' }]);
    await rig.sweep();
    expect(await rig.permitted()).toEqual([]);
    await rig.unhold(['cart']);
    expect((await rig.guard()).holds).toEqual([]);
  });

  it('that was made by hand counts at once, and the sweep enters it in the Guard', async () => {
    const rig = await startFleet(TWO);
    rig.configMaps.push(holdMap({ applications: 'cart' }));
    await rig.push('cart', 'mail');
    expect(await rig.permitted()).toEqual(['mail']);
    await rig.sweep();
    expect((await rig.guard()).holds).toMatchObject([{ applications: ['cart'] }]);
  });

  it('is replaced and ended for one Application of several', async () => {
    const rig = await startFleet({ ...TWO, shop: {} });
    await rig.hold(['cart', 'mail', 'shop']);
    await rig.hold(['cart'], { until: rig.clock.now() + HOUR });
    expect(namesIn(rig.configMaps)).toEqual([['argocd/mail', 'argocd/shop'], ['argocd/cart']]);
    await rig.hold(['cart']);
    expect(rig.configMaps[1].data.until).toBeUndefined();
    await rig.unhold(['mail']);
    await rig.push('cart', 'mail', 'shop');
    expect(await rig.permitted()).toEqual(['mail']);
  });

  it('takes another name where a ConfigMap that is no hold has its own, and clears away what has run out', async () => {
    const other = {
      metadata: { namespace: 'argocd', name: 'pathgate-hold.argocd.cart', resourceVersion: 'x' },
      data: { applications: 'theirs' },
    };
    const over = holdMap({ applications: 'mail', until: '2020-01-01T00:00:00Z' });
    const rig = await startFleet(TWO, { configMaps: [other, over] });
    await rig.hold(['cart']);
    expect(namesIn(rig.configMaps)).toEqual([['theirs'], ['argocd/cart']]);
  });

  it('keeps a change that waits through a rollback by hand', async () => {
    const rig = await startFleet(TWO);
    await rig.push('cart');
    await rig.step();
    await rig.hold(['cart']);
    const commit = await rig.push('cart');
    await rig.syncByHand('cart', rig.first);
    await rig.sweep();
    expect(await rig.permitted()).toEqual([]);
    await rig.unhold(['cart']);
    await rig.sweep();
    expect(await rig.permit('cart')).toBe(commit);
  });

  it('raises its own alarm if it has no end, and not that of a long wait', async () => {
    const rig = await startFleet(TWO);
    await rig.hold(['mail'], { until: rig.clock.now() + 100 * HOUR });
    rig.clock.time += HOUR;
    await rig.hold(['cart']);
    await rig.push('cart');
    await rig.sweep(30 * HOUR);
    expect(rig.metrics).toMatchObject({ ApplicationsHeld: 2, OldestWaitSeconds: 0, OldestHoldSeconds: 30 * 3600 + 1 });
    await rig.unhold(['cart']);
    await rig.sweep();
    expect(rig.metrics).toMatchObject({ ApplicationsHeld: 1, OldestWaitSeconds: 0, OldestHoldSeconds: 0 });
  });

  it.each([
    ['hold-unreadable', {}, { until: 'soon' }],
    ['hold-ineffective', { mode: 'refresh' }, {}],
  ])('with the problem %s is logged once, and counts its Application as unserved', async (problem, cart, data) => {
    const rig = await startFleet({ cart, mail: {} });
    rig.configMaps.push(holdMap({ applications: 'cart', ...data }));
    for (const _ of [1, 2]) await rig.sweep();
    expect(rig.logs.filter(({ code }) => code === problem)).toMatchObject([{ app: 'argocd/cart' }]);
    expect(rig.metrics.ApplicationsUnserved).toBe(1);
  });
});

describe('a hold is refused', () => {
  it('wherever Argo CD would deploy regardless', async () => {
    const fixed = { targetRevision: 'a'.repeat(40) };
    const rig = await startFleet({ cart: {}, refresh: { mode: 'refresh' }, off: { mode: 'off' }, fixed });
    const refusal = async (name: string, ...specs: object[]) =>
      whyNotHeld({ ...rig.access, guards: specs.map((spec) => ({ spec })) }, await rig.application(name))?.message;
    const swept = await rig.guard();
    expect(await refusal('cart', swept)).toBeUndefined();
    expect(await refusal('cart')).toContain('the guard is not installed');
    expect(await refusal('cart', { v: 1 })).toContain('no running pathgate');
    expect(await refusal('cart', { ...swept, defaultMode: 'refresh' })).toContain('in mode refresh');
    expect(await refusal('refresh', swept)).toContain('in mode refresh');
    expect(await refusal('off', swept)).toContain('its mode is off');
    expect(await refusal('fixed', swept)).toContain('its targetRevision is a commit');
  });

  it.each([
    [['cart'], /--reason/],
    [['cart', '--reason', ' '], /Say why/],
    [['cart', '--reason', 'x', '--for', '2 hours'], /90s, 2h/],
    [['cart', '--reason', 'x', '--for', '0s'], /a second or more/],
    [['--reason', 'x'], /names, --selector or --all/],
  ])('for the arguments %j', async (args, cause) => {
    expect(await runHere(['hold', ...args])).toMatchObject({ status: 2, stderr: expect.stringMatching(cause) });
  });
});
