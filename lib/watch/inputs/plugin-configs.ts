import { allTexts, type Fields, isPlainObject, mapsOf } from '../../common/values.js';
import { DOCUMENTS, parseDocuments, YAML_STEPS } from './file-tree.js';
import type { Referrer } from './gaps.js';
import { isInline, isRemote, kustomizationNamesIn, kustomizationOf, type Origin } from './kustomization.js';
import { childOf, joinPath } from './repo-path.js';

// An entry of `generators`, `transformers` or `validators` is a plugin's configuration: inline, in a file, or as the
// output of a whole kustomization. That output is known only if the kustomization does nothing but list resources.

export interface PluginConfigs {
  /** As they are written, before any edit. */
  configs: { object: Fields; by: Referrer }[];
  /** What may add or edit configurations, with its texts, any of which may end up as a file's name. */
  unknowns: { by: Referrer; cause: string; texts: string[] }[];
}

/** A longer text is not taken for a file's name. */
export const LONGEST_GUESS = 1024;

const LISTING_FIELDS = ['apiversion', 'kind', 'metadata', 'resources', 'bases'];

/** Faults such as a missing file are passed over here. They are noted when the same entries are read as inputs. */
export async function pluginConfigs(start: Origin, startEntries: string[]): Promise<PluginConfigs> {
  const { reader } = start;
  const found: PluginConfigs = { configs: [], unknowns: [] };
  const visited = new Set<string>();

  function take(documents: unknown[], by: Referrer): void {
    for (const object of objectsIn(documents)) found.configs.push({ object, by });
  }

  async function readEntry(origin: Origin, entry: string): Promise<void> {
    reader.tree.budget.spend(YAML_STEPS * entry.length);
    if (isInline(entry)) return take([parseDocuments(entry)].filter(Array.isArray).flat(), origin.by);
    if (await isRemote(origin, entry)) {
      found.unknowns.push({ by: origin.by, cause: 'a remote resource', texts: [] });
      return;
    }
    const { kind, path } = await reader.tree.resolve(joinPath(origin.dir, entry));
    if (visited.has(path)) return;
    visited.add(path);
    if (kind === 'file') take(await reader.yaml(path), { kind: 'path', path });
    if (kind === 'directory') await readKustomization(path);
  }

  async function readKustomization(dir: string): Promise<void> {
    const [name] = await kustomizationNamesIn(reader.tree, dir);
    if (name === undefined) return;
    const file = await reader.tree.resolve(childOf(dir, name));
    const [fields = {}] = file.kind === 'file' ? await reader.documents(file.path) : [];
    const origin: Origin = { reader, dir, by: { kind: 'path', path: childOf(dir, name) } };
    const { resources = [], bases = [], components = [] } = kustomizationOf(fields);
    const others = Object.entries(fields).filter(([key]) => !LISTING_FIELDS.includes(key.toLowerCase()));
    if (others.length > 0) {
      const cause = others.map(([key]) => key).join(', ');
      found.unknowns.push({ by: origin.by, cause, texts: await textsReachedFrom(origin, Object.fromEntries(others)) });
    }
    for (const entry of [...resources, ...bases, ...components]) await readEntry(origin, entry);
  }

  for (const entry of startEntries) await readEntry(start, entry);
  return found;
}

/** The texts in some fields, in the YAML that is inline in them, and in the files that they name. */
async function textsReachedFrom({ reader, dir }: Origin, fields: Fields): Promise<string[]> {
  // A text may be a secret, and the paths that the reader's own tree is asked for are stored.
  const tree = reader.tree.fresh();
  const texts = new Set(allTexts(fields));
  // A Set's iterator also visits what is added on the way.
  for (const text of texts) {
    tree.budget.spend(YAML_STEPS * text.length);
    const { kind, path } = await tree.resolve(joinPath(dir, text.slice(0, LONGEST_GUESS)));
    const parsed = kind === 'file' ? await tree.parsed(path, DOCUMENTS) : isInline(text) && parseDocuments(text);
    if (Array.isArray(parsed)) for (const inner of allTexts(parsed)) texts.add(inner);
  }
  return [...texts];
}

/** The objects among some documents, with each `List` replaced by its items. */
function objectsIn(documents: unknown[]): Fields[] {
  const isList = ({ kind, items }: Fields): boolean => Array.isArray(items) && String(kind).endsWith('List');
  const objects = new Set(documents.filter(isPlainObject));
  for (const object of objects) if (isList(object)) for (const item of mapsOf(object.items)) objects.add(item);
  return [...objects].filter((object) => !isList(object));
}
