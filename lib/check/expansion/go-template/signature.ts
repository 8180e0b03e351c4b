import { type Budget, invalid, unsupported } from '../errors.js';
import { type Dict, integerOf, isNil, kindOf, TextDict, type Value } from '../value.js';

interface Types {
  text: string;
  int: number;
  bool: boolean;
  dict: Dict;
  list: Value[];
  any: Value;
}

type Type = keyof Types;
type Arguments<Declared extends Type[]> = { [Index in keyof Declared]: Types[Declared[Index]] };

export interface TemplateFunction {
  run(name: string, values: Value[], budget: Budget): Value;
  /** It neither goes through its arguments nor builds anything, so their size costs nothing. */
  hasConstantCost?: true;
}

export function takes<const Declared extends Type[]>(
  types: Declared,
  body: (...values: [...Arguments<Declared>, budget: Budget]) => Value,
): TemplateFunction {
  return {
    run(name, values, budget) {
      if (values.length !== types.length) invalid(`"${name}" takes ${types.length} arguments, not ${values.length}`);
      return body(...(types.map((type, at) => checked(name, values[at], type)) as Arguments<Declared>), budget);
    },
  };
}

/** For a function with any number of further arguments, which its body gets as one list. */
export function takesMore<const Declared extends Type[], More extends Type>(
  types: Declared,
  more: More,
  body: (...values: [...Arguments<Declared>, more: Types[More][], budget: Budget]) => Value,
): TemplateFunction {
  return {
    run(name, values, budget) {
      if (values.length < types.length) invalid(`"${name}" takes at least ${types.length} arguments`);
      const first = types.map((type, at) => checked(name, values[at], type)) as Arguments<Declared>;
      const others = values.slice(types.length).map((value) => checked(name, value, more) as Types[More]);
      return body(...first, others, budget);
    },
  };
}

export function constantCost(declared: TemplateFunction): TemplateFunction {
  return { ...declared, hasConstantCost: true };
}

/** Go converts nothing: a number from a file is neither text nor an int. */
function checked(name: string, value: Value, type: Type): Types[Type] {
  if (type === 'any') return value ?? null;
  if (type === 'text' && typeof value === 'string') return value;
  if (type === 'int' && typeof value === 'bigint') return Number(value);
  if (type === 'bool' && typeof value === 'boolean') return value;
  if (type === 'list' && Array.isArray(value)) return value;
  if (type === 'dict' && value === undefined) return new Map();
  if (type === 'dict' && value instanceof Map && !(value instanceof TextDict)) return value;
  const kind = value instanceof TextDict ? 'map[string]string' : kindOf(value);
  return invalid(`"${name}" needs a value of type ${type}, and is given ${isNil(value) ? 'nothing' : `a ${kind}`}`);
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
