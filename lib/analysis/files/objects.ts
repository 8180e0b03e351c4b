import { Type } from 'js-yaml';
import { type Field, type Fields, isPlainObject } from '../../common/values.js';
import { KUBERNETES_SCHEMA, parseYaml, plainScalar, type YamlDocuments, type YamlFault } from '../../common/yaml.js';
import { argoGroup, type Group, groupOf, isArgoApi, mistakeIn, nestedIn } from './kinds.js';
import { FileError, lineAt } from './text.js';

export interface Found {
  group: Group;
  object: Fields;
  file: string;
  lineOf(field: Field): number;
}

/** A document or a file that seems to be meant for Argo CD or pathgate, and is not read as it was meant. */
export interface NearMiss {
  code: 'near-miss-object' | 'template-not-rendered' | 'file-skipped' | 'file-unreadable' | 'repeated-key';
  file: string;
  line: number;
  message: string;
  fix: string;
  /** For a chart's template, the chart's folder. */
  chart?: string;
  /** The document, if it could be parsed. */
  object?: Fields;
}

export interface Contents {
  found: Found[];
  nearMisses: NearMiss[];
}

/** No tool nests deeper than an array of Lists. */
const MAX_LIST_DEPTH = 2;
const NESTED_SHOWN = 10;

/** Finds Argo CD's objects and rollouts in YAML, which includes JSON. Throws unless the text is Kubernetes objects. */
export function objectsIn(text: string, file: string): Contents {
  const parsed = parseAsKubectl(text);
  if ('values' in parsed) return contentsOf(parsed, text, file, 0);
  const texts = parsed.isPastLimit ? text.split(/^(?=---(?:\s|$))/m) : [text];
  if (texts.length === 1) throw unparsed(parsed, text, file);
  // One document that is past a limit does not hide the others.
  let linesBefore = 0;
  const each = texts.map((one): Contents => {
    const [own, offset] = [parseAsKubectl(one), linesBefore];
    linesBefore += lineAt(one, one.length) - 1;
    if ('values' in own) return contentsOf(own, one, file, offset);
    const { reason: message } = unparsed(own, one, file);
    return {
      found: [],
      nearMisses: [{ code: 'file-unreadable', file, line: offset + own.line, message, fix: REPAIR }],
    };
  });
  return { found: each.flatMap(({ found }) => found), nearMisses: each.flatMap(({ nearMisses }) => nearMisses) };
}

export const REPAIR = 'Repair it; it was not checked.';

/** `offset` is the number of lines in the file before `text`. */
function contentsOf(documents: Parsed, text: string, file: string, offset: number): Contents {
  const contents: Contents = { found: [], nearMisses: [] };
  const visit = (value: unknown, document: number, at: Field, itemKind?: string): void => {
    if (value === null || value === undefined) return;
    const lineOf = (field: Field): number => offset + documents.lineOf(document, [...at, ...field]);
    const depth = at.filter((key) => typeof key === 'number').length;
    if (Array.isArray(value) && depth < MAX_LIST_DEPTH) {
      for (const [index, item] of value.entries()) visit(item, document, [...at, index], itemKind);
    } else if (!isPlainObject(value)) {
      throw new FileError(
        file,
        lineOf([]),
        'this is not a Kubernetes object. Give manifests, or what `kubectl get applications -o yaml` prints.',
      );
    } else if (typeof value.kind === 'string' && value.kind.endsWith('List') && 'items' in value) {
      const kind = value.kind.slice(0, -'List'.length);
      if (kind !== '' && !argoGroup(kind, value.apiVersion) && !isArgoApi(value.apiVersion)) return;
      if (value.items !== null && !Array.isArray(value.items)) {
        throw new FileError(file, lineOf(['items']), '"items" is not a list. Start each item with "- ".');
      }
      visit(value.items, document, [...at, 'items'], kind || undefined);
    } else if (depth < MAX_LIST_DEPTH && isUnnamedList(value)) {
      visit(value.items, document, [...at, 'items']);
    } else {
      take(contents, value, value.kind ?? itemKind, { file, lineOf });
    }
  };
  for (const [document, value] of documents.values.entries()) visit(value, document, []);
  const { repeatedAt } = documents;
  // Without "---" between them, the last of two objects is all that is left.
  if (repeatedAt && (contents.found[0] || /(?:^|\n)(?:apiVersion|kind):.*$/.test(linesUpTo(text, repeatedAt)))) {
    contents.nearMisses.push({ ...REPEATED_KEY, file, line: offset + repeatedAt });
  }
  return contents;
}

/** Argo CD's API lists without a kind, and kubectl takes any kind that has `items`. */
function isUnnamedList({ items, spec }: Fields): boolean {
  return spec === undefined && Array.isArray(items) && items.every(isPlainObject);
}

function take(contents: Contents, object: Fields, kind: unknown, place: Pick<Found, 'file' | 'lineOf'>): void {
  const { file, lineOf } = place;
  const group = groupOf(object, kind);
  if (group) contents.found.push({ group, object, file, lineOf });
  const own = mistakeIn(object, kind, group !== undefined);
  for (const { field, message, fix } of own ? [own] : group ? [] : nestedIn(object).slice(0, NESTED_SHOWN)) {
    contents.nearMisses.push({ code: 'near-miss-object', file, line: lineOf(field), message, fix, object });
  }
}

function scalarType(name: string, isOfType: (value: unknown) => boolean): Type {
  return new Type(`tag:yaml.org,2002:${name}`, {
    kind: 'scalar',
    resolve: (text: string | null) => text !== null && isOfType(plainScalar(text)),
    construct: plainScalar,
  });
}

/** Reads unquoted values as kubectl does, for which `off` is a boolean and `010` is 8. */
const KUBECTL_SCHEMA = KUBERNETES_SCHEMA.extend({
  implicit: [
    scalarType('bool', (value) => typeof value === 'boolean'),
    ...['int', 'float'].map((name) => scalarType(name, Number.isFinite)),
  ],
});

const REPEATED_KEY = {
  code: 'repeated-key',
  message: 'A key is written twice. As for kubectl, only the last one counts.',
  fix: 'Remove one of the two, or put "---" between documents.',
} as const;

/** `repeatedAt` is the line of the first key that repeats another. */
type Parsed = YamlDocuments & { repeatedAt?: number };

function parseAsKubectl(text: string): Parsed | YamlFault {
  const strict = parseYaml(text, KUBECTL_SCHEMA);
  if ('values' in strict || !strict.reason.includes('duplicated mapping key')) return strict;
  const lenient = parseYaml(text, KUBECTL_SCHEMA, true);
  return 'values' in lenient ? { ...lenient, repeatedAt: strict.line } : lenient;
}

function unparsed({ line, reason, isPastLimit }: YamlFault, text: string, file: string): FileError {
  if (isPastLimit) return new FileError(file, line, `this YAML is not read, as ${reason}. Write it more plainly.`);
  const isJson = /\.json$/i.test(file) || /^\s*(?:\[\s*)?\{\s*"/.test(text);
  const fix = isJson ? JSON_FIX : yamlFix(reason, linesUpTo(text, line));
  return new FileError(file, line, `this is not valid ${isJson ? 'JSON' : 'YAML'} (${reason}). ${fix}`);
}

/** A line and the one before it. A parser often notices a fault one line late. */
export function linesUpTo(text: string, line: number): string {
  return text.split('\n', line).slice(-2).join('\n');
}

const JSON_FIX = 'Correct it here or just above. Remove comments, and put several values in an array, as "jq -s" does.';

function yamlFix(reason: string, around: string): string {
  if (/^```/m.test(around)) return 'Remove the Markdown fence (```).';
  if (/\{[{%]/.test(around))
    return 'If it is a template, render it first, such as with "helm template". Otherwise put {{ … }} in quotes.';
  if (/^(?:<{7}|={7}|>{7})/m.test(around)) return 'Resolve the merge conflict.';
  if (around.includes('\u00a0')) return 'Replace the no-break spaces here or just above with plain ones.';
  if (reason.includes('tab char')) return 'Indent with spaces.';
  if (/alias|tag/.test(reason)) return 'Put a value that starts with "*" or "!" in quotes.';
  return 'Check the indentation, quotes and brackets here and just above.';
}
