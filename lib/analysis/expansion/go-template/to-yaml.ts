import { plainScalar } from '../../../common/yaml.js';
import { checkLimit } from '../budget.js';
import { unsupported } from '../errors.js';
import { compareTexts, isEmpty, type Value, Version } from '../value.js';
import { goQuoted, printed, toJson } from './print.js';

// Writes YAML to the character as Go's library does, since it often ends up as text, in `helm.values`.

const LINE_WIDTH = 80;
const UNPRINTABLE = /[^\n -~\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd]/;
const NEEDS_QUOTES = /^(?:[ #,[\]{}&*!|>'"%@`]|[-?](?: |$)|---|\.\.\.)|:(?: |$)| #| $/;
const BASE_60 = /^[-+]?\d[\d_]*(?::[0-5]?\d)+(?:\.[\d_]*)?$/;
const TIMESTAMP = /^\d{4}-\d\d?-\d\d?(?:[Tt ]\d|$)/;
const SURE_TIMESTAMP = /^(\d{4}-\d\d-\d\d)(?:T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?(?:Z|[-+]0\d:[03]0))?$/;

export function toYaml(value: Value): string {
  return (isBlock(value) ? block(value, 0) : scalar(value, 0, 2)).replace(/\n$/, '');
}

function isBlock(value: Value): boolean {
  return (value instanceof Map || Array.isArray(value)) && !isEmpty(value);
}

/** The first line is not indented, since it may follow a dash. Every line is ended. */
function block(value: Value, indent: number): string {
  const inner = indent + 2;
  let lines: string[] = [];
  if (Array.isArray(value)) {
    lines = value.map((item) => `- ${isBlock(item) ? block(item, inner) : scalar(item, inner, inner)}`);
  } else if (value instanceof Map) {
    const keys = [...value.keys()];
    if (keys.some((key) => key.includes('\n') || key === '<<' || Buffer.byteLength(key) > 128)) {
      unsupported('"toYaml" of an unusual key');
    }
    lines = keys.sort(compareKeys).map((key) => {
      const [name, item] = [inline(key), value.get(key)];
      if (!isBlock(item)) return `${name}: ${scalar(item, indent + name.length + 2, inner)}`;
      const itemIndent = Array.isArray(item) ? indent : inner;
      return `${name}:\n${' '.repeat(itemIndent)}${block(item, itemIndent)}`;
    });
  }
  const text = lines.join(' '.repeat(indent));
  checkLimit('templateLength', text.length);
  return text;
}

/** It starts at `column`, and any further lines at `indent`. */
function scalar(value: Value, column: number, indent: number): string {
  if (value instanceof Version) return scalar(String(value), column, indent);
  if (typeof value === 'string') {
    // At worst each word gets a line of its own, which only deep nesting brings about.
    if (indent > LINE_WIDTH / 2 && /[ \n]/.test(value)) unsupported('"toYaml" of text that is nested this deeply');
    return value.includes('\n') ? literal(value, indent) : `${folded(inline(value), column, indent)}\n`;
  }
  if (typeof value !== 'number') return `${toJson(value)}\n`;
  if (Math.abs(value) > Number.MAX_SAFE_INTEGER || Object.is(value, -0))
    unsupported('"toYaml" of -0 or of a very large number');
  return `${Number.isInteger(value) ? value : printed(value)}\n`;
}

function inline(text: string): string {
  if (UNPRINTABLE.test(text)) unsupported('"toYaml" of text with tabs, control characters or emoji');
  if (text === '' || plainScalar(text) !== text || BASE_60.test(text) || isTimestamp(text)) return goQuoted(text);
  return NEEDS_QUOTES.test(text) ? `'${text.replaceAll("'", "''")}'` : text;
}

function isTimestamp(text: string): boolean {
  if (!TIMESTAMP.test(text)) return false;
  const [, day] = SURE_TIMESTAMP.exec(text) ?? [];
  const isReal = day !== undefined && new Date(day).toJSON()?.startsWith(day);
  return isReal || unsupported('"toYaml" of text that is nearly a timestamp');
}

/** A line is broken at the first single space past its width. */
function folded(written: string, column: number, indent: number): string {
  let lineStart = -column;
  const edge = written.startsWith("'") ? 1 : 0;
  return written.replace(/(?<! ) (?! )/g, (space, at: number) => {
    if (at - lineStart <= LINE_WIDTH || at === edge || at === written.length - 1 - edge) return space;
    lineStart = at + 1 - indent;
    return `\n${' '.repeat(indent)}`;
  });
}

function literal(text: string, indent: number): string {
  if (UNPRINTABLE.test(text) || / \n| $|\n\n$|^\n$/.test(text)) {
    unsupported('"toYaml" of several lines with tabs, emoji, or white space at their ends');
  }
  const lines = text.replace(/\n$/, '').split('\n');
  const header = `|${/^[ \n]/.test(text) ? '2' : ''}${text.endsWith('\n') ? '' : '-'}`;
  return `${header}\n${lines.map((line) => `${line && ' '.repeat(indent)}${line}\n`).join('')}`;
}

/** Letters come after everything else, and runs of digits count as numbers. */
function compareKeys(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  if (at === a.length || at === b.length) return a.length - b.length;
  const [aIsLetter, bIsLetter] = [/\p{L}/u.test(a.charAt(at)), /\p{L}/u.test(b.charAt(at))];
  if (aIsLetter !== bIsLetter) return aIsLetter ? 1 : -1;
  const [aDigits, bDigits] = [a.slice(at).replace(/\D.*/s, ''), b.slice(at).replace(/\D.*/s, '')];
  const lead = /[1-9]0{0,18}$/.test(a.slice(0, at)) ? '1' : '';
  return Number(lead + aDigits) - Number(lead + bDigits) || aDigits.length - bDigits.length || compareTexts(a, b);
}
