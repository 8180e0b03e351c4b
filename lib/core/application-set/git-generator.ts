import { posix } from 'node:path';
import { globMatcher } from '../inputs/glob.js';
import { globMatches, parseGlob } from '../watch/glob.js';
import { pathspecMatcher } from './pathspec.js';

export interface PathItem {
  path: string;
  exclude?: boolean;
}

/** With both lists, the controller reads only `directories`. */
export interface GitGenerator {
  repoURL: string;
  revision: string;
  directories?: PathItem[];
  files?: PathItem[];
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
  return globMatcher(segments.map((part) => (part === '**' ? part : part.replace(/\*+/g, '*'))).join('/'), 'path');
}
