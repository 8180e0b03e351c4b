import { posix } from 'node:path';
import { toBytes } from '../glob.js';

// What `git ls-files -- PATTERN` lists. Git compares bytes, so both sides are held as UTF-8, one byte to a character.

type Token = '*' | ((byte: string) => boolean);

const NAMED_CLASSES = new Map(
  Object.entries({
    alnum: /[a-zA-Z0-9]/,
    alpha: /[a-zA-Z]/,
    blank: /[ \t]/,
    cntrl: /[^ -~\x80-\xff]/,
    digit: /[0-9]/,
    graph: /[!-~]/,
    lower: /[a-z]/,
    print: /[ -~]/,
    punct: /[!-/:-@[-`{-~]/,
    space: /[ \t\n\r]/,
    upper: /[A-Z]/,
    xdigit: /[0-9a-fA-F]/,
  }),
);

/** A pattern names a file, a directory with all that it holds, or a glob in which `*` and `?` also match a slash. */
export function pathspecMatcher(pattern: string): (path: string) => boolean {
  const cleaned = posix.normalize(pattern.replace(/\/\.\.?$/, '$&/'));
  if (cleaned === '.' || cleaned === './') return () => true;
  const directory = cleaned.endsWith('/') ? cleaned : `${cleaned}/`;
  const [start = ''] = cleaned.split(/[*?[\\]/, 1);
  const tokens = start === cleaned ? undefined : tokensOf(toBytes(cleaned));
  return (path) =>
    path.startsWith(start) &&
    (path === cleaned || path.startsWith(directory) || (tokens !== undefined && matches(tokens, toBytes(path))));
}

/** Undefined for a malformed glob, which matches nothing. */
function tokensOf(pattern: string): Token[] | undefined {
  const tokens: Token[] = [];
  for (let at = 0; at < pattern.length; at++) {
    const character = pattern[at];
    if (character === '*') {
      if (tokens.at(-1) !== '*') tokens.push('*');
    } else if (character === '?') {
      tokens.push(() => true);
    } else if (character === '[') {
      const parsed = parseClass(pattern, at + 1);
      if (!parsed) return undefined;
      tokens.push(parsed.token);
      at = parsed.end;
    } else {
      const literal = character === '\\' ? pattern[++at] : character;
      tokens.push((byte) => byte === literal);
    }
  }
  return tokens;
}

function parseClass(pattern: string, start: number): { token: Token; end: number } | undefined {
  const negated = pattern[start] === '!' || pattern[start] === '^';
  const members: ((byte: string) => boolean)[] = [];
  let at = negated ? start + 1 : start;
  const take = (): string | undefined => {
    if (pattern[at] === '\\') at++;
    return pattern[at++];
  };
  do {
    const name = /^\[:([^\]]*):\]/.exec(pattern.slice(at, at + 16));
    if (name) {
      const named = NAMED_CLASSES.get(name[1] ?? '');
      if (!named) return undefined;
      members.push((byte) => named.test(byte));
      at += name[0].length;
      continue;
    }
    const low = take();
    const isRange = pattern[at] === '-' && pattern[at + 1] !== ']';
    if (isRange) at++;
    const high = isRange ? take() : low;
    if (low === undefined || high === undefined) return undefined;
    members.push((byte) => byte === low || (low <= byte && byte <= high));
  } while (pattern[at] !== ']');
  return { token: (byte) => members.some((holds) => holds(byte)) !== negated, end: at };
}

/** Only the latest star is ever tried again, so the time is at worst quadratic. */
function matches(tokens: Token[], bytes: string): boolean {
  let [next, at, star, starEnd] = [0, 0, -1, 0];
  while (at < bytes.length) {
    const token = tokens[next];
    if (token === '*') {
      star = next++;
      starEnd = at;
    } else if (token?.(bytes.charAt(at))) {
      next++;
      at++;
    } else if (star === -1) {
      return false;
    } else {
      next = star + 1;
      at = ++starEnd;
    }
  }
  return next === tokens.length || (next === tokens.length - 1 && tokens[next] === '*');
}
