import { afterAll, beforeAll, beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { LimitError } from '../../lib/common/errors.js';
import { dynamoTable } from '../../lib/hosts/aws/dynamo-table.js';
import { memoryTable } from '../../lib/hosts/memory/table.js';
import { openStateFolder } from '../../lib/hosts/serve/disk-table.js';
import { startDynamo } from '../rig/aws.js';
import { range, scratch } from './support.js';

let dynamo = null;
beforeAll(async () => {
  dynamo = await startDynamo();
});
afterAll(() => dynamo.stop());

const forms = {
  memory: memoryTable,
  disk() {
    const table = openStateFolder(scratch(), expect.unreachable);
    onTestFinished(() => table.close());
    return table;
  },
  DynamoDB: async () => dynamoTable(dynamo.client, await dynamo.createTable()),
};

const key = (sort, partition = 'p') => ({ partition, sort });
const item = (sort, fields = {}) => ({ ...key(sort), version: 1, body: `of ${sort}`, ...fields });

describe.each(Object.keys(forms))('the %s table', (form) => {
  let table = null;
  beforeEach(async () => {
    table = await forms[form]();
  });
  const fill = (sorts, fields = {}) => Promise.all(sorts.map((sort) => table.put(item(sort, fields))));
  const sorts = async (query) => (await table.query('p', query)).map(({ sort }) => sort);

  it('gives back what was put, even if it has expired, until it is deleted', async () => {
    const stored = item('a', { body: 'naïve 🚀 "text"\n', version: 7, expiresAt: 5 });
    expect(await table.put(stored)).toBe(true);
    expect(await table.get(key('a'))).toEqual(stored);
    await table.delete(key('a'));
    await table.delete(key('never there'));
    expect(await table.get(key('a'))).toBeUndefined();
  });

  it('replaces a whole item, and takes an empty sort key and body', async () => {
    await table.put(item('', { expiresAt: 5 }));
    await table.put(item('', { body: '' }));
    expect(await table.query('p')).toEqual([{ ...key(''), version: 1, body: '' }]);
  });

  it('writes conditionally only on the expected version', async () => {
    expect(await table.put(item('a'), 1)).toBe(false);
    expect(await table.put(item('a'), 0)).toBe(true);
    expect(await table.put(item('a'), 0)).toBe(false);
    expect(await table.put(item('a', { version: 2 }), 1)).toBe(true);
    expect(await table.put(item('a', { version: 3 }), 1)).toBe(false);
    expect((await table.get(key('a'))).version).toBe(2);
  });

  it('deletes conditionally only on the expected version, and finds nothing in the way of a repeat', async () => {
    await table.put(item('a', { version: 2 }));
    expect([await table.delete(key('a'), 1), await sorts()]).toEqual([false, ['a']]);
    expect([await table.delete(key('a'), 2), await sorts()]).toEqual([true, []]);
    expect(await table.delete(key('a'), 2)).toBe(true);
  });

  it('lets one of many racing writers win', async () => {
    const won = await Promise.all(range(20).map((n) => table.put(item('a', { body: `${n}` }), 0)));
    expect(won.filter(Boolean)).toHaveLength(1);
    expect((await table.get(key('a'))).body).toBe(`${won.indexOf(true)}`);
  });

  it('reads many keys in their order, with repeats and gaps', async () => {
    const asked = range(260).map((n) => `${(n * 7) % 230}`);
    const isStored = (sort) => Number(sort) % 5 === 0;
    await fill(asked.filter(isStored));
    const found = await table.getMany(asked.map((sort) => key(sort)));
    expect(found).toEqual(asked.map((sort) => (isStored(sort) ? item(sort) : undefined)));
    expect(await table.getMany([])).toEqual([]);
  });

  it('orders by UTF-8 bytes, and applies prefix, direction and limit', async () => {
    await fill(['🚀', 'b', 'a#2', 'a#10', 'ｚ', 'a#', 'Z', 'a$', 'a']);
    expect(await sorts({})).toEqual(['Z', 'a', 'a#', 'a#10', 'a#2', 'a$', 'b', 'ｚ', '🚀']);
    expect(await sorts({ prefix: 'a#' })).toEqual(['a#', 'a#10', 'a#2']);
    expect(await sorts({ prefix: 'a#', descending: true })).toEqual(['a#2', 'a#10', 'a#']);
    expect(await sorts({ descending: true, limit: 2 })).toEqual(['🚀', 'ｚ']);
    expect(await sorts({ limit: 0 })).toEqual([]);
    expect(await sorts({ after: 'a#10', limit: 2 })).toEqual(['a#2', 'a$']);
    expect(await sorts({ after: 'a#11', prefix: 'a#' })).toEqual(['a#2']);
    expect(await sorts({ after: 'a#', descending: true })).toEqual(['a', 'Z']);
  });

  it('keeps apart partitions whose names begin alike', async () => {
    await Promise.all(['o', 'p', 'pa', 'p#'].map((partition) => table.put(item('a', { partition }))));
    expect(await table.query('p')).toEqual([item('a')]);
    expect(await table.query('p', { descending: true })).toEqual([item('a')]);
    expect(await table.query('none')).toEqual([]);
  });

  it('reads a partition of several megabytes to its end', async () => {
    const names = range(8).map(String);
    await fill(names, { body: 'x'.repeat(350_000) });
    expect(await sorts({})).toEqual(names);
    expect(await sorts({ limit: 6 })).toEqual(names.slice(0, 6));
    expect((await table.getMany(names.map((sort) => key(sort)))).map(({ sort }) => sort)).toEqual(names);
  });

  it('takes keys up to the limit, and refuses what is larger', async () => {
    const longest = item('s'.repeat(512), { partition: 'p'.repeat(512) });
    await table.put(longest);
    expect(await table.get(longest)).toEqual(longest);
    await expect(table.put(item('é'.repeat(257)))).rejects.toThrow(LimitError);
    await expect(table.put(item('a', { body: 'x'.repeat(350_001) }))).rejects.toThrow(LimitError);
  });
});
