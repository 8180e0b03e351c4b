// Values as Go holds them, since a template can tell the types apart. Maps keep keys such as `__proto__` harmless.

import type { VersionParts } from '../../git/semver.js';
import { invalid, unsupported } from './errors.js';
import { named } from './places.js';

/**
 * A `number` is a float64, as every number from YAML or JSON is, and a `bigint` is an int.
 * `null` is an entry that holds nil, and `undefined` is no value at all.
 */
export type Value =
  string | boolean | number | bigint | Int64 | Version | typeof UNDECIDED | null | undefined | Value[] | Dict;
export type Dict = Map<string, Value>;

/** In a map, an entry that several edits give different values, in a random order. It is harmless until it is read. */
export const UNDECIDED = { isUndecided: true } as const;

export function decided(value: Value): Value {
  return value === UNDECIDED
    ? unsupported("a value in a shared map that depends on the controller's random order")
    : value;
}

/** What Sprig's arithmetic gives. A function that takes an int refuses it. */
export class Int64 {
  readonly value: bigint;

  constructor(value: bigint) {
    this.value = BigInt.asIntN(64, value);
  }
}

/** A number of a version. */
export class Uint64 extends Int64 {}

/** What `semver` gives is a pointer. What its methods give is not, and Go allows fewer methods on that. */
export class Version {
  readonly original: string;
  readonly parts: VersionParts;
  readonly isPointer: boolean;

  constructor(original: string, parts: VersionParts, isPointer: boolean) {
    this.original = original;
    this.parts = parts;
    this.isPointer = isPointer;
  }

  toString(): string {
    return this.original.replace(/^[^+-]+/, this.parts.numbers.join('.'));
  }
}

/** A struct's fields, in the order in which Go declares them. */
export class StructDict extends Map<string, Value> {}

/** A `map[string]string`, such as a generator's `values`. It gives "" for a missing key, and `hasKey` refuses it. */
export class TextDict extends Map<string, Value> {}

/** A map that a template made. */
export class LocalDict extends Map<string, Value> {}

/** The `[]string` of a path's segments, which a selector sees as one value. */
export class Segments extends Array<Value> {
  static override get [Symbol.species](): ArrayConstructor {
    return Array;
  }
}

/** A nil slice: empty, but `null` in JSON. */
export const NIL_LIST: Value[] = [];

/** A nil map, which is what a function that takes a map makes of a missing field. It must never be edited. */
export const NIL_DICT: Dict = new Map();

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
  if (value instanceof Int64) return value instanceof Uint64 ? 'uint64' : 'int64';
  if (value instanceof Version) return value.isPointer ? 'ptr' : 'struct';
  if (typeof value === 'string') return 'string';
  if (typeof value === 'boolean') return 'bool';
  return typeof value === 'number' ? 'float64' : 'int';
}

/** For a cause, which names only its type. */
export function described(value: Value): string {
  const kind = value instanceof TextDict ? 'map[string]string' : value instanceof Version ? 'version' : kindOf(value);
  return isNil(value) ? 'nothing' : `${kind.startsWith('i') ? 'an' : 'a'} ${kind}`;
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
  if (!(value instanceof Map) || value === NIL_DICT) return value;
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

export type MissingKey = 'default' | 'zero' | 'error';

/** `.name`. A field of nothing is nothing, but a field of null is a fault. */
export function fieldOf(value: Value, name: string, missingKey: MissingKey): Value {
  if (value instanceof Map && value.has(name)) return decided(value.get(name));
  if (value !== undefined && !(value instanceof Map)) {
    invalid(`the field ${named(name)} is asked of ${value === null ? 'null' : described(value)}`);
  }
  if (missingKey === 'error') invalid(`there is no key ${named(name)}, and missingkey=error is set`);
  if (missingKey === 'default' || value === undefined) return undefined;
  return value instanceof TextDict ? '' : null;
}

/** One step of `index`, which ignores `missingkey`. */
export function itemOf(value: Value, key: Value): Value {
  if (typeof value === 'string') unsupported('"index" into text');
  if (value instanceof Map) {
    if (typeof key !== 'string') invalid('"index" into a map needs text');
    return decided(value.get(key)) ?? (value instanceof TextDict ? '' : null);
  }
  if (!Array.isArray(value)) invalid(`"index" is given ${described(value)} to look in`);
  const index = integerOf(key) ?? invalid('"index" into a list needs an int');
  return index >= 0 && index < value.length ? value[Number(index)] : invalid('an index is out of range');
}
