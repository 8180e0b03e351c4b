import type { Item, Key, Table } from '../../core/ports.js';
import { checkItem, checkKey } from '../aws/table-limits.js';
import { type GuardedDatabase, guardedDatabase } from './guarded-database.js';

export interface DiskTable extends Table, Pick<GuardedDatabase, 'trouble' | 'close'> {
  /** Removes the items whose time has passed at `now` (epoch milliseconds), and counts them. */
  removeExpired(now: number): Promise<number>;
}

/** Never part of UTF-8, so it ends a partition's name, and sorts after every key with a given prefix. */
const BOUNDARY = Buffer.of(0xff);

/**
 * A table in a folder, which several processes on one machine can use at once.
 *
 * A write resolves when it is committed, and is flushed a moment later: a push makes several in a row, and must not
 * wait for the disk each time. A killed process loses nothing. A power cut in that moment can lose those writes or
 * damage the file. Deleting it then loses the decision log and any pause, but syncs nothing that is up to date.
 */
export function openDiskTable(dir: string, { mustExist = false }: { mustExist?: boolean } = {}): DiskTable {
  const { read, write, trouble, close } = guardedDatabase(dir, mustExist);

  return {
    get: async (key) => read((db) => db.get(encode(key))),

    getMany: async (keys) => read((db) => keys.map((key) => db.get(encode(key)))),

    async query(partition, { prefix = '', after, descending = false, limit } = {}) {
      const first = encode({ partition, sort: prefix });
      const past = Buffer.concat([first, BOUNDARY]);
      const range = descending
        ? { start: past, end: first, reverse: true, inclusiveEnd: true }
        : { start: first, end: past };
      const rest = after !== undefined && { start: encode({ partition, sort: after }), exclusiveStart: true };
      return read((db) => Array.from(db.getRange({ ...range, ...rest, limit }), ({ value }) => value));
    },

    async put(given, expected) {
      checkItem(given);
      const item = { ...given };
      const key = encode(item);
      return write((db) => {
        if (expected !== undefined && (db.get(key)?.version ?? 0) !== expected) return false;
        db.putSync(key, item);
        return true;
      });
    },

    async delete(given, expected) {
      const key = encode(given);
      return write((db) => {
        if (expected !== undefined && (db.get(key)?.version ?? expected) !== expected) return false;
        db.removeSync(key);
        return true;
      });
    },

    async removeExpired(now) {
      const isExpired = (item: Item | undefined): boolean => (item?.expiresAt ?? Infinity) * 1000 <= now;
      const found: Buffer[] = [];
      read((db) => {
        for (const { value } of db.getRange()) if (isExpired(value)) found.push(encode(value));
      });
      if (found.length === 0) return 0;
      return write((db) => {
        // An item may have been renewed since the scan.
        const expired = found.filter((key) => isExpired(db.get(key)));
        for (const key of expired) db.removeSync(key);
        return expired.length;
      });
    },

    trouble,
    close,
  };
}

function encode(key: Key): Buffer {
  checkKey(key);
  return Buffer.concat([Buffer.from(key.partition), BOUNDARY, Buffer.from(key.sort)]);
}
