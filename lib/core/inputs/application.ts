import { mayMatchBelow } from '../watch/paths.js';
import { FileTree } from './file-tree.js';
import type { Files } from './files.js';
import type { Gap } from './gap.js';
import { exampleOf } from './glob.js';
import { chartFilesStep, usesInValueFiles } from './helm-files.js';
import { ANY_FILE, type FileUse, usesIn } from './helm-template.js';
import { type ValueFile, valueFilePath, valueFileStep, valueFilesOf } from './helm-values.js';
import { Reader } from './reading.js';
import type { Recipe, RecipeSource } from './recipe.js';
import { joinPath, type SourceDir } from './repo-path.js';
import type { Reached, RepositoryInputs } from './repository-inputs.js';
import { SnapshotFiles } from './snapshot-files.js';
import { readSource } from './source.js';
import { decodeOptions, type OptionsOf } from './source-options.js';
import { type Variables, variablesOf } from './variables.js';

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

interface Opened extends Asked<Files> {
  source: RecipeSource;
  reader: Reader;
  dir: SourceDir;
  overrides?: string[];
}

const NO_FILES = new FileTree(new SnapshotFiles({ files: new Map(), read: async () => '' }), 'advice');

/** The inputs of each source that is asked for. One source can read files of another, so they are found together. */
export async function findInputs<One extends Asked<Files>>(recipe: Recipe, asked: One[]): Promise<(One & Found)[]> {
  const opened = asked.flatMap((one) => {
    const source = recipe.sources[one.index];
    const written = joinPath('', source?.path ?? '');
    const reader = one.repository?.newReader() ?? new Reader(NO_FILES);
    return source ? { ...one, asked: one, source, reader, dir: { written, real: written } } : [];
  });
  for (const [index, source] of recipe.sources.entries()) {
    const own = opened.find((candidate) => candidate.index === index);
    if (!source.lends) await readOne(recipe, source, own, opened);
  }
  return Promise.all(opened.map(async (one) => ({ ...one.asked, ...(await finish(one)) })));
}

async function readOne(recipe: Recipe, source: RecipeSource, own: Opened | undefined, all: Opened[]): Promise<void> {
  const variables = variablesOf(recipe, source);
  const refs = recipe.isList ? recipe.sources.flatMap(({ ref }) => ref ?? []) : undefined;
  const written = decodeOptions(source.options).helm;
  // Whatever becomes of this source, the value files that its spec names are those of the other sources.
  const helm = own ? await own.reader.attempt(own.dir.written, () => start(own, variables)) : written;
  const files = valueFilesOf(helm ?? written ?? {}, refs, variables);
  const chart = helm && own?.repository ? own : undefined;
  const uses = usesIn([helm?.values, helm?.valuesObject, helm?.parameters]);
  for (const file of helm ? files : files.filter(({ ref }) => ref !== undefined)) {
    const holder = file.ref === undefined ? own : all.find((candidate) => candidate.source.ref === file.ref);
    if (holder) await addValueFile(holder, file);
    if (!chart) continue;
    uses.push(...((await chart.reader.attempt(file.written, () => usesOf(file, holder, chart))) ?? []));
    const isUnforeseen =
      file.ref !== undefined && !JSON.stringify(written ?? {}).includes(JSON.stringify(file.written));
    if (isUnforeseen && holder?.repository !== chart.repository && chart.reader.tree.purpose === 'gate') {
      chart.reader.gap({ kind: 'foreign-value-file', valueFile: file.written });
    }
  }
  chart?.reader.follow(chartFilesStep(chart.dir.real, uses));
}

/** Reads the source's own directory, and gives Helm's options if it is a chart. */
async function start(own: Opened, variables: Variables): Promise<OptionsOf<'helm'> | undefined> {
  const { source, repository, reader, dir, paths, byPlugin } = own;
  const options = { ...decodeOptions(source.options), ...(byPlugin && { plugin: {} }) };
  if (source.rendersCommit) reader.gap({ kind: 'renders-commit', field: `Its ${source.rendersCommit}` });
  if (!repository) {
    reader.watch(dir.written);
    if (!paths.some((item) => mayMatchBelow(item, dir.written))) reader.input(dir.written);
    return options.helm;
  }
  const rendering = await readSource(reader, source.path ?? '', options, variables);
  own.dir = rendering?.dir ?? dir;
  own.overrides = rendering?.overrides;
  return rendering?.tool === 'helm' ? (rendering.options.helm ?? {}) : undefined;
}

async function addValueFile({ repository, reader, dir }: Opened, file: ValueFile): Promise<void> {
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

/** What the values ask of the chart's files. To the gate, values that it cannot see may ask for any. */
async function usesOf(file: ValueFile, holder: Opened | undefined, chart: Opened): Promise<FileUse[]> {
  const unseen = chart.reader.tree.purpose === 'gate' ? [ANY_FILE] : [];
  if (!holder?.repository) return unseen;
  const { inputs, remotes } = await holder.repository.read(valueFileStep(file, holder.dir), holder.dir.written);
  if (remotes.length > 0) return unseen;
  return usesInValueFiles(chart.reader.tree, chart.dir.real, holder.reader.tree, [...inputs.keys()]);
}

async function finish({ repository, reader, dir, overrides = [] }: Opened): Promise<Found> {
  const first = reader.finish();
  const reached = (await repository?.reach(first, dir.written)) ?? { readings: [first], parents: new Map(), gaps: [] };
  const gaps: Gap[] = [...reached.readings.flatMap((reading) => reading.gaps), ...reached.gaps];
  const urls = [...new Set(reached.readings.flatMap((reading) => reading.remotes))];
  return { ...reached, overrides, gaps: urls.length > 0 ? [...gaps, { kind: 'remote', urls }] : gaps };
}
