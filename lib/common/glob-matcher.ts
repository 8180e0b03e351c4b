// Matches the globs that know `{a,b}` and `[!a]`. Every place that a pattern can reach is followed at once, so that
// nothing back-tracks. The paths annotation has Go's simpler dialect, in watch/glob.ts.

/** What dialects disagree on, apart from how a pattern is split into tokens. */
export interface GlobDialect {
  /** Only `**` matches a slash; `*` and `?` do not. */
  isPath: boolean;
  /** `token` has its brackets. */
  inClass(token: string, character: string): boolean;
  /** Is told the work as it is done, in characters tried, and may throw. */
  spend?(steps: number): void;
}

/** A token that goes to any place in the text, also back. */
export const ANYWHERE = '*<';

interface Group {
  start: Set<number>;
  ends: number[];
}

/** A token is a run of stars, `?`, a class, one of `{`, `,` and `}`, or a character, which may be escaped. */
export function matchesTokens(tokens: string[], text: string, dialect: GlobDialect): boolean {
  const characters = [...text];
  const groups: Group[] = [];
  let reached = new Set([0]);
  for (const token of tokens) {
    const group = groups.at(-1);
    dialect.spend?.(
      1 + (group?.ends.length ?? 0) + (token[0] === '*' ? characters.length : reached.size * token.length),
    );
    if (token === '{') {
      groups.push({ start: reached, ends: [] });
    } else if (group && token === ',') {
      group.ends = [...new Set([...group.ends, ...reached])];
      reached = group.start;
    } else if (group && token === '}') {
      reached = new Set([...group.ends, ...reached]);
      groups.pop();
    } else {
      reached = advance(reached, token, characters, dialect);
    }
  }
  return reached.has(characters.length) || groups.some(({ ends }) => ends.includes(characters.length));
}

function advance(reached: Set<number>, token: string, characters: string[], dialect: GlobDialect): Set<number> {
  const repeats = token.startsWith('*');
  const next = new Set<number>(token === ANYWHERE && reached.size > 0 ? [0] : repeats ? reached : []);
  // A Set's iterator also visits what is added on the way, which lets a star go on to the end.
  for (const at of repeats ? next : reached) {
    const character = characters[at];
    if (character !== undefined && accepts(token, character, dialect)) next.add(at + 1);
  }
  return next;
}

function accepts(token: string, character: string, { isPath, inClass }: GlobDialect): boolean {
  if (token === '*' || token === '?') return !isPath || character !== '/';
  if (token.length === 1) return token === character;
  if (token.startsWith('[')) return inClass(token, character);
  return token.startsWith('*') || token.replace(/^\\/, '') === character;
}

/** A class is one range or one list, so `[a-z0-9]` is malformed. A last backslash is dropped. */
const GOBWAS_TOKEN = /\\.?|\*+|\[(?:!|(?!!))(?:.-.|(?!.-)(?:\\.|[^\\\]]){1,1000})\]|[^\\[]/gsuy;
const RANGE = /^\[(?:!|(?!!))(.)-(.)\]$/su;

/** Undefined if the library gobwas/glob, which Argo CD and Helm use, cannot compile the pattern. */
export function gobwasTokens(pattern: string): string[] | undefined {
  const tokens = pattern.match(GOBWAS_TOKEN) ?? [];
  const isBackwards = (token: string): boolean => {
    const [, low = '', high = ''] = RANGE.exec(token) ?? [];
    return high < low;
  };
  if (tokens.join('') !== pattern || tokens.some(isBackwards)) return undefined;
  return tokens.filter((token) => token !== '\\');
}

export function gobwasMatches(tokens: string[], text: string, dialect: Omit<GlobDialect, 'inClass'>): boolean {
  return matchesTokens(tokens, text, { ...dialect, inClass: inGobwasClass });
}

function inGobwasClass(token: string, character: string): boolean {
  const isNegated = token.startsWith('[!');
  const [, low, high = ''] = RANGE.exec(token) ?? [];
  if (low !== undefined) return (low <= character && character <= high) !== isNegated;
  return (
    token
      .slice(isNegated ? 2 : 1, -1)
      .replace(/\\(.)/gsu, '$1')
      .includes(character) !== isNegated
  );
}
