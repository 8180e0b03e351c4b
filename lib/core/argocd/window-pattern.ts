import { matchesTokens } from '../util/glob-matcher.js';

// The patterns of a sync window, read as strictly as gobwas/glob reads them. A slash is an ordinary character.

const TOKEN = /\\.|\[(?:\\.|[^\\\]])+\]|[^\\[]/gsuy;

/** A malformed pattern matches nothing. */
export function windowPatternMatches(pattern: string, name: string): boolean {
  const tokens = pattern.match(TOKEN) ?? [];
  return tokens.join('') === pattern && matchesTokens(tokens, name, { isPath: false, inClass });
}

function inClass(token: string, character: string): boolean {
  const negated = token.startsWith('[!');
  const listed = token.slice(negated ? 2 : 1, -1);
  const [low = '', dash, high = '', ...more] = listed;
  if (dash !== '-') return listed.replace(/\\(.)/gsu, '$1').includes(character) !== negated;
  // A class is either one range or a list, so `[a-z0-9]` is malformed.
  return more.length === 0 && low <= high && (low <= character && character <= high) !== negated;
}
