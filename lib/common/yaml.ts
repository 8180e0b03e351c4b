// Reads YAML as Kubernetes does, and finds the line of a field.

import * as yaml from 'js-yaml';
import { messageOf } from './errors.js';

const { merge, binary } = (yaml as unknown as { types: Record<'merge' | 'binary', yaml.Type> }).types;

/** The default schema would turn timestamps into dates, which Kubernetes keeps as text. */
export const KUBERNETES_SCHEMA = yaml.CORE_SCHEMA.extend({ implicit: [merge], explicit: [binary] });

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

/** The text's lines must end in `\n`. A fault's reason does not quote the lines around it. */
export function parseYaml(text: string, schema = KUBERNETES_SCHEMA): YamlDocuments | { line: number; reason: string } {
  let nodes: Node[] | undefined;
  const lineOf: YamlDocuments['lineOf'] = (document, field) => {
    nodes ??= outline(text, schema);
    let node = nodes[document];
    let line = node?.line ?? 1;
    for (const key of field) {
      const member = node && memberOf(node, key);
      if (!member) break;
      ({ line, node } = member);
    }
    return line;
  };
  try {
    return { values: yaml.loadAll(text, null, { schema }), lineOf };
  } catch (error) {
    const { reason = messageOf(error), mark } = error as Partial<yaml.YAMLException>;
    return {
      line: text
        .trimEnd()
        .slice(0, mark?.position ?? 0)
        .split('\n').length,
      reason,
    };
  }
}

/** Parses again, this time noting where each node starts. */
function outline(text: string, schema: yaml.Schema): Node[] {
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
  yaml.loadAll(text, null, { schema, listener });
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
