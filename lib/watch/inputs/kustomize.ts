import { allTexts, type Fields, textOf, textsOf } from '../../common/values.js';
import { isPattern, pathMatches } from '../paths.js';
import { matchSteps } from './budget.js';
import { firstMapParser, type Invalid, type Parser, stepsOfPath, yamlParser } from './file-tree.js';
import { exampleOf } from './globs.js';
import { chartStep } from './helm-chart.js';
import { chartFilesStep, usesInValueFiles } from './helm-files.js';
import { fileCallsIn, usesIn } from './helm-template.js';
import { isKsops, ksopsFiles } from './ksops.js';
import {
  builtinOf,
  type Chart,
  chartsOf,
  generatorFiles,
  isBuiltin,
  isInline,
  isRemote,
  type Kustomization,
  kustomizationNamesIn,
  kustomizationOf,
  type Origin,
  type Replacement,
  replacementOf,
  withoutKey,
} from './kustomization.js';
import { LONGEST_GUESS, pluginConfigs } from './plugin-configs.js';
import type { Reader, Step, Use } from './reading.js';
import { childOf, isWithin, joinPath, type SourceDir, withoutCredentials } from './repo-path.js';
import type { OptionsOf } from './source-options.js';

/** What a kustomization names, by the way in which it is read. */
interface Names {
  included: string[];
  /** The entries of `generators`, `transformers` and `validators`. */
  plugins: string[][];
  yaml: string[];
  text: string[];
  charts: Chart[];
  replacements: Replacements;
}

interface Replacements {
  files: string[];
  /** Whether an inline replacement may copy comments into the output. */
  copyComments: boolean;
}

function replacementsIn({ replacements }: Pick<Kustomization, 'replacements'>): Replacements {
  return {
    files: [...new Set(pathsOf(replacements))].map(withoutCredentials),
    copyComments: mayCopyComments(replacements),
  };
}

function namesIn(fields: Kustomization): Names {
  const names = (...lists: unknown[]): string[] => [...new Set(lists.flatMap(textsOf))].map(withoutCredentials);
  const patches = [fields.patches, fields.patchesStrategicMerge, fields.patchesJson6902];
  return {
    included: names(fields.resources, fields.bases, fields.components),
    plugins: [fields.generators, fields.transformers, fields.validators].filter((entries) => entries !== undefined),
    yaml: names(fields.crds, fields.configurations, fields.openapi, patches.flatMap(pathsOf)),
    text: names([...(fields.configMapGenerator ?? []), ...(fields.secretGenerator ?? [])].flatMap(generatorFiles)),
    replacements: replacementsIn(fields),
    charts: chartsOf(fields).map(withoutValues),
  };
}

function withoutValues(chart: Chart): Chart {
  const { repo, valuesInline } = chart;
  return { ...chart, repo: repo && withoutCredentials(repo), valuesInline: { calls: fileCallsIn(valuesInline) } };
}

const NAMES: Parser<Names | Invalid> = {
  ...firstMapParser('kustomization/1', (map) => namesIn(kustomizationOf(map))),
  mayStore: (names) =>
    'invalid' in names ||
    names.plugins.flat().every((entry) => !isInline(entry) && entry === withoutCredentials(entry)),
};

function kustomizationStep(dir: string): Step {
  return {
    key: `kustomize\0${dir}`,
    subject: dir,
    async read(reader) {
      const [name, ...rivals] = await kustomizationNamesIn(reader.tree, dir);
      if (dir !== '') reader.watch(dir);
      if (name === undefined) return reader.gap({ kind: 'no-kustomization', dir });
      for (const rival of rivals) reader.input(childOf(dir, rival), 'possible');
      reader.namedIn = childOf(dir, name);
      const path = await reader.file({ dir, name, by: { kind: 'path', path: dir }, use: 'kustomization' });
      const names = path === undefined ? undefined : await reader.parsed(path, NAMES);
      if (names) await readKustomization({ reader, dir, by: { kind: 'path', path: reader.namedIn } }, names);
    },
  };
}

async function readKustomization(origin: Origin, names: Names): Promise<void> {
  for (const name of names.included) await include(origin, name);
  for (const entries of names.plugins) await readPlugins(origin, entries);
  await readFiles(origin, names.yaml, 'yaml');
  await readReplacements(origin, names.replacements);
  await readFiles(origin, names.text, 'text');
  for (const chart of names.charts) await readHelmChart(origin, chart);
}

/** A file of objects, another kustomization, or a URL of either. */
async function include(origin: Origin, name: string): Promise<void> {
  const { reader } = origin;
  if (await isRemote(origin, name)) return reader.remote(name);
  const found = await reader.locate({ ...origin, name });
  if (found?.kind === 'directory') reader.follow(kustomizationStep(found.path));
  if (found?.kind === 'file') reader.input(found.path, 'read', 'yaml');
}

/** Gives the real paths of those that are in the repository. */
async function readFiles(origin: Origin, names: string[], use: Use): Promise<string[]> {
  const paths: string[] = [];
  for (const name of names) {
    if (await isRemote(origin, name)) origin.reader.remote(name);
    else paths.push(...textsOf(await origin.reader.file({ ...origin, name, use })));
  }
  return paths;
}

async function readReplacements(origin: Origin, { files, copyComments }: Replacements): Promise<void> {
  const { reader } = origin;
  const paths = await readFiles(origin, files, 'yaml');
  if (reader.tree.purpose !== 'gate') return;
  const parsed = [];
  for (const path of paths) parsed.push(await reader.parsed(path, REPLACEMENTS));
  reader.showsComments ||= copyComments || paths.length < files.length || parsed.some((one) => one?.copiesComments);
}

/** Wherever a configuration is written, the files that it names are relative to the kustomization that runs it. */
async function readPlugins(origin: Origin, entries: string[]): Promise<void> {
  for (const entry of entries) if (!isInline(entry)) await include(origin, entry);
  const { configs, unknowns } = await pluginConfigs(origin, entries);
  for (const { by, cause, texts } of unknowns) {
    origin.reader.gap({ kind: 'plugin-config', by, cause });
    await guessFiles(origin, texts);
  }
  for (const { object, by } of configs) await readPlugin({ ...origin, by, optional: unknowns.length > 0 }, object);
}

async function readPlugin(origin: Origin, config: Fields): Promise<void> {
  if (isKsops(config)) {
    await readFiles(origin, ksopsFiles(config), 'text');
    return;
  }
  if (!isBuiltin(config)) {
    origin.reader.gap({ kind: 'kustomize-plugin', plugin: textOf(config.kind), by: origin.by });
    return guessFiles(origin, config);
  }
  const plugin = builtinOf(config);
  if (config.kind === 'HelmChartInflationGenerator') return readHelmChart(origin, withoutValues(plugin));
  await readFiles(origin, [...textsOf([plugin.path, plugin.targetFilePath]), ...pathsOf(plugin.paths)], 'yaml');
  await readReplacements(origin, replacementsIn(plugin));
  await readFiles(origin, generatorFiles(plugin), 'text');
}

/** Takes each text that names a file as a possible input: many plugins list their files, and a function names its script. */
async function guessFiles({ reader, dir }: Origin, holder: unknown): Promise<void> {
  const texts = allTexts(holder);
  // A text may be a secret, so a fresh tree keeps it out of the consulted paths, which are stored.
  for (const name of new Set([...texts, ...texts.flatMap((text) => text.split(/[\s"']+/))].map(withoutKey))) {
    if (name.length > LONGEST_GUESS) continue;
    const { kind, path, links } = await reader.tree.fresh().resolve(joinPath(dir, name));
    // A bare word is too often a directory's name by chance.
    const isDirectory = kind === 'directory' && name.includes('/') && !isWithin(path, dir);
    if (kind === 'file' || isDirectory) for (const one of [...links, path]) reader.input(one, 'possible');
  }
}

async function readHelmChart(origin: Origin, chart: Chart): Promise<void> {
  const { reader } = origin;
  const values = await readFiles(origin, [chart.valuesFile, chart.additionalValuesFiles].flatMap(textsOf), 'yaml');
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
  reader.follow(chartStep({ dir }));
  const inFiles = await usesInValueFiles(reader.tree, { dir }, reader.tree, values);
  reader.follow(chartFilesStep({ dir }, [...usesIn(chart.valuesInline), ...inFiles]));
}

function pathsOf(entries: { path?: string }[] = []): string[] {
  return entries.flatMap(({ path }) => path ?? []);
}

const SCALAR_FIELD = /^\.?(metadata\.(name|namespace)$|(metadata\.(labels|annotations)|data|stringData)\.)/;

/** A replacement can copy a map or a list into a string of YAML, and its comments then reach the output. */
function mayCopyComments(replacements: Replacement[] = []): boolean {
  return replacements.some(({ source }) => source?.fieldPath !== undefined && !SCALAR_FIELD.test(source.fieldPath));
}

/** For a file of replacements. */
const REPLACEMENTS = yamlParser('replacements/1', (documents) => ({
  copiesComments: mayCopyComments(documents.flat().map(replacementOf)),
}));

const KUSTOMIZATION = 'kustomization.yaml';

/** The source's kustomization, and what `spec.source.kustomize` adds to it. */
export async function readKustomizeSource(
  reader: Reader,
  dir: SourceDir,
  options: OptionsOf<'kustomize'>,
): Promise<void> {
  reader.follow(kustomizationStep(dir.real));
  await readKustomizeOptions(reader, dir, options);
}

export async function readKustomizeOptions(
  reader: Reader,
  dir: SourceDir,
  options: OptionsOf<'kustomize'>,
): Promise<void> {
  const origin: Origin = { reader, dir: dir.real, by: { kind: 'source-options' } };
  for (const name of options.components ?? []) {
    if (options.ignoreMissingComponents && !(await exists({ ...origin, dir: dir.written }, name))) continue;
    if (isPattern(name) && !(await isRemote(origin, name))) await includeMatches(origin, name);
    else await include(origin, name);
  }
  await readFiles(origin, pathsOf(options.patches), 'yaml');
}

/** Argo CD tests the literal name, relative to the path as written, so it also drops patterns and URLs. */
async function exists(origin: Origin, name: string): Promise<boolean> {
  const { kind } = await origin.reader.tree.resolve(joinPath(origin.dir, name));
  if (kind === 'outside' || (kind === 'missing' && (isPattern(name) || (await isRemote(origin, name))))) return false;
  return (await origin.reader.directory({ ...origin, name }, KUSTOMIZATION)) !== undefined;
}

/** Argo CD runs `kustomize edit add component`, which expands Go's globs. */
async function includeMatches(origin: Origin, pattern: string): Promise<void> {
  const { reader, by } = origin;
  reader.tree.budget.spend(stepsOfPath(pattern));
  const segments = pattern.replace(/\/+$/, '').replace(/\*+/g, '*').split('/');
  const rest = segments.splice(segments.findIndex(isPattern));
  const base = await reader.directory({ ...origin, name: segments.join('/') });
  if (base === undefined) return;

  let matches = [base];
  for (const [index, segment] of rest.entries()) {
    const hidesDotted = index === rest.length - 1 && !segment.startsWith('.');
    const below: string[] = [];
    for (const parent of matches) {
      for (const name of await reader.tree.namesIn((await reader.tree.resolve(parent)).path)) {
        reader.tree.budget.spend(matchSteps(segment, name));
        const isMatch = isPattern(segment)
          ? pathMatches(segment, name) && !(hidesDotted && name.startsWith('.'))
          : name === segment;
        if (isMatch) below.push(childOf(parent, name));
      }
    }
    matches = below;
  }
  const whole = childOf(base, rest.join('/'));
  if (matches.length === 0) reader.gap({ kind: 'missing', by, name: pattern, path: whole });
  for (const name of matches) {
    const component = await reader.directory({ dir: '', name, by });
    if (component !== undefined) reader.follow(kustomizationStep(component));
  }
  await reader.anyNewFile(childOf(base, `${exampleOf(rest.join('/'))}/${KUSTOMIZATION}`));
  // In the annotation, a pattern that matches a directory does not match its files.
  reader.watch(rest.join('/') === '*' && base !== '' ? base : `${whole}/*`);
}
