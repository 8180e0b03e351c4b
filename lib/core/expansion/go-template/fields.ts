import { invalid, quoted, unsupported } from '../not-expandable.js';
import { integerOf, isNil, kindOf, TextDict, type Value } from '../value.js';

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
