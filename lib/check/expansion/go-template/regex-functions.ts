import { type Budget, checkLimit } from '../errors.js';
import { compileRegex, type Instruction } from './regex-parser.js';
import { type TemplateFunction, takes } from './signature.js';

// Users' patterns never reach JavaScript's engine, which could take for ever on them.

/** Where each group starts and ends. The whole match is group 0. */
type Marks = number[];

export const REGEX_FUNCTIONS: Record<string, TemplateFunction> = {
  regexMatch: takes(['text', 'text'], (pattern, text, budget) => !matches(pattern, [...text], budget).next().done),
  regexFind: takes(['text', 'text'], (pattern, text, budget) => {
    const characters = [...text];
    const [first = []] = matches(pattern, characters, budget);
    return groupOf(characters, first, 0);
  }),
  regexReplaceAll: replacing(true),
  regexReplaceAllLiteral: replacing(false),
};

function replacing(expandsGroups: boolean): TemplateFunction {
  return takes(['text', 'text', 'text'], (pattern, text, replacement, budget) => {
    const characters = [...text];
    let [output, at] = ['', 0];
    for (const marks of matches(pattern, characters, budget)) {
      budget.spendOnText(replacement);
      // A name takes all the letters that follow, so `$1x` is an unknown group, and empty.
      const expand = (_: string, braced?: string, name = braced): string => {
        if (name === undefined) return '$';
        const group = /^(?:0|[1-9]\d*)$/.test(name) ? groupOf(characters, marks, Number(name)) : '';
        budget.spendOnText(group);
        return group;
      };
      output += characters.slice(at, marks[0]).join('');
      output += expandsGroups
        ? replacement.replace(/\$(?:\$|\{([\p{L}\p{Nd}_]+)\}|([\p{L}\p{Nd}_]+))/gu, expand)
        : replacement;
      checkLimit('templateLength', output.length);
      at = marks[1] ?? at;
    }
    return output + characters.slice(at).join('');
  });
}

function groupOf(characters: string[], marks: Marks, group: number): string {
  return characters.slice(marks[2 * group] ?? 0, marks[2 * group + 1] ?? 0).join('');
}

/** As in Go, an empty match straight after another match does not count. */
function* matches(pattern: string, characters: string[], budget: Budget): Generator<Marks> {
  const program = compileRegex(pattern);
  budget.spend(8 * pattern.length + 2 * program.length);
  let [previousEnd, tried] = [-1, new Set<number>()];
  for (let start = 0; start <= characters.length; ) {
    budget.spend(4);
    const marks = matchAt(program, characters, start, tried, budget);
    const end = marks?.[1] ?? start;
    if (marks && end !== previousEnd) yield marks;
    if (marks) [previousEnd, tried] = [end, new Set()];
    start = Math.max(end, start + 1);
  }
}

/** Backtracks, but takes no fork twice at one place, since it would fail again. */
function matchAt(
  program: Instruction[],
  characters: string[],
  start: number,
  tried: Set<number>,
  budget: Budget,
): Marks | undefined {
  const pending = [{ next: 0, at: start, marks: [] as Marks }];
  for (let thread = pending.pop(); thread; thread = pending.pop()) {
    for (let { next, at, marks } = thread; ; next++) {
      const instruction = program[next];
      if (!instruction) return marks;
      budget.spend(1);
      if (instruction.op === 'character') {
        const character = characters[at++];
        if (character === undefined || !instruction.accepts(character)) break;
      } else if (instruction.op === 'fork') {
        const state = at * program.length + next;
        if (tried.has(state)) break;
        budget.spend(10);
        tried.add(state);
        pending.push({ next: next + instruction.second, at, marks });
        next += instruction.first - 1;
      } else if (instruction.op === 'jump') {
        next += instruction.by - 1;
      } else if (instruction.op === 'mark') {
        budget.spend(marks.length / 4);
        marks = marks.slice();
        marks[instruction.slot] = at;
      } else if (at !== (instruction.op === 'start' ? 0 : characters.length)) {
        break;
      }
    }
  }
  return undefined;
}
