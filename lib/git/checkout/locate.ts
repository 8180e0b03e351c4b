// Finds the repository that `--repo` names, and unpacks it if it is a file.

import { existsSync, realpathSync } from 'node:fs';
import { mkdtemp, readFile, realpath, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { isAbsolute, join, relative, resolve, sep } from 'node:path';
import { InputError, messageOf } from '../../common/errors.js';
import { leavesRepository } from '../objects.js';
import { type GitResult, runGit } from './command.js';

export interface LocatedRepository {
  dir: string;
  /** Removes the repository if it was unpacked from a file. */
  release(): Promise<void>;
}

const CURE = 'Give the top folder of a clone, a bare repository, a git bundle, or a fast-import stream ending in .fi.';

export async function locateRepository(given: string): Promise<LocatedRepository> {
  const path = await realpath(given).catch((error: NodeJS.ErrnoException) => {
    const cause = error.code === 'ENOENT' ? 'does not exist' : `cannot be read (${messageOf(error)})`;
    throw new InputError(`${given} ${cause}. ${CURE}`);
  });
  if (!(await stat(path)).isDirectory()) return unpack(given, path);
  const found = await runGit(path, ['rev-parse', '--is-inside-work-tree', '--absolute-git-dir', '--show-prefix']);
  if (found.complaint.includes('dubious ownership')) {
    throw new InputError(`${given} belongs to another user. If you trust it, add it to git's safe.directory setting.`);
  }
  if (!found.ok) throw new InputError(`${given} is not a Git repository (${found.complaint}). ${CURE}`);
  const [inWorkTree, gitDir = '', prefix] = found.output.split('\n');
  if (inWorkTree === 'true' ? prefix : resolve(gitDir) !== path) {
    throw new InputError(`${given} is not a Git repository, but a folder inside one. ${CURE}`);
  }
  return { dir: path, release: async () => undefined };
}

async function unpack(given: string, file: string): Promise<LocatedRepository> {
  const dir = await mkdtemp(join(tmpdir(), 'pathgate-git-'));
  const release = (): Promise<void> => rm(dir, { recursive: true, force: true });
  try {
    const result = await (given.endsWith('.fi') ? importStream(dir, file) : cloneBundle(dir, file));
    if (!result.ok) throw new Error(result.complaint);
    return { dir, release };
  } catch (error) {
    await release();
    if (error instanceof InputError) throw error;
    throw new InputError(`${given} cannot be loaded as a Git repository (${messageOf(error)}). ${CURE}`);
  }
}

async function importStream(dir: string, file: string): Promise<GitResult> {
  const created = await runGit(dir, ['init', '--quiet', '--bare', '--template=', '--initial-branch=main']);
  return created.ok ? runGit(dir, ['--git-dir=.', 'fast-import', '--quiet'], await readFile(file)) : created;
}

async function cloneBundle(dir: string, file: string): Promise<GitResult> {
  const cloned = await runGit(dir, ['clone', '--quiet', '--mirror', '--template=', '--origin=origin', '--', file, '.']);
  // The bundle's own path is not a remote that an Application could name.
  return cloned.ok ? runGit(dir, ['config', '--remove-section', 'remote.origin']) : cloned;
}

/** The path of a file or folder in the work tree `repo`. Undefined if it lies elsewhere. */
export function pathInRepository(repo: string, path: string): string | undefined {
  if (!existsSync(path) || !existsSync(join(repo, '.git'))) return undefined;
  const inner = relative(realpathSync(repo), realpathSync(path)).split(sep).join('/');
  return leavesRepository(inner) || isAbsolute(inner) ? undefined : inner;
}
