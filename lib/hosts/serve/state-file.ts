import { spawnSync } from 'node:child_process';
import { accessSync, constants, existsSync, mkdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { ABORT, open } from 'lmdb';
import { InputError, messageOf } from '../../common/errors.js';

// Whether the table's file is safe to touch. LMDB maps it into memory and trusts it, so damage kills the process.

const FILE = 'table-v1.mdb';
const TURNS = 'turns.mdb';
/** More than a new table and its locks take. */
const ROOM_BYTES = 64 * 1024;
const NO_ROOM = ['ENOSPC', 'EDQUOT', 'EFBIG'];

/** Reads every item, and with a write that it gives up, the list of free pages. JSON never holds a zero byte. */
const TRIAL = `
  const { open, ABORT } = require(process.argv[1]);
  const options = { noSubdir: true, noSync: true, keyEncoding: 'binary', encoding: 'binary' };
  let db;
  open({ ...options, path: process.argv[3] }).transactionSync(() => {
    require('node:fs').writeSync(1, 'in turn');
    db = open({ ...options, path: process.argv[2] });
    return ABORT;
  });
  let unread = db.getStats().entryCount;
  for (const { value } of db.getRange()) if (value.length > 0 && !value.includes(0)) unread--;
  db.transactionSync(() => (db.putSync(Buffer.of(1), Buffer.alloc(${ROOM_BYTES})), ABORT));
  process.exitCode = unread === 0 ? 0 : 1;
`;

export interface StateFile {
  path: string;
  /** For `openTurns`. */
  turnsPath: string;
  /** What to tell a person if the file has been cut short, replaced or removed since it was opened. */
  damage(): string | undefined;
}

export function damaged(dir: string, how: string): string {
  return `${join(dir, FILE)} is damaged: ${how}. Restart "pathgate serve", which begins a new one. Only the decision log is lost.`;
}

export function unwritable(dir: string, cause: string): string {
  return `The state in ${dir} cannot be written (${cause}). Its disk is full or failing: make room there, or move the folder.`;
}

/** With `onDamage`, it makes the file if there is none or if that is damaged. Otherwise it throws. */
export function checkedStateFile(dir: string, onDamage?: (cause: string) => void, tries = 3): StateFile {
  const path = join(dir, FILE);
  const turnsPath = join(dir, TURNS);
  const isNew = !existsSync(path);
  if (!onDamage && isNew) {
    throw new InputError(`${dir} holds no pathgate state. Give the folder that "pathgate serve --state" uses.`);
  }
  try {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    for (const place of [dir, path, `${path}-lock`, turnsPath, `${turnsPath}-lock`].filter(existsSync))
      accessSync(place, constants.R_OK | constants.W_OK);
  } catch (error) {
    throw unusable(dir, messageOf(error));
  }

  const failure = tryInAnotherProcess(path, turnsPath);
  if (!failure) return { path, turnsPath, damage: watch(dir, path) };
  if (isNew) for (const made of [path, turnsPath]) rmSync(made, { force: true });
  const lack = lackOfRoom(dir);
  if (lack) throw new InputError(unwritable(dir, lack));
  if (isNew || tries === 1) throw unusable(dir, failure.cause);
  if (!onDamage) throw new InputError(damaged(dir, `a trial read of it failed (${failure.cause})`));
  // If the trial did not get its turn, the damage is in the lock's file, which holds no state.
  if (failure.hadTurn) renameSync(path, `${path}.damaged`);
  for (const lock of [`${path}-lock`, turnsPath, `${turnsPath}-lock`]) rmSync(lock, { force: true });
  if (failure.hadTurn) onDamage(failure.cause);
  return checkedStateFile(dir, onDamage, tries - 1);
}

function unusable(dir: string, cause: string): InputError {
  return new InputError(`Cannot keep state in ${dir}: ${cause}. Give --state a writable folder on a local disk.`);
}

function tryInAnotherProcess(path: string, turnsPath: string): { cause: string; hadTurn: boolean } | undefined {
  const lmdb = createRequire(import.meta.url).resolve('lmdb');
  const args = ['--input-type=commonjs', '--eval', TRIAL, '--', lmdb, path, turnsPath];
  const { status, signal, error, stdout, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  if (error) throw new InputError(`Cannot start a process to check ${path}: ${error.message}.`);
  if (status === 0) return undefined;
  const cause = signal ?? /^\w*Error: (.{1,200})/m.exec(stderr)?.[1] ?? 'items are missing or overwritten';
  return { cause, hadTurn: stdout !== '' };
}

function lackOfRoom(dir: string): string | undefined {
  const scratch = join(dir, `room-${process.pid}`);
  try {
    writeFileSync(scratch, Buffer.alloc(ROOM_BYTES));
    return undefined;
  } catch (error) {
    return NO_ROOM.includes((error as NodeJS.ErrnoException).code ?? '') ? messageOf(error) : undefined;
  } finally {
    rmSync(scratch, { force: true });
  }
}

/** LMDB never shrinks its file. */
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
