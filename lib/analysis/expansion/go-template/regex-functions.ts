import { type Matcher, RE2JS, RE2JSException } from 're2js';
import { memoize } from '../../../common/collections.js';
import { checkLimit, STEPS_PER_ERROR } from '../budget.js';
import { invalid, unsupported } from '../errors.js';
import { NIL_LIST } from '../value.js';
import { type Runtime, type TemplateFunction, takes } from './signature.js';

// RE2 has Go's syntax and runs in linear time. JavaScript's own engine can take for ever on a user's pattern.

const isMatch = (pattern: string, text: string, runtime: Runtime): boolean =>
  matches(pattern, text, runtime).next().done === false;

const regexFind = takes(['text', 'text'], (pattern, text, runtime) => {
  const [first] = matches(pattern, text, runtime);
  return first?.group() ?? '';
});

const regexFindAll = takes(['text', 'text', 'int'], (pattern, text, most, runtime) => {
  const found = Array.from(matches(pattern, text, runtime, most), (match) => match.group() ?? '');
  return found.length > 0 ? found : NIL_LIST;
});

const regexSplit = takes(['text', 'text', 'int'], (pattern, text, most, runtime) => {
  const spans = Array.from(matches(pattern, text, runtime, most), (match) => [match.start(), match.end()] as const);
  if (most === 0) return NIL_LIST;
  if (text === '' && pattern !== '') return [''];
  const parts: string[] = [];
  let [partStart, partEnd] = [0, 0];
  for (const [start, end] of spans) {
    if (parts.length === most - 1) break;
    if (end > 0) parts.push(text.slice(partStart, start));
    [partStart, partEnd] = [end, start];
  }
  return partEnd === text.length ? parts : [...parts, text.slice(partStart)];
});

export const REGEX_FUNCTIONS: Record<string, TemplateFunction> = {
  // Only this one takes a bad pattern, as one that does not match.
  regexMatch: takes(
    ['text', 'text'],
    (pattern, text, runtime) => compiled(pattern, runtime) !== 'not valid' && isMatch(pattern, text, runtime),
  ),
  mustRegexMatch: takes(['text', 'text'], isMatch),
  regexFind,
  mustRegexFind: regexFind,
  regexFindAll,
  mustRegexFindAll: regexFindAll,
  regexSplit,
  mustRegexSplit: regexSplit,
  regexReplaceAll: replacing(true),
  mustRegexReplaceAll: replacing(true),
  regexReplaceAllLiteral: replacing(false),
  mustRegexReplaceAllLiteral: replacing(false),
  regexQuoteMeta: takes(['text'], (text) => text.replace(/[\\.+*?()|[\]{}^$]/g, '\\$&')),
};

/** `$$`, `${name}` or `$name`. A name takes all the letters that follow, so `$1x` is not group 1. */
const REFERENCE = /\$(?:\$|\{([\p{L}\p{Nd}_]+)\}|([\p{L}\p{Nd}_]+))/gu;

function replacing(expandsGroups: boolean): TemplateFunction {
  return takes(['text', 'text', 'text'], (pattern, text, replacement, runtime) => {
    const { budget } = runtime;
    let [output, at] = ['', 0];
    for (const match of matches(pattern, text, runtime)) {
      budget.spendOnText(replacement);
      const expand = (_: string, braced?: string, name = braced): string => {
        const value = name === undefined ? '$' : groupOf(match, name);
        budget.spend(8);
        budget.spendOnText(value);
        return value;
      };
      output += text.slice(at, match.start()) + (expandsGroups ? replacement.replace(REFERENCE, expand) : replacement);
      checkLimit('templateLength', output.length);
      at = match.end();
    }
    return output + text.slice(at);
  });
}

/** As in Go, a group that does not exist or did not match is empty. */
function groupOf(match: Matcher, name: string): string {
  if (/^(?:0|[1-9]\d*)$/.test(name)) return (Number(name) <= match.groupCount() && match.group(Number(name))) || '';
  return (Object.hasOwn(match.namedGroups, name) && match.group(name)) || '';
}

/**
 * Yields one matcher, at each match in turn, up to `most` unless that is negative. As in Go, an empty match straight
 * after another match does not count.
 */
function* matches(pattern: string, text: string, runtime: Runtime, most = -1): Generator<Matcher> {
  const regex = compiled(pattern, runtime);
  if (regex === 'not valid') invalid('a regular expression is not valid in RE2, which has no lookaround and no "\\1"');
  const matcher = regex.matcher(text);
  for (let [from, previousEnd, count] = [0, -1, 0]; from <= text.length && count !== most; ) {
    // A search cannot be interrupted, so its worst case is paid first: every instruction at every character.
    runtime.budget.spend(60 + (matcher.programSize() * (text.length - from + 1)) / INSTRUCTIONS_PER_STEP);
    if (!matcher.find(from)) return;
    const end = matcher.end();
    if (end !== previousEnd) {
      count++;
      yield matcher;
    }
    previousEnd = end;
    from = Math.max(end, from + ((text.codePointAt(from) ?? 0) > 0xffff ? 2 : 1));
  }
}

const INSTRUCTIONS_PER_STEP = 4;
const STEPS_TO_COMPILE = {
  pattern: 600,
  instruction: 25,
  instructionWithTables: 800,
  character: 30,
  characterWithTables: 4000,
};
/** Ignoring case and Unicode classes make the compiler go through large tables. */
const USES_TABLES = /\(\?[a-zA-Z]*i|\\[pP]/;
/** Go nests deeper, and lets groups share a name. */
const GO_MAY_ACCEPT = /^error parsing regexp: (?:expression|duplicate) /;
/** Each side knows names of Unicode classes that the other refuses. */
const UNUSUAL_CLASS =
  /\\[pP](?![A-Z]|\{\^?(?:[A-Z][a-z]?|Any|Arabic|Cyrillic|Greek|Han|Hangul|Hebrew|Hiragana|Katakana|Latin|Thai)\})/;

function compiled(pattern: string, { budget, patterns }: Runtime): RE2JS | 'not valid' {
  return memoize(patterns, pattern, () => {
    checkLimit('patternLength', pattern.length);
    if (UNUSUAL_CLASS.test(pattern)) unsupported('a regular expression with this Unicode class');
    const usesTables = USES_TABLES.test(pattern);
    budget.spend(
      STEPS_TO_COMPILE.pattern + pattern.length * STEPS_TO_COMPILE[usesTables ? 'characterWithTables' : 'character'],
    );
    // Compiling cannot be interrupted either. Counts such as `{9}` copy what they follow, up to 1,000 times in all.
    const counts = Array.from(pattern.matchAll(/\{(?:\d+,)?([1-9]\d*),?\}/g), ([, count]) => Number(count));
    const copies = counts.reduce((product, count) => Math.min(1000, product * count), 1);
    budget.expect(2 * pattern.length * copies * STEPS_TO_COMPILE.instruction);
    try {
      const regex = RE2JS.compile(pattern);
      budget.spend(regex.programSize() * STEPS_TO_COMPILE[usesTables ? 'instructionWithTables' : 'instruction']);
      return regex;
    } catch (error) {
      if (!(error instanceof RE2JSException)) throw error;
      budget.spend(STEPS_PER_ERROR);
      return GO_MAY_ACCEPT.test(error.message) ? unsupported('this regular expression') : 'not valid';
    }
  });
}
