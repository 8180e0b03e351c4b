import { memoize } from '../../../common/collections.js';
import { checkLimit, quoted, unsupported } from '../errors.js';

// The common part of RE2's syntax. Flags, named groups, Unicode and POSIX classes and word boundaries are refused.

/** Offsets count from the instruction itself. A fork tries `first` before `second`. */
export type Instruction =
  | { op: 'character'; accepts(character: string): boolean }
  | { op: 'fork'; first: number; second: number }
  | { op: 'jump'; by: number }
  | { op: 'mark'; slot: number }
  | { op: 'start' | 'end' };

interface Fragment {
  code: Instruction[];
  mayBeEmpty: boolean;
}

type Test = (character: string) => boolean;

const CLASSES: Record<string, RegExp> = { d: /\d/, D: /\D/, w: /\w/, W: /\W/, s: /[\t\n\f\r ]/, S: /[^\t\n\f\r ]/ };
const CONTROLS: Record<string, string> = { n: '\n', r: '\r', t: '\t' };
const TOKEN = /\[\^?(?:\\.|[^\\\]])+\]|\(\?:|(?:[*+?]|\{(?:0|[1-9]\d*)(?:,(?:0|[1-9]\d*)?)?\})\??|\\?./gsu;
const MOST_INSTRUCTIONS = 1000;

export function compileRegex(pattern: string): Instruction[] {
  checkLimit('patternLength', pattern.length);
  const refuse = (): never => unsupported(`the regular expression ${quoted(pattern)}`);
  const tokens = [...(pattern.match(TOKEN) ?? [])].reverse();
  const isRepeat = (token = ''): boolean => /^(?:[*+?]|\{.)/.test(token);
  let groups = 0;

  function alternatives(depth: number): Fragment {
    checkLimit('templateDepth', depth);
    const left: Fragment = { code: [], mayBeEmpty: true };
    while (!['|', ')', undefined].includes(tokens.at(-1))) {
      const single = atom(tokens.pop() ?? '', depth);
      const next = isRepeat(tokens.at(-1)) ? (repeated(single, tokens.pop() ?? '') ?? refuse()) : single;
      if (left.code.push(...next.code) > MOST_INSTRUCTIONS) refuse();
      left.mayBeEmpty &&= next.mayBeEmpty;
    }
    if (tokens.at(-1) !== '|') return left;
    tokens.pop();
    const right = alternatives(depth);
    const fork: Instruction = { op: 'fork', first: 1, second: left.code.length + 2 };
    const code: Instruction[] = [fork, ...left.code, { op: 'jump', by: right.code.length + 1 }, ...right.code];
    return code.length > MOST_INSTRUCTIONS ? refuse() : { code, mayBeEmpty: left.mayBeEmpty || right.mayBeEmpty };
  }

  function atom(token: string, depth: number): Fragment {
    if (token === '^' || token === '$') return { code: [{ op: token === '^' ? 'start' : 'end' }], mayBeEmpty: true };
    if (isRepeat(token) || token === '[') refuse();
    if (!token.startsWith('('))
      return { code: [{ op: 'character', accepts: testOf(token) ?? refuse() }], mayBeEmpty: false };
    const group = token === '(' ? ++groups : undefined;
    const inner = alternatives(depth + 1);
    if (tokens.pop() !== ')') refuse();
    return group === undefined ? inner : { ...inner, code: marked(inner.code, group) };
  }

  const { code } = alternatives(0);
  return tokens.length > 0 ? refuse() : marked(code, 0);
}

function marked(code: Instruction[], group: number): Instruction[] {
  return [{ op: 'mark', slot: 2 * group }, ...code, { op: 'mark', slot: 2 * group + 1 }];
}

function repeated({ code, mayBeEmpty }: Fragment, token: string): Fragment | undefined {
  const isLazy = token.length > 1 && token.endsWith('?');
  const bounds = { '*': '0,', '+': '1,', '?': '0,1' }[token.charAt(0)] ?? token.replace(/[{}?]/g, '');
  const [least = 0, most = least] = bounds.split(',').map((bound) => (bound === '' ? Infinity : Number(bound)));
  const optional = most === Infinity ? 1 : most - least;
  // Engines disagree on repeats of something that can match nothing.
  if ((mayBeEmpty && most > 1) || optional < 0 || (least + optional) * code.length > MOST_INSTRUCTIONS)
    return undefined;
  const fork = (skip: number): Instruction => ({ op: 'fork', first: isLazy ? skip : 1, second: isLazy ? 1 : skip });
  const result = Array.from({ length: least }, () => code).flat();
  if (most === Infinity) result.push(fork(code.length + 2), ...code, { op: 'jump', by: -code.length - 1 });
  else for (let left = optional; left > 0; left--) result.push(fork(left * (code.length + 1)), ...code);
  return { code: result, mayBeEmpty: mayBeEmpty || least === 0 };
}

function testOf(token: string): Test | undefined {
  if (token === '.') return (character) => character !== '\n';
  if (!token.startsWith('[')) return memberTest(token);
  const isNegated = token[1] === '^';
  const body = token.slice(isNegated ? 2 : 1, -1);
  if (body === '' || body.includes('[:')) return undefined;
  const members = [...body.matchAll(/(\\[dDwWsS])|(\\?.)(?:-(\\?.))?/gsu)];
  const tests = members.map(([, named, low = named ?? '', high]) => memberTest(low, high));
  if (tests.includes(undefined)) return undefined;
  const known = new Map<string, boolean>();
  return (character) => memoize(known, character, () => tests.some((test) => test?.(character)) !== isNegated);
}

function memberTest(first: string, last = first): Test | undefined {
  const named = first.startsWith('\\') ? CLASSES[first.slice(1)] : undefined;
  if (named) return (character) => named.test(character);
  const [low, high] = [codePointOf(first), codePointOf(last)];
  if (low === undefined || high === undefined || low > high) return undefined;
  return (character) => low <= (character.codePointAt(0) ?? 0) && (character.codePointAt(0) ?? 0) <= high;
}

function codePointOf(token: string): number | undefined {
  if (!token.startsWith('\\')) return token.codePointAt(0);
  return (/^\\[ -/:-@[-`{-~]$/.test(token) ? token.slice(1) : CONTROLS[token.slice(1)])?.codePointAt(0);
}
