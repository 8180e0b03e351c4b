// Values as Go holds them, since a template can tell the types apart. Maps keep keys such as `__proto__` harmless.

import { checkLimit, invalid, quoted, unsupported } from './errors.js';

/**
 * A `number` is a float64, as every number from YAML or JSON is, and a `bigint` is an int.
 * `null` is an entry that holds nil, and `undefined` is no value at all.
 */
export type Value = string | boolean | number | bigint | Int64 | null | undefined | Value[] | Dict;
export type Dict = Map<string, Value>;

/** What Sprig's arithmetic gives. A function that takes an int refuses it. */
export class Int64 {
  readonly value: bigint;

  constructor(value: bigint) {
    this.value = BigInt.asIntN(64, value);
  }
}

/** A `map[string]string`, such as a generator's `values`. It gives "" for a missing key, and `hasKey` refuses it. */
export class TextDict extends Map<string, Value> {}

/** A map that a template made, and so may change without other fields or Applications seeing it. */
export class LocalDict extends Map<string, Value> {}

/** The `[]string` of a path's segments, which a selector sees as one value. */
export class Segments extends Array<Value> {
  static override get [Symbol.species](): ArrayConstructor {
    return Array;
  }
}

/** A nil slice: empty, but `null` in JSON. */
export const NIL_LIST: Value[] = [];

export function isNil(value: Value): value is null | undefined {
  return value === null || value === undefined;
}

export function integerOf(value: Value): bigint | undefined {
  if (value instanceof Int64) return value.value;
  return typeof value === 'bigint' ? value : undefined;
}

/** False to `if`, and empty to `default`. */
export function isEmpty(value: Value): boolean {
  if (Array.isArray(value)) return value.length === 0;
  if (value instanceof Map) return value.size === 0;
  return !(integerOf(value) ?? value);
}

/** As Go's reflection names it. */
export function kindOf(value: Value): string {
  if (isNil(value)) return 'invalid';
  if (Array.isArray(value)) return 'slice';
  if (value instanceof Map) return 'map';
  if (value instanceof Int64) return 'int64';
  if (typeof value === 'string') return 'string';
  if (typeof value === 'boolean') return 'bool';
  return typeof value === 'number' ? 'float64' : 'int';
}

/** Go's order, which is that of the UTF-8 bytes. */
export function compareTexts(a: string, b: string): number {
  let at = 0;
  while (at < a.length && a[at] === b[at]) at++;
  return (a.codePointAt(at) ?? -1) - (b.codePointAt(at) ?? -1);
}

export function sortedEntries(dict: Dict): [string, Value][] {
  return [...dict].sort(([a], [b]) => compareTexts(a, b));
}

export function copyOf(value: Value, Kind: new (entries: [string, Value][]) => Dict = Map): Value {
  if (Array.isArray(value)) return value === NIL_LIST ? value : value.map((item) => copyOf(item, Kind));
  if (!(value instanceof Map)) return value;
  if (value instanceof TextDict) return new TextDict(value);
  return new Kind([...value].map(([key, item]) => [key, copyOf(item, Kind)]));
}

export function toPlain(dict: Dict): Record<string, unknown> {
  const plain = (value: Value): unknown => {
    if (Array.isArray(value)) return value.map(plain);
    return value instanceof Map ? toPlain(value) : value;
  };
  return Object.fromEntries([...dict].map(([key, value]) => [key, plain(value)]));
}

// Accessors for a decoded struct. As in Go, an absent field has its zero value.

export function textAt(dict: Dict, key: string): string {
  const value = dict.get(key);
  return typeof value === 'string' ? value : '';
}

export function dictAt(dict: Dict, key: string): Dict {
  const value = dict.get(key);
  return value instanceof Map ? value : new Map();
}

export function listAt(dict: Dict, key: string): Value[] {
  const value = dict.get(key);
  return Array.isArray(value) ? value : [];
}

export function dictsAt(dict: Dict, key: string): Dict[] {
  return listAt(dict, key).filter((item) => item instanceof Map);
}

export function textsAt(dict: Dict, key: string): string[] {
  return listAt(dict, key).filter((item) => typeof item === 'string');
}

/**
 * Merges in place, as the controller and Sprig do: maps key by key, and anything else whole. Without `overwrite`, only
 * what is absent or empty is filled. `beforeChange` is told of each map that gets a different entry.
 */
export function mergeInto(
  target: Dict,
  source: Dict,
  overwrite: boolean,
  beforeChange?: (dict: Dict) => void,
  depth = 0,
): void {
  checkLimit('templateDepth', depth);
  if (target instanceof TextDict && !(source instanceof TextDict) && source.size > 0) {
    unsupported("a map that is merged into a Git generator's values");
  }
  for (const [key, value] of source) {
    const present = target.get(key);
    if (present instanceof Map && value instanceof Map && present.size > 0) {
      mergeInto(present, value, overwrite, beforeChange, depth + 1);
    } else if (Array.isArray(present) && value instanceof Map && present.length > 0) {
      unsupported('a map that is merged into a list');
    } else if (present !== value && (overwrite || (value !== null && isEmpty(present)))) {
      beforeChange?.(target);
      target.set(key, value);
    }
  }
}

export type MissingKey = 'default' | 'zero' | 'error';

/** `.name`. A field of nothing is nothing, but a field of null is a fault. */
export function fieldOf(value: Value, name: string, missingKey: MissingKey): Value {
  if (value instanceof Map && value.has(name)) return value.get(name);
  if (value !== undefined && !(value instanceof Map)) {
    invalid(`the field ${quoted(name)} is asked of ${value === null ? 'null' : `a ${kindOf(value)}`}`);
  }
  if (missingKey === 'error') invalid(`there is no key ${quoted(name)}, and missingkey=error is set`);
  if (missingKey === 'default' || value === undefined) return undefined;
  return value instanceof TextDict ? '' : null;
}

/** One step of `index`, which ignores `missingkey`. */
export function itemOf(value: Value, key: Value): Value {
  if (typeof value === 'string') unsupported('"index" into text');
  if (value instanceof Map) {
    if (typeof key !== 'string') invalid('"index" into a map needs text');
    return value.get(key) ?? (value instanceof TextDict ? '' : null);
  }
  if (!Array.isArray(value)) invalid(`"index" is given ${isNil(value) ? 'nothing' : `a ${kindOf(value)}`} to look in`);
  const index = integerOf(key) ?? invalid('"index" into a list needs an int');
  return index >= 0 && index < value.length ? value[Number(index)] : invalid(`the index ${index} is out of range`);
}
