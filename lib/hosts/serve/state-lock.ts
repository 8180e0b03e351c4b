// Keeps a second `serve` out of a state folder. Each would take the other's Applications for deleted, and drop their caches.

import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, mkdtemp, readdir, realpath, rm, symlink } from 'node:fs/promises';
import { connect, createServer, type Server } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { InputError, messageOf } from '../../common/errors.js';

type Unlock = () => Promise<void>;

const SOCKET_NAME = /^serve-[0-9a-f]{8}\.sock$/;
/** A socket's whole path must fit in about 100 bytes. */
const LONGEST_FOLDER_BYTES = 80;

/**
 * Claims a state folder for this process, until the returned function is called or the process ends.
 * The claim is a listening socket: the kernel ends it with the process, so there is no pid to mistake and no lease to wait out.
 */
export async function lockState(dir: string): Promise<Unlock> {
  let unlock: Unlock | undefined;
  try {
    await mkdir(dir, { recursive: true, mode: 0o700 });
    const folder = await realpath(dir);
    unlock = await (process.platform === 'win32' ? claimPipe(folder) : withShortPath(folder, claimSocket));
  } catch (error) {
    throw new InputError(`Cannot lock ${dir}: ${messageOf(error)}. Give --state a writable folder on a local disk.`);
  }
  if (unlock) return unlock;
  throw new InputError(`Another "pathgate serve" is using ${dir}. Stop it, or give this one another --state folder.`);
}

/** Each claimant listens first and looks for others after, so two that start together cannot both win. */
async function claimSocket(folder: string, shortPath: string): Promise<Unlock | undefined> {
  const mine = `serve-${randomBytes(4).toString('hex')}.sock`;
  const server = await listen(join(shortPath, mine));
  const unlock: Unlock = async () => {
    server.close();
    await rm(join(folder, mine), { force: true });
  };
  for (const name of await readdir(folder)) {
    if (name === mine || !SOCKET_NAME.test(name)) continue;
    if (await isHeld(join(shortPath, name))) {
      await unlock();
      return undefined;
    }
    await rm(join(folder, name), { force: true });
  }
  return unlock;
}

async function claimPipe(folder: string): Promise<Unlock | undefined> {
  try {
    const server = await listen(`\\\\.\\pipe\\pathgate-${createHash('sha256').update(folder).digest('hex')}`);
    return async () => void server.close();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EADDRINUSE') return undefined;
    throw error;
  }
}

async function withShortPath<T>(folder: string, use: (folder: string, shortPath: string) => Promise<T>): Promise<T> {
  if (Buffer.byteLength(folder) <= LONGEST_FOLDER_BYTES) return use(folder, folder);
  const scratch = await mkdtemp(join(tmpdir(), 'pathgate-'));
  try {
    await symlink(folder, join(scratch, 's'));
    return await use(folder, join(scratch, 's'));
  } finally {
    await rm(scratch, { recursive: true });
  }
}

async function listen(path: string): Promise<Server> {
  const server = createServer((socket) => socket.destroy()).listen(path);
  await once(server, 'listening');
  return server.unref();
}

async function isHeld(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    return true;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    return code !== 'ECONNREFUSED' && code !== 'ENOENT' && code !== 'ENOTSOCK';
  } finally {
    socket.destroy();
  }
}
