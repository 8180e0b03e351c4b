import { describe, expect, it } from 'vitest';
import { UnavailableError } from '../../../lib/common/errors.js';
import { DELIVERY_GRAIN_MS, lastDelivery } from '../../../lib/gate/webhook/deliveries.js';
import { REPO, startPipeline } from '../harness.js';

const isRecord = (item) => item.partition === 'delivery';
const recordWrites = ({ calls }) => calls.table.filter(([name, item]) => name === 'put' && isRecord(item));

describe('the last delivery', () => {
  it.each([false, true])('is none, then a ping, and then a push, with dryRun %s', async (dryRun) => {
    const rig = await startPipeline({ cart: {} }, { settings: { dryRun } });
    expect((await rig.overview()).lastDelivery).toBeUndefined();
    await rig.deliver({ zen: 'z' }, { event: 'ping', id: 'first' });
    await rig.drain(0);
    expect((await rig.overview()).lastDelivery).toEqual({ delivery: 'first', event: 'ping', at: rig.clock.now() });
    rig.clock.time += 1;
    await rig.deliver(rig.push({ 'docs/notes.md': 'new' }), { id: 'second' });
    await rig.drain(0);
    const pushed = { delivery: 'second', event: 'push', repo: REPO, at: rig.clock.now() };
    expect((await rig.overview()).lastDelivery).toEqual(pushed);
    await rig.sweep();
    expect((await rig.lastSweep()).lastDelivery).toEqual(pushed);
  });

  it('is not one with a wrong signature, nor a push that the sweep found', async () => {
    const rig = await startPipeline({ cart: {} });
    for (const event of ['push', 'ping'])
      await rig.deliver(rig.push({ 'apps/cart/cm.yaml': event }), { event, secret: 'wrong' });
    await rig.sweep();
    expect([await rig.permit('cart'), await lastDelivery(rig.store)]).toEqual([rig.repository.head(), undefined]);
  });

  it('takes one item for all the repositories that nobody follows', async () => {
    const rig = await startPipeline({ cart: {} });
    for (const repo of ['acme/one', 'acme/two']) {
      rig.clock.time += DELIVERY_GRAIN_MS;
      await rig.deliver({ ...rig.push({ x: repo }), repository: { full_name: repo } });
      await rig.drain(0);
    }
    expect(await rig.store.deliveries.all()).toMatchObject([{ value: { last: { repo: 'acme/two' } } }]);
  });

  it('is written once in a burst, and again for a redelivery', async () => {
    const rig = await startPipeline({ cart: {} });
    const first = rig.push({ 'docs/notes.md': 'first' });
    await rig.deliver(first, { id: 'first' });
    await rig.drain(0);
    for (let index = 0; index < 10; index++) await rig.pushed({ 'docs/notes.md': `${index}` });
    expect(recordWrites(rig)).toHaveLength(1);
    rig.clock.time += 1;
    await rig.deliver(first, { id: 'first' });
    const at = rig.clock.now();
    // The head has moved on, so plan requeues this hint for half a minute. None of those is a delivery.
    await rig.drain();
    expect([await lastDelivery(rig.store), rig.clock.now() > at + DELIVERY_GRAIN_MS]).toMatchObject([{ at }, true]);
  });

  it('is written after the change has been queued, and a failure to write it holds nothing up', async () => {
    const rig = await startPipeline({ cart: {} });
    let queued: string[];
    rig.faults.table.put = (item) => {
      if (!isRecord(item)) return undefined;
      queued = rig.sent.map(({ queue }) => queue);
      return Promise.reject(new UnavailableError('throttled'));
    };
    const commit = await rig.pushed({ 'apps/cart/cm.yaml': 'new' });
    expect([queued, await rig.permit('cart')]).toEqual([['pushes', 'decisions'], commit]);
    expect(rig.logged('could not record how a push was found')).toMatchObject([{ cause: 'throttled' }]);
  });

  it('outlasts a lost table', async () => {
    const rig = await startPipeline({ cart: {} });
    await rig.pushed({ 'docs/notes.md': 'new' });
    await rig.sweep();
    for (const partition of ['delivery', 'sweep'])
      for (const item of await rig.table.query(partition)) await rig.table.delete(item);
    await rig.sweep();
    expect((await rig.overview()).lastDelivery).toMatchObject({ repo: REPO });
  });
});
