import { STEPS } from './budget.js';
import type { FileTree } from './file-tree.js';
import { exampleOf, fixedDirOf } from './globs.js';
import { type Chart, chartStep, dependenciesOf, isLocal } from './helm-chart.js';
import { chartFilesStep, usesInValueFiles } from './helm-files.js';
import { switchedOff, switchesOf } from './helm-switches.js';
import { usesIn } from './helm-template.js';
import { type ValueFile, valueFilePath, valueFileStep, valueFilesOf } from './helm-values.js';
import { Reader } from './reading.js';
import type { RenderSource, RenderSpec } from './render-spec.js';
import { childOf, type SourceDir } from './repo-path.js';
import type { RepositoryInputs } from './repository-inputs.js';
import { decodeOptions, type OptionsOf } from './source-options.js';
import { ANY_FILE, type FileUse } from './template-values.js';
import { variablesOf } from './variables.js';

// A chart and its value files. Those can lie in other sources, and they have a say in what the chart reads.

/** A source that is being read. */
export interface SourceReader {
  source: RenderSource;
  reader: Reader;
  dir: SourceDir;
  repository?: RepositoryInputs;
  overrides?: string[];
}

interface HelmSource {
  renderSpec: RenderSpec;
  source: RenderSource;
  /** After the overrides in Git. */
  helm: OptionsOf<'helm'>;
  /** Absent if its inputs are not asked for, as with a registry's chart. */
  own?: SourceReader;
  /** Its directory could be read, and holds a chart. */
  isChart: boolean;
}

/** A value file, with the source that holds it if that is asked for. */
interface HeldFile {
  file: ValueFile;
  holder?: SourceReader;
}

export async function readHelmSource(
  { renderSpec, source, helm, own, isChart }: HelmSource,
  all: SourceReader[],
): Promise<void> {
  const variables = variablesOf(renderSpec, source);
  const refs = renderSpec.isList ? renderSpec.sources.flatMap(({ ref }) => ref ?? []) : undefined;
  const held = valueFilesOf(helm, refs, variables).map((file) => ({
    file,
    holder: file.ref === undefined ? own : all.find((candidate) => candidate.source.ref === file.ref),
  }));
  const chart = own && isChart ? await startChart(own, held) : undefined;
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
    reader.watch(fixedDirOf(path));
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
