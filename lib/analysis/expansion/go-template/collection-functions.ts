import { type Budget, checkLimit } from '../budget.js';
import { invalid, unsupported } from '../errors.js';
import type { MergeMode } from '../map-edits.js';
import {
  compareTexts,
  copyOf,
  decided,
  Int64,
  integerOf,
  isEmpty,
  isNil,
  itemOf,
  kindOf,
  LocalDict,
  NIL_DICT,
  NIL_LIST,
  TextDict,
  type Value,
  Version,
} from '../value.js';
import { printed } from './print.js';
import { castToInteger, constantCost, type TemplateFunction, takes, takesMore, weighing } from './signature.js';
import { textsOf } from './text-functions.js';

export const COLLECTION_FUNCTIONS: Record<string, TemplateFunction> = {
  index: constantCost(
    takesMore(['any'], 'any', (value, keys) =>
      isNil(value) ? invalid('"index" is given nothing to look in') : keys.reduce(itemOf, value),
    ),
  ),
  len: constantCost(
    takes(['any'], (value) => {
      if (typeof value === 'string') return BigInt(Buffer.byteLength(value));
      if (value instanceof Map) return BigInt(value.size);
      return Array.isArray(value) ? BigInt(value.length) : invalid('"len" needs text, a list or a map');
    }),
  ),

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
  uniq: takes(['list'], (list, { budget }) => list.filter((item, at) => !holds(list.slice(0, at), item, budget))),
  without: takesMore(['list'], 'any', (list, dropped, { budget }) =>
    list.filter((item) => !holds(dropped, item, budget)),
  ),
  has: takes(['any', 'any'], (item, list, { budget }) => {
    return !isNil(list) && holds(Array.isArray(list) ? list : invalid('"has" needs a list'), item, budget);
  }),
  slice: takesMore(['list'], 'any', (list, bounds) => {
    if (list.length === 0) return null;
    const [start = 0, end = list.length] = bounds.map((bound) => Number(castToInteger(bound)));
    // Go allows slicing up to the capacity, which cannot be known here.
    if (end > list.length) unsupported('"slice" past the end of a list');
    return start < 0 || start > end ? invalid('"slice" is out of range') : list.slice(start, end);
  }),
  sortAlpha: weighing(
    4,
    takes(['any'], (list) => (Array.isArray(list) ? textsOf(list).sort(compareTexts) : [printed(list)])),
  ),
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
  get: constantCost(takes(['dict', 'text'], (dict, key) => (dict.has(key) ? decided(dict.get(key)) : ''))),
  // Go's order is random, so the evaluator allows `keys` only where its result is sorted.
  keys: takesMore([], 'dict', (dicts) => dicts.flatMap((dict) => [...dict.keys()])),
  dig: constantCost(takesMore([], 'any', dig)),
  pluck: takesMore(['text'], 'dict', (key, dicts) =>
    dicts.filter((dict) => dict.has(key)).map((dict) => decided(dict.get(key))),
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
  deepCopy: takes(['any'], deepCopy),
  mustDeepCopy: takes(['any'], deepCopy),
  set: constantCost(
    takes(['dict', 'text', 'any'], (dict, key, value, { edits }) => {
      if (dict === NIL_DICT) invalid('"set" is given nothing to set a key in');
      edits.set(dict, key, value);
      return dict;
    }),
  ),
  unset: constantCost(
    takes(['dict', 'text'], (dict, key, { edits }) => {
      if (dict.has(key)) edits.set(dict, key, undefined);
      return dict;
    }),
  ),
  merge: merging('fill'),
  mustMerge: merging('fill'),
  mergeOverwrite: merging('overwrite'),
  mustMergeOverwrite: merging('overwrite'),
};

function holds(list: Value[], wanted: Value, budget: Budget): boolean {
  budget.spend(list.length);
  if (wanted instanceof Map || Array.isArray(wanted) || wanted instanceof Version)
    unsupported('looking for a list, a map or a version in a list');
  return list.some(
    (item) =>
      item === wanted || (item instanceof Int64 && kindOf(item) === kindOf(wanted) && item.value === integerOf(wanted)),
  );
}

function dig(values: Value[]): Value {
  const keys = values.slice(0, -2).map((key) => (typeof key === 'string' ? key : invalid('"dig" needs text for keys')));
  if (keys.length === 0) invalid('"dig" takes at least 3 arguments');
  let value = values.at(-1);
  for (const key of keys) {
    if (!(value instanceof Map) || value instanceof TextDict)
      invalid('"dig" meets something that is not a map of any values');
    if (!value.has(key)) return values.at(-2);
    value = decided(value.get(key));
  }
  return value;
}

function deepCopy(value: Value): Value {
  // Go's copy of a version is 0.0.0.
  const refuseVersions = (part: Value): void => {
    if (part instanceof Version) unsupported('"deepCopy" of a version');
    if (part instanceof Map || Array.isArray(part)) part.forEach(refuseVersions);
  };
  refuseVersions(value);
  return copyOf(value ?? invalid('"deepCopy" is given nothing'), LocalDict);
}

/** The first map is edited, and may end up sharing nested maps with the others. */
function merging(mode: MergeMode): TemplateFunction {
  return constantCost(
    takesMore(['dict'], 'dict', (first, sources, { edits }) => {
      const target = first === NIL_DICT && sources.some((source) => source !== NIL_DICT) ? new LocalDict() : first;
      for (const source of sources) edits.merge(target, source, mode);
      return target;
    }),
  );
}
