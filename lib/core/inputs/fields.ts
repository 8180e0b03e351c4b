import { loadAll, YAMLException } from 'js-yaml';
import { isPlainObject } from '../util/plain-object.js';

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

/** `namespace/name` of any Kubernetes object. */
export function objectName(object: unknown): string {
  const { namespace, name } = fieldsOf(fieldsOf(object).metadata);
  return `${textOf(namespace) ?? '?'}/${textOf(name) ?? '?'}`;
}

/** The documents that are maps. Throws, with the line, if the text is not YAML. */
export function parseMaps(text: string): Fields[] {
  try {
    // `json` lets a repeated key win, as Helm does.
    return loadAll(text, null, { json: true }).filter(isPlainObject);
  } catch (error) {
    throw error instanceof YAMLException ? new Error(`${error.reason}, at line ${error.mark.line + 1}`) : error;
  }
}
