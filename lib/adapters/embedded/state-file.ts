import { spawnSync } from 'node:child_process';
import { accessSync, constants, existsSync, mkdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { InputError, messageOf } from '../../core/errors.js';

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
  return `${join(dir, FILE)} is damaged: ${how}. Stop pathgate, and restore the file or delete it. Without it pathgate starts again from what the cluster shows, and forgets the decision log; in the modes pin and sync, also a pause and halted rollouts.`;
}

export function unwritable(dir: string, cause: string): string {
  return `The state in ${dir} cannot be written (${cause}). Its disk is full or failing: make room there, or move the folder.`;
}

/** Makes the file if there is none, and throws unless all of it can be read. */
export function checkedStateFile(dir: string, mustExist: boolean): StateFile {
  const path = join(dir, FILE);
  const turnsPath = join(dir, TURNS);
  const isNew = !existsSync(path);
  if (mustExist && isNew) {
    throw new InputError(`${dir} holds no pathgate state. Give the folder that "pathgate serve --state" uses.`);
  }
  try {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    for (const place of [dir, path, `${path}-lock`, turnsPath, `${turnsPath}-lock`].filter(existsSync))
      accessSync(place, constants.R_OK | constants.W_OK);
  } catch (error) {
    throw unusable(dir, messageOf(error));
  }
  // LMDB would take it for a new table, and a pause would be gone without a word.
  if (!isNew && statSync(path).size === 0) throw new InputError(damaged(dir, 'it is empty'));

  const failure = tryInAnotherProcess(path, turnsPath);
  if (!failure) return { path, turnsPath, damage: watch(dir, path) };
  if (isNew) for (const made of [path, turnsPath]) rmSync(made, { force: true });
  const lack = lackOfRoom(dir);
  if (lack) throw new InputError(unwritable(dir, lack));
  if (isNew) throw unusable(dir, failure.cause);
  throw new InputError(
    failure.hadTurn
      ? damaged(dir, `a trial read of it failed (${failure.cause})`)
      : `${turnsPath} cannot be opened (${failure.cause}). Stop pathgate and delete it. It is only a lock, and holds no state.`,
  );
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
