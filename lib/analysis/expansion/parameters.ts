import { LABEL_KEY, selects } from '../../common/selector.js';
import type { Budget } from './budget.js';
import { invalid, unsupported } from './errors.js';
import { printed } from './go-template/print.js';
import { named } from './places.js';
import { type Dict, dictAt, dictsAt, Segments, textAt, textsAt, type Value } from './value.js';

/** `{a: {b: [1]}}` gives `a.b.0` with the text "1". With `wanted`, only those keys are given. */
export function flattened(parameters: Dict, budget: Budget, wanted?: Set<string>): Map<string, string> {
  budget.spendOn(parameters, 3);
  const flat = new Map<string, string>();
  const add = (key: string, value: Value): void => {
    budget.spendOnText(key);
    if (value instanceof Map || (Array.isArray(value) && !(value instanceof Segments))) {
      for (const [name, item] of value.entries()) add(`${key}.${name}`, item);
      return;
    }
    if (wanted && !wanted.has(key)) return;
    const text = printed(value);
    // Go's maps have no order, so the controller could keep either value.
    if ((flat.get(key) ?? text) !== text) unsupported(`two values for the parameter ${named(key)}`);
    flat.set(key, text);
  };
  for (const [key, value] of parameters) add(key, value);
  return flat;
}

/** A generator's `selector`. Unlike a selector of labels, it may ask for any value, such as a URL. */
export function parameterSelector(selector: Dict, budget: Budget): (parameters: Dict) => boolean {
  const matchExpressions = [
    ...[...dictAt(selector, 'matchLabels')].map(([key, value]) => requirement(key, 'In', [printed(value)])),
    ...dictsAt(selector, 'matchExpressions').map((item) =>
      requirement(textAt(item, 'key'), textAt(item, 'operator'), textsAt(item, 'values')),
    ),
  ];
  budget.spend(10 * matchExpressions.length);
  const keys = new Set(matchExpressions.map(({ key }) => key));
  return (parameters) => {
    budget.spendOn(selector);
    return selects({ matchExpressions }, Object.fromEntries(flattened(parameters, budget, keys)));
  };
}

function requirement(key: string, written: string, values: string[]) {
  const operator = (['In', 'NotIn', 'Exists', 'DoesNotExist'] as const).find((known) => known === written);
  if (!operator) invalid("a selector's operator is none of In, NotIn, Exists and DoesNotExist");
  if (!LABEL_KEY.test(key)) invalid(`a selector's key ${named(key)} is not a valid label key`);
  const needsValues = operator === 'In' || operator === 'NotIn';
  if (needsValues !== values.length > 0)
    invalid(`a selector's ${operator} ${needsValues ? 'needs' : 'takes no'} values`);
  return { key, operator, values };
}
