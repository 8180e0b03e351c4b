import { allTexts, type Fields, textOf, textsOf } from './fields.js';
import { chartStep } from './helm-chart.js';
import { chartFilesStep, usesIn, usesInFiles } from './helm-files.js';
import {
  builtinOf,
  type Chart,
  chartsOf,
  isBuiltin,
  isInline,
  isRemote,
  type Kustomization,
  kustomizationNameIn,
  kustomizationOf,
  type Origin,
} from './kustomization.js';
import { buildConfigs } from './plugin-configs.js';
import type { Step } from './reading.js';
import { childOf, isWithin, joinPath } from './repo-path.js';

export function kustomizationStep(dir: string): Step {
  return {
    key: `kustomize\0${dir}`,
    subject: dir,
    async read(reader) {
      const name = kustomizationNameIn(reader.tree, dir);
      if (dir !== '') reader.watch(dir);
      if (name === undefined) return reader.gap({ kind: 'no-kustomization', dir });
      const path = await reader.file({ dir, name, by: { kind: 'path', path: dir } });
      const [document] = path === undefined ? [] : await reader.documents(path);
      const by = { kind: 'path', path: childOf(dir, name) } as const;
      await readKustomization({ reader, dir, by }, kustomizationOf(document));
    },
  };
}

async function readKustomization(origin: Origin, fields: Kustomization): Promise<void> {
  for (const name of [fields.resources, fields.bases, fields.components].flatMap(textsOf)) await include(origin, name);
  for (const entries of [fields.generators, fields.transformers, fields.validators]) {
    if (entries) await readPlugins(origin, entries);
  }
  await readFiles(origin, [
    ...[fields.crds, fields.configurations, fields.openapi].flatMap(textsOf),
    ...[fields.patches, fields.patchesStrategicMerge, fields.patchesJson6902, fields.replacements].flatMap(pathsOf),
    ...[...(fields.configMapGenerator ?? []), ...(fields.secretGenerator ?? [])].flatMap(generatorFiles),
  ]);
  for (const chart of chartsOf(fields)) await readHelmChart(origin, chart);
}

/** A file of objects, another kustomization, or a URL of either. */
export async function include(origin: Origin, name: string): Promise<void> {
  const { reader } = origin;
  if (await isRemote(origin, name)) return reader.remote(name);
  const found = await reader.locate({ ...origin, name });
  if (found?.kind === 'directory') reader.follow(kustomizationStep(found.path));
  if (found?.kind === 'file') reader.input(found.path);
}

/** Gives the real paths of those that are in the repository. */
export async function readFiles(origin: Origin, names: string[]): Promise<string[]> {
  const paths: string[] = [];
  for (const name of names) {
    if (await isRemote(origin, name)) origin.reader.remote(name);
    else paths.push(...textsOf(await origin.reader.file({ ...origin, name })));
  }
  return paths;
}

/** Wherever a configuration is written, the files that it names are relative to the kustomization that runs it. */
async function readPlugins(origin: Origin, entries: string[]): Promise<void> {
  for (const entry of entries) if (!isInline(entry)) await include(origin, entry);
  const { configs, doubts } = await buildConfigs(origin, entries);
  for (const { by, cause, holds } of doubts) {
    origin.reader.gap({ kind: 'plugin-config', by, cause });
    await guessFiles(origin, holds);
  }
  for (const { object, by } of configs) await readPlugin({ ...origin, by, optional: doubts.length > 0 }, object);
}

async function readPlugin(origin: Origin, config: Fields): Promise<void> {
  if (!isBuiltin(config)) {
    origin.reader.gap({ kind: 'kustomize-plugin', plugin: textOf(config.kind), by: origin.by });
    return guessFiles(origin, config);
  }
  const plugin = builtinOf(config);
  if (config.kind === 'HelmChartInflationGenerator') return readHelmChart(origin, plugin);
  await readFiles(origin, [
    ...[plugin.path, plugin.targetFilePath].flatMap(textsOf),
    ...[plugin.paths, plugin.replacements].flatMap(pathsOf),
    ...generatorFiles(plugin),
  ]);
}

/** Plugins such as KSOPS list their files, and a function names its script in an annotation. */
async function guessFiles({ reader, dir }: Origin, holder: unknown): Promise<void> {
  const texts = allTexts(holder);
  for (const name of new Set([...texts, ...texts.flatMap((text) => text.split(/[\s"']+/))].map(withoutKey))) {
    const { kind, path, links } = await reader.tree.resolve(joinPath(dir, name));
    // A bare word is too often a directory's name by chance.
    const isDirectory = kind === 'directory' && name.includes('/') && !isWithin(path, dir);
    if (kind === 'file' || isDirectory) for (const one of [...links, path]) reader.input(one, 'possible');
  }
}

async function readHelmChart(origin: Origin, chart: Chart): Promise<void> {
  const { reader } = origin;
  const values = await readFiles(origin, [chart.valuesFile, chart.additionalValuesFiles].flatMap(textsOf));
  const { name, version, repo, chartHome = 'charts' } = chart;
  if (name === undefined) return;
  const local = repo && version ? `${chartHome}/${name}-${version}/${name}` : `${chartHome}/${name}`;
  // With a repository, kustomize pulls the chart unless a copy is there, and its home may be anywhere.
  if (repo && (local.startsWith('/') || (await reader.tree.resolve(joinPath(origin.dir, local))).kind === 'outside')) {
    return;
  }
  const awaited = repo || origin.optional ? 'Chart.yaml' : undefined;
  const dir = await reader.directory({ ...origin, name: local }, awaited);
  if (dir === undefined) return;
  reader.follow(chartStep(dir));
  reader.follow(chartFilesStep(dir, [...usesIn(chart.valuesInline), ...(await usesInFiles(reader.tree, values))]));
}

function generatorFiles({ files = [], envs = [], env }: { files?: string[]; envs?: string[]; env?: string }): string[] {
  return [...files.map(withoutKey), ...envs, ...textsOf(env)];
}

/** A generator's file may be written `key=path`. */
function withoutKey(entry: string): string {
  return entry.slice(entry.indexOf('=') + 1);
}

export function pathsOf(entries: { path?: string }[] = []): string[] {
  return entries.flatMap(({ path }) => path ?? []);
}
