// The table in memory, for `serve` without `--state` and for `replay`.

import type { Item, Key, Table } from '../../common/ports.js';
import { checkItem, checkKey } from '../table-limits.js';

/** A table that lasts as long as the process. */
export function memoryTable(): Table {
  const partitions = new Map<string, Map<string, Item>>();

  function read(key: Key): Item | undefined {
    checkKey(key);
    const item = partitions.get(key.partition)?.get(key.sort);
    return item && { ...item };
  }

  return {
    get: async (key) => read(key),
    getMany: async (keys) => keys.map(read),

    async query(partition, { prefix = '', after, descending = false, limit } = {}) {
      checkKey({ partition, sort: prefix });
      const order = (a: Buffer, b: Buffer): number => (descending ? -1 : 1) * Buffer.compare(a, b);
      const start = after === undefined ? undefined : Buffer.from(after);
      return [...(partitions.get(partition)?.values() ?? [])]
        .filter((item) => item.sort.startsWith(prefix))
        .map((item) => ({ item, bytes: Buffer.from(item.sort) }))
        .filter(({ bytes }) => !start || order(start, bytes) < 0)
        .sort((a, b) => order(a.bytes, b.bytes))
        .slice(0, limit)
        .map(({ item }) => ({ ...item }));
    },

    async put(item, expected) {
      checkItem(item);
      const items = partitions.get(item.partition) ?? new Map<string, Item>();
      if (expected !== undefined && (items.get(item.sort)?.version ?? 0) !== expected) return false;
      partitions.set(item.partition, items.set(item.sort, { ...item }));
      return true;
    },

    async delete(key, expected) {
      const version = read(key)?.version;
      if (expected !== undefined && version !== undefined && version !== expected) return false;
      const items = partitions.get(key.partition);
      items?.delete(key.sort);
      if (items?.size === 0) partitions.delete(key.partition);
      return true;
    },
  };
}
