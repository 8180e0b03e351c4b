import { randomBytes } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { openStore } from '../../lib/gate/table/store.js';
import { memoryTable } from '../../lib/hosts/memory/table.js';
import { startPipeline } from './harness.js';

describe('what a later release has stored', () => {
  it('is left alone by the sweep, although nothing here refers to it', async () => {
    const { table, sweep } = await startPipeline({ cart: {} });
    const partitions = ['cache', 'index', 'cursor'];
    const items = partitions.map((partition) => ({ partition, sort: 'later', version: 3, body: '{"v":2}' }));
    for (const item of items) await table.put(item);
    await sweep();
    expect(await table.getMany(items)).toEqual(items);
  });

  it('keeps the fields that it added through a push and an edit', async () => {
    const pipeline = await startPipeline({ cart: {} });
    const { store } = pipeline;
    const [cursor] = await store.cursors.all();
    const added = { later: [1] };
    const items = [
      [store.caches, 'uid-cart'],
      [store.cursors, cursor.id],
      [store.indexes, 'acme/fleet'],
      [store.sweeps, 'last'],
    ];
    for (const [collection, id] of items) await collection.update(id, (value) => ({ ...value, ...added }));

    pipeline.push({ 'apps/cart/cm.yaml': 'new' });
    await pipeline.edit('cart', { metadata: { annotations: { 'pathgate/ignore': '*.md' } } });
    await pipeline.sweep();
    expect(pipeline.patched()).toEqual(['cart']);
    for (const [collection, id] of items) expect((await collection.get(id)).value).toMatchObject(added);
  });
});

describe('a value in parts', () => {
  const large = () => ({ v: 1, stamp: randomBytes(300_000).toString('base64'), apps: [] });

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
      inferred: openStore({ ...table, put }).inferred,
      parts,
      stored: () => openStore(table).inferred.get('web'),
    };
  }
  const ABSENT = { id: 'web', version: 0 };
  const failure = () => Promise.reject(new Error('away'));

  it('leaves none behind when it loses a race, is replaced or is removed', async () => {
    const { inferred, parts, stored } = open();
    const first = await inferred.replace(ABSENT, large());
    expect([await inferred.replace(ABSENT, large()), await parts()]).toEqual([undefined, 2]);
    const second = await inferred.replace(first, large());
    expect([await inferred.remove(first), await parts(), await stored()]).toEqual([false, 2, second]);
    expect([await inferred.remove(second), await parts()]).toEqual([true, 0]);
  });

  it.each(['web', '1'])('leaves none behind when the write of its item %s fails', async (sort) => {
    const { inferred, parts } = open((item, put) => (item.sort === sort ? failure() : put()));
    await expect(inferred.replace(ABSENT, large())).rejects.toThrow('away');
    expect(await parts()).toBe(0);
  });

  it('keeps them when only the answer to its write is lost', async () => {
    const { inferred, stored } = open((item, put) => (item.sort === 'web' ? put().then(failure) : put()));
    const value = large();
    await expect(inferred.replace(ABSENT, value)).rejects.toThrow('away');
    expect((await stored()).value).toEqual(value);
  });
});
