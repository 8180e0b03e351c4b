import { posix } from 'node:path';
import { globMatches, globMayContinue, parseGlob } from '../glob.js';
import { globMatcher } from '../inputs/globs.js';
import { pathspecMatcher } from './pathspec.js';
import type { PathSelection } from './watch.js';

export interface PathItem {
  path: string;
  exclude?: boolean;
}

/** `legacy` is Argo CD's default. `new` is what `--enable-new-git-file-globbing` turns on. */
export type Globbing = 'legacy' | 'new';

type Matcher = (path: string) => boolean;

export function directorySelector(items: readonly PathItem[]): Matcher {
  const selects = selector(items, (pattern) => {
    // Nothing is cleaned, so `./apps/*` and `apps/*/` match nothing. A malformed pattern is skipped.
    const glob = parseGlob(pattern);
    return (dir) => glob !== undefined && globMatches(glob, dir);
  });
  // The repo-server lists neither the root nor anything in a hidden directory.
  return (dir) => dir !== '' && !/(?:^|\/)\./.test(dir) && selects(dir);
}

export function fileSelector(items: readonly PathItem[], globbing: Globbing): Matcher {
  return selector(items, globbing === 'legacy' ? pathspecMatcher : doublestarMatcher);
}

/** An exclusion wins wherever it stands in the list. */
function selector(items: readonly PathItem[], matcherOf: (pattern: string) => Matcher): Matcher {
  const included = items.filter((item) => !item.exclude).map((item) => matcherOf(item.path));
  const excluded = items.filter((item) => item.exclude).map((item) => matcherOf(item.path));
  return (path) => included.some((matches) => matches(path)) && !excluded.some((matches) => matches(path));
}

function doublestarMatcher(pattern: string): Matcher {
  // Two stars cross directories only as a whole segment.
  const segments = posix.join('.', pattern).replace(/\/$/, '').split('/');
  return globMatcher(segments.map((part) => (part === '**' ? part : part.replace(/\*+/g, '*'))).join('/'));
}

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
