import { FAILSAFE_SCHEMA, load, Type, YAMLException } from 'js-yaml';
import { plainScalar } from '../util/go-scalar.js';
import { type Budget, checkLimit } from './budget.js';
import { GoYamlDialect, MERGE_KEY, PLAIN_TAG } from './go-yaml-dialect.js';
import { invalid, unsupported } from './not-expandable.js';
import type { Dict, Value } from './value.js';

// The controller reads YAML 1.1 with Go's numbers, turns it into JSON, and decodes that. JSON files go the same way.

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
