import { randomBytes } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { openStore } from '../../lib/gate/table/store.js';
import { memoryTable } from '../../lib/hosts/memory/table.js';
import { startPipeline } from './harness.js';

describe('what a later release has stored', () => {
  it('is left alone by the sweep, although nothing here refers to it', async () => {
    const { table, sweep } = await startPipeline({ cart: {} });
    const partitions = ['app', 'index', 'cursor', 'rollout', 'rollout-state'];
    const items = partitions.map((partition) => ({ partition, sort: 'later', version: 3, body: '{"v":2}' }));
    for (const item of items) await table.put(item);
    await sweep();
    expect(await table.getMany(items)).toEqual(items);
  });

  it('keeps the fields that it added through a push, an edit and a refusal', async () => {
    const pipeline = await startPipeline({ cart: { mode: 'pin' } });
    const { store } = pipeline;
    const [cursor] = await store.cursors.all();
    const added = { later: [1] };
    const items = [
      [store.records, 'uid-cart'],
      [store.cursors, cursor.id],
      [store.indexes, 'acme/fleet'],
      [store.heartbeat, 'last'],
    ];
    for (const [collection, id] of items) await collection.update(id, (value) => ({ ...value, ...added }));
    await store.records.update('uid-cart', (record) => ({
      ...record,
      positions: [{ ...record.positions[0], ...added }],
    }));

    pipeline.push({ 'apps/cart/cm.yaml': 'new' });
    await pipeline.edit('cart', { metadata: { annotations: { 'pathgate/ignore': '*.md' } } });
    await pipeline.sweep();
    expect(pipeline.patched()).toEqual(['cart']);
    for (const [collection, id] of items) expect((await collection.get(id)).value).toMatchObject(added);
    expect((await pipeline.record('cart')).positions[0]).toMatchObject(added);

    await pipeline.edit('cart', { metadata: { annotations: { 'pathgate/mode': 'Pin' } } });
    await pipeline.sweep();
    expect(await pipeline.record('cart')).toMatchObject({ ...added, refusal: { code: 'unknown-mode' } });
  });
});

describe('a value in parts', () => {
  const large = () => ({ v: 1, name: 'web', members: [randomBytes(300_000).toString('base64')] });

  /** `answer` may put a fault in the way of a write. */
  function open(answer = (_item, put) => put()) {
    const table = memoryTable();
    const keys = [];
    function put(item, expected) {
      if (item.partition.startsWith('part#')) keys.push(item);
      return answer(item, () => table.put(item, expected));
    }
    const parts = async () => (await table.getMany(keys)).filter(Boolean).length;
    return {
      rollouts: openStore({ ...table, put }).rollouts,
      parts,
      stored: () => openStore(table).rollouts.get('web'),
    };
  }
  const ABSENT = { id: 'web', version: 0 };
  const failure = () => Promise.reject(new Error('away'));

  it('leaves none behind when it loses a race, is replaced or is removed', async () => {
    const { rollouts, parts, stored } = open();
    const first = await rollouts.replace(ABSENT, large());
    expect([await rollouts.replace(ABSENT, large()), await parts()]).toEqual([undefined, 2]);
    const second = await rollouts.replace(first, large());
    expect([await rollouts.remove(first), await parts(), await stored()]).toEqual([false, 2, second]);
    expect([await rollouts.remove(second), await parts()]).toEqual([true, 0]);
  });

  it.each(['web', '1'])('leaves none behind when the write of its item %s fails', async (sort) => {
    const { rollouts, parts } = open((item, put) => (item.sort === sort ? failure() : put()));
    await expect(rollouts.replace(ABSENT, large())).rejects.toThrow('away');
    expect(await parts()).toBe(0);
  });

  it('keeps them when only the answer to its write is lost', async () => {
    const { rollouts, stored } = open((item, put) => (item.sort === 'web' ? put().then(failure) : put()));
    const value = large();
    await expect(rollouts.replace(ABSENT, value)).rejects.toThrow('away');
    expect((await stored()).value).toEqual(value);
  });
});
