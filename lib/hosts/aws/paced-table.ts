// A DynamoDB partition serves 1,000 write units and 3,000 read units a second, and all Applications' caches share one.
// The sweep and plan could each ask for more, which would throttle a push. So each keeps to two fifths of that.

import { LRUCache } from 'lru-cache';
import { pause } from '../../common/deadline.js';
import type { Item, Table } from '../../common/ports.js';

const WRITE = { unitBytes: 1024, unitsPerSecond: 400 };
const READ = { unitBytes: 4096, unitsPerSecond: 1200 };
/** What was not used in this time may be used at once, so the few calls of a push never wait. */
const SAVED_MS = 500;
const OTHER_ATTRIBUTES_BYTES = 80;

type Pacer = (partition: string, bytes: number[]) => Promise<void>;

function pacer({ unitBytes, unitsPerSecond }: typeof WRITE): Pacer {
  const paidUntil = new LRUCache<string, number>({ max: 1000 });
  return async (partition, bytes) => {
    const units = bytes.reduce((sum, size) => sum + Math.max(1, Math.ceil(size / unitBytes)), 0);
    const now = Date.now();
    const until = Math.max(paidUntil.get(partition) ?? 0, now - SAVED_MS) + (units / unitsPerSecond) * 1000;
    paidUntil.set(partition, until);
    if (until > now) await pause(until - now, 'saving');
  };
}

function sizeOf(item: Item | undefined): number {
  return item ? item.partition.length + item.sort.length + item.body.length + OTHER_ATTRIBUTES_BYTES : 0;
}

export function pacedTable(table: Table): Table {
  const [write, read] = [pacer(WRITE), pacer(READ)];
  return {
    get: (key) => table.get(key),
    async getMany(keys) {
      const items = await table.getMany(keys);
      // Callers ask for the keys of one partition.
      if (keys[0]) await read(keys[0].partition, items.map(sizeOf));
      return items;
    },
    async query(partition, query) {
      const items = await table.query(partition, query);
      await read(partition, [items.reduce((sum, item) => sum + sizeOf(item), 0)]);
      return items;
    },
    async put(item, expected) {
      await write(item.partition, [sizeOf(item)]);
      return table.put(item, expected);
    },
    async delete(key, expected) {
      await write(key.partition, [0]);
      return table.delete(key, expected);
    },
  };
}
