import { checkLimit } from './budget.js';
import { matrixPair, mergedByKeys } from './combine.js';
import { type Generating, gitParameters } from './git-parameters.js';
import { listParameters } from './list-parameters.js';
import { invalid, NotExpandable } from './not-expandable.js';
import { parameterSelector } from './parameters.js';
import type { Renderer } from './renderer.js';
import { OUTSIDE_GENERATORS } from './shapes.js';
import { type Dict, dictAt, dictsAt, textsAt } from './value.js';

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
