// The table of `serve --state`: an LMDB file, which other commands can read while it runs.

import { statSync } from 'node:fs';
import { open, type RootDatabase } from 'lmdb';
import { messageOf, UnavailableError } from '../../common/errors.js';
import type { Item, Key, Table } from '../../common/ports.js';
import { checkItem, checkKey } from '../table-limits.js';
import { checkedStateFile, damaged, lackOfRoom, openMutex, type StateFile, unwritable } from './state-file.js';

export interface DiskTable extends Table, Pick<GuardedDatabase, 'trouble' | 'close'> {
  /** Removes the items whose time has passed at `now` (epoch milliseconds), and counts them. */
  removeExpired(now: number): Promise<number>;
}

/** Never part of UTF-8, so it ends a partition's name, and sorts after every key with a given prefix. */
const BOUNDARY = Buffer.of(0xff);

/**
 * It is a cache, so no write waits for the disk, and a power cut can damage the file.
 * With `onDamage`, such a file is set aside and a new one begun. Without, the folder must hold a sound table.
 */
export function openStateFolder(dir: string, onDamage?: (cause: string) => void): DiskTable {
  const { read, write, trouble, close } = guardedDatabase(checkedStateFile(dir, onDamage), dir);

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

const PROBE: Item = { partition: 'probe', sort: '', version: 1, body: '' };

type Database = RootDatabase<Item, Buffer>;

/** LMDB, with every fault of the disk or the file as an `UnavailableError` that names the cure. */
interface GuardedDatabase {
  read<T>(use: (db: Database) => T): T;
  /** Resolves when it is committed, together with the other writes of this tick. */
  write<T>(change: (db: Database) => T): Promise<T>;
  /** Why the state cannot be used now, if it cannot. */
  trouble(): string | undefined;
  close(): Promise<void>;
}

interface Pending {
  run(): void;
  settle(error?: Error): void;
}

function guardedDatabase(file: StateFile, dir: string): GuardedDatabase {
  const mutex = openMutex(file.mutexPath);
  const db: Database = mutex.hold(() =>
    open({ path: file.path, noSubdir: true, noSync: true, keyEncoding: 'binary', encoding: 'json' }),
  );
  const pending: Pending[] = [];
  let corruption: string | undefined;
  let writeFailure: string | undefined;

  const damage = (): string | undefined => corruption ?? file.damage();

  function guarded<T>(use: () => T): T {
    const known = damage();
    if (known) throw new UnavailableError(known);
    try {
      return use();
    } catch (error) {
      // The system's errors are positive numbers, and LMDB's own are negative.
      const { code } = error as { code?: unknown };
      if (typeof code === 'number' && code > 0) {
        writeFailure = unwritable(dir, messageOf(error).replace(/:.*/s, ''));
        throw new UnavailableError(writeFailure);
      }
      if (typeof code !== 'number' && !(error instanceof SyntaxError)) throw error;
      corruption = damaged(dir, error instanceof SyntaxError ? 'an item is overwritten' : messageOf(error));
      throw new UnavailableError(corruption);
    }
  }

  /** It is synchronous, because lmdb's own writer thread reports a full disk by a rejection that nobody can catch. */
  function transact(changes: () => void): void {
    guarded(() => mutex.hold(() => db.transactionSync(changes)));
  }

  function commit(): void {
    const batch = pending.splice(0);
    if (batch.length === 0) return;
    let failure: Error | undefined;
    try {
      transact(() => {
        for (const { run } of batch) run();
      });
    } catch (error) {
      failure = error as Error;
    }
    for (const { settle } of batch) settle(failure);
  }

  /** On a full disk small writes still fit into the file's free pages, so one that works does not show a recovery. */
  function hasRecovered(): boolean {
    try {
      if (lackOfRoom(dir, statSync(file.path).size)) return false;
      transact(() => {
        db.putSync(encode(PROBE), PROBE);
        db.removeSync(encode(PROBE));
      });
      return true;
    } catch {
      return false;
    }
  }

  return {
    read: (use) =>
      guarded(() => {
        // LMDB keeps reading from one snapshot for a while, which would hide what another process just wrote.
        db.resetReadTxn();
        return use(db);
      }),
    write: <T>(change: (db: Database) => T) =>
      new Promise<T>((resolve, reject) => {
        let result: T;
        if (pending.length === 0) setImmediate(commit);
        pending.push({
          run() {
            result = change(db);
          },
          settle: (error) => (error ? reject(error) : resolve(result)),
        });
      }),
    trouble() {
      if (writeFailure && hasRecovered()) writeFailure = undefined;
      return damage() ?? writeFailure;
    },
    async close() {
      commit();
      await db.close();
      await mutex.close();
    },
  };
}
