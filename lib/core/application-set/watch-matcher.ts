import { posix } from 'node:path';
import { globMayContinue, parseGlob } from '../watch/glob.js';
import { directorySelector, fileSelector } from './git-generator.js';
import type { PathSelection } from './watch.js';

export interface GeneratorMatcher {
  selects(path: string, isDirectory: boolean): boolean;
  /** False only if nothing under it can be selected. */
  looksInto(dir: string): boolean;
}

export function generatorMatcher({ reads, items }: PathSelection): GeneratorMatcher {
  const patterns = items.flatMap(({ path, exclude }) => (exclude ? [] : path));
  if (reads === 'directories') {
    const selects = directorySelector(items);
    const globs = patterns.flatMap((pattern) => [parseGlob(pattern)].filter((glob) => glob !== undefined));
    return {
      selects: (path, isDirectory) => isDirectory && selects(path),
      looksInto: (dir) => globs.some((glob) => globMayContinue(glob, `${dir}/`)),
    };
  }
  const starts = patterns.map(
    (pattern) =>
      posix
        .join('/', pattern)
        .slice(1)
        .split(/[*?[\\{]/, 1)[0] ?? '',
  );
  const looksInto = (dir: string): boolean =>
    starts.some((start) => start.startsWith(`${dir}/`) || `${dir}/`.startsWith(start));
  if (reads === 'any directories') {
    const included = fileSelector(
      patterns.map((path) => ({ path })),
      'legacy',
    );
    const excluded = directorySelector(items.flatMap(({ path, exclude }) => (exclude ? { path } : [])));
    return { selects: (path, isDirectory) => isDirectory && included(path) && !excluded(path), looksInto };
  }
  // Which of the two the controller uses is not in the cluster's objects.
  const selectors = [fileSelector(items, 'legacy'), fileSelector(items, 'new')];
  return { selects: (path, isDirectory) => !isDirectory && selectors.some((selects) => selects(path)), looksInto };
}
