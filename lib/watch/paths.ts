import { posix } from 'node:path';
import { LRUCache } from 'lru-cache';
import { type Glob, globMatches, globMayContinue, matchesAcrossSlash, parseGlob } from './glob.js';

/** The text between the first and the last character that Go does not count as a space. */
const TRIMMED = /\P{White_Space}(?:.*\P{White_Space})?/su;

/**
 * The items of `manifest-generate-paths`, cleaned and relative to the repository's root. `['']` is all of it.
 * Only a pattern can end in `/`, which means that it matches nothing but a directory of that very name.
 */
export function watchedPaths(annotation: string | undefined, sourcePath: string | undefined): string[] {
  const written = (annotation ?? '').split(';').flatMap((item) => TRIMMED.exec(item)?.[0] ?? []);
  const items = new Set(written.map((item) => resolveItem(item, sourcePath ?? '')));
  return items.size === 0 || items.has('') ? [''] : [...items];
}

function resolveItem(item: string, sourcePath: string): string {
  const path = item.startsWith('/') ? item.slice(1) : withoutFinalSlash(posix.join(sourcePath, item));
  const rooted = path.startsWith('/') ? path : `/${path}`;
  const cleaned = withoutFinalSlash(posix.normalize(rooted).slice(1));
  // Argo CD cleans an item to use it as a directory, but not to use it as a pattern: `/apps/*/` is not `/apps/*`.
  return isPattern(cleaned) && rooted !== `/${cleaned}` ? `${cleaned}/` : cleaned;
}

export function isPattern(item: string): boolean {
  return /[*?[\\]/.test(item);
}

/** Whether the file is the item, lies under it, or matches it as a pattern. */
export function pathMatches(item: string, file: string): boolean {
  if (isWithin(item, file)) return true;
  const glob = globOf(item);
  return glob !== undefined && globMatches(glob, file);
}

/** False only if no file under `dir` can match, so that a walk may skip it. The root is ''. */
export function mayMatchBelow(item: string, dir: string): boolean {
  if (isWithin(item, dir) || isWithin(dir, item)) return true;
  const glob = globOf(item);
  return glob !== undefined && globMayContinue(glob, `${dir}/`);
}

function isWithin(parent: string, path: string): boolean {
  if (!path.startsWith(parent)) return false;
  return parent === '' || path.length === parent.length || path[parent.length] === '/' || parent.endsWith('/');
}

const parsedPatterns = new LRUCache<string, { glob: Glob | undefined }>({
  max: 20_000,
  maxSize: 2_000_000,
  sizeCalculation: (_, item) => item.length,
  memoMethod: (item) => ({ glob: parseGlob(item) }),
});

function globOf(item: string): Glob | undefined {
  return isPattern(item) ? parsedPatterns.memo(item).glob : undefined;
}

function withoutFinalSlash(path: string): string {
  return path.endsWith('/') ? path.slice(0, -1) : path;
}

/** What stands between two slashes of a watched path. It narrows a search; `pathMatches` has the last word. */
export interface Segment {
  text: string;
  isPattern: boolean;
  /** What every name that it takes starts and ends with. */
  prefix: string;
  suffix: string;
  mayTake(name: string): boolean;
}

/** Undefined if the item cannot be matched name by name: it is malformed, or a class in it can stand for a slash. */
export function segmentsOf(item: string): Segment[] | undefined {
  const segments = item.split('/').map(segmentOf);
  return segments.every((segment) => segment !== undefined) ? segments : undefined;
}

function segmentOf(text: string): Segment | undefined {
  if (!isPattern(text)) return { text, isPattern: false, prefix: text, suffix: text, mayTake: (name) => name === text };
  const glob = parseGlob(text);
  if (!glob || matchesAcrossSlash(glob)) return undefined;
  const literals = text.split(/[*?[\]\\]/);
  const [prefix = '', suffix = ''] = [literals[0], literals.at(-1)];
  // A `*` can stop within a character, and then `globMayContinue` allows more than `globMatches`.
  const isUnsure = text.includes('*') && /[?[]/.test(text);
  return {
    text,
    isPattern: true,
    prefix,
    suffix,
    mayTake: (name) =>
      name.startsWith(prefix) &&
      name.endsWith(suffix) &&
      (globMatches(glob, name) || (isUnsure && /\P{ASCII}/u.test(name))),
  };
}
