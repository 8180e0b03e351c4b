import { type Fields, isPlainObject, mapsOf, textOf } from '../../common/values.js';
import { applyPatch, applyReplacement, type Config, Unforeseen, withMetadata } from './config-edits.js';
import { parseDocuments } from './file-tree.js';
import type { Referrer } from './gaps.js';
import {
  builtinOf,
  chartsOf,
  isBuiltin,
  isInline,
  isRemote,
  type Kustomization,
  kustomizationNamesIn,
  kustomizationOf,
  type Origin,
  type Patch,
  type Replacement,
  replacementOf,
} from './kustomization.js';
import { childOf, joinPath } from './repo-path.js';

// A generator, transformer or validator may be a whole kustomization, whose output is the plugins' configuration.
// This builds that output. What the build itself reads, or lacks, is noted where the kustomization is read.

/** A part of the build that was not followed, so that a configuration may name other files than it seems to. */
export interface Doubt {
  by: Referrer;
  cause: string;
  /** Where those files may be named. */
  holds?: unknown;
}

interface Build extends Origin {
  doubts: Doubt[];
  /** The directories that are being built. */
  trail: string[];
  /** Overlays that share bases can be reached in exponentially many ways. */
  budget: { left: number };
}

const MOST_KUSTOMIZATIONS = 200;

export async function buildConfigs(origin: Origin, entries: string[]): Promise<{ configs: Config[]; doubts: Doubt[] }> {
  const build: Build = { ...origin, doubts: [], trail: [origin.dir], budget: { left: MOST_KUSTOMIZATIONS } };
  return { configs: await gather(build, entries), doubts: build.doubts };
}

async function gather(build: Build, entries: string[]): Promise<Config[]> {
  const configs: Config[] = [];
  for (const entry of entries) {
    if (isInline(entry)) configs.push(...configsIn(inline(entry), build.by));
    else configs.push(...(await addEntry(build, entry, [])));
  }
  return configs;
}

/** A component works on the configurations that its user has `before` it. */
async function addEntry(build: Build, name: string, before: Config[]): Promise<Config[]> {
  const { reader, trail, budget } = build;
  if (await isRemote(build, name)) return doubt(build, 'a remote resource', before);
  const { kind, path } = await reader.tree.resolve(joinPath(build.dir, name));
  if (kind === 'file') return [...before, ...configsIn(await reader.documents(path), { kind: 'path', path })];
  const [file] = kind === 'directory' && !trail.includes(path) ? await kustomizationNamesIn(reader.tree, path) : [];
  if (file === undefined) return before;
  if (budget.left-- <= 0) return doubt(build, `more than ${MOST_KUSTOMIZATIONS} kustomizations`, before);
  const inner: Build = {
    ...build,
    dir: path,
    by: { kind: 'path', path: childOf(path, file) },
    trail: [...trail, path],
  };
  return buildKustomization(inner, kustomizationOf((await contentOf(inner, { path: file }))[0]), before);
}

/** In kustomize's order. */
async function buildKustomization(build: Build, fields: Kustomization, before: Config[]): Promise<Config[]> {
  const { resources = [], bases = [], components = [], transformers = [], labels = [] } = fields;
  let configs = [...before, ...(await gather(build, [...resources, ...bases]))];
  if (fields.generators || chartsOf(fields).length > 0) doubt(build, 'a generator', configs, fields);
  if (fields.configurations || fields.crds || fields.openapi || labels.some((label) => label.fields)) {
    doubt(build, 'field specs of its own', configs, fields);
  }
  for (const name of components) configs = await addEntry(build, name, configs);
  configs = await patched(build, configs, [...(fields.patchesStrategicMerge ?? []), ...(fields.patches ?? [])]);
  configs = configs.map((config) => withMetadata(config, fields));
  configs = await patched(build, configs, fields.patchesJson6902);
  configs = await replaced(build, configs, fields.replacements);
  for (const transformer of await gather(build, transformers)) configs = await transformed(build, configs, transformer);
  return configs;
}

async function transformed(build: Build, configs: Config[], { object }: Config): Promise<Config[]> {
  const plugin = builtinOf(object);
  switch (isBuiltin(object) && object.kind) {
    case 'PatchTransformer':
      return patched(build, configs, [plugin]);
    case 'PatchJson6902Transformer':
      return patched(build, configs, [{ ...plugin, patch: plugin.jsonOp }]);
    case 'PatchStrategicMergeTransformer':
      return patched(build, configs, [...(plugin.paths ?? []), { patch: plugin.patches }]);
    case 'ReplacementTransformer':
      return replaced(build, configs, plugin.replacements);
    default:
      return doubt(build, `the transformer ${textOf(object.kind) ?? '(no kind)'}`, configs, object);
  }
}

async function patched(build: Build, before: Config[], patches: Patch[] = []): Promise<Config[]> {
  let configs = before;
  for (const patch of patches) {
    for (const document of await contentOf(build, patch)) {
      for (const part of Array.isArray(document) ? [document] : objectsIn([document])) {
        configs = attempt(build, configs, part, () => applyPatch(configs, part, patch));
      }
    }
  }
  return configs;
}

async function replaced(build: Build, before: Config[], entries: Replacement[] = []): Promise<Config[]> {
  let configs = before;
  for (const entry of entries) {
    for (const replacement of entry.path ? (await contentOf(build, entry)).flat().map(replacementOf) : [entry]) {
      const holds = [replacement, configs.map(({ object }) => object)];
      configs = attempt(build, configs, holds, () => applyReplacement(configs, replacement));
    }
  }
  return configs;
}

function attempt(build: Build, configs: Config[], holds: unknown, edit: () => Config[]): Config[] {
  try {
    return edit();
  } catch (error) {
    if (!(error instanceof Unforeseen)) throw error;
    return doubt(build, error.message, configs, holds);
  }
}

/** Gives the configurations back as they are. */
function doubt({ doubts, by }: Build, cause: string, configs: Config[], holds?: unknown): Config[] {
  doubts.push({ by, cause, holds });
  return configs;
}

async function contentOf(build: Build, { path, patch }: { path?: string; patch?: string }): Promise<unknown[]> {
  if (path === undefined) return inline(patch ?? '');
  if (await isRemote(build, path)) return doubt(build, 'a remote patch', []);
  const found = await build.reader.tree.resolve(joinPath(build.dir, path));
  return found.kind === 'file' ? build.reader.yaml(found.path) : [];
}

function inline(text: string): unknown[] {
  const parsed = parseDocuments(text);
  return 'invalid' in parsed ? [] : parsed;
}

function configsIn(documents: unknown[], by: Referrer): Config[] {
  return objectsIn(documents).map((object) => ({ object, formerly: [], by }));
}

/** With the items of each list in its place. */
function objectsIn(documents: unknown[]): Fields[] {
  const isList = ({ kind, items }: Fields): boolean => Array.isArray(items) && String(kind).endsWith('List');
  // A Set's iterator also visits what is added on the way.
  const objects = new Set(documents.filter(isPlainObject));
  for (const object of objects) if (isList(object)) for (const item of mapsOf(object.items)) objects.add(item);
  return [...objects].filter((object) => !isList(object));
}
