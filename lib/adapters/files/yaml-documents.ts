import * as yaml from 'js-yaml';
import { messageOf } from '../../core/errors.js';
import type { Documents } from './documents.js';
import { FileError, lineFinder } from './text.js';

const { merge, binary } = (yaml as unknown as { types: Record<'merge' | 'binary', yaml.Type> }).types;

/** The default schema would turn timestamps into dates, which Kubernetes keeps as text. */
const schema = yaml.CORE_SCHEMA.extend({ implicit: [merge], explicit: [binary] });

interface Node {
  line: number;
  value: unknown;
  /** The items of a sequence, or the keys and values of a mapping in turn. */
  children: Node[];
}

export function yamlDocuments(text: string, file: string): Documents {
  let nodes: Node[] | undefined;
  return {
    values: parse(text, file),
    lineOf(document, field) {
      nodes ??= outline(text);
      let node = nodes[document];
      let line = node?.line ?? 1;
      for (const key of field) {
        const member = node && memberOf(node, key);
        if (!member) break;
        ({ line, node } = member);
      }
      return line;
    },
  };
}

function parse(text: string, file: string): unknown[] {
  try {
    return yaml.loadAll(text, null, { schema });
  } catch (error) {
    const { reason = messageOf(error), mark } = error as Partial<yaml.YAMLException>;
    const line = lineFinder(text)(Math.min(mark?.position ?? 0, text.trimEnd().length));
    const around = text.split('\n', line).slice(-2).join('\n');
    throw new FileError(file, line, `this is not valid YAML (${reason}). ${cureFor(reason, around)}`);
  }
}

function cureFor(reason: string, around: string): string {
  if (/^```/m.test(around)) return 'Remove the Markdown fence (```).';
  if (around.includes('\u00a0')) return 'Replace the no-break spaces here or just above with plain ones.';
  if (reason.includes('duplicated')) return 'Remove one of the two, or put "---" between documents.';
  if (reason.includes('tab char')) return 'Indent with spaces.';
  if (/alias|tag/.test(reason)) return 'Put a value that starts with "*" or "!" in quotes.';
  return 'Check the indentation, quotes and brackets here and just above.';
}

/** Parses again, this time noting where each node starts. */
function outline(text: string): Node[] {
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

function memberOf({ value, children }: Node, key: string | number): { line: number; node?: Node } | undefined {
  if (Array.isArray(value)) {
    // An empty item has no node, and shifts the ones after it.
    const item = value[Number(key)];
    const node =
      children.length === value.length ? children[Number(key)] : children.find((child) => child.value === item);
    return node && { line: node.line, node };
  }
  const index = children.findIndex((child, at) => at % 2 === 0 && child.value === key);
  const name = children[index];
  return name && { line: name.line, node: children[index + 1] };
}
