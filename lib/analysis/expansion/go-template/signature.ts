import type { RE2JS } from 're2js';
import type { Budget } from '../budget.js';
import { invalid, unsupported } from '../errors.js';
import type { MapEdits } from '../map-edits.js';
import { type Dict, described, integerOf, type MissingKey, NIL_DICT, TextDict, type Value, Version } from '../value.js';

/** What all the templates of one set share. */
export interface Runtime {
  budget: Budget;
  edits: MapEdits;
  missingKey: MissingKey;
  /** A set uses the same patterns for each of its Applications, and pays for compiling them once. */
  patterns: Map<string, RE2JS | 'not valid'>;
}

interface Types {
  text: string;
  int: number;
  bool: boolean;
  dict: Dict;
  list: Value[];
  version: Version;
  'version pointer': Version;
  any: Value;
}

type Type = keyof Types;
type Arguments<Declared extends Type[]> = { [Index in keyof Declared]: Types[Declared[Index]] };

export interface TemplateFunction {
  run(name: string, values: Value[], runtime: Runtime): Value;
  /**
   * How slow it is, as a multiple of a walk through its arguments; 1 if absent. With 0 it does not go into lists and
   * maps, or pays for what it visits.
   */
  weight?: number;
}

export function takes<const Declared extends Type[]>(
  types: Declared,
  body: (...values: [...Arguments<Declared>, runtime: Runtime]) => Value,
): TemplateFunction {
  return {
    run(name, values, runtime) {
      if (values.length !== types.length)
        invalid(`"${name}" is given too ${values.length < types.length ? 'few' : 'many'} arguments`);
      return body(...(types.map((type, at) => checked(name, values[at], type)) as Arguments<Declared>), runtime);
    },
  };
}

/** For a function with any number of further arguments, which its body gets as one list. */
export function takesMore<const Declared extends Type[], More extends Type>(
  types: Declared,
  more: More,
  body: (...values: [...Arguments<Declared>, more: Types[More][], runtime: Runtime]) => Value,
): TemplateFunction {
  return {
    run(name, values, runtime) {
      if (values.length < types.length) invalid(`"${name}" takes at least ${types.length} arguments`);
      const first = types.map((type, at) => checked(name, values[at], type)) as Arguments<Declared>;
      const others = values.slice(types.length).map((value) => checked(name, value, more) as Types[More]);
      return body(...first, others, runtime);
    },
  };
}

export function weighing(weight: number, declared: TemplateFunction): TemplateFunction {
  return { ...declared, weight };
}

export function constantCost(declared: TemplateFunction): TemplateFunction {
  return weighing(0, declared);
}

/** Go converts nothing: a number from a file is neither text nor an int. */
function checked(name: string, value: Value, type: Type): Types[Type] {
  if (type === 'any') return value ?? null;
  if (type === 'text' && typeof value === 'string') return value;
  if (type === 'int' && typeof value === 'bigint') return Number(value);
  if (type === 'bool' && typeof value === 'boolean') return value;
  if (type === 'list' && Array.isArray(value)) return value;
  if (type === 'dict' && value === undefined) return NIL_DICT;
  if (type === 'dict' && value instanceof Map && !(value instanceof TextDict)) return value;
  if (value instanceof Version && (type === 'version' || (type === 'version pointer' && value.isPointer))) return value;
  if (type === 'version pointer' && value === undefined) unsupported(`"${name}" of a missing version`);
  return invalid(`"${name}" needs a value of type ${type}, and is given ${described(value)}`);
}

/** Sprig's loose conversion for arithmetic. */
export function castToInteger(value: Value): bigint {
  if (typeof value === 'bigint') return value;
  if (typeof value === 'boolean') return BigInt(value);
  if (typeof value === 'number' && Math.abs(value) <= Number.MAX_SAFE_INTEGER) return BigInt(Math.trunc(value));
  if (typeof value === 'string' && /^[-+]?(?:0|[1-9]\d{0,17})$/.test(value)) return BigInt(value);
  if (typeof value === 'number' || (typeof value === 'string' && /^[-+.\d]/.test(value))) {
    unsupported('a number in this form as a whole number');
  }
  return integerOf(value) ?? 0n;
}
