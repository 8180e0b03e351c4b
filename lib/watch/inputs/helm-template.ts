import { allTexts } from '../../common/values.js';
import type { Parser } from './file-tree.js';

// What a text would ask of `.Files` if it ran as a template, without running it.

/** `computed` is a glob for a name that is put together when the chart is rendered. */
export type FileUse = [how: 'name' | 'glob' | 'computed', pattern: string];

/** What a text does when it runs as a template. */
export interface Template {
  uses: FileUse[];
  callsTpl: boolean;
  includes: string[];
  defines: string[];
}

export const ANY_FILE: FileUse = ['computed', '*'];

/** Within a YAML or JSON string, the quotes are escaped. */
const QUOTED = '\\\\?["`]([^"`\\\\]*)\\\\?["`]';
const CALL = String.raw`\.(Get|GetBytes|GetString|Lines|Glob)\s+(?:(\(\s*printf\s+)?${QUOTED}|(\$\w+)(?![\w.]))`;
const FILES = new RegExp(
  String.raw`\.Files\b(?:${CALL})?|\b(?:index|get|pick|dig|pluck)\b[^{}\n]{0,80}"Files\\?"`,
  'g',
);
const ASSIGNMENT = new RegExp(String.raw`(\$\w+)\s*(?:,|:?=\s*(?:(?:printf\s+)?${QUOTED})?)`, 'g');
const NAMED_TEMPLATE = new RegExp(String.raw`\b(define|include|template)\s+${QUOTED}`, 'g');
const LONGEST_ARGUMENTS = 500;

/** The names that a format can give, if it ends at `end` and no pipe changes them afterwards. */
function formatted(format: string | undefined, text: string, end: number): FileUse {
  let depth = 0;
  for (const [token] of text.slice(end, end + LONGEST_ARGUMENTS).matchAll(/"[^"]*"|`[^`]*`|[()|]|\}\}/g)) {
    if (format === undefined || (token === '|' && depth === 0)) break;
    if (token === '(') depth++;
    if (token === '}}' || (token === ')' && depth-- === 0))
      return ['computed', format.replace(/%[^a-z%]*[a-z]/gi, '*')];
  }
  return ANY_FILE;
}

/** By variable, all the names that it is given anywhere in the text. */
function namesOfVariables(text: string): Map<string, Map<string, FileUse>> {
  const names = new Map<string, Map<string, FileUse>>();
  for (const { 0: whole, 1: variable = '', 2: format, index } of text.matchAll(ASSIGNMENT)) {
    const use = formatted(format, text, index + whole.length);
    names.set(variable, (names.get(variable) ?? new Map()).set(use[1], use));
  }
  return names;
}

function scan(text: string): Template {
  let variables: ReturnType<typeof namesOfVariables> | undefined;
  const calls = [...text.matchAll(FILES)];
  const direct = calls.flatMap(({ 0: whole, 1: method, 2: printf, 3: name, 4: variable, index }): FileUse[] => {
    if (variable) return [];
    if (name === undefined) return [ANY_FILE];
    return [printf ? formatted(name, text, index + whole.length) : [method === 'Glob' ? 'glob' : 'name', name]];
  });
  const indirect = [...new Set(calls.flatMap((call) => call[4] ?? []))].flatMap((variable) => {
    variables ??= namesOfVariables(text);
    return [...(variables.get(variable)?.values() ?? [ANY_FILE])];
  });
  const named = [...text.matchAll(NAMED_TEMPLATE)];
  const names = (isDefinition: boolean): string[] =>
    named.flatMap(([, word, name = '']) => ((word === 'define') === isDefinition ? name : []));
  const callsTpl = /\btpl\b(?<![./]tpl)/.test(text);
  return { uses: [...direct, ...indirect], callsTpl, includes: names(false), defines: names(true) };
}

export const TEMPLATE: Parser<Template> = { name: 'template/1', parse: scan };

/** In the texts of inline values. */
export function usesIn(values: unknown): FileUse[] {
  return allTexts(values).flatMap((text) => scan(text).uses);
}

/** Texts that have the same uses as these values, and nothing else. */
export function fileCallsIn(values: unknown): string[] {
  const calls = usesIn(values).map(([how, pattern]) =>
    how === 'computed' ? `.Files.Get (printf "${pattern}")` : `.Files.${how === 'glob' ? 'Glob' : 'Get'} "${pattern}"`,
  );
  return [...new Set(calls)];
}
