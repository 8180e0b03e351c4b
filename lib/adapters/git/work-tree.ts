import { existsSync, realpathSync } from 'node:fs';
import { dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { leavesRepository } from '../../core/inputs/repo-path.js';
import { memoize } from '../../core/util/memoize.js';

/** Gives the paths that a file may have in its repository: one in a work tree, and elsewhere each ending of its own. */
export function repositoryPaths(): (file: string) => string[] {
  const tops = new Map<string, string | undefined>();
  const topOf = (dir: string): string | undefined =>
    memoize(tops, dir, () =>
      existsSync(join(dir, '.git')) ? dir : dirname(dir) === dir ? undefined : topOf(dirname(dir)),
    );
  return (file) => {
    const top = topOf(dirname(resolve(file)));
    if (top !== undefined) return [relative(top, file).split(sep).join('/')];
    const names = resolve(file).split(sep).slice(1);
    return names.map((_, from) => names.slice(from).join('/'));
  };
}

/** The path of a file or folder in the work tree `repo`. Undefined if it lies elsewhere. */
export function pathInRepository(repo: string, path: string): string | undefined {
  if (!existsSync(path) || !existsSync(join(repo, '.git'))) return undefined;
  const inner = relative(realpathSync(repo), realpathSync(path)).split(sep).join('/');
  return leavesRepository(inner) || isAbsolute(inner) ? undefined : inner;
}
