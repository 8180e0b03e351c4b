import { ABORT, open } from 'lmdb';

// Whenever lmdb 3.5 opens a file, it sets the transaction number that all processes share to one that it read a moment
// before, and takes no lock. Another process's commit in that moment is lost, or damages the file. So opening and
// committing take turns. The lock is that of a second file, to which nothing is ever committed.

export interface Turns {
  /** Waits until no other process is in its turn. One that is killed gives its turn up. */
  take<T>(action: () => T): T;
  close(): Promise<void>;
}

export function openTurns(path: string): Turns {
  const lock = open({ path, noSubdir: true, noSync: true });
  return {
    take<T>(action: () => T): T {
      let result: T | undefined;
      lock.transactionSync(() => {
        result = action();
        return ABORT;
      });
      return result as T;
    },
    close: () => lock.close(),
  };
}
