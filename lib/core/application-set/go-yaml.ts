import { FAILSAFE_SCHEMA, load, Type, YAMLException } from 'js-yaml';
import { type Budget, checkLimit } from './budget.js';
import { GoYamlDialect, MERGE_KEY, PLAIN_TAG } from './go-yaml-dialect.js';
import { invalid, unsupported } from './not-expandable.js';
import type { Dict, Value } from './value.js';

// The controller reads YAML 1.1 with Go's numbers, turns it into JSON, and decodes that. JSON files go the same way.

const WORDS = new Map<string, Value>([
  ...spellings('y yes on true', true),
  ...spellings('n no off false', false),
  ...spellings('~ null', null),
]);

/** Go nests deeper, stops after the first value, and ignores a tag that it does not know. */
const GO_MAY_ACCEPT =
  /^(?:nesting exceeded|end of the stream|expected a single|unknown tag|cannot resolve|unacceptable node kind)/;

/** JSON has them, but Go's YAML does not: an escaped slash, and half of a surrogate pair. */
const REFUSED_ESCAPES = /\\(?:\/|u[dD][89a-fA-F])/g;

const SCHEMA = FAILSAFE_SCHEMA.extend({
  implicit: [
    new Type(PLAIN_TAG, {
      kind: 'scalar',
      construct: (text: string | null) => plainScalar(text ?? '~'),
    }),
  ],
});

function spellings(words: string, value: Value): [string, Value][] {
  return words
    .split(' ')
    .flatMap((word) => [word, word.toUpperCase(), word.charAt(0).toUpperCase() + word.slice(1)])
    .map((word) => [word, value]);
}

/** What a scalar without quotes means. */
export function plainScalar(text: string): Value {
  if (WORDS.has(text)) return WORDS.get(text);
  if (/^(?:[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/.test(text)) return Number.NaN;
  if (!/^(?:[-+\d]|\.\d)/.test(text)) return text;
  const [, sign, digits = ''] = /^([-+]?)(.*)$/s.exec(text.replaceAll('_', '')) ?? [];
  const isWhole = /^0(?:x[\da-f]{1,16}|o?[0-7]{1,21}|b[01]{1,64})$/i.test(digits);
  if (!isWhole && !/^(?:\.\d+|\d+(?:\.\d*)?)(?:e[-+]?\d+)?$/i.test(digits)) return text;
  const size = Number(isWhole ? digits.replace(/^0(?=\d)/, '0o') : digits);
  if (!Number.isFinite(size) || (isWhole && sign !== '' && size > 2 ** 63)) return text;
  // Only a float has a negative zero.
  return sign === '-' && (size !== 0 || (!isWhole && /[.e]/i.test(digits))) ? -size : size;
}

/** The first document. Go never looks at the others. */
export function parseGoYaml(text: string, budget: Budget): Value {
  budget.spendOnText(text);
  // Parsing is several times slower than copying.
  budget.spend(100 + text.length / 2);
  if (/[\0\ufffd]/.test(text)) unsupported('YAML that is not in UTF-8');
  if (/[\x85\u2028\u2029]/.test(text)) unsupported('YAML with Unicode line separators');
  const document = firstDocument(text);
  try {
    // Only the parser knows whether these stand in double quotes, so it is shown an escape that it refuses too.
    const probe = document.replace(REFUSED_ESCAPES, '\\q');
    if (probe !== document) parse(probe, budget);
    return fromParsed(parse(document, budget), budget);
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const fault = `${error.reason}, at line ${(error.mark?.line ?? 0) + 1}`;
    const isDoubtful = GO_MAY_ACCEPT.test(error.reason) || /\\'|[[, ]-[,\]}]/.test(document);
    return isDoubtful ? unsupported(`this YAML (${fault})`) : invalid(`bad YAML (${fault})`);
  }
}

function parse(document: string, budget: Budget): unknown {
  const dialect = new GoYamlDialect(document, budget);
  const parsed = load(document, { schema: SCHEMA, json: true, listener: dialect.listener });
  dialect.checkLineStarts();
  return parsed;
}

function firstDocument(text: string): string {
  const lines = text.replace(/^\ufeff/, '').split(/\r\n?|\n/);
  const start = lines.findIndex((line) => !/^(?:%|[ \t]*(?:#|$))/.test(line));
  const end = lines.findIndex((line, at) => at > start && /^(?:---|\.\.\.)(?:[ \t]|$)/.test(line));
  return end === -1 ? lines.join('\n') : `${lines.slice(0, end).join('\n')}\n`;
}

/** Takes parsed YAML or JSON, which may refer to itself. */
export function fromParsed(parsed: unknown, budget: Budget, depth = 0): Value {
  checkLimit('templateDepth', depth);
  budget.spend(typeof parsed === 'object' ? 16 : 2);
  if (typeof parsed === 'string') {
    budget.spendOnText(parsed);
    return parsed.startsWith(MERGE_KEY) ? '<<' : parsed;
  }
  if (typeof parsed === 'boolean') return parsed;
  if (typeof parsed === 'number') return Number.isFinite(parsed) ? parsed : invalid('JSON cannot hold .inf or .nan');
  if (typeof parsed !== 'object' || parsed === null) return null;
  if (Array.isArray(parsed)) return Array.from(parsed, (item) => fromParsed(item, budget, depth + 1));
  const dict: Dict = new Map();
  for (const [key, item] of Object.entries(parsed)) {
    budget.spendOnText(key);
    const value = fromParsed(item, budget, depth + 1);
    if (key.startsWith(MERGE_KEY)) applyMergeKey(dict, value);
    else dict.set(key, value);
  }
  return dict;
}

function applyMergeKey(dict: Dict, merged: Value): void {
  for (const source of Array.isArray(merged) ? merged.toReversed() : [merged]) {
    if (!(source instanceof Map)) invalid('"<<" merges something that is not a map');
    for (const [key, value] of source) {
      // JavaScript moves such keys to the front, so it is not known which came first.
      if (/^\d+$/.test(key) && dict.has(key)) unsupported('"<<" over a key that is a number');
      dict.set(key, value);
    }
  }
}
