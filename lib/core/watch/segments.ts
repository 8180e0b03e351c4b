import { globMatches, matchesAcrossSlash, parseGlob } from './glob.js';
import { isPattern } from './paths.js';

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
