import { type Matcher, RE2JS, RE2JSException } from 're2js';
import { memoize } from '../../../common/collections.js';
import { type Budget, checkLimit, quoted, unsupported } from '../errors.js';
import { type TemplateFunction, takes } from './signature.js';

// RE2 has Go's syntax and runs in linear time. JavaScript's own engine can take for ever on a user's pattern.

export const REGEX_FUNCTIONS: Record<string, TemplateFunction> = {
  regexMatch: takes(['text', 'text'], (pattern, text, budget) => !matches(pattern, text, budget).next().done),
  regexFind: takes(['text', 'text'], (pattern, text, budget) => {
    const [first] = matches(pattern, text, budget);
    return first?.group() ?? '';
  }),
  regexReplaceAll: replacing(true),
  regexReplaceAllLiteral: replacing(false),
};

/** `$$`, `${name}` or `$name`. A name takes all the letters that follow, so `$1x` is not group 1. */
const REFERENCE = /\$(?:\$|\{([\p{L}\p{Nd}_]+)\}|([\p{L}\p{Nd}_]+))/gu;

function replacing(expandsGroups: boolean): TemplateFunction {
  return takes(['text', 'text', 'text'], (pattern, text, replacement, budget) => {
    let [output, at] = ['', 0];
    for (const match of matches(pattern, text, budget)) {
      budget.spendOnText(replacement);
      const expand = (_: string, braced?: string, name = braced): string => {
        const value = name === undefined ? '$' : groupOf(match, name);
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

/** Yields one matcher, at each match in turn. As in Go, an empty match straight after another match does not count. */
function* matches(pattern: string, text: string, budget: Budget): Generator<Matcher> {
  const matcher = compiled(pattern, budget).matcher(text);
  for (let [from, previousEnd] = [0, -1]; from <= text.length; ) {
    // A search cannot be interrupted, so its worst case is paid first: every instruction at every character.
    budget.spend(8 + (matcher.programSize() * (text.length - from + 1)) / INSTRUCTIONS_PER_STEP);
    if (!matcher.find(from)) return;
    const end = matcher.end();
    if (end !== previousEnd) yield matcher;
    previousEnd = end;
    from = Math.max(end, from + ((text.codePointAt(from) ?? 0) > 0xffff ? 2 : 1));
  }
}

const INSTRUCTIONS_PER_STEP = 4;
const STEPS_TO_COMPILE = { instruction: 25, character: 30, characterWithTables: 2000 };
/** Ignoring case and Unicode classes make the compiler go through large tables. */
const USES_TABLES = /\(\?[a-zA-Z]*i|\\[pP]/;

/** A set uses the same patterns for each of its Applications, and pays for compiling them once. */
const patternsBySet = new WeakMap<Budget, Map<string, RE2JS>>();

function compiled(pattern: string, budget: Budget): RE2JS {
  const patterns = patternsBySet.get(budget) ?? new Map<string, RE2JS>();
  patternsBySet.set(budget, patterns);
  return memoize(patterns, pattern, () => {
    checkLimit('patternLength', pattern.length);
    budget.spend(pattern.length * STEPS_TO_COMPILE[USES_TABLES.test(pattern) ? 'characterWithTables' : 'character']);
    try {
      const regex = RE2JS.compile(pattern);
      budget.spend(regex.programSize() * STEPS_TO_COMPILE.instruction);
      return regex;
    } catch (error) {
      if (!(error instanceof RE2JSException)) throw error;
      return unsupported(`the regular expression ${quoted(pattern)}, which is not valid`);
    }
  });
}
