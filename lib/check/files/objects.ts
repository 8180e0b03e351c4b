import { type Field, type Fields, isPlainObject } from '../../common/values.js';
import type { Documents } from './documents.js';
import { jsonDocuments } from './json-documents.js';
import { argoGroup, type Group, groupOf, isNearArgoApi, mistakeIn, nestedIn } from './kinds.js';
import { FileError } from './text.js';
import { yamlDocuments } from './yaml-documents.js';

export interface Found {
  group: Group;
  object: Fields;
  file: string;
  lineOf(field: Field): number;
}

/** A document or a file that seems to be meant for Argo CD or pathgate, and is not read as it was meant. */
export interface NearMiss {
  code: 'near-miss-object' | 'template-not-rendered' | 'file-skipped';
  file: string;
  line: number;
  message: string;
  fix: string;
  /** The folder of the chart that has this template. */
  chart?: string;
  /** The document, if it could be parsed. */
  object?: Fields;
}

export interface Contents {
  found: Found[];
  nearMisses: NearMiss[];
}

/** An array of Lists is the deepest that any tool prints. A limit also ends a list that holds itself by an alias. */
const MAX_LIST_DEPTH = 2;

/** Our objects in one file's text. Throws if it is neither YAML nor JSON, or holds something other than objects. */
export function objectsIn(text: string, file: string): Contents {
  const documents = parseDocuments(text, file);
  const contents: Contents = { found: [], nearMisses: [] };
  const visit = (value: unknown, document: number, at: Field, itemKind?: string): void => {
    if (value === null || value === undefined) return;
    const lineOf = (field: Field): number => documents.lineOf(document, [...at, ...field]);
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
      if (kind !== '' && !argoGroup(kind, value.apiVersion) && !isNearArgoApi(value.apiVersion)) return;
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
  for (const { field, message, fix } of own ? [own] : group ? [] : nestedIn(object)) {
    contents.nearMisses.push({ code: 'near-miss-object', file, line: lineOf(field), message, fix, object });
  }
}

function parseDocuments(text: string, file: string): Documents {
  const namedJson = /\.json$/i.test(file);
  if (!namedJson && !/^\s*(?:\[\s*)?\{\s*"/.test(text)) return yamlDocuments(text, file);
  try {
    return jsonDocuments(text, file);
  } catch (error) {
    // YAML would take some broken JSON for something else, so a file that is JSON by name and by look stays JSON.
    if (namedJson && /^\s*[[{/]/.test(text)) throw error;
    return yamlDocuments(text, file);
  }
}
