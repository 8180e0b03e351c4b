import { type EventType, FAILSAFE_SCHEMA, type State, Type } from 'js-yaml';
import { loadDocuments, plainScalar } from '../../common/yaml.js';
import { type Budget, checkLimit } from './budget.js';
import { invalid, unsupported } from './errors.js';
import type { Dict, Value } from './value.js';

/** The tag of every scalar that has no quotes. */
const PLAIN_TAG = '!plain';

/** Starts the stand-in for a `<<`, which Go applies where it is written, over the keys before it. */
const MERGE_KEY = '\0<<';

const STEPS_PER_NODE = 16;

interface OpenNode {
  start: number;
  /** Whether it holds a scalar that Go would end elsewhere, if the node turns out to be in brackets. */
  isDoubtful: boolean;
}

type NodeState = State & { tag: string | null; anchor: string | null };

/** Follows js-yaml through one document, and corrects or refuses what Go's older parser reads differently. */
class GoYamlDialect {
  readonly #text: string;
  readonly #budget: Budget;
  readonly #open: OpenNode[] = [];
  /** Marks what lies in brackets, in quotes or in a block of text, where a tab is harmless. */
  readonly #enclosed: Uint8Array;

  constructor(text: string, budget: Budget) {
    this.#text = text;
    this.#budget = budget;
    this.#enclosed = new Uint8Array(text.length);
    if (/[^\t\n -~\xa0-\ufffd]/.test(text)) invalid('YAML holds a control character');
    if (/^%YAML +(?!1\.1)[^ ]/m.test(text)) unsupported('YAML of a version other than 1.1');
    if (/^--- +[^\s#!&|>[{]/m.test(text)) unsupported('YAML that starts on the line of its "---"');
  }

  readonly listener = (event: EventType, state: State): void => {
    if (event === 'open') {
      this.#open.push({ start: state.position, isDoubtful: false });
      return;
    }
    const node = this.#open.pop();
    if (node) this.#close(node, state as NodeState);
  };

  /** To be called once the document is parsed. */
  checkLineStarts(): void {
    for (const { 0: start, index } of this.#text.matchAll(/^[- ]*(?:\t|\? )/gm)) {
      if (this.#enclosed[index + start.length - 1]) continue;
      if (start === '\t') invalid('a line of YAML starts with a tab');
      unsupported('YAML with a tab or a "?" near the start of a line');
    }
  }

  #close({ start, isDoubtful }: OpenNode, state: NodeState): void {
    const { position, kind, tag, anchor } = state;
    const result: unknown = state.result;
    this.#budget.spend(STEPS_PER_NODE);
    if (anchor && !/^[\w-]+$/.test(anchor)) invalid('an anchor has more than letters, digits, "-" and "_"');

    const isBracketed = kind !== 'scalar' && /[\]}]/.test(this.#text.charAt(position - 1));
    if (isBracketed && isDoubtful) unsupported('YAML with an unquoted "?" or a loose ":" in brackets');
    if (isBracketed || (kind === 'scalar' && tag !== PLAIN_TAG)) {
      this.#enclosed.fill(1, position - this.#text.slice(start, position).trimStart().length, position);
    }

    if (this.#text[position] === ':') checkKey(result, this.#text.slice(start, position).trim());
    const parent = this.#open.at(-1);
    if (parent && tag === PLAIN_TAG) {
      parent.isDoubtful ||= typeof result === 'string' && /^:|\?/.test(result);
      parent.isDoubtful ||= /^:[,[\]{}]/.test(this.#text.slice(position, position + 2));
    }

    if (result === '<<' && tag === PLAIN_TAG) state.result = MERGE_KEY + position;
    // js-yaml ends the last line if the file does not, and a block of text would keep that.
    if (typeof result === 'string' && position > this.#text.length && this.#lastLine().trim() !== '') {
      state.result = result.replace(/\n$/, '');
    }
  }

  #lastLine(): string {
    return this.#text.slice(this.#text.lastIndexOf('\n') + 1);
  }
}

function checkKey(key: unknown, written: string): void {
  if (typeof key === 'object') invalid('a key is null, a list or a map, as {{…}} without quotes is');
  const isOddNumber =
    typeof key === 'number' && !/^(?:-?\d{1,15}|-?(?:[1-9]\d{0,2}|0)\.\d{1,3}|0x[\da-f]{1,8})$/i.test(written);
  if (isOddNumber || written.length > 1000) unsupported('YAML with a very long key, or an unusual number as a key');
}

/** Go stops after the first value, and ignores a tag that it does not know. */
const GO_MAY_ACCEPT = /^(?:end of the stream|unknown tag|cannot resolve|unacceptable node kind)/;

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

/** Reads the first document as the controller does: YAML 1.1 with Go's numbers, by way of JSON. */
export function parseGoYaml(text: string, budget: Budget): Value {
  budget.spendOnText(text);
  // Parsing is several times slower than copying.
  budget.spend(100 + text.length / 2);
  if (/[\0\ufffd]/.test(text)) unsupported('YAML that is not in UTF-8');
  if (/[\x85\u2028\u2029]/.test(text)) unsupported('YAML with Unicode line separators');
  const document = firstDocument(text);
  // Only the parser knows whether these stand in double quotes, so it is shown an escape that it refuses too.
  const probe = document.replace(REFUSED_ESCAPES, '\\q');
  if (probe !== document) parse(probe, budget);
  return fromParsed(parse(document, budget), budget);
}

function parse(document: string, budget: Budget): unknown {
  const dialect = new GoYamlDialect(document, budget);
  const parsed = loadDocuments(document, { schema: SCHEMA, json: true, listener: dialect.listener });
  if (!Array.isArray(parsed)) {
    // The parser may have counted aliases up to its limit.
    budget.spend(2000 + 4 * document.length);
    const fault = `${parsed.reason}, at line ${parsed.line}`;
    const isDoubtful = parsed.isPastLimit || GO_MAY_ACCEPT.test(parsed.reason) || /\\'|[[, ]-[,\]}]/.test(document);
    return isDoubtful ? unsupported(`this YAML (${fault})`) : invalid(`bad YAML (${fault})`);
  }
  if (parsed.length > 1) unsupported('YAML whose first document has no clear end');
  dialect.checkLineStarts();
  return parsed[0];
}

function firstDocument(text: string): string {
  const lines = text.replace(/^\ufeff/, '').split(/\r\n?|\n/);
  const start = lines.findIndex((line) => !/^(?:%|[ \t]*(?:#|$))/.test(line));
  const end = lines.findIndex((line, at) => at > start && /^(?:---|\.\.\.)(?:[ \t]|$)/.test(line));
  return end === -1 ? lines.join('\n') : `${lines.slice(0, end).join('\n')}\n`;
}

/** Takes parsed YAML or JSON. */
export function fromParsed(parsed: unknown, budget: Budget, depth = 0): Value {
  checkLimit('templateDepth', depth);
  budget.spend(typeof parsed === 'object' ? 32 : 2);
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
