import type { Budget } from './budget.js';
import { decodeStruct, dictOf } from './decode.js';
import { trimSpace } from './go-template/strings.js';
import { fromParsed, parseGoYaml } from './go-yaml.js';
import { invalid, quoted, unsupported } from './not-expandable.js';
import { APPLICATION } from './shapes.js';
import { type Dict, dictAt, textAt, type Value } from './value.js';

/** Applies a rendered `templatePatch`, which is a strategic merge patch. It cannot change the project. */
export function patched(application: Dict, text: string, budget: Budget): Dict {
  const patch = dictOf(parse(text, budget), 'the patch');
  if (patch.has('operation')) unsupported('the field "operation"');
  // The controller checks the patch's types before it merges.
  decodeStruct(patch, APPLICATION, 'patch');
  const result = decodeStruct(merged(application, patch, ''), APPLICATION, 'patch');
  dictAt(result, 'spec').set('project', textAt(dictAt(application, 'spec'), 'project'));
  return result;
}

function parse(text: string, budget: Budget): Value {
  if (!trimSpace(text).startsWith('{')) return parseGoYaml(text, budget);
  try {
    return fromParsed(JSON.parse(text), budget);
  } catch (error) {
    if (error instanceof SyntaxError) invalid('what starts with "{" must be JSON');
    throw error;
  }
}

function merged(present: Dict, patch: Dict, place: string): Dict {
  const result = new Map(present);
  for (const [key, value] of patch) {
    refuseDirective(key);
    const old = present.get(key);
    const [areMaps, areLists] = [
      old instanceof Map && value instanceof Map,
      Array.isArray(old) && Array.isArray(value),
    ];
    // The controller asks the Go type how to merge each map and list, and `valuesObject` has no such fields.
    if ((areMaps || areLists) && place.endsWith('.valuesObject')) {
      invalid(`the template and the patch both have ${quoted(key)} in valuesObject, which the controller cannot merge`);
    }
    if (value === null) result.delete(key);
    else if (areMaps) result.set(key, merged(old as Dict, value as Dict, `${place}.${key}`));
    else if (areLists && place === '.metadata') result.set(key, union(old as Value[], value as Value[]));
    else result.set(key, taken(value, areLists));
  }
  return result;
}

/** Nulls survive only in a list that replaces another. */
function taken(value: Value, keepsNulls: boolean): Value {
  if (Array.isArray(value)) return value.map((item) => taken(item, keepsNulls));
  if (!(value instanceof Map)) return value;
  for (const key of value.keys()) refuseDirective(key);
  const kept = [...value].filter(([, item]) => keepsNulls || item !== null);
  return new Map(kept.map(([key, item]) => [key, taken(item, keepsNulls)]));
}

function refuseDirective(key: string): void {
  if (/^\$(?:patch$|retainKeys$|setElementOrder|deleteFromPrimitiveList)/.test(key)) {
    unsupported(`the directive ${quoted(key)}`);
  }
}

/** Finalizers are the one list that is merged. An old one goes first only before one that it already preceded. */
function union(present: Value[], patch: Value[]): Value[] {
  const added = new Set(patch);
  const places = new Map(present.map((item, index) => [item, index]));
  const result = new Set<Value>();
  let next = 0;
  for (const item of added) {
    for (; next < (places.get(item) ?? 0); next++) if (!added.has(present[next])) result.add(present[next]);
    result.add(item);
  }
  return [...new Set([...result, ...present])];
}
