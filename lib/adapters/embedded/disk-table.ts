import { accessSync, closeSync, constants, existsSync, mkdirSync, openSync, readSync } from 'node:fs';
import { join } from 'node:path';
import { open, type RootDatabase } from 'lmdb';
import { InputError, messageOf, UnavailableError } from '../../core/errors.js';
import type { Item, Key, Table } from '../../core/ports.js';
import { checkItem, checkKey } from '../aws/table-limits.js';

export interface DiskTable extends Table {
  /** Removes the items whose time has passed at `now` (epoch milliseconds), and counts them. */
  removeExpired(now: number): Promise<number>;
  close(): Promise<void>;
}

const FILE = 'table-v1.mdb';
/** Never part of UTF-8, so it ends a partition's name, and sorts after every key with a given prefix. */
const BOUNDARY = Buffer.of(0xff);
const FLUSH_AFTER_MS = 200;
const LMDB_MAGIC = Buffer.from(Uint32Array.of(0xbeefc0de).buffer);

/**
 * A table in a folder, which several processes on one machine can use at once.
 *
 * A write resolves when it is committed, and is flushed a moment later: a push makes several in a row, and must not
 * wait for the disk each time. A killed process loses nothing. A power cut in that moment can lose those writes or
 * damage the file. Deleting it then loses the decision log and any pause, but syncs nothing that is up to date.
 */
export function openDiskTable(dir: string, { mustExist = false }: { mustExist?: boolean } = {}): DiskTable {
  const db = openDatabase(dir, mustExist);
  const { written, flush } = flushing(db);

  /** LMDB keeps reading from one snapshot for a while, which would hide what another process just wrote. */
  function latest(): RootDatabase<Item, Buffer> {
    db.resetReadTxn();
    return db;
  }

  return {
    get: async (key) => latest().get(encode(key)),

    async getMany(keys) {
      const snapshot = latest();
      return keys.map((key) => snapshot.get(encode(key)));
    },

    async query(partition, { prefix = '', descending = false, limit } = {}) {
      const first = encode({ partition, sort: prefix });
      const past = Buffer.concat([first, BOUNDARY]);
      const range = descending
        ? { start: past, end: first, reverse: true, inclusiveEnd: true }
        : { start: first, end: past };
      return Array.from(latest().getRange({ ...range, limit }), ({ value }) => value);
    },

    async put(given, expected) {
      checkItem(given);
      const item = { ...given };
      const key = encode(item);
      if (expected === undefined) return written(db.put(key, item));
      const writing = db.transaction(() => {
        if ((db.get(key)?.version ?? 0) !== expected) return false;
        db.putSync(key, item);
        return true;
      });
      return written(writing);
    },

    async delete(given, expected) {
      const key = encode(given);
      if (expected === undefined) return written(db.remove(key).then(() => true));
      const removing = db.transaction(() => {
        if ((db.get(key)?.version ?? expected) !== expected) return false;
        db.removeSync(key);
        return true;
      });
      return written(removing);
    },

    async removeExpired(now) {
      const isExpired = (item: Item | undefined): boolean => (item?.expiresAt ?? Infinity) * 1000 <= now;
      const found: Buffer[] = [];
      for (const { value } of latest().getRange()) if (isExpired(value)) found.push(encode(value));
      if (found.length === 0) return 0;
      const removing = db.transaction(() => {
        // An item may have been renewed since the scan.
        const expired = found.filter((key) => isExpired(db.get(key)));
        for (const key of expired) db.removeSync(key);
        return expired.length;
      });
      return written(removing);
    },

    async close() {
      await flush();
      await db.close();
    },
  };
}

/** Flushes soon after each write. A flush that fails makes the next write fail, since nobody else would hear of it. */
function flushing(db: RootDatabase<Item, Buffer>): {
  written<T>(write: Promise<T>): Promise<T>;
  flush(): Promise<void>;
} {
  // The library's types leave this method out.
  const syncable = db as unknown as { sync(done: (error?: Error) => void): void };
  let timer: NodeJS.Timeout | undefined;
  let flushed = Promise.resolve();
  let failure: Error | undefined;

  function flush(): Promise<void> {
    if (!timer) return flushed;
    clearTimeout(timer);
    timer = undefined;
    flushed = flushed.then(async () => {
      await db.committed.then(undefined, () => undefined);
      failure = await new Promise<Error | undefined>((resolve) => syncable.sync(resolve));
    });
    return flushed;
  }

  async function written<T>(write: Promise<T>): Promise<T> {
    timer ??= setTimeout(flush, FLUSH_AFTER_MS).unref();
    const result = await write;
    if (failure) throw new UnavailableError(`The state cannot be written to disk: ${failure.message}`);
    return result;
  }

  return { written, flush };
}

function encode(key: Key): Buffer {
  checkKey(key);
  return Buffer.concat([Buffer.from(key.partition), BOUNDARY, Buffer.from(key.sort)]);
}

function openDatabase(dir: string, mustExist: boolean): RootDatabase<Item, Buffer> {
  const path = join(dir, FILE);
  if (mustExist && !existsSync(path)) {
    throw new InputError(`${dir} holds no pathgate state. Give the folder that "pathgate serve --state" uses.`);
  }
  try {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    accessSync(dir, constants.W_OK);
    if (existsSync(path)) checkHeader(path);
    return open<Item, Buffer>({ path, noSubdir: true, noSync: true, keyEncoding: 'binary', encoding: 'json' });
  } catch (error) {
    throw new InputError(
      `Cannot keep state in ${dir}: ${messageOf(error)}. Give --state a writable folder on a local disk.`,
    );
  }
}

/** LMDB can crash the process on a file that is not its own. */
function checkHeader(path: string): void {
  const file = openSync(path, 'r+');
  const header = Buffer.alloc(64);
  try {
    if (readSync(file, header) > 0 && !header.includes(LMDB_MAGIC)) {
      throw new Error(`${FILE} is damaged (delete it, and pathgate starts again from what the cluster shows)`);
    }
  } finally {
    closeSync(file);
  }
}
