// Reads YAML as Kubernetes does, within limits, and finds the line of a field.

import * as yaml from 'js-yaml';
import { LIMITS } from './limits.js';

const { merge, binary } = (yaml as unknown as { types: Record<'merge' | 'binary', yaml.Type> }).types;

/** The default schema would turn timestamps into dates, which Kubernetes keeps as text. */
export const KUBERNETES_SCHEMA = yaml.CORE_SCHEMA.extend({ implicit: [merge], explicit: [binary] });

export type YamlOptions = Pick<yaml.LoadOptions, 'schema' | 'listener' | 'json'>;

export interface YamlFault {
  line: number;
  /** It quotes nothing of the text, which may hold a secret. */
  reason: string;
  /** The text may be valid, but is past a limit. */
  isPastLimit?: true;
}

/** Going through this much text takes about as long as going through one value. */
const CHARACTERS_A_VALUE = 32;
/** What the aliases of even the shortest text may add. */
const FEWEST_VALUES = 1000;

const TOO_DEEP = `it is nested over the limit of ${LIMITS.yamlDepth} levels`;
const TOO_LARGE = 'its aliases expand past the limit';

class PastLimit extends Error {}

/**
 * All YAML is parsed here. With its aliases expanded, what it gives is shallow and in proportion to the text, so a caller
 * can walk it without care. `json` lets a repeated key win.
 */
export function loadDocuments(text: string, options: YamlOptions = {}): unknown[] | YamlFault {
  const allowed = FEWEST_VALUES + LIMITS.aliasValues * text.length;
  const countAlias = valueCounter(allowed);
  let [line, isLeaf, hasAlias] = [0, false, false];
  // An alias is counted as it is met, since merging it or using it as a key already expands it.
  const listener = (event: yaml.EventType, state: yaml.State): void => {
    line = state.line;
    if (event === 'close' && isLeaf && state.kind === null && state.result !== null) {
      hasAlias = true;
      countAlias(state.result);
    }
    isLeaf = event === 'open';
    options.listener?.call(state, event, state);
  };
  try {
    const limits = { maxDepth: LIMITS.yamlDepth, maxTotalMergeKeys: -1 };
    const documents = yaml.loadAll(text, null, { schema: KUBERNETES_SCHEMA, ...options, ...limits, listener });
    // Only now does it show if a value contains itself.
    if (hasAlias) valueCounter(2 * allowed)(documents);
    return documents;
  } catch (error) {
    if (error instanceof PastLimit) return { line: line + 1, reason: error.message, isPastLimit: true };
    if (!(error instanceof yaml.YAMLException)) throw error;
    const before = text.trimEnd().slice(0, error.mark?.position ?? 0);
    const at = { line: before.split('\n').length };
    if (error.reason.includes('maxDepth')) return { ...at, reason: TOO_DEEP, isPastLimit: true };
    // A password that starts with * or ! is taken for an alias or a tag, and the parser would name it.
    return { ...at, reason: error.reason.replace(/ (?:"|!<).*[">]|(?<=(?:malformed|characters)): .*/s, '') };
  }
}

/** Goes through values with their aliases expanded, and throws once they are more than `allowed` together. */
function valueCounter(allowed: number): (value: unknown) => void {
  let left = allowed;
  function count(value: unknown, depth: number): void {
    left -= 1 + (typeof value === 'string' || value instanceof Uint8Array ? value.length / CHARACTERS_A_VALUE : 0);
    if (left < 0) throw new PastLimit(TOO_LARGE);
    if (depth > LIMITS.yamlDepth) throw new PastLimit(TOO_DEEP);
    if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return;
    if (!Array.isArray(value)) for (const key of Object.keys(value)) left -= key.length / CHARACTERS_A_VALUE;
    for (const item of Object.values(value)) count(item, depth + 1);
  }
  return (value) => count(value, 0);
}

export interface YamlDocuments {
  values: unknown[];
  /** The line of a field of a document, or of the nearest thing around it that the text has. */
  lineOf(document: number, field: readonly PropertyKey[]): number;
}

interface Node {
  line: number;
  value: unknown;
  /** The items of a sequence, or the keys and values of a mapping in turn. */
  children: Node[];
}

/** The text's lines must end in `\n`. */
export function parseYaml(text: string, schema = KUBERNETES_SCHEMA, json = false): YamlDocuments | YamlFault {
  let nodes: Node[] | undefined;
  const lineOf: YamlDocuments['lineOf'] = (document, field) => {
    nodes ??= outline(text, { schema, json });
    let node = nodes[document];
    let line = node?.line ?? 1;
    for (const key of field) {
      const member = node && memberOf(node, key);
      if (!member) break;
      ({ line, node } = member);
    }
    return line;
  };
  const values = loadDocuments(text, { schema, json });
  return Array.isArray(values) ? { values, lineOf } : values;
}

/** Parses again, this time noting where each node starts. */
function outline(text: string, options: YamlOptions): Node[] {
  const root: Node = { line: 1, value: undefined, children: [] };
  const open = [root];
  const listener = (event: yaml.EventType, state: yaml.State): void => {
    if (event === 'open') {
      open.push({ line: state.line + 1, value: undefined, children: [] });
      return;
    }
    const node = open.pop() ?? root;
    node.value = state.result;
    // What might have been the first key of a mapping is reported a second time, inside itself.
    const [first] = node.children;
    if (first && first.value === node.value) node.children = first.children;
    open.at(-1)?.children.push(node);
  };
  loadDocuments(text, { ...options, listener });
  return root.children;
}

function memberOf({ value, children }: Node, key: PropertyKey): { line: number; node?: Node } | undefined {
  if (Array.isArray(value)) {
    // An empty item has no node, and shifts the ones after it.
    const item = value[Number(key)];
    const node =
      children.length === value.length ? children[Number(key)] : children.find((child) => child.value === item);
    return node && { line: node.line, node };
  }
  const index = children.findIndex(
    (child, at) => at % 2 === 0 && typeof child.value !== 'object' && String(child.value) === key,
  );
  const name = children[index];
  return name && { line: name.line, node: children[index + 1] };
}

type Scalar = string | number | boolean | null;

const WORDS = new Map<string, Scalar>([
  ...spellings('y yes on true', true),
  ...spellings('n no off false', false),
  ...spellings('~ null', null),
]);

function spellings(words: string, value: Scalar): [string, Scalar][] {
  return words
    .split(' ')
    .flatMap((word) => [word, word.toUpperCase(), word.charAt(0).toUpperCase() + word.slice(1)])
    .map((word) => [word, value]);
}

/**
 * What a scalar without quotes means to kubectl and Argo CD, which read YAML 1.1 with Go's numbers.
 * `1.2.3` stays text, as does the short SHA `1234e567`, which is too large.
 */
export function plainScalar(text: string): Scalar {
  const word = WORDS.get(text);
  if (word !== undefined) return word;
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
