import { unicodeEscape } from '../../../common/text.js';
import { checkLimit } from '../budget.js';
import { unsupported } from '../errors.js';
import {
  decided,
  described,
  integerOf,
  isNil,
  NIL_DICT,
  NIL_LIST,
  sortedEntries,
  type Value,
  Version,
} from '../value.js';

const QUOTE_ESCAPES: Record<string, string> = { '"': '\\"', '\\': '\\\\', '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/** Go's `%v`. */
export function printed(value: Value): string {
  if (typeof value === 'string') return value;
  if (isNil(value)) return '<nil>';
  if (typeof value === 'number') return printedFloat(value);
  if (Array.isArray(value)) return `[${value.map(printed).join(' ')}]`;
  if (!(value instanceof Map)) return String(integerOf(value) ?? decided(value));
  const entries = sortedEntries(value).map(([key, item]) => `${key}:${printed(item)}`);
  return `map[${entries.join(' ')}]`;
}

/** From a million on, a number from a file prints as `1e+06`. */
function printedFloat(value: number): string {
  if (Object.is(value, -0)) return '-0';
  const size = Math.abs(value);
  if (size === 0 || (size >= 1e-4 && size < 1e6)) return String(value);
  return value.toExponential().replace(/e([-+])(\d)$/, (_, sign, digit) => `e${sign}0${digit}`);
}

/** Go's `%q`. */
export function goQuoted(text: string): string {
  const escaped = text.replace(
    /["\\]|[^\p{L}\p{M}\p{N}\p{P}\p{S} ]/gu,
    (character) => QUOTE_ESCAPES[character] ?? unsupported('quoting a character that cannot be printed'),
  );
  return `"${escaped}"`;
}

/** The verbs `%s`, `%d`, `%t`, `%q` and `%v`, with a width. Go writes a complaint for a wrong argument; this refuses. */
export function formatted(format: string, values: Value[]): string {
  let [used, length] = [0, 0];
  const text = format.replace(/%([-0]?)([1-9]\d{0,2})?(.?)/gs, (written, flag: string, width = '0', verb: string) => {
    if (written === '%%') return '%';
    if (used === values.length) unsupported('"printf" with too few arguments');
    const value = values[used++];
    const isInteger = integerOf(value) !== undefined;
    const isText = typeof value === 'string' || value instanceof Version;
    const fits = {
      s: isText,
      q: isText,
      d: isInteger,
      t: typeof value === 'boolean',
    };
    const isKnown = verb === 'v' ? written === '%v' : fits[verb as keyof typeof fits];
    if (!isKnown || (flag === '0' && !isInteger)) unsupported(`this verb of "printf" for ${described(value)}`);
    const plain = verb === 'q' ? goQuoted(printed(value)) : printed(value);
    const missing = Math.max(0, Number(width) - [...plain].length);
    length += plain.length + missing;
    checkLimit('templateLength', length);
    if (flag === '0') return plain.replace(/^-?/, (sign) => sign + '0'.repeat(missing));
    return flag === '-' ? plain + ' '.repeat(missing) : ' '.repeat(missing) + plain;
  });
  return used === values.length ? text : unsupported('"printf" with too many arguments');
}

/** As Go's encoder writes it: with sorted keys, and with `<`, `>` and `&` escaped unless it is `raw`. */
export function toJson(value: Value, { raw = false, indent = '' } = {}): string {
  const text = (plain: string): string =>
    JSON.stringify(plain).replace(raw ? /[\u2028\u2029]/g : /[<>&\u2028\u2029]/g, unicodeEscape);
  const write = (part: Value, margin: string): string => {
    if (isNil(part) || part === NIL_LIST || part === NIL_DICT) return 'null';
    if (typeof part === 'string' || part instanceof Version) return text(String(part));
    if (!(part instanceof Map || Array.isArray(part)))
      return Object.is(part, -0) ? '-0' : String(integerOf(part) ?? decided(part));
    const inner = margin + indent;
    const items = Array.isArray(part)
      ? part.map((item) => write(item, inner))
      : sortedEntries(part).map(([key, item]) => `${text(key)}:${indent && ' '}${write(item, inner)}`);
    const body = items.length > 0 ? inner + items.join(`,${inner}`) + margin : '';
    return Array.isArray(part) ? `[${body}]` : `{${body}}`;
  };
  return write(value, indent && '\n');
}
