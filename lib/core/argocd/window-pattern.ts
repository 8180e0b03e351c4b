// The patterns of a sync window (gobwas/glob): `*`, `?`, `[a-z]`, `[!abc]`, `{a,b}` and `\`. Unlike in a path, `/` is
// an ordinary character. Every place that the pattern can reach is followed at once, so nothing back-tracks.

const TOKEN = /\\.|\[(?:\\.|[^\\\]])+\]|[^\\[]/gsuy;

interface Group {
  start: Set<number>;
  ends: number[];
}

/** A malformed pattern matches nothing. */
export function windowPatternMatches(pattern: string, name: string): boolean {
  const tokens = pattern.match(TOKEN) ?? [];
  if (tokens.join('') !== pattern) return false;
  const characters = [...name];
  const groups: Group[] = [];
  let places = new Set([0]);
  for (const token of tokens) {
    const group = groups.at(-1);
    if (token === '{') {
      groups.push({ start: places, ends: [] });
    } else if (group && token === ',') {
      group.ends = [...new Set([...group.ends, ...places])];
      places = group.start;
    } else if (group && token === '}') {
      places = new Set([...group.ends, ...places]);
      groups.pop();
    } else {
      places = advance(places, token, characters);
    }
  }
  return places.has(characters.length) || groups.some(({ ends }) => ends.includes(characters.length));
}

function advance(places: Set<number>, token: string, characters: string[]): Set<number> {
  const next = new Set<number>(token === '*' ? places : []);
  // A Set's iterator also visits what is added on the way, which lets a star go on to the end.
  for (const at of token === '*' ? next : places) {
    const character = characters[at];
    if (character !== undefined && accepts(token, character)) next.add(at + 1);
  }
  return next;
}

function accepts(token: string, character: string): boolean {
  if (token === '*' || token === '?') return true;
  if (!token.startsWith('[')) return character === token.replace(/^\\/, '');
  const negated = token.startsWith('[!');
  const members = token.slice(negated ? 2 : 1, -1);
  const [low = '', dash, high = '', ...more] = members;
  if (dash !== '-') return members.replace(/\\(.)/gsu, '$1').includes(character) !== negated;
  // A class is either one range or a list, so `[a-z0-9]` is malformed.
  return more.length === 0 && low <= high && (low <= character && character <= high) !== negated;
}
