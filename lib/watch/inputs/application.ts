import { mayMatchBelow } from '../paths.js';
import { Budget, STEPS } from './budget.js';
import { directoryStep } from './directory.js';
import { type Files, FileTree, firstMapParser } from './file-tree.js';
import type { Gap } from './gaps.js';
import { exampleOf } from './globs.js';
import { type Chart, chartStep, dependenciesOf, isLocal } from './helm-chart.js';
import { chartFilesStep, usesInValueFiles } from './helm-files.js';
import { switchedOff, switchesOf } from './helm-switches.js';
import { usesIn } from './helm-template.js';
import { type ValueFile, valueFilePath, valueFileStep, valueFilesOf } from './helm-values.js';
import { KUSTOMIZATION_NAMES } from './kustomization.js';
import { readKustomizeOptions, readKustomizeSource } from './kustomize.js';
import { Reader } from './reading.js';
import { namesOnly, type RenderSource, type RenderSpec } from './render-spec.js';
import { childOf, joinPath, nameOf, parentOf, type SourceDir } from './repo-path.js';
import type { Reached, RepositoryInputs } from './repository-inputs.js';
import { SnapshotFiles } from './snapshot.js';
import { decodeOptions, type SourceOptions, TOOLS, type Tool, withOverride } from './source-options.js';
import { ANY_FILE, type FileUse } from './template-values.js';
import { fieldWithCommit, type Variables, variablesOf } from './variables.js';

/** A source whose inputs are asked for. */
export interface Asked<Held extends Files> {
  /** Among the Application's sources. */
  index: number;
  /** What the annotation makes it watch. */
  paths: string[];
  /** Absent if the files could not be had; the readings then hold only what the spec itself names. */
  repository?: RepositoryInputs<Held>;
  /** Argo CD says that a plugin renders it, which it may have chosen by discovery. */
  byPlugin?: boolean;
}

/** What one source reads. */
export interface Found extends Reached {
  /** The `.argocd-source` files, in the order in which they apply. */
  overrides: string[];
}

interface SourceReader extends Asked<Files> {
  source: RenderSource;
  reader: Reader;
  dir: SourceDir;
  overrides?: string[];
}

/** A value file, with the source that holds it if that is asked for. */
interface HeldFile {
  file: ValueFile;
  holder?: SourceReader;
}

const NO_FILES = new FileTree(new SnapshotFiles({ files: new Map(), read: async () => '' }), 'advice');

/** The inputs of each source that is asked for. One source can read files of another, so they are found together. */
export async function findInputs<One extends Asked<Files>>(
  renderSpec: RenderSpec,
  asked: One[],
): Promise<(One & Found)[]> {
  const opened = asked.flatMap((one) => {
    const source = renderSpec.sources[one.index];
    const written = joinPath('', source?.path ?? '');
    const reader = one.repository?.newReader() ?? new Reader(NO_FILES.fresh(new Budget()));
    return source ? { ...one, asked: one, source, reader, dir: { written, real: written } } : [];
  });
  for (const [index, source] of renderSpec.sources.entries()) {
    const own = opened.find((candidate) => candidate.index === index);
    if (!source.lends) await readOne(renderSpec, source, own, opened);
  }
  return Promise.all(opened.map(async (one) => ({ ...one.asked, ...(await finish(one)) })));
}

async function readOne(
  renderSpec: RenderSpec,
  source: RenderSource,
  own: SourceReader | undefined,
  all: SourceReader[],
): Promise<void> {
  const variables = variablesOf(renderSpec, source);
  const refs = renderSpec.isList ? renderSpec.sources.flatMap(({ ref }) => ref ?? []) : undefined;
  const rendering = await own?.reader.attempt(own.dir.written, () => start(own, variables));
  // Even if this source cannot be read, the value files that it names are inputs.
  const { helm = {} } = rendering?.options ?? decodeOptions(source.options);
  const held = valueFilesOf(helm, refs, variables).map((file) => ({
    file,
    holder: file.ref === undefined ? own : all.find((candidate) => candidate.source.ref === file.ref),
  }));
  const chart = own && rendering?.tool === 'helm' ? await startChart(own, held) : undefined;
  for (const { file, holder } of held) await holder?.reader.attempt(file.written, () => addValueFile(holder, file));
  if (!own || !chart) return;

  const uses = [usesIn([helm.values, helm.valuesObject, helm.parameters])];
  const foreseen = new Set(
    valueFilesOf(decodeOptions(source.options).helm ?? {}, refs, variables).map(({ written }) => written),
  );
  for (const { file, holder } of held) {
    uses.push((await own.reader.attempt(file.written, () => usesOf({ file, holder }, own, chart))) ?? []);
    const isUnforeseen = file.ref !== undefined && !foreseen.has(file.written);
    if (isUnforeseen && holder?.repository !== own.repository && own.reader.tree.purpose === 'gate') {
      own.reader.gap({ kind: 'foreign-value-file', valueFile: file.written });
    }
  }
  own.reader.follow(chartFilesStep(chart, uses.flat()));
}

/** Reads the source's own directory. */
async function start(own: SourceReader, variables: Variables): Promise<Rendering | undefined> {
  const { source, repository, reader, dir, paths, byPlugin } = own;
  const options = { ...decodeOptions(source.options), ...(byPlugin && { plugin: {} }) };
  if (source.rendersCommit) reader.gap({ kind: 'renders-commit', field: `Its ${source.rendersCommit}` });
  if (!repository) {
    reader.watch(dir.written);
    if (!paths.some((item) => mayMatchBelow(item, dir.written))) reader.input(dir.written);
    return undefined;
  }
  const rendering = await readSource(reader, source.path ?? '', options, variables);
  own.dir = rendering?.dir ?? dir;
  own.overrides = rendering?.overrides;
  if (rendering) return rendering;

  // A source in a submodule cannot be read, but its options can name files outside that.
  await readKustomizeOptions(reader, dir, options.kustomize ?? {});
  for (const lib of options.directory?.jsonnet?.libs ?? []) {
    const found = await reader.directory({ dir: '', name: `./${lib}`, by: { kind: 'source-options' } });
    if (found !== undefined) reader.input(found, 'possible');
  }
  return undefined;
}

async function startChart(own: SourceReader, held: HeldFile[]): Promise<Chart> {
  const off = await own.reader.attempt(own.dir.real, () => dependenciesOff(own, held));
  const chart = { dir: own.dir.real, ...(off?.length && { off }) };
  own.reader.follow(chartStep(chart));
  return chart;
}

/** Only for `auto`, which reads again when a value changes. An annotation has to cover what may be switched on. */
async function dependenciesOff(own: SourceReader, held: HeldFile[]): Promise<string[]> {
  const { reader, dir, source, overrides = [] } = own;
  const { tree } = reader;
  if (tree.purpose !== 'gate' || overrides.length > 0) return [];
  const dependencies = await dependenciesOf(new Reader(tree), dir.real);
  const hasCopies = (await tree.kindOf(childOf(dir.real, 'charts'))) !== undefined;
  if (!dependencies.some((one) => switchesOf(one).length > 0 && (hasCopies || isLocal(one)))) return [];

  const defaults = await tree.resolve(childOf(dir.real, 'values.yaml'));
  const layers = defaults.kind === 'file' ? [{ tree, path: defaults.path }] : [];
  for (const one of held.filter(({ file }) => file.use === 'yaml')) {
    const found = await filesOf(one, own);
    if (!found || one.file.form !== 'name') return [];
    layers.push(...found.paths.map((path) => ({ tree: found.tree, path })));
  }
  // Versions of Argo CD differ on where a file stands that is named twice.
  const isOrdered = new Set(layers.slice(1).map(({ path }) => path)).size === layers.slice(1).length;
  return isOrdered ? switchedOff(dependencies, layers, source.inline) : [];
}

async function addValueFile({ repository, reader, dir }: SourceReader, file: ValueFile): Promise<void> {
  const path = valueFilePath(file, dir);
  if (repository) {
    reader.follow(valueFileStep(file, dir));
  } else if (path !== undefined && file.form === 'name') {
    reader.input(path, file.optional ? 'possible' : 'read');
  } else if (path !== undefined) {
    await reader.anyNewFile(exampleOf(path));
    reader.watch(path.replace(/\/?[^/]*[*?[{].*/s, ''));
  }
}

/** The files that a value file stands for, read at the chart's cost. Undefined if they are not at hand. */
async function filesOf(
  { file, holder }: HeldFile,
  own: SourceReader,
): Promise<{ tree: FileTree; paths: string[] } | undefined> {
  if (!holder?.repository) return undefined;
  const tree = holder.reader.tree.fresh(own.reader.tree.budget);
  tree.budget.spend(STEPS.note);
  const { inputs, remotes, gaps, budget } = await holder.repository.read(
    valueFileStep(file, holder.dir),
    holder.dir.written,
  );
  tree.budget.share(budget);
  const paths: string[] = [];
  for (const path of inputs.keys()) if ((await tree.kindOf(path)) === 'file') paths.push(path);
  return remotes.length + gaps.length > 0 ? undefined : { tree, paths };
}

/** The `.Files` calls in a value file. For `auto`, a file that cannot be read may ask for any of the chart's files. */
async function usesOf(held: HeldFile, own: SourceReader, chart: Chart): Promise<FileUse[]> {
  const found = await filesOf(held, own);
  if (!found) return own.reader.tree.purpose === 'gate' ? [ANY_FILE] : [];
  return usesInValueFiles(own.reader.tree, chart, found.tree, found.paths, held.file.use);
}

async function finish({ repository, reader, dir, overrides = [] }: SourceReader): Promise<Found> {
  const first = reader.finish();
  const reached = (await repository?.reach(first, dir.written)) ?? { readings: [first], parents: new Map(), gaps: [] };
  const gaps: Gap[] = [...reached.gaps, ...reached.readings.flatMap((reading) => reading.gaps)];
  const urls = [...new Set(reached.readings.flatMap((reading) => reading.remotes))];
  return { ...reached, overrides, gaps: urls.length > 0 ? [...gaps, { kind: 'remote', urls }] : gaps };
}

/** How a source is rendered. */
export interface Rendering {
  dir: SourceDir;
  tool: Tool;
  /** After the overrides in Git. */
  options: SourceOptions;
  /** The `.argocd-source` files. */
  overrides: string[];
}

const OVERRIDE = firstMapParser('override/2', (map) => ({
  fields: namesOnly(map),
  rendersCommit: fieldWithCommit(map),
}));

/**
 * Starts on a source as Argo CD's repo server does. A chart is left to the caller, since other sources may
 * hold its values.
 */
async function readSource(
  reader: Reader,
  path: string,
  written: SourceOptions,
  variables: Variables,
): Promise<Rendering | undefined> {
  const real = await reader.directory({ dir: '', name: path, by: { kind: 'source-path' } });
  if (real === undefined) return undefined;
  const dir = { real, written: joinPath('', path) };

  let options = written;
  const overrides: string[] = [];
  for (const name of ['.argocd-source.yaml', `.argocd-source-${variables.get('ARGOCD_APP_NAME')}.yaml`]) {
    // Image Updater and others create these without a pull request, so they count before they exist.
    const found = await reader.locate({ dir: real, name, by: { kind: 'overrides' }, optional: true });
    if (found?.kind !== 'file') continue;
    reader.input(found.path, 'read', 'yaml');
    const { fields = {}, rendersCommit } = (await reader.parsed(found.path, OVERRIDE)) ?? {};
    options = withOverride(options, fields);
    if (rendersCommit) reader.gap({ kind: 'renders-commit', field: `${rendersCommit} of ${found.path}` });
    overrides.push(found.path);
  }

  // Argo CD walks the directory to detect a tool and to list manifests, and its walk does not enter a symlink.
  const isWalked = !(await isSymlink(reader, dir.written));
  const tool = TOOLS.find((key) => options[key]) ?? (isWalked ? await detectTool(reader, real) : 'directory');
  if (tool === 'kustomize') await readKustomizeSource(reader, dir, options.kustomize ?? {});
  if (tool === 'directory' && isWalked) reader.follow(directoryStep(dir, options.directory ?? {}, variables));
  if (tool === 'directory' && !isWalked) reader.gap({ kind: 'linked-source', link: dir.written, dir: real });
  if (tool === 'plugin') {
    reader.watch(real);
    await reader.anyNewFile(childOf(real, 'new.yaml'));
    reader.gap({ kind: 'plugin', dir: real });
  }
  return { dir, tool, options, overrides };
}

async function isSymlink({ tree }: Reader, path: string): Promise<boolean> {
  return (await tree.kindOf(childOf((await tree.resolve(parentOf(path))).path, nameOf(path)))) === 'symlink';
}

/** The last name that marks a tool decides, so a kustomization wins over `Chart.yaml`. */
async function detectTool(reader: Reader, dir: string): Promise<Tool> {
  let mark: string | undefined;
  for (const name of await reader.tree.namesIn(dir, '', true)) {
    const isMark = KUSTOMIZATION_NAMES.includes(name) || name.endsWith('Chart.yaml');
    if (isMark && (await reader.tree.kindOf(childOf(dir, name))) !== 'directory') mark = name;
  }
  if (mark !== undefined && KUSTOMIZATION_NAMES.includes(mark)) return 'kustomize';
  // Adding one of these files would change the tool.
  reader.input(childOf(dir, 'kustomization.yaml'), 'future');
  if (mark !== undefined) return 'helm';
  reader.input(childOf(dir, 'Chart.yaml'), 'future');
  return 'directory';
}
