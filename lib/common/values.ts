// Reading, comparing and hashing JSON values. In users' YAML, a field of the wrong type counts as absent.

import { createHash } from 'node:crypto';
import { z } from 'zod';

/** A JSON object or a YAML mapping: not null, and not a list. */
export function isPlainObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export type Fields = Record<string, unknown>;

export function fieldsOf(value: unknown): Fields {
  return isPlainObject(value) ? value : {};
}

export function textOf(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}

/** The texts of a list, or the one text. */
export function textsOf(value: unknown): string[] {
  return (Array.isArray(value) ? value : [value]).filter((item) => textOf(item) !== undefined);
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

/** As text: in a file, `true` is often written without its quotes. */
export function labelsOf(object: unknown): Record<string, string> {
  const labels = Object.entries(fieldsOf(metadataOf(object).labels));
  return Object.fromEntries(labels.map(([key, value]) => [key, String(value)]));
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

/** The path to a value, such as `['spec', 'sources', 0]`. */
export type Field = (string | number)[];

export function valueAt(object: unknown, field: Readonly<Field>): unknown {
  return field.reduce((value, key) => (value as Fields | undefined)?.[key], object);
}

/** Whether two values would be stored alike: the order of fields and absent fields do not count. */
export function isSameValue(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b))
    return a.length === b.length && a.every((item, at) => isSameValue(item, b[at]));
  return (
    isPlainObject(a) && isPlainObject(b) && Object.keys({ ...a, ...b }).every((key) => isSameValue(a[key], b[key]))
  );
}

/** Keeps the fields that a later release has added. They stay out of the type, so that a misspelt field is still an error. */
export function storedObject<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape> {
  return z.looseObject(shape) as unknown as z.ZodObject<Shape>;
}

/** A 128-bit hash of a JSON value. Stored digests are compared across releases, so this must never change. */
export function digest(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 32);
}

/** Undefined for text that is not JSON. The error of the parser would quote it. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
