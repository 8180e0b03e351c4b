import { STEPS_PER_ERROR } from '../budget.js';
import { invalid, unsupported } from '../errors.js';
import { fromParsed, parseGoYaml } from '../go-yaml.js';
import { dictOf } from '../shapes.js';
import {
  compareTexts,
  copyOf,
  described,
  Int64,
  integerOf,
  isEmpty,
  isNil,
  kindOf,
  LocalDict,
  NIL_DICT,
  NIL_LIST,
  type Value,
  Version,
} from '../value.js';
import { toJson } from './print.js';
import { castToInteger, constantCost, type TemplateFunction, takes, takesMore, weighing } from './signature.js';
import { toYaml } from './to-yaml.js';

export const LOGIC_FUNCTIONS: Record<string, TemplateFunction> = {
  not: constantCost(takes(['any'], isEmpty)),
  eq: takesMore(['any', 'any'], 'any', (a, b, others) => [b, ...others].some((other) => equal(a, other))),
  ne: takes(['any', 'any'], (a, b) => !equal(a, b)),
  lt: takes(['any', 'any'], (a, b) => order(a, b) < 0),
  le: takes(['any', 'any'], (a, b) => order(a, b) <= 0),
  gt: takes(['any', 'any'], (a, b) => order(a, b) > 0),
  ge: takes(['any', 'any'], (a, b) => order(a, b) >= 0),

  default: constantCost(takesMore(['any'], 'any', (fallback, [given]) => (isEmpty(given) ? fallback : given))),
  empty: constantCost(takes(['any'], isEmpty)),
  coalesce: constantCost(takesMore([], 'any', (values) => values.find((value) => !isEmpty(value)))),
  all: constantCost(takesMore([], 'any', (values) => !values.some(isEmpty))),
  any: constantCost(takesMore([], 'any', (values) => !values.every(isEmpty))),
  ternary: constantCost(takes(['any', 'any', 'bool'], (ifTrue, ifFalse, condition) => (condition ? ifTrue : ifFalse))),
  kindOf: constantCost(takes(['any'], kindOf)),
  kindIs: constantCost(takes(['text', 'any'], (kind, value) => kindOf(value) === kind)),
  fail: takes(['text'], () => invalid('the template calls "fail"')),
};

export const NUMBER_FUNCTIONS: Record<string, TemplateFunction> = {
  int: takes(['any'], castToInteger),
  int64: takes(['any'], (value) => new Int64(castToInteger(value))),
  atoi: takes(['text'], (text) =>
    /^[-+]?\d+$/.test(text) ? castToInteger(text.replace(/^([-+]?)0+(?=\d)/, '$1')) : 0n,
  ),
  add1: takes(['any'], (value) => new Int64(castToInteger(value) + 1n)),
  add: takesMore([], 'any', (values) => folded([0n, ...values], (a, b) => a + b)),
  sub: takes(['any', 'any'], (first, second) => folded([first, second], (a, b) => a - b)),
  mul: takesMore(['any'], 'any', (first, others) => folded([first, ...others], (a, b) => BigInt.asIntN(64, a * b))),
  div: takes(['any', 'any'], (first, second) => folded([first, second], (a, b) => a / divisor(b))),
  mod: takes(['any', 'any'], (first, second) => folded([first, second], (a, b) => a % divisor(b))),
  max: takesMore(['any'], 'any', (first, others) => folded([first, ...others], (a, b) => (order(a, b) > 0 ? a : b))),
  min: takesMore(['any'], 'any', (first, others) => folded([first, ...others], (a, b) => (order(a, b) < 0 ? a : b))),
};

export const ENCODING_FUNCTIONS: Record<string, TemplateFunction> = {
  toJson: weighing(
    2,
    takes(['any'], (value) => toJson(value)),
  ),
  toRawJson: weighing(
    2,
    takes(['any'], (value) => toJson(value, { raw: true })),
  ),
  toPrettyJson: weighing(
    2,
    takes(['any'], (value) => toJson(value, { indent: '  ' })),
  ),
  toYaml: weighing(6, takes(['any'], toYaml)),
  fromJson: takes(['text'], (text, { budget }) => {
    try {
      return copyOf(fromParsed(JSON.parse(text), budget), LocalDict);
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      budget.spend(STEPS_PER_ERROR);
      return null;
    }
  }),
  fromYaml: takes(['text'], (text, { budget }) => {
    const parsed = parseGoYaml(text, budget);
    return copyOf(dictOf(parsed, 'what "fromYaml" reads'), LocalDict);
  }),
  fromYamlArray: takes(['text'], (text, { budget }) => {
    const parsed = parseGoYaml(text, budget) ?? [];
    return Array.isArray(parsed) ? copyOf(parsed, LocalDict) : invalid('what "fromYamlArray" reads is not a list');
  }),
};

function equal(a: Value, b: Value): boolean {
  if (isNil(a) || isNil(b)) return [a, b].every((value) => isNil(value) || value === NIL_LIST || value === NIL_DICT);
  if (a instanceof Version && b instanceof Version) unsupported('"eq" or "ne" of two versions');
  return typeof a === 'boolean' && typeof b === 'boolean' ? a === b : order(a, b) === 0;
}

function order(a: Value, b: Value): number {
  if (typeof a === 'string' && typeof b === 'string') return compareTexts(a, b);
  if (typeof a === 'number' && typeof b === 'number') return a - b;
  const [first, second] = [integerOf(a), integerOf(b)];
  if (first !== undefined && second !== undefined) return Number(first - second);
  return invalid(`${described(a)} and ${described(b)} cannot be compared`);
}

function folded(values: Value[], step: (a: bigint, b: bigint) => bigint): Int64 {
  return new Int64(values.map(castToInteger).reduce(step));
}

function divisor(value: bigint): bigint {
  return value === 0n ? invalid('a number is divided by zero') : value;
}
