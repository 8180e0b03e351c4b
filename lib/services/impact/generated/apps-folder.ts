import { join, posix } from 'node:path';
import { pathInRepository } from '../../../adapters/git/work-tree.js';
import type { Fleet } from '../../fleet/fleet.js';

/** The file or folder of `--apps`, where it lies in the compared repository. */
export interface AppsFolder {
  given: string;
  inRepository: string;
}

export function appsFolderOf({ origin }: Fleet): AppsFolder | undefined {
  if (!('path' in origin) || origin.repo === undefined) return undefined;
  const inRepository = pathInRepository(origin.repo, origin.path);
  return inRepository === undefined ? undefined : { given: origin.path, inRepository };
}

/** What the fleet calls a file of the repository. */
export function fileAt({ given, inRepository }: AppsFolder, path: string): string {
  return path === inRepository ? given : join(given, posix.relative(`/${inRepository}`, `/${path}`));
}
