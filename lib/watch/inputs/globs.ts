import { matchesTokens } from '../../common/glob-matcher.js';

// The globs of Argo CD's `include`, of value files and of Helm's `.Files.Glob`. They are read leniently: a class may
// hold several ranges or start with `^`, and a bracket or brace that is never closed is a character.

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
  const isPath = dialect === 'path';
  const spelt = (token: string): string | string[] => {
    if (token === '**/') return isPath ? ['{', ',', '**', '/', '}'] : ['*', '/'];
    return token === '{' ? '\\{' : token;
  };
  const choices = alternatives(pattern).map((choice) => (choice.match(TOKEN) ?? []).flatMap(spelt));
  return (text) => choices.some((tokens) => matchesTokens(tokens, text, { isPath, inClass }));
}

/** A name that the pattern would match, to ask whether a new file would be noticed. */
export function exampleOf(pattern: string): string {
  return (alternatives(pattern)[0] ?? pattern)
    .replace(/\*+/g, 'new')
    .replace(/\[[!^][^\]]+\]|\?/g, '_')
    .replace(/\[([^\]])[^\]]*\]/g, '$1');
}

function inClass(token: string, character: string): boolean {
  const [, negation, listed = ''] = /^\[([!^]?)(.+)\]$/su.exec(token) ?? [];
  const ranges = [...listed.matchAll(/(.)(?:-(.))?/gsu)];
  return ranges.some(([, low = '', high = low]) => low <= character && character <= high) === (negation === '');
}
