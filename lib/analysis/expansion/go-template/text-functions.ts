import { createHash } from 'node:crypto';
import { checkLimit } from '../budget.js';
import { invalid, unsupported } from '../errors.js';
import { isNil, TextDict, type Value } from '../value.js';
import { formatted, goQuoted, printed } from './print.js';
import { type TemplateFunction, takes, takesMore, weighing } from './signature.js';
import { byteSlice, cleanPath, isSpace, normalizedName, slug, splitText, trimmed, trimSpace } from './strings.js';

export const TEXT_FUNCTIONS: Record<string, TemplateFunction> = {
  print: takesMore([], 'any', (values) => {
    const isSpaced = (at: number): boolean =>
      at > 0 && typeof values[at] !== 'string' && typeof values[at - 1] !== 'string';
    return values.map((value, at) => (isSpaced(at) ? ' ' : '') + printed(value)).join('');
  }),
  println: takesMore([], 'any', (values) => `${values.map(printed).join(' ')}\n`),
  printf: takesMore(['text'], 'any', formatted),
  toString: takes(['any'], printed),
  cat: takesMore([], 'any', (values) => textsOf(values).join(' ')),
  quote: takesMore([], 'any', (values) => textsOf(values).map(goQuoted).join(' ')),
  squote: takesMore([], 'any', (values) =>
    textsOf(values)
      .map((text) => `'${text}'`)
      .join(' '),
  ),

  nospace: weighing(
    4,
    takes(['text'], (text) => [...ascii('nospace', text)].filter((character) => !isSpace(character)).join('')),
  ),
  trim: takes(['text'], trimSpace),
  trimAll: takes(['text', 'text'], (characters, text) => {
    const dropped = new Set(characters);
    return trimmed(text, (character) => dropped.has(character));
  }),
  trimPrefix: takes(['text', 'text'], (prefix, text) => (text.startsWith(prefix) ? text.slice(prefix.length) : text)),
  trimSuffix: takes(['text', 'text'], (end, text) =>
    text.endsWith(end) ? text.slice(0, text.length - end.length) : text,
  ),
  trunc: takes(['int', 'text'], (count, text) => {
    const length = Buffer.byteLength(text);
    return count < 0 ? byteSlice(text, Math.max(0, length + count)) : byteSlice(text, 0, Math.min(count, length));
  }),
  substr: takes(['int', 'int', 'text'], (start, end, text) => {
    if (start < 0) return byteSlice(text, 0, end);
    return byteSlice(text, start, end < 0 || end > Buffer.byteLength(text) ? undefined : end);
  }),
  replace: searching(
    takes(['text', 'text', 'text'], (old, replacement, text) =>
      joined(old === '' ? ['', ...text, ''] : text.split(old), replacement),
    ),
  ),
  repeat: takes(['int', 'text'], repeated),
  indent: takes(['int', 'text'], indented),
  nindent: takes(['int', 'text'], (width, text) => `\n${indented(width, text)}`),

  contains: searching(takes(['text', 'text'], (part, text) => text.includes(part))),
  hasPrefix: takes(['text', 'text'], (prefix, text) => text.startsWith(prefix)),
  hasSuffix: takes(['text', 'text'], (suffix, text) => text.endsWith(suffix)),

  join: takes(['text', 'any'], (separator, list) => joined(textsOf(list), separator)),
  splitList: searching(takes(['text', 'text'], (separator, text) => splitText(text, separator))),
  split: searching(
    takes(['text', 'text'], (separator, text, { budget }) => {
      const parts = splitText(text, separator);
      budget.spend(24 * parts.length);
      return new TextDict(parts.map((part, at) => [`_${at}`, part]));
    }),
  ),

  base: takes(['text'], (path) => path.split('/').findLast(Boolean) ?? (path === '' ? '.' : '/')),
  dir: takes(['text'], (path) => cleanPath(path.slice(0, path.lastIndexOf('/') + 1))),
  clean: takes(['text'], cleanPath),
  ext: takes(['text'], (path) =>
    path.lastIndexOf('.') > path.lastIndexOf('/') ? path.slice(path.lastIndexOf('.')) : '',
  ),

  normalize: weighing(12, takes(['text'], normalizedName)),
  slugify: weighing(
    12,
    takesMore([], 'any', (values) => {
      const [name = '', [length = 50n, atWord = true]] = [values.at(-1), values.slice(0, -1)];
      if (typeof name === 'string' && typeof length === 'bigint' && typeof atWord === 'boolean') {
        return slug(name, Number(length), atWord);
      }
      return invalid('"slugify" takes an int, then true or false, and text last');
    }),
  ),

  sha1sum: weighing(
    4,
    takes(['text'], (text) => createHash('sha1').update(text).digest('hex')),
  ),
  sha256sum: weighing(
    4,
    takes(['text'], (text) => createHash('sha256').update(text).digest('hex')),
  ),
  b64enc: takes(['text'], (text) => Buffer.from(text).toString('base64')),
  b64dec: takes(['text'], (encoded) => {
    const text = Buffer.from(encoded, 'base64').toString();
    return Buffer.from(text).toString('base64') === encoded
      ? text
      : unsupported('"b64dec" of what is not encoded text');
  }),
};

/** The items of a list, or the one value, without those that are nil. */
export function textsOf(value: Value): string[] {
  return (Array.isArray(value) ? value : [value]).filter((item) => !isNil(item)).map(printed);
}

/** Looking for the first argument in the last can take as long as the product of their lengths. */
function searching({ run }: TemplateFunction): TemplateFunction {
  return {
    run(name, values, runtime) {
      runtime.budget.spend((printed(values[0]).length * printed(values.at(-1)).length) / 64);
      return run(name, values, runtime);
    },
  };
}

function ascii(name: string, text: string): string {
  return /[\u0080-\uffff]/.test(text) ? unsupported(`"${name}" of text that is not ASCII`) : text;
}

/** Like `repeated`, it checks the length before it builds the text. */
function joined(parts: string[], separator: string): string {
  checkLimit('templateLength', (parts.length - 1) * separator.length);
  return parts.join(separator);
}

function repeated(count: number, text: string): string {
  checkLimit('templateLength', count * text.length);
  return count < 0 ? invalid('a count is negative') : text.repeat(text === '' ? 0 : count);
}

function indented(width: number, text: string): string {
  const margin = repeated(width, ' ');
  return margin + joined(text.split('\n'), `\n${margin}`);
}
