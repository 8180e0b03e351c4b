import type { Budget } from './budget.js';
import type { Generating } from './git-parameters.js';
import { printed, toJson } from './go-template/print.js';
import { mergeInto } from './merge-values.js';
import { invalid, quoted, unsupported } from './not-expandable.js';
import type { Dict } from './value.js';

/** One result of a matrix. With goTemplate the first generator wins; without, the two must agree. */
export function matrixPair(first: Dict, second: Dict, { renderer, budget }: Generating): Dict {
  budget.spendOn(first);
  if (renderer.isGoTemplate) {
    const pair = new Map(second);
    mergeInto(pair, first, true);
    return pair;
  }
  const pair: Dict = new Map();
  for (const [key, value] of [...first, ...second]) {
    const text = printed(value);
    if ((pair.get(key) ?? text) !== text) invalid(`a matrix's generators give different values for ${quoted(key)}`);
    pair.set(key, text);
  }
  return pair;
}

/** The first generator's results, each overridden by those of the later ones that have the same keys. */
export function mergedByKeys([first = [], ...later]: Dict[][], keys: string[], generating: Generating): Dict[] {
  const { renderer, budget } = generating;
  if (keys.length === 0) invalid('a merge generator has no mergeKeys');
  const bases = byKeys(first, keys, budget);
  for (const results of later) {
    const shared = sharedDicts(first, budget);
    // The controller changes the one map for all who share it, and in no fixed order.
    const refuseShared = (dict: Dict): void => {
      if (shared.has(dict)) unsupported('a merge into a nested map that several results of a matrix share');
    };
    for (const [key, override] of byKeys(results, keys, budget)) {
      const base = bases.get(key);
      if (base && renderer.isGoTemplate) mergeInto(base, override, true, refuseShared);
      else if (base) for (const [name, value] of override) base.set(name, value);
    }
  }
  return first;
}

/** A key is not a path: with goTemplate, `values.env` finds nothing. */
function byKeys(results: Dict[], keys: string[], budget: Budget): Map<string, Dict> {
  const found = new Map<string, Dict>();
  for (const parameters of results) {
    const values = new Map(keys.map((key) => [key, parameters.get(key)]));
    budget.spend(keys.length);
    budget.spendOn(values);
    const key = toJson(values);
    if (found.has(key)) invalid(`a generator in a merge gives the keys ${key} twice`);
    found.set(key, parameters);
  }
  return found;
}

function sharedDicts(results: Dict[], budget: Budget): Set<Dict> {
  const [seen, shared] = [new Set<Dict>(), new Set<Dict>()];
  const visit = (dict: Dict): void => {
    budget.spend(4 + dict.size);
    (seen.has(dict) ? shared : seen).add(dict);
    for (const value of dict.values()) if (value instanceof Map) visit(value);
  };
  results.forEach(visit);
  return shared;
}
