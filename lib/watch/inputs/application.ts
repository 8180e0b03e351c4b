import { mayMatchBelow } from '../paths.js';
import { Budget } from './budget.js';
import { directoryStep } from './directory.js';
import { type Files, FileTree, firstMapParser } from './file-tree.js';
import type { Gap } from './gaps.js';
import { readHelmSource, type SourceReader } from './helm-source.js';
import { KUSTOMIZATION_NAMES } from './kustomization.js';
import { readKustomizeOptions, readKustomizeSource } from './kustomize.js';
import { Reader } from './reading.js';
import { namesOnly, type RenderSource, type RenderSpec } from './render-spec.js';
import { childOf, joinPath, nameOf, parentOf, type SourceDir } from './repo-path.js';
import type { Reached, RepositoryInputs } from './repository-inputs.js';
import { SnapshotFiles } from './snapshot.js';
import { decodeOptions, type SourceOptions, TOOLS, type Tool, withOverride } from './source-options.js';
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

type OpenedSource = SourceReader & Asked<Files>;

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
  own: OpenedSource | undefined,
  all: OpenedSource[],
): Promise<void> {
  const variables = variablesOf(renderSpec, source);
  const rendering = await own?.reader.attempt(own.dir.written, () => start(own, variables));
  // Even if this source cannot be read, the value files that it names are inputs.
  const { helm = {} } = rendering?.options ?? decodeOptions(source.options);
  await readHelmSource({ renderSpec, source, helm, own, isChart: rendering?.tool === 'helm' }, all);
}

/** Reads the source's own directory. */
async function start(own: OpenedSource, variables: Variables): Promise<Rendering | undefined> {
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
