// The globs of Argo CD's `include`, of value files and of Helm's `.Files.Glob`. Unlike the paths annotation,
// they know `**`, `{a,b}` and `[!a]`.

const MOST_ALTERNATIVES = 1024;
const TOKEN = /\*\*\/|\*+|\[[!^]?[^\]]+\]|\\?./gsu;

export function hasWildcard(pattern: string): boolean {
  return /[*?[]/.test(pattern);
}

/** `{a,b}.yaml` gives `a.yaml` and `b.yaml`. */
export function alternatives(pattern: string): string[] {
  const done = new Set<string>();
  const pending = [pattern];
  for (const next of pending) {
    const group = /\{([^{}]*)\}/.exec(next);
    if (!group || pending.length > MOST_ALTERNATIVES) {
      done.add(next);
      continue;
    }
    const [before, after] = [next.slice(0, group.index), next.slice(group.index + group[0].length)];
    pending.push(...(group[1] ?? '').split(',').map((choice) => before + choice + after));
  }
  return [...done];
}

/** In the `flat` dialect a slash is a character like any other. */
export function globMatcher(pattern: string, dialect: 'flat' | 'path'): (text: string) => boolean {
  const choices = alternatives(pattern).map((choice) => choice.match(TOKEN) ?? []);
  return (text) => choices.some((tokens) => matchesTokens(tokens, [...text], dialect));
}

/** A name that the pattern would match, to ask whether a new file would be noticed. */
export function exampleOf(pattern: string): string {
  return (alternatives(pattern)[0] ?? pattern)
    .replace(/\*+/g, 'new')
    .replace(/\[[!^][^\]]+\]|\?/g, '_')
    .replace(/\[([^\]])[^\]]*\]/g, '$1');
}

/** Follows every way through the text at once, so that no pattern makes it slow. */
function matchesTokens(tokens: string[], text: string[], dialect: 'flat' | 'path'): boolean {
  let reached = [true, ...text.map(() => false)];
  for (const token of tokens) {
    const next: boolean[] = [];
    let passed = false;
    for (const [at, here] of reached.entries()) {
      const last = text[at - 1];
      const isWild = last !== undefined && (last !== '/' || dialect === 'flat' || token.startsWith('**'));
      if (token === '**/') next.push((here && dialect === 'path') || (passed && last === '/'));
      else if (token.startsWith('*')) next.push(here || (next[at - 1] === true && isWild));
      else next.push(reached[at - 1] === true && (token === '?' ? isWild : matchesCharacter(token, last ?? '')));
      passed ||= here;
    }
    reached = next;
  }
  return reached.at(-1) === true;
}

function matchesCharacter(token: string, character: string): boolean {
  const set = /^\[([!^]?)(.+)\]$/su.exec(token);
  if (!set) return token.replace(/^\\(?=.)/s, '') === character;
  const ranges = [...(set[2] ?? '').matchAll(/(.)(?:-(.))?/gsu)];
  return ranges.some(([, low = '', high = low]) => low <= character && character <= high) === (set[1] === '');
}
