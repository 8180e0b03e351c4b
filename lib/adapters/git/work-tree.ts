import { existsSync } from 'node:fs';
import { dirname, join, relative, resolve, sep } from 'node:path';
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
