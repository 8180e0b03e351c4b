import type { Ignore } from 'ignore';
import ignore from 'ignore';
import { LRUCache } from 'lru-cache';
import { memoize } from '../common/collections.js';
import { LIMITS } from '../common/limits.js';
import { clipped } from '../common/text.js';

// Patterns become regular expressions, whose back-tracking grows with each wildcard.
const MAX_PATTERN_LENGTH = 512;
const MAX_STARS_IN_A_NAME = 4;
const MAX_GLOBSTARS = 2;
const MAX_PATH_LENGTH = 4096;

/** The library remembers every path that it is asked about, so it is replaced after this many. */
const PATHS_REMEMBERED = 2000;

type Matcher = (file: string) => boolean;

/** Most of a fleet has the same patterns. */
const matchers = new LRUCache<string, Matcher>({ max: 16 });

/** One pattern to a line, or several with `;` between them. `\;` is a semicolon, and `#` starts a comment. */
export function parseIgnore(text: string | undefined): string[] {
  return (text ?? '').split(/[\r\n]/).flatMap((line) => {
    const patterns = (line.match(/(?:\\.?|[^\\;])+/gs) ?? []).map(trimPattern).filter((pattern) => pattern !== '');
    const comment = patterns.findIndex((pattern) => pattern.startsWith('#'));
    return comment === -1 ? patterns : patterns.slice(0, comment);
  });
}

function trimPattern(written: string): string {
  const pattern = written.trim();
  const endsInEscape = pattern.replaceAll('\\\\', '').endsWith('\\');
  return endsInEscape && written.trimStart()[pattern.length] === ' ' ? `${pattern} ` : pattern;
}

/** Names the first pattern that `ignoreMatcher` refuses, and says why. */
export function ignoreProblem(patterns: string[]): string | undefined {
  for (const pattern of patterns) {
    const reason = patternFault(pattern);
    if (reason === undefined) continue;
    return `the ignore pattern ${JSON.stringify(clipped(pattern, 80))} ${reason}`;
  }
  return undefined;
}

function patternFault(pattern: string): string | undefined {
  if (pattern.length > MAX_PATTERN_LENGTH) return `is longer than ${MAX_PATTERN_LENGTH} characters`;
  const names = pattern.replace(/^!/, '').replaceAll('\\/', '/').split('/');
  if (names.slice(0, -1).filter((name) => /^\*{2,}$/.test(name)).length > MAX_GLOBSTARS) {
    return `has more than ${MAX_GLOBSTARS} of "**/", which can take too long to match`;
  }
  if (names.some((name) => (name.match(/\*+/g)?.length ?? 0) > MAX_STARS_IN_A_NAME)) {
    return `has more than ${MAX_STARS_IN_A_NAME} of "*" in one name, which can take too long to match`;
  }
  try {
    // The library compiles a pattern when it is first used.
    emptyRules().add([pattern]).ignores('file');
    return undefined;
  } catch {
    return 'is not valid gitignore syntax';
  }
}

/** Matches as a `.gitignore` at the repository's root does. In doubt a file is not ignored, so no change is lost. */
export function ignoreMatcher(patterns: string[]): Matcher {
  return memoize<string, Matcher>(matchers, JSON.stringify(patterns), () => compile(patterns));
}

function compile(patterns: string[]): Matcher {
  let usable: string[] = [];
  for (const pattern of patterns) {
    if (patternFault(pattern) === undefined) usable.push(pattern);
    // A refused exception might have brought back anything that was ignored before it.
    else if (pattern.startsWith('!')) usable = [];
  }
  if (usable.length === 0) return () => false;

  const rules = emptyRules().add(usable);
  let matcher = rules;
  let asked = 0;
  return (file) => {
    if (file.length > MAX_PATH_LENGTH || file.split('/').length > LIMITS.treeDepth + 1) return false;
    if (!ignore.isPathValid(file)) return false;
    if (asked++ % PATHS_REMEMBERED === 0) matcher = emptyRules().add(rules);
    return matcher.ignores(file);
  };
}

/** The patterns that, put after these, bring back the files and nothing else. */
export function exceptionsFor(patterns: string[], files: string[]): string[] {
  const added: string[] = [];
  const isIgnored = (path: string): boolean => ignoreMatcher([...patterns, ...added])(path);
  for (const file of files) {
    // Nothing can be brought back from an ignored directory, so its entries are ignored in its place.
    for (const { index } of file.matchAll(/\//g)) {
      const dir = file.slice(0, index + 1);
      if (isIgnored(dir)) added.push(`!/${literal(dir)}`, `/${literal(dir)}*`);
    }
    if (isIgnored(file)) added.push(`!/${literal(file)}`);
  }
  return added;
}

function literal(path: string): string {
  return path.replace(/[\\*?[;]| $/g, '\\$&');
}

function emptyRules(): Ignore {
  return ignore({ ignoreCase: false });
}
