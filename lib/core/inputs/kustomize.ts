import { isPlainObject } from '../util/plain-object.js';
import { type Fields, fieldsOf, mapsOf, parseMaps, textOf, textsOf } from './fields.js';
import type { Referrer } from './gap.js';
import { chartStep } from './helm-chart.js';
import type { Reader, Step } from './reading.js';
import { childOf, joinPath } from './repo-path.js';

export const KUSTOMIZATION_NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

/** Who names files, and from which directory. */
interface Origin {
  reader: Reader;
  dir: string;
  by: Referrer;
}

/**
 * `pluginsFor` is set where the kustomization yields plugin configurations: the files that those name are relative
 * to the kustomization that uses them.
 */
export function kustomizationStep(dir: string, pluginsFor?: string): Step {
  return {
    key: JSON.stringify(['kustomize', dir, pluginsFor]),
    subject: dir,
    async read(reader) {
      const name = KUSTOMIZATION_NAMES.find((candidate) => reader.tree.kindOf(childOf(dir, candidate)));
      if (dir !== '') reader.watch(dir);
      if (name === undefined) return reader.gap({ kind: 'no-kustomization', dir });
      const path = await reader.file({ dir, name, by: { kind: 'path', path: dir } });
      const [kustomization = {}] = path === undefined ? [] : await reader.documents(path);
      const by = { kind: 'path', path: childOf(dir, name) } as const;
      await readKustomization({ reader, dir, by }, kustomization, pluginsFor);
    },
  };
}

/** What `spec.source.kustomize` adds to the kustomization in `dir`. */
export async function readKustomizeOptions(reader: Reader, dir: string, options: Fields): Promise<void> {
  const origin: Origin = { reader, dir, by: { kind: 'source-options' } };
  const optional = options.ignoreMissingComponents === true;
  for (const name of textsOf(options.components)) await include(origin, name, undefined, optional);
  await files(origin, pathsOf(options.patches));
}

async function readKustomization(origin: Origin, fields: Fields, pluginsFor: string | undefined): Promise<void> {
  for (const name of [fields.resources, fields.bases, fields.components].flatMap(textsOf)) {
    await include(origin, name, pluginsFor);
  }
  for (const entry of [fields.generators, fields.transformers, fields.validators].flatMap(textsOf)) {
    if (!isInline(entry)) await include(origin, entry, origin.dir);
    else for (const plugin of parseInline(entry)) await readPlugin(origin, plugin);
  }
  await files(origin, [
    ...[fields.crds, fields.configurations].flatMap(textsOf),
    // An old form of `patches` lists files, as `patchesStrategicMerge` does.
    ...[fields.patches, fields.patchesStrategicMerge].flatMap(textsOf).filter((entry) => !isInline(entry)),
    ...[fields.patches, fields.patchesJson6902, fields.replacements, fields.openapi].flatMap(pathsOf),
    ...[fields.configMapGenerator, fields.secretGenerator].flatMap(mapsOf).flatMap(generatorFiles),
  ]);
  for (const chart of mapsOf(fields.helmCharts))
    await readHelmChart(origin, { ...fieldsOf(fields.helmGlobals), ...chart });
  for (const { chartName, chartHome, chartRepoUrl, values } of mapsOf(fields.helmChartInflationGenerator)) {
    await readHelmChart(origin, { name: chartName, chartHome, repo: chartRepoUrl, valuesFile: values });
  }
}

/** A file of objects, another kustomization, or a URL of either. */
async function include(origin: Origin, name: string, pluginsFor: string | undefined, optional = false): Promise<void> {
  const { reader } = origin;
  if (await isRemote(origin, name)) return reader.remote(name);
  const found = await reader.locate({ ...origin, name, optional });
  if (found?.kind === 'directory') reader.follow(kustomizationStep(found.path, pluginsFor));
  if (found?.kind !== 'file') return;
  reader.input(found.path);
  if (pluginsFor === undefined) return;
  for (const plugin of await reader.documents(found.path)) {
    await readPlugin({ reader, dir: pluginsFor, by: { kind: 'path', path: found.path } }, plugin);
  }
}

async function files(origin: Origin, names: string[]): Promise<void> {
  for (const name of names) {
    if (await isRemote(origin, name)) origin.reader.remote(name);
    else await origin.reader.file({ ...origin, name });
  }
}

async function readPlugin(origin: Origin, plugin: Fields): Promise<void> {
  if (plugin.apiVersion !== 'builtin') return readUnknownPlugin(origin, plugin);
  if (plugin.kind === 'HelmChartInflationGenerator') return readHelmChart(origin, plugin);
  await files(origin, [
    ...[plugin.path, plugin.paths, plugin.targetFilePath].flatMap(textsOf).filter((entry) => !isInline(entry)),
    ...pathsOf(plugin.replacements),
    ...generatorFiles(plugin),
  ]);
}

/** Plugins such as KSOPS list their files, so any value that names one is taken as a possible input. */
async function readUnknownPlugin({ reader, dir, by }: Origin, plugin: Fields): Promise<void> {
  reader.gap({ kind: 'kustomize-plugin', plugin: textOf(plugin.kind), by });
  for (const text of allTexts(plugin, new Set())) {
    const path = joinPath(dir, withoutKey(text));
    if (reader.tree.kindOf(path) === 'file') reader.input(path, 'possible');
  }
}

async function readHelmChart(origin: Origin, chart: Fields): Promise<void> {
  await files(origin, [chart.valuesFile, chart.additionalValuesFiles].flatMap(textsOf));
  const [name, version] = [textOf(chart.name), textOf(chart.version)];
  if (name === undefined) return;
  const home = textOf(chart.chartHome) ?? 'charts';
  const local = chart.repo && version ? `${home}/${name}-${version}/${name}` : `${home}/${name}`;
  // With a repository, kustomize pulls the chart unless a copy is there already.
  if (chart.repo && (await origin.reader.tree.resolve(joinPath(origin.dir, local))).kind !== 'directory') return;
  const dir = await origin.reader.directory({ ...origin, name: local });
  if (dir !== undefined) origin.reader.follow(chartStep(dir));
}

function generatorFiles(generator: Fields): string[] {
  return [...textsOf(generator.files).map(withoutKey), ...[generator.envs, generator.env].flatMap(textsOf)];
}

/** A generator's file may be written `key=path`. */
function withoutKey(entry: string): string {
  return entry.slice(entry.indexOf('=') + 1);
}

function pathsOf(entries: unknown): string[] {
  return mapsOf(entries).flatMap(({ path }) => textsOf(path));
}

function isInline(entry: string): boolean {
  return /\n|^\s*\{|: /.test(entry.trim());
}

function parseInline(entry: string): Fields[] {
  try {
    return parseMaps(entry);
  } catch {
    return [];
  }
}

async function isRemote({ reader, dir }: Origin, name: string): Promise<boolean> {
  if (/^([a-z][a-z0-9+.-]*:\/\/|git::|[\w.-]+@[\w.-]+:)/i.test(name)) return true;
  const looksRemote = /^(github\.com|gitlab\.com|bitbucket\.org)[/:]|\?(ref|version)=|\.git(\/|$)/.test(name);
  return looksRemote && (await reader.tree.resolve(joinPath(dir, name))).kind === 'missing';
}

function allTexts(value: unknown, seen: Set<unknown>): string[] {
  if (!isPlainObject(value) && !Array.isArray(value)) return textsOf(value);
  if (seen.has(value)) return [];
  seen.add(value);
  return Object.values(value).flatMap((item) => allTexts(item, seen));
}
