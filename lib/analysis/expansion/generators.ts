import { type Budget, checkLimit } from './budget.js';
import { invalid, NotExpandable, placing, within } from './errors.js';
import { type Generating, gitParameters } from './git-generator.js';
import { printed, toJson } from './go-template/print.js';
import { parseGoYaml } from './go-yaml.js';
import { parameterSelector } from './parameters.js';
import { named } from './places.js';
import type { Renderer } from './renderer.js';
import { dictOf, OUTSIDE_GENERATORS } from './shapes.js';
import { copyOf, type Dict, dictAt, dictsAt, listAt, StructDict, textAt, textsAt, type Value } from './value.js';

/** An item of `generators` is meant to name one kind, but may name several or none. */
export function kindsOf(generator: Dict): string[] {
  return [...generator.keys()].filter((key) => key !== 'selector');
}

/** The sets of parameters that a top-level generator gives, one for each Application. `place` names it in a cause. */
export async function generate(generator: Dict, kind: string, place: string, generating: Generating): Promise<Dict[]> {
  refuseOutside(generator, kind);
  return selected(generator, kind, new Map(), place, generating);
}

/** A merge gives its results in a random order, and so does a matrix that ends in one. */
export function isOrdered(generator: Dict, kind: string): boolean {
  return kind !== 'merge' && !dictsAt(dictAt(generator, kind), 'generators')[1]?.has('merge');
}

function refuseOutside(generator: Dict, kind: string): void {
  const [, need] = Object.entries(OUTSIDE_GENERATORS).find(([name]) => name === kind) ?? [];
  if (need) throw new NotExpandable('outside', `the generator "${kind}" needs ${need}`);
  for (const child of dictsAt(dictAt(generator, kind), 'generators')) {
    for (const childKind of kindsOf(child)) refuseOutside(child, childKind);
  }
}

/** `given` is a result of a matrix's first generator. The selector is used as it is written. */
async function selected(
  generator: Dict,
  kind: string,
  given: Dict,
  place: string,
  generating: Generating,
): Promise<Dict[]> {
  const { budget, renderer } = generating;
  budget.spend(60);
  const here = (): string => `${place}.${kind}`;
  const selects =
    generator.has('selector') && within(here, () => parameterSelector(dictAt(generator, 'selector'), budget));
  const filled = given.size > 0 ? interpolated(generator, given, place, renderer) : generator;
  const results = await resultsOf(kind, dictAt(filled, kind), here(), generating);
  checkLimit('generatedApplications', results.length);
  return selects ? within(here, () => results.filter(selects)) : results;
}

async function resultsOf(kind: string, body: Dict, place: string, generating: Generating): Promise<Dict[]> {
  const here = (): string => place;
  if (kind === 'list') return within(here, () => listParameters(body, generating));
  if (kind === 'git') return gitParameters(body, generating).catch(placing(here));
  const children = dictsAt(body, 'generators').map(
    (child, at): Child =>
      (given) =>
        childResults(child, given, `${place}.generators[${at}]`, generating),
  );
  if (kind === 'matrix') return matrix(children, place, generating);
  if (children.length < 2) invalid(`${place} needs at least two generators`);
  const results: Dict[][] = [];
  for (const child of children) results.push(await child(new Map()));
  return within(here, () => mergedByKeys(results, textsAt(body, 'mergeKeys'), generating));
}

type Child = (given: Dict) => Promise<Dict[]>;

async function matrix([first, second, third]: Child[], place: string, generating: Generating): Promise<Dict[]> {
  if (!first || !second || third) invalid(`${place} needs exactly two generators`);
  const pairs: Dict[] = [];
  for (const given of await first(new Map())) {
    const results = await second(given);
    checkLimit('generatedApplications', pairs.length + results.length);
    for (const result of results)
      pairs.push(
        within(
          () => place,
          () => matrixPair(given, result, generating),
        ),
      );
  }
  return pairs;
}

function childResults(child: Dict, given: Dict, place: string, generating: Generating): Promise<Dict[]> {
  const [kind, another] = kindsOf(child);
  if (kind === undefined) invalid(`${place} is a generator that is unknown or nested too deeply`);
  if (another !== undefined) invalid(`${place} holds both "${kind}" and "${another}"`);
  return selected(child, kind, given, place, generating);
}

/** Everything in the generator is a template, apart from a Git generator's `values`. */
function interpolated(generator: Dict, given: Dict, place: string, renderer: Renderer): Dict {
  const filled: Dict = new Map();
  for (const kind of generator.keys()) {
    const body = dictAt(generator, kind);
    const rest = new StructDict([...body].filter(([key]) => key !== 'values' && key !== 'generators'));
    const children = dictsAt(body, 'generators').map((child, at) =>
      interpolated(child, given, `${place}.${kind}.generators[${at}]`, renderer),
    );
    const rendered = renderer.dict(rest, given, () => `${place}.${kind}`);
    filled.set(kind, rendered.set('values', body.get('values')).set('generators', children));
  }
  return filled;
}

/** One result of a matrix. With goTemplate the first generator wins; without, the two must agree. */
function matrixPair(first: Dict, second: Dict, { renderer, budget, edits }: Generating): Dict {
  if (renderer.isGoTemplate) {
    const pair = new Map(second);
    edits.merge(pair, first, 'overwrite');
    return pair;
  }
  budget.spendOn(first);
  budget.spendOn(second);
  const pair: Dict = new Map();
  for (const [key, value] of [...first, ...second]) {
    const text = printed(value);
    if ((pair.get(key) ?? text) !== text) invalid(`a matrix's generators give different values for ${named(key)}`);
    pair.set(key, text);
  }
  return pair;
}

/** The first generator's results, each overridden by those of the later ones that have the same keys. */
function mergedByKeys([first = [], ...later]: Dict[][], keys: string[], generating: Generating): Dict[] {
  const { renderer, budget, edits } = generating;
  if (keys.length === 0) invalid('a merge generator has no mergeKeys');
  const bases = byKeys(first, keys, budget);
  for (const results of later) {
    const jobs = [...byKeys(results, keys, budget)].map(([key, override]) => () => {
      const base = bases.get(key);
      if (base && renderer.isGoTemplate) edits.merge(base, override, 'overwrite');
      else if (base) for (const [name, value] of override) base.set(name, value);
    });
    edits.inAnyOrder(() => 'overrides', jobs);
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
    if (found.has(key)) invalid('two results of one generator have the same values for the mergeKeys');
    found.set(key, parameters);
  }
  return found;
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
  if (key !== undefined) invalid(`${named(key)} in a list element is not text, which only goTemplate allows`);
  return new Map(entries);
}
