// Patterns with the meaning that Go's filepath.Match gives them. Go's `*` steps through bytes while `?` and classes
// take a code point, so both sides are held as UTF-8, one byte to a character.

interface CharacterClass {
  negated: boolean;
  ranges: [low: number, high: number][];
}

/** A literal byte, `?`, or a class. */
type Token = number | 'any' | CharacterClass;

interface Chunk {
  afterStar: boolean;
  tokens: Token[];
}

export type Glob = Chunk[];

const SLASH = 0x2f;
const NO_MATCH = -1;

/** Gives undefined for a malformed pattern. */
export function parseGlob(pattern: string): Glob | undefined {
  const characters = [...pattern];
  let chunk: Chunk = { afterStar: false, tokens: [] };
  const glob = [chunk];
  for (let at = 0; at < characters.length; at++) {
    const character = characters[at];
    if (character === '*') {
      if (chunk.afterStar && chunk.tokens.length === 0) continue;
      chunk = { afterStar: true, tokens: [] };
      glob.push(chunk);
    } else if (character === '?') {
      chunk.tokens.push('any');
    } else if (character === '[') {
      const parsed = parseClass(characters, at + 1);
      if (!parsed) return undefined;
      chunk.tokens.push(parsed.token);
      at = parsed.end;
    } else {
      const literal = character === '\\' ? characters[++at] : character;
      if (literal === undefined) return undefined;
      chunk.tokens.push(...Buffer.from(literal));
    }
  }
  return glob;
}

function parseClass(characters: string[], start: number): { token: CharacterClass; end: number } | undefined {
  const token: CharacterClass = { negated: characters[start] === '^', ranges: [] };
  let at = token.negated ? start + 1 : start;
  const takeMember = (): number | undefined => {
    const character = characters[at++];
    if (character === '-' || character === ']') return undefined;
    return (character === '\\' ? characters[at++] : character)?.codePointAt(0);
  };
  do {
    const low = takeMember();
    let high = low;
    if (characters[at] === '-') {
      at++;
      high = takeMember();
    }
    if (low === undefined || high === undefined) return undefined;
    token.ranges.push([low, high]);
  } while (characters[at] !== ']');
  return { token, end: at };
}

/** As in Go, each chunk takes the first place that fits and is never tried again, so the time is at worst quadratic. */
export function globMatches(glob: Glob, path: string): boolean {
  const bytes = toBytes(path);
  let at = 0;
  for (const chunk of glob) {
    const mustFinish = chunk === glob.at(-1);
    let end = consumeAll(chunk.tokens, bytes, at);
    while (end === NO_MATCH || (mustFinish && end < bytes.length)) {
      if (!chunk.afterStar || !starTakes(bytes, at)) return false;
      end = consumeAll(chunk.tokens, bytes, ++at);
    }
    at = end;
  }
  return true;
}

/** False only if no path that is longer than `prefix` and starts with it can match. */
export function globMayContinue(glob: Glob, prefix: string): boolean {
  const bytes = toBytes(prefix);
  let places = new Set([0]);
  for (const { afterStar, tokens } of glob) {
    if (afterStar) {
      // A Set's iterator also visits what is added on the way.
      for (const at of places) if (starTakes(bytes, at)) places.add(at + 1);
      if (places.has(bytes.length)) return true;
    }
    for (const token of tokens) {
      if (places.has(bytes.length)) return true;
      places = new Set([...places].map((at) => consume(token, bytes, at)));
      places.delete(NO_MATCH);
      if (places.size === 0) return false;
    }
  }
  return false;
}

/** Unlike `*` and `?`, a class can stand for a slash. */
export function matchesAcrossSlash(glob: Glob): boolean {
  return glob.some(({ tokens }) => tokens.some((token) => consume(token, '/', 0) !== NO_MATCH));
}

function starTakes(bytes: string, at: number): boolean {
  return at < bytes.length && bytes.charCodeAt(at) !== SLASH;
}

function consumeAll(tokens: Token[], bytes: string, start: number): number {
  let at = start;
  for (const token of tokens) {
    at = consume(token, bytes, at);
    if (at === NO_MATCH) break;
  }
  return at;
}

function consume(token: Token, bytes: string, at: number): number {
  if (at >= bytes.length) return NO_MATCH;
  const lead = bytes.charCodeAt(at);
  if (typeof token === 'number') return lead === token ? at + 1 : NO_MATCH;
  const end = at + sequenceLength(lead);
  if (token === 'any') return lead === SLASH ? NO_MATCH : end;
  const point = lead < 0x80 ? lead : (Buffer.from(bytes.slice(at, end), 'latin1').toString().codePointAt(0) ?? 0);
  const listed = token.ranges.some(([low, high]) => low <= point && point <= high);
  return listed === token.negated ? NO_MATCH : end;
}

function sequenceLength(lead: number): number {
  if (lead < 0xc0) return 1;
  if (lead < 0xe0) return 2;
  return lead < 0xf0 ? 3 : 4;
}

export function toBytes(text: string): string {
  return /[\u0080-\uffff]/.test(text) ? Buffer.from(text).toString('latin1') : text;
}
