import { type Budget, checkLimit, invalid, NotExpandable, quoted, unsupported, within } from './errors.js';
import { type Generating, gitParameters } from './git-generator.js';
import { printed, toJson } from './go-template/print.js';
import { parseGoYaml } from './go-yaml.js';
import { parameterSelector } from './parameters.js';
import type { Renderer } from './renderer.js';
import { dictOf, OUTSIDE_GENERATORS } from './shapes.js';
import { copyOf, type Dict, dictAt, dictsAt, listAt, mergeInto, textAt, textsAt, type Value } from './value.js';

/** An item of `generators` is meant to name one kind, but may name several or none. */
export function kindsOf(generator: Dict): string[] {
  return [...generator.keys()].filter((key) => key !== 'selector');
}

/** The sets of parameters that a top-level generator gives, one for each Application. */
export async function generate(generator: Dict, kind: string, generating: Generating): Promise<Dict[]> {
  refuseOutside(generator, kind);
  return selected(generator, kind, new Map(), generating);
}

function refuseOutside(generator: Dict, kind: string): void {
  const [, need] = Object.entries(OUTSIDE_GENERATORS).find(([name]) => name === kind) ?? [];
  if (need) throw new NotExpandable('outside', `the generator "${kind}" needs ${need}`);
  for (const child of dictsAt(dictAt(generator, kind), 'generators')) {
    for (const childKind of kindsOf(child)) refuseOutside(child, childKind);
  }
}

/** `given` is a result of a matrix's first generator. The selector is used as it is written. */
async function selected(generator: Dict, kind: string, given: Dict, generating: Generating): Promise<Dict[]> {
  generating.budget.spend(20);
  const selects = generator.has('selector') && parameterSelector(dictAt(generator, 'selector'), generating.budget);
  const filled = given.size > 0 ? interpolated(generator, given, generating.renderer) : generator;
  const results = await resultsOf(kind, dictAt(filled, kind), generating);
  checkLimit('generatedApplications', results.length);
  return selects ? results.filter(selects) : results;
}

async function resultsOf(kind: string, body: Dict, generating: Generating): Promise<Dict[]> {
  if (kind === 'list') return listParameters(body, generating);
  if (kind === 'git') return gitParameters(body, generating);
  const children = dictsAt(body, 'generators');
  if (kind === 'matrix') return matrix(children, generating);
  if (children.length < 2) invalid('a merge generator needs at least two generators');
  const results: Dict[][] = [];
  for (const child of children) results.push(await childResults(child, new Map(), generating));
  return mergedByKeys(results, textsAt(body, 'mergeKeys'), generating);
}

async function matrix([first, second, third]: Dict[], generating: Generating): Promise<Dict[]> {
  if (!first || !second || third) invalid('a matrix generator needs exactly two generators');
  const pairs: Dict[] = [];
  for (const given of await childResults(first, new Map(), generating)) {
    const results = await childResults(second, given, generating);
    checkLimit('generatedApplications', pairs.length + results.length);
    for (const result of results) pairs.push(matrixPair(given, result, generating));
  }
  return pairs;
}

function childResults(child: Dict, given: Dict, generating: Generating): Promise<Dict[]> {
  const [kind, another] = kindsOf(child);
  if (kind === undefined) invalid('a matrix or merge holds a generator that is unknown or nested too deeply');
  if (another !== undefined) invalid(`one item of a matrix or merge holds both "${kind}" and "${another}"`);
  return selected(child, kind, given, generating);
}

/** Everything in the generator is a template, apart from a Git generator's `values`. */
function interpolated(generator: Dict, given: Dict, renderer: Renderer): Dict {
  const filled: Dict = new Map();
  for (const kind of generator.keys()) {
    const body = dictAt(generator, kind);
    const rest = new Map([...body].filter(([key]) => key !== 'values' && key !== 'generators'));
    const children = dictsAt(body, 'generators').map((child) => interpolated(child, given, renderer));
    filled.set(kind, renderer.dict(rest, given).set('values', body.get('values')).set('generators', children));
  }
  return filled;
}

/** One result of a matrix. With goTemplate the first generator wins; without, the two must agree. */
function matrixPair(first: Dict, second: Dict, { renderer, budget }: Generating): Dict {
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
function mergedByKeys([first = [], ...later]: Dict[][], keys: string[], generating: Generating): Dict[] {
  const { renderer, budget } = generating;
  if (keys.length === 0) invalid('a merge generator has no mergeKeys');
  const bases = byKeys(first, keys, budget);
  for (const results of later) {
    const shared = sharedDicts(first, budget);
    // The controller edits a shared map in place and in no fixed order, so the result cannot be predicted.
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

function listParameters(list: Dict, { renderer, budget }: Generating): Dict[] {
  const elements = listAt(list, 'elements').map((element) => {
    budget.spendOn(element);
    return dictOf(copyOf(element), "a list generator's element");
  });
  // These are never flattened, whatever the style.
  const fromYaml = within(
    () => 'elementsYaml',
    () => {
      const parsed = list.has('elementsYaml') ? (parseGoYaml(textAt(list, 'elementsYaml'), budget) ?? []) : [];
      return Array.isArray(parsed) ? parsed.map((item) => dictOf(item, 'an element')) : invalid('there is no list');
    },
  );
  return [...(renderer.isGoTemplate ? elements : elements.map(plainParameters)), ...fromYaml];
}

function plainParameters(element: Dict): Dict {
  const entries = [...element].flatMap(([key, value]): [string, Value][] => {
    if (key !== 'values') return [[key, value]];
    if (!(value instanceof Map)) invalid('"values" in a list element is not a map');
    return [...value].map(([name, item]) => [`values.${name}`, item]);
  });
  const [key] = entries.find(([, value]) => typeof value !== 'string') ?? [];
  if (key !== undefined) invalid(`${quoted(key)} in a list element is not text, which only goTemplate allows`);
  return new Map(entries);
}
