import { open, type RootDatabase } from 'lmdb';
import { messageOf, UnavailableError } from '../../core/errors.js';
import type { Item } from '../../core/ports.js';
import { checkedStateFile, damaged, unwritable } from './state-file.js';
import { openTurns } from './turns.js';

type Database = RootDatabase<Item, Buffer>;

/** LMDB, with every fault of the disk or the file as an `UnavailableError` that names the cure. */
export interface GuardedDatabase {
  read<T>(use: (db: Database) => T): T;
  /** Resolves when it is committed, with the other writes of this turn of the event loop. */
  write<T>(change: (db: Database) => T): Promise<T>;
  /** Why the state cannot be used now, if it cannot. */
  trouble(): string | undefined;
  close(): Promise<void>;
}

interface Pending {
  run(): void;
  settle(error?: Error): void;
}

const FLUSH_AFTER_MS = 200;

export function guardedDatabase(dir: string, mustExist: boolean): GuardedDatabase {
  const file = checkedStateFile(dir, mustExist);
  const turns = openTurns(file.turnsPath);
  const db: Database = turns.take(() =>
    open({ path: file.path, noSubdir: true, noSync: true, keyEncoding: 'binary', encoding: 'json' }),
  );
  // The library's types leave this method out.
  const syncable = db as unknown as { sync(done: (error?: Error) => void): void };
  const pending: Pending[] = [];
  let timer: NodeJS.Timeout | undefined;
  let flushed = Promise.resolve();
  let corruption: string | undefined;
  let writeFailure: string | undefined;
  let flushFailure: string | undefined;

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

  /** In this thread: when the library's own writer fails, it prints a stack and rejects a promise that nobody can catch. */
  function commit(): void {
    const batch = pending.splice(0);
    if (batch.length === 0) return;
    let failure: Error | undefined;
    try {
      guarded(() =>
        turns.take(() =>
          db.transactionSync(() => {
            for (const { run } of batch) run();
          }),
        ),
      );
      writeFailure = undefined;
      timer ??= setTimeout(flush, FLUSH_AFTER_MS).unref();
    } catch (error) {
      failure = error as Error;
    }
    // Nobody else would hear of a flush that failed.
    const trouble = flushFailure ?? damage();
    for (const { settle } of batch) settle(failure ?? (trouble ? new UnavailableError(trouble) : undefined));
  }

  function flush(): Promise<void> {
    if (!timer) return flushed;
    clearTimeout(timer);
    timer = undefined;
    flushed = flushed.then(async () => {
      const error = await new Promise<Error | undefined>((resolve) => syncable.sync(resolve));
      flushFailure = error ? unwritable(dir, error.message) : undefined;
    });
    return flushed;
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
    trouble: () => damage() ?? writeFailure ?? flushFailure,
    async close() {
      commit();
      await flush();
      await db.close();
      await turns.close();
    },
  };
}
