import { invalid, unsupported } from '../errors.js';
import type { Cursor } from '../places.js';
import type { Value } from '../value.js';

export interface Token {
  kind: 'word' | 'field' | 'variable' | 'constant' | 'mark';
  text: string;
  /** Of a constant. */
  value?: Value;
  /** Whether white space comes before it. */
  spaced: boolean;
}

export interface Action {
  /** Where its `{{` is. */
  at: number;
  tokens: (Token & { at: number })[];
}

const SPACE = ' \t\r\n';
const NAME = /[.$]?[\p{L}\p{Nd}_]*/uy;
const NUMBER = /[-+]?\.?\d[\w.]*(?:(?<=[eEpP])[-+]\w*)?/y;
const MARK = /:=|[=|(),]/y;
const ESCAPES: Record<string, string> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };

/** A template's texts, already trimmed, and the tokens of its actions. Comments are dropped. */
export function lex(template: string, cursor: Cursor): (string | Action)[] {
  const pieces: (string | Action)[] = [];
  let at = 0;
  for (let open = template.indexOf('{{'); open !== -1; open = template.indexOf('{{', at)) {
    cursor.at = open;
    const trims = template[open + 2] === '-' && isSpace(template[open + 3]);
    let textEnd = open;
    while (trims && textEnd > at && isSpace(template[textEnd - 1])) textEnd--;
    if (textEnd > at) pieces.push(template.slice(at, textEnd));
    at = open + (trims ? 4 : 2);
    if (template.startsWith('/*', at)) {
      const end = template.indexOf('*/', at + 2);
      at = (end === -1 ? undefined : afterClose(template, end + 2)) ?? invalid('a comment does not end at "}}"');
    } else {
      const action = lexAction(template, at, cursor);
      pieces.push({ at: open, tokens: action.tokens });
      at = action.end;
    }
  }
  if (at < template.length) pieces.push(template.slice(at));
  return pieces;
}

function isSpace(character: string | undefined): boolean {
  return character !== undefined && SPACE.includes(character);
}

/** Where the text goes on, if the action ends here. */
function afterClose(template: string, at: number): number | undefined {
  if (template.startsWith('}}', at)) return at + 2;
  if (!isSpace(template[at]) || !template.startsWith('-}}', at + 1)) return undefined;
  let end = at + 4;
  while (isSpace(template[end])) end++;
  return end;
}

function lexAction(template: string, start: number, cursor: Cursor): { tokens: Action['tokens']; end: number } {
  const tokens: Action['tokens'] = [];
  const open = cursor.at;
  for (let at = start; at < template.length; ) {
    const end = afterClose(template, at);
    if (end !== undefined) return { tokens, end };
    if (isSpace(template[at])) {
      at++;
      continue;
    }
    cursor.at = at;
    const token = tokenAt(template, at, isSpace(template[at - 1]));
    tokens.push(Object.assign(token, { at }));
    at += token.text.length;
  }
  cursor.at = open;
  return invalid('"{{" is never closed');
}

function tokenAt(template: string, at: number, spaced: boolean): Token {
  const first = template.charAt(at);
  if (first === '"' || first === '`') {
    const text = stringAt(template, at);
    const value = first === '"' ? unescaped(text.slice(1, -1)) : text.slice(1, -1).replaceAll('\r', '');
    return { kind: 'constant', text, value, spaced };
  }
  if (first === "'") {
    if (/^'(?:\\|.')/u.test(template.slice(at, at + 4))) unsupported('a character constant');
    invalid('text is in single quotes, where Go needs double ones');
  }
  const [mark, number] = [matchAt(MARK, template, at), matchAt(NUMBER, template, at)];
  if (mark) return { kind: 'mark', text: mark, spaced };
  if (number) return { kind: 'constant', text: number, value: numberOf(number), spaced };
  const text = matchAt(NAME, template, at);
  const after = template.charAt(at + text.length);
  if (text === '' || !(`${SPACE}.,|:()`.includes(after) || template.startsWith('}}', at + text.length))) {
    invalid(
      text && after === '-' ? 'a name holds a "-", which only "index" can look up' : 'a character is not allowed',
    );
  }
  if (text === 'true' || text === 'false') return { kind: 'constant', text, value: text === 'true', spaced };
  if (first === '.') return { kind: text === '.' ? 'mark' : 'field', text, spaced };
  return { kind: first === '$' ? 'variable' : 'word', text, spaced };
}

function matchAt(pattern: RegExp, template: string, at: number): string {
  pattern.lastIndex = at;
  return pattern.exec(template)?.[0] ?? '';
}

function stringAt(template: string, start: number): string {
  const quote = template[start];
  for (let at = start + 1; at < template.length; at++) {
    if (template[at] === quote) return template.slice(start, at + 1);
    if (quote === '"' && template[at] === '\\') at++;
    if (quote === '"' && template[at] === '\n') break;
  }
  return invalid('a string is never closed');
}

function unescaped(text: string): string {
  return text.replace(/\\(u[\da-fA-F]{4}|x[0-7][\da-fA-F]|.)/gs, (_, code: string) => {
    if (code === '\\' || code === '"') return code;
    if (code.length > 1 && !/^u[dD][89a-fA-F]/.test(code))
      return String.fromCharCode(Number.parseInt(code.slice(1), 16));
    if (/^[xU0-7]/.test(code)) unsupported('a string with an escape for a byte or a long code point');
    return ESCAPES[code] ?? invalid('a string has an unknown escape');
  });
}

function numberOf(text: string): Value {
  if (/^[-+]?(?:0|[1-9]\d{0,17})$/.test(text)) return BigInt(text);
  // Go would take `1.0` as an int or as a float, according to its place.
  if (/^[-+]?\d{0,15}\.\d{1,15}$/.test(text) && !Number.isInteger(Number(text))) return Number(text);
  return unsupported('a number in this form');
}
