import { isDeepStrictEqual } from 'node:util';
import { type Budget, checkLimit, invalid, unsupported } from '../errors.js';
import {
  compareTexts,
  copyOf,
  type Dict,
  isEmpty,
  isNil,
  itemOf,
  kindOf,
  LocalDict,
  mergeInto,
  NIL_LIST,
  TextDict,
  type Value,
} from '../value.js';
import { printed } from './print.js';
import { castToInteger, constantCost, type TemplateFunction, takes, takesMore } from './signature.js';
import { textsOf } from './text-functions.js';

export const COLLECTION_FUNCTIONS: Record<string, TemplateFunction> = {
  index: constantCost(
    takesMore(['any'], 'any', (value, keys) =>
      isNil(value) ? invalid('"index" is given nothing to look in') : keys.reduce(itemOf, value),
    ),
  ),
  len: takes(['any'], (value) => {
    if (typeof value === 'string') return BigInt(Buffer.byteLength(value));
    if (value instanceof Map) return BigInt(value.size);
    return Array.isArray(value) ? BigInt(value.length) : invalid('"len" needs text, a list or a map');
  }),

  list: takesMore([], 'any', (items) => items),
  first: constantCost(takes(['list'], (list) => list[0])),
  last: constantCost(takes(['list'], (list) => list.at(-1))),
  rest: takes(['list'], (list) => (list.length > 0 ? list.slice(1) : NIL_LIST)),
  initial: takes(['list'], (list) => (list.length > 0 ? list.slice(0, -1) : NIL_LIST)),
  append: takes(['list', 'any'], (list, item) => [...list, item]),
  prepend: takes(['list', 'any'], (list, item) => [item, ...list]),
  concat: takesMore([], 'list', (lists) => (lists.every(isEmpty) ? NIL_LIST : lists.flat())),
  reverse: takes(['list'], (list) => list.toReversed()),
  compact: takes(['list'], (list) => list.filter((item) => !isEmpty(item))),
  uniq: takes(['list'], (list, budget) => list.filter((item, at) => !holds(list.slice(0, at), item, budget))),
  without: takesMore(['list'], 'any', (list, dropped, budget) => list.filter((item) => !holds(dropped, item, budget))),
  has: takes(['any', 'any'], (item, list, budget) => {
    return !isNil(list) && holds(Array.isArray(list) ? list : invalid('"has" needs a list'), item, budget);
  }),
  slice: takesMore(['list'], 'any', (list, bounds) => {
    if (list.length === 0) return null;
    const [start = 0, end = list.length] = bounds.map((bound) => Number(castToInteger(bound)));
    // Go allows slicing up to the capacity, which cannot be known here.
    if (end > list.length) unsupported('"slice" past the end of a list');
    return start < 0 || start > end ? invalid('"slice" is out of range') : list.slice(start, end);
  }),
  sortAlpha: takes(['any'], (list) => (Array.isArray(list) ? textsOf(list).sort(compareTexts) : [printed(list)])),
  until: takes(['int'], (count) => {
    checkLimit('templateLength', Math.abs(count));
    return Array.from({ length: Math.abs(count) }, (_, at) => BigInt(at * Math.sign(count)));
  }),

  dict: takesMore([], 'any', (values) => {
    const dict = new LocalDict();
    for (let at = 0; at < values.length; at += 2)
      dict.set(printed(values[at]), at + 1 < values.length ? values[at + 1] : '');
    return dict;
  }),
  hasKey: constantCost(takes(['dict', 'text'], (dict, key) => dict.has(key))),
  get: constantCost(takes(['dict', 'text'], (dict, key) => (dict.has(key) ? dict.get(key) : ''))),
  // Go's order is random, so the evaluator allows `keys` only where its result is sorted.
  keys: takesMore([], 'dict', (dicts) => dicts.flatMap((dict) => [...dict.keys()])),
  dig: constantCost(takesMore([], 'any', dig)),
  pluck: takesMore(['text'], 'dict', (key, dicts) =>
    dicts.filter((dict) => dict.has(key)).map((dict) => dict.get(key)),
  ),
  pick: takesMore(
    ['dict'],
    'text',
    (dict, keys) => new LocalDict(keys.filter((key) => dict.has(key)).map((key) => [key, dict.get(key)])),
  ),
  omit: takesMore(['dict'], 'text', (dict, keys) => {
    const kept = new LocalDict(dict);
    for (const key of keys) kept.delete(key);
    return kept;
  }),
  deepCopy: takes(['any'], (value) => copyOf(value ?? invalid('"deepCopy" is given nothing'), LocalDict)),
  set: takes(['dict', 'text', 'any'], (dict, key, value) => local(dict).set(key, value)),
  unset: takes(['dict', 'text'], (dict, key) => {
    local(dict).delete(key);
    return dict;
  }),
  merge: merging(false),
  mergeOverwrite: merging(true),
};

function holds(list: Value[], wanted: Value, budget: Budget): boolean {
  budget.spend(list.length);
  if (wanted instanceof Map || Array.isArray(wanted)) unsupported('looking for a list or a map in a list');
  return list.some((item) => item === wanted || (kindOf(item) === 'int64' && isDeepStrictEqual(item, wanted)));
}

function dig(values: Value[]): Value {
  const keys = values.slice(0, -2).map((key) => (typeof key === 'string' ? key : invalid('"dig" needs text for keys')));
  if (keys.length === 0) invalid('"dig" takes at least 3 arguments');
  let value = values.at(-1);
  for (const key of keys) {
    if (!(value instanceof Map) || value instanceof TextDict)
      invalid('"dig" meets something that is not a map of any values');
    if (!value.has(key)) return values.at(-2);
    value = value.get(key);
  }
  return value;
}

/** A change to the parameters would show in other fields, which the controller renders in no fixed order. */
function local(dict: Dict): Dict {
  return dict instanceof LocalDict ? dict : unsupported('a change to the parameters themselves');
}

function merging(overwrite: boolean): TemplateFunction {
  return takesMore(['dict'], 'dict', (target, sources, budget) => {
    for (const source of sources) {
      mergeInto(target, source, overwrite, local);
      // A merge can make a map hold itself.
      budget.spendOn(target);
    }
    return local(target);
  });
}
