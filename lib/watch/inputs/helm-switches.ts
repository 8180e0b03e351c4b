import { z } from 'zod';
import { digest, type Fields, fieldsOf, isPlainObject, mapsOf, storedObject } from '../../common/values.js';
import { type FileTree, type Parser, parseDocuments, YAML_STEPS } from './file-tree.js';
import type { Dependency } from './helm-chart.js';

// A dependency's `condition` or `tags` name values that switch it off, and Helm then renders none of it.
// A dependency counts as off only if every layer of values is known.

/** What an Application's own values and parameters set, without the values themselves. */
export const inlineSchema = storedObject({
  /** The top-level keys. */
  keys: z.array(z.string()),
  /** Some of the dotted paths that are false. */
  off: z.array(z.string()),
});

export type Inline = z.infer<typeof inlineSchema>;

const MOST_OFF = 100;

export function inlineOf(helm: Fields): Inline | undefined {
  const written = !helm.valuesObject && typeof helm.values === 'string' ? helm.values : '';
  const documents = written === '' ? [helm.valuesObject] : parseDocuments(written);
  const layers = 'invalid' in documents ? [] : documents.map(fieldsOf);
  const parameters = [...mapsOf(helm.parameters), ...mapsOf(helm.fileParameters)];
  const names = parameters.map(({ name }) => String(name));
  const keys = [...layers.flatMap(Object.keys), ...names.map((name) => name.replace(/[.[].*/s, ''))];
  if (keys.length === 0) return undefined;

  const setters = (path: string): number =>
    names.filter((name) => path.startsWith(name) || name.startsWith(path)).length;
  const inValues = layers.length === 1 && !MERGES.test(written) ? falsePaths(layers[0]) : [];
  const inParameters = names.filter((_, at) => parameters[at]?.value === 'false' && !parameters[at]?.forceString);
  const off = [
    ...inValues.slice(0, MOST_OFF).filter((path) => setters(path) === 0),
    ...inParameters.slice(0, MOST_OFF).filter((path) => setters(path) === 1),
  ];
  return { keys: [...new Set(keys)], off };
}

/** Go's parser lets a merged key win over one that stands before it, and this one does not. */
const MERGES = /<</;

function falsePaths(values: unknown): string[] {
  return Object.entries(fieldsOf(values)).flatMap(([key, value]) => {
    if (!/^[\w-]{1,63}$/.test(key)) return [];
    return value === false
      ? key
      : falsePaths(value)
          .slice(0, MOST_OFF)
          .map((path) => `${key}.${path}`);
  });
}

/** Null where a layer of values leaves the path alone. */
type Setting = 'off' | 'other' | null;

function settingIn(values: unknown, path: string): Setting {
  let value: unknown = values ?? {};
  for (const key of path.split('.')) {
    if (!isPlainObject(value)) return 'other';
    if (!Object.hasOwn(value, key)) return null;
    value = value[key];
  }
  return value === false ? 'off' : 'other';
}

function settingsParser(paths: string[]): Parser<Setting[]> {
  return {
    name: `switches/1 ${digest(paths)}`,
    steps: YAML_STEPS,
    parse(text) {
      const documents = parseDocuments(text);
      if ('invalid' in documents || documents.length > 1) return paths.map(() => 'other');
      const settings = paths.map((path) => settingIn(documents[0], path));
      return MERGES.test(text) ? settings.map((one) => one && 'other') : settings;
    },
  };
}

/** The first condition decides if it is set. Without a condition, the tags do. */
export function switchesOf({ condition, tags = [] }: Dependency): string[] {
  return condition ? condition.trim().split(',', 1) : tags.map((tag) => `tags.${tag}`);
}

/** The names of the dependencies that are off. `layers` are the value files, the chart's own first. */
export async function switchedOff(
  dependencies: Dependency[],
  layers: { tree: FileTree; path: string }[],
  inline: Inline = { keys: [], off: [] },
): Promise<string[]> {
  const paths = [...new Set(dependencies.flatMap(switchesOf))];
  const parser = settingsParser(paths);
  const settings = new Map<string, Setting>();
  for (const { tree, path } of layers) {
    tree.budget.spend(paths.join().length);
    const found = await tree.parsed(path, parser);
    for (const [at, one] of paths.entries()) settings.set(one, found[at] ?? settings.get(one) ?? null);
  }
  const [keys, off] = [new Set(inline.keys), new Set(inline.off)];
  const isOff = (path: string): boolean =>
    off.has(path) || (!keys.has(path.split('.', 1)[0] ?? '') && settings.get(path) === 'off');
  // One chart can be named twice, under aliases.
  const on = new Set(
    dependencies.filter((one) => switchesOf(one).length === 0 || !switchesOf(one).every(isOff)).map(({ name }) => name),
  );
  return [...new Set(dependencies.flatMap(({ name }) => (name === undefined || on.has(name) ? [] : name)))];
}
