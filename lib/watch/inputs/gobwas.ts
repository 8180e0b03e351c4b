import { ANYWHERE, gobwasMatches, gobwasTokens } from '../../common/glob-matcher.js';
import type { Spend } from './budget.js';

// A directory's `include` and `exclude`, and Helm's `.Files.Glob`, go to the library gobwas/glob. Its shortcuts match
// a little more or less than a pattern says. So what selects files is read widely, and what excludes them narrowly.

type Matcher = (name: string) => boolean;

/** Around a lone star, or a choice's first, it may check only how a name starts and ends. So `ab*bc` matches `abc`. */
const LONE_STAR = /(?<=[{,])a*\*|(?<=^|\})a*\*(?=a*(?:[{,}]|$))/g;

/** True for every name that the library may match. Undefined if it cannot compile the pattern. */
export function mayMatch(pattern: string, isPath: boolean, spend: Spend): Matcher | undefined {
  spend(4 * pattern.length);
  const tokens = gobwasTokens(pattern);
  if (!tokens) return undefined;
  const shape = shapeOf(tokens);
  const lone = new Set([...shape.matchAll(LONE_STAR)].map((run) => run.index + run[0].length - 1));
  const isLoose = /[*{]/.test(shape);
  const wide = tokens.flatMap((token, at) => {
    if (lone.has(at) && (!isPath || token !== '*')) return ANYWHERE;
    // Beside a star or a choice, it can let `?` and `[!a]` match nothing at all.
    return /^(\?|\[!)/.test(token) && isLoose ? ['{', ',', token, '}'] : token;
  });
  return (name) => miscounts(shape, name) || gobwasMatches(wide, name, { isPath, spend });
}

/** True only for names that the library matches. Undefined if that is not known. */
export function surelyMatches(pattern: string, spend: Spend): Matcher | undefined {
  spend(4 * pattern.length);
  const tokens = gobwasTokens(pattern);
  const shape = shapeOf(tokens ?? []);
  if (!tokens || !(hasOnlyFixedChoices(shape) || isListOfPatterns(pattern, shape))) return undefined;
  return (name) => !miscounts(shape, name) && gobwasMatches(tokens, name, { isPath: false, spend });
}

/** One character for each token: `a` for a literal, `?` for any one character or a class, and the others as they are. */
function shapeOf(tokens: string[]): string {
  return tokens.map((token) => (/^[*?{,}]/.test(token) ? token[0] : token[0] === '[' ? '?' : 'a')).join('');
}

/** It mixes up bytes and characters. */
function miscounts(shape: string, name: string): boolean {
  return /\P{ASCII}/u.test(name) && shape.includes('?');
}

/** As `*.{md,txt}` has. */
function hasOnlyFixedChoices(shape: string): boolean {
  return !/[{}]/.test(shape.replace(/a+/g, 'a').replace(/\{a(?:,a)*\}/g, ''));
}

/** As `{a.yaml,test/*}` is. The library takes out what all start and end with, and errs if that leaves one empty. */
function isListOfPatterns(pattern: string, shape: string): boolean {
  if (!/^\{[a*,]+\}$/.test(shape) || pattern.includes('\\')) return false;
  const choices = pattern
    .slice(1, -1)
    .split(',')
    .map((choice) => choice.match(/\*\*?|[^*]+/g) ?? []);
  const shortest = choices.reduce((a, b) => (b.length < a.length ? b : a));
  const isShared = (at: number): boolean => choices.every((parts) => parts.at(at) === shortest.at(at));
  return choices.length === 1 || shortest.some((_, at) => !isShared(at) && !isShared(at - shortest.length));
}
