import { loadAll, YAMLException } from 'js-yaml';
import { isPlainObject } from '../util/plain-object.js';
import { KUBERNETES_SCHEMA } from '../util/yaml.js';
import type { Parser } from './files.js';

// Users' YAML may have any shape. A field of the wrong type counts as absent; the renderer is the one to refuse it.

export type Fields = Record<string, unknown>;

export function fieldsOf(value: unknown): Fields {
  return isPlainObject(value) ? value : {};
}

export function textOf(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}

/** The texts of a list, or the one text. */
export function textsOf(value: unknown): string[] {
  return [value].flat().flatMap((item) => textOf(item) ?? []);
}

/** The maps of a list, or the one map. */
export function mapsOf(value: unknown): Fields[] {
  return [value].flat().filter(isPlainObject);
}

export function metadataOf(object: unknown): Fields {
  return fieldsOf(fieldsOf(object).metadata);
}

/** `namespace/name` of any Kubernetes object. */
export function objectName(object: unknown): string {
  const { namespace, name } = metadataOf(object);
  return `${textOf(namespace) ?? '?'}/${textOf(name) ?? '?'}`;
}

/** A value and all that lies in it, each once, though YAML can refer to itself. */
export function nodesOf(value: unknown): unknown[] {
  const nodes = new Set([value]);
  // A Set's iterator also visits what is added on the way.
  for (const node of nodes) {
    if (typeof node === 'object' && node !== null) for (const item of Object.values(node)) nodes.add(item);
  }
  return [...nodes];
}

export function allTexts(value: unknown): string[] {
  return nodesOf(value).flatMap((node) => textOf(node) ?? []);
}

/** Why a text is not YAML, with the line. */
export interface Invalid {
  invalid: string;
}

export function parseDocuments(text: string): unknown[] | Invalid {
  try {
    // `json` lets a repeated key win, as Helm does.
    return loadAll(text, null, { json: true, schema: KUBERNETES_SCHEMA });
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    return { invalid: `${error.reason}, at line ${error.mark.line + 1}` };
  }
}

export const DOCUMENTS: Parser<unknown[] | Invalid> = { name: 'yaml', parse: parseDocuments, mayStore: () => false };

/** A parser for what `pick` takes from a file's first map. */
export function firstMapParser<Result>(name: string, pick: (map: Fields) => Result): Parser<Result | Invalid> {
  return {
    name,
    parse(text) {
      const parsed = parseDocuments(text);
      return 'invalid' in parsed ? parsed : pick(parsed.find(isPlainObject) ?? {});
    },
  };
}

/** As text: in a file, `true` is often written without its quotes. */
export function labelsOf(object: unknown): Record<string, string> {
  const labels = Object.entries(fieldsOf(metadataOf(object).labels));
  return Object.fromEntries(labels.map(([key, value]) => [key, String(value)]));
}
