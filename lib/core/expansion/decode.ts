import { memoize } from '../util/memoize.js';
import { invalid, quoted, unsupported } from './not-expandable.js';
import type { Shape, Struct } from './shapes.js';
import { type Dict, isEmpty, isNil, type Value } from './value.js';

interface Field {
  name: string;
  shape: Shape;
  mark: string;
}

interface Layout {
  byLowerName: Map<string, Field>;
  required: Field[];
}

const layouts = new Map<Struct, Layout>();

/** What is left of a value once Go has read it into a struct and written it again. `place` names it in a cause. */
export function decodeStruct(value: Value, struct: Struct, place: string): Dict {
  const { byLowerName, required } = memoize(layouts, struct, () => layoutOf(struct));
  const decoded: Dict = new Map();
  for (const [key, written] of dictOf(value, place)) {
    const field = byLowerName.get(key.toLowerCase());
    if (!field || isNil(written)) continue;
    // The API server drops such a field, while Go's decoder takes it.
    if (field.name !== key) unsupported(`${quoted(key)} for "${field.name}" in ${place}`);
    const item = decode(written, field.shape, `${place}.${key}`);
    if (field.mark === '*' || !isEmpty(item)) decoded.set(key, item);
  }
  for (const { name, shape } of required) if (!decoded.has(name)) decoded.set(name, decode(null, shape, place));
  return decoded;
}

function layoutOf(struct: Struct): Layout {
  const fields = Object.entries(struct).map(([marked, shape]) => {
    const name = marked.replace(/[!*]$/, '');
    return { name, shape, mark: marked.slice(name.length) };
  });
  return {
    byLowerName: new Map(fields.map((field) => [field.name.toLowerCase(), field])),
    required: fields.filter(({ mark }) => mark === '!'),
  };
}

function decode(value: Value, shape: Shape, place: string): Value {
  if (Array.isArray(shape)) {
    if (!Array.isArray(value)) invalid(`${place} is not a list`);
    return value.map((item, index) => decode(item, shape[0], `${place}[${index}]`));
  }
  switch (shape) {
    case 'json':
      return value;
    case 'text':
      return isNil(value) || typeof value === 'string' ? (value ?? '') : invalid(`${place} is not text`);
    case 'flag':
      return typeof value === 'boolean' ? value : invalid(`${place} is not true or false`);
    case 'integer':
      return Number.isSafeInteger(value) ? value : invalid(`${place} is not a whole number`);
    case 'texts by key':
    case 'flags by key': {
      const itemShape = shape === 'texts by key' ? 'text' : 'flag';
      const entries = [...dictOf(value, place)].filter(([, item]) => !isNil(item));
      return new Map(entries.map(([key, item]) => [key, decode(item, itemShape, `${place}[${quoted(key)}]`)]));
    }
    default:
      return decodeStruct(value, shape, place);
  }
}

/** Go reads null as an empty map. */
export function dictOf(value: Value, place: string): Dict {
  if (isNil(value)) return new Map();
  return value instanceof Map ? value : invalid(`${place} is not a map`);
}
