// Keeps a damaged state file away from the process. LMDB maps its file into memory and trusts it, so damage would crash it.

import { spawnSync } from 'node:child_process';
import {
  accessSync,
  closeSync,
  constants,
  existsSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
  statSync,
  writeSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { ABORT, open } from 'lmdb';
import { InputError, messageOf } from '../../common/errors.js';

const FILE = 'table-v1.mdb';
const MUTEX_FILE = 'turns.mdb';
/** More than a new table and its locks take, or its largest item. */
const ROOM_BYTES = 512 * 1024;
const NO_ROOM = ['ENOSPC', 'EDQUOT', 'EFBIG'];

/** Reads every item, and then the list of free pages, by a write that it aborts. JSON never holds a zero byte. */
const TRIAL = `
  const { open, ABORT } = require(process.argv[1]);
  const options = { noSubdir: true, noSync: true, keyEncoding: 'binary', encoding: 'binary' };
  let db;
  open({ ...options, path: process.argv[3] }).transactionSync(() => {
    require('node:fs').writeSync(1, 'has the mutex');
    db = open({ ...options, path: process.argv[2] });
    return ABORT;
  });
  let unread = db.getStats().entryCount;
  for (const { value } of db.getRange()) if (value.length > 0 && !value.includes(0)) unread--;
  db.transactionSync(() => (db.putSync(Buffer.of(1), Buffer.alloc(64 * 1024)), ABORT));
  process.exitCode = unread === 0 ? 0 : 1;
`;

export interface StateFile {
  path: string;
  /** For `openMutex`. */
  mutexPath: string;
  /** What to tell a person if the file has been cut short, replaced or removed since it was opened. */
  damage(): string | undefined;
}

export function damaged(dir: string, how: string): string {
  return `${join(dir, FILE)} is damaged: ${how}. Restart "pathgate serve", which begins a new one. Only the decision log is lost.`;
}

export function unwritable(dir: string, cause: string): string {
  return `The state in ${dir} cannot be written (${cause}). Its disk is full or failing: make room there, or move the folder.`;
}

function unusable(dir: string, cause: string): InputError {
  return new InputError(`Cannot keep state in ${dir}: ${cause}. Give --state a writable folder on a local disk.`);
}

/** With `onDamage`, it makes the file if there is none, and sets a damaged one aside. Without, it throws in both cases. */
export function checkedStateFile(dir: string, onDamage?: (cause: string) => void, tries = 3): StateFile {
  const [path, mutexPath] = [join(dir, FILE), join(dir, MUTEX_FILE)];
  const locks = [`${path}-lock`, mutexPath, `${mutexPath}-lock`];
  const isNew = !existsSync(path);
  if (!onDamage && isNew) {
    throw new InputError(`${dir} holds no pathgate state. Give the folder that "pathgate serve --state" uses.`);
  }
  try {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    for (const place of [dir, path, ...locks].filter(existsSync)) accessSync(place, constants.R_OK | constants.W_OK);
  } catch (error) {
    throw unusable(dir, messageOf(error));
  }

  // LMDB would take an empty file for a new one, and nobody would hear that the decision log is gone.
  const isEmpty = !isNew && statSync(path).size === 0;
  const failure = isEmpty ? { cause: 'it is empty', isInTable: true } : tryInAnotherProcess(path, mutexPath);
  if (!failure) return { path, mutexPath, damage: watch(dir, path) };

  if (isNew) for (const made of [path, mutexPath]) rmSync(made, { force: true });
  const lack = lackOfRoom(dir);
  if (lack) throw new InputError(unwritable(dir, lack));
  if (isNew || tries === 1) throw unusable(dir, failure.cause);
  if (!onDamage) throw new InputError(damaged(dir, failure.cause));
  if (failure.isInTable) {
    renameSync(path, `${path}.damaged`);
    onDamage(failure.cause);
  }
  for (const lock of locks) rmSync(lock, { force: true });
  return checkedStateFile(dir, onDamage, tries - 1);
}

/** Without `isInTable`, the trial failed at the mutex's file, which holds no state. */
function tryInAnotherProcess(path: string, mutexPath: string): { cause: string; isInTable: boolean } | undefined {
  const lmdb = createRequire(import.meta.url).resolve('lmdb');
  const args = ['--input-type=commonjs', '--eval', TRIAL, '--', lmdb, path, mutexPath];
  const { status, signal, error, stdout, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  if (error) throw new InputError(`Cannot start a process to check ${path}: ${error.message}.`);
  if (status === 0) return undefined;
  const how = signal ?? /^\w*Error: (.{1,200})/m.exec(stderr)?.[1] ?? 'items are missing or overwritten';
  return { cause: `a trial read failed (${how})`, isInTable: stdout !== '' };
}

/** Why a file of `size` bytes could not grow in `dir`, if that is for want of room. */
export function lackOfRoom(dir: string, size = 0): string | undefined {
  const scratch = join(dir, `room-${process.pid}`);
  try {
    const file = openSync(scratch, 'w');
    try {
      // A write that meets the limit is only cut short. The next one fails.
      for (let at = 0; at < ROOM_BYTES; )
        at += writeSync(file, Buffer.alloc(ROOM_BYTES), 0, ROOM_BYTES - at, size + at);
    } finally {
      closeSync(file);
    }
    return undefined;
  } catch (error) {
    return NO_ROOM.includes((error as NodeJS.ErrnoException).code ?? '') ? messageOf(error) : undefined;
  } finally {
    rmSync(scratch, { force: true });
  }
}

/** LMDB never shrinks its file, so a smaller one has been cut. */
function watch(dir: string, path: string): StateFile['damage'] {
  let known = statSync(path);
  let damage: string | undefined;
  return () => {
    if (damage) return damage;
    const now = statSync(path, { throwIfNoEntry: false });
    if (now?.ino !== known.ino) damage = damaged(dir, 'it was removed or replaced while in use');
    else if (now.size < known.size) damage = damaged(dir, 'it was cut short while in use');
    else known = now;
    return damage;
  };
}

export interface Mutex {
  /** Waits until no other process holds it. A process that is killed lets go. */
  hold<T>(action: () => T): T;
  close(): Promise<void>;
}

/**
 * When lmdb 3.5 opens a file, it rewrites the transaction number that all processes share, and takes no lock. If `status`
 * opened the file while `serve` committed, that could damage it. So both hold the write lock of a second, empty file.
 */
export function openMutex(path: string): Mutex {
  const lock = open({ path, noSubdir: true, noSync: true });
  return {
    hold<T>(action: () => T): T {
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
