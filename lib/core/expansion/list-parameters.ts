import { dictOf } from './decode.js';
import type { Generating } from './git-parameters.js';
import { parseGoYaml } from './go-yaml.js';
import { invalid, quoted, within } from './not-expandable.js';
import { copyOf, type Dict, listAt, textAt, type Value } from './value.js';

export function listParameters(list: Dict, { renderer, budget }: Generating): Dict[] {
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
