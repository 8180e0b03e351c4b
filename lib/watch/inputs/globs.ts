import { LimitError } from '../../common/errors.js';
import { matchesTokens } from '../../common/glob-matcher.js';
import type { Spend } from './budget.js';

// The globs of value files and Git generators, which Argo CD gives to the library doublestar. A class may hold several
// ranges or start with `^`.

const MOST_ALTERNATIVES = 1024;
const TOKEN = /\*\*\/|\*+|\[[^\]]{1,256}\]|\\?./gsu;

export function hasWildcard(pattern: string): boolean {
  return /[*?[]/.test(pattern);
}

/** The directory that holds all that a pattern can match. */
export function fixedDirOf(pattern: string): string {
  return pattern.replace(/\/?[^/]*[*?[{].*/s, '');
}

/** `{a,b}.yaml` gives `a.yaml` and `b.yaml`. */
export function alternatives(pattern: string, spend: Spend): string[] {
  const groups: { before: string[]; done: string[] }[] = [];
  let choices = [''];
  for (const token of pattern.match(TOKEN) ?? []) {
    const group = groups.at(-1);
    spend(1 + choices.length + (group?.done.length ?? 0));
    if (token === '{') {
      groups.push({ before: choices, done: [] });
    } else if (group && token === ',') {
      group.done.push(...choices);
      choices = group.before;
    } else if (group && token === '}') {
      choices = [...group.done, ...choices];
      groups.pop();
    } else {
      choices = choices.map((choice) => choice + token);
    }
    if (choices.length > MOST_ALTERNATIVES) {
      throw new LimitError(`a pattern is over the limit of ${MOST_ALTERNATIVES} alternatives`);
    }
  }
  const all = [...groups.flatMap(({ done }) => done), ...choices];
  for (const choice of all) spend(choice.length);
  return [...new Set(all)];
}

export function globMatcher(pattern: string, spend?: Spend): (path: string) => boolean {
  const tokens = (pattern.match(TOKEN) ?? []).flatMap((token) =>
    token === '**/' ? ['{', ',', '**', '/', '}'] : token,
  );
  return (path) => matchesTokens(tokens, path, { isPath: true, inClass, spend });
}

/** A name that a pattern without alternatives would match, to ask whether a new file would be noticed. */
export function exampleOf(pattern: string): string {
  return pattern.replace(TOKEN, (token) => {
    if (token.startsWith('*')) return token.replace(/\*+/, 'new');
    if (/^\?|^\[[!^]./s.test(token)) return '_';
    return /^[[\\]./s.test(token) ? token.charAt(1) : token;
  });
}

function inClass(token: string, character: string): boolean {
  const [, negation, listed = ''] = /^\[([!^]?)(.+)\]$/su.exec(token) ?? [];
  const ranges = [...listed.matchAll(/(.)(?:-(.))?/gsu)];
  return ranges.some(([, low = '', high = low]) => low <= character && character <= high) === (negation === '');
}
