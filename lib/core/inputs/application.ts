import { ANNOTATIONS } from '../argocd/annotations.js';
import { type Application, annotation, hasSourceList, type Source, sourcesOf } from '../argocd/application.js';
import type { AppConfig } from '../config/config.js';
import { looksLikeSha } from '../config/pin-annotations.js';
import { messageOf } from '../errors.js';
import { parseRepositoryUrl } from '../git/repository.js';
import type { Settings } from '../settings.js';
import { memoize } from '../util/memoize.js';
import { mayMatchBelow, watchedPaths } from '../watch/paths.js';
import { FileTree } from './file-tree.js';
import type { Gap } from './gap.js';
import { exampleOf } from './glob.js';
import { chartFilesStep, type FileUse, usesIn, usesInFiles } from './helm-files.js';
import { type ValueFile, valueFilePath, valueFileStep, valueFilesOf } from './helm-values.js';
import { Reader, type Reading } from './reading.js';
import { joinPath, type SourceDir } from './repo-path.js';
import { RepositoryInputs } from './repository-inputs.js';
import type { Snapshot, Snapshots } from './snapshot.js';
import { type Override, readSource } from './source.js';
import { type OptionsOf, optionsOf } from './source-options.js';
import { type Variables, variablesOf } from './variables.js';

/** One Git source of an Application: what it is declared to watch, and what it reads. */
export interface SourceInputs {
  /** Among the Application's sources. */
  index: number;
  /** Its host and name, without the credentials that the URL may hold. */
  repository: string;
  /** The source's `path`, as written. */
  path: string | undefined;
  /** What the annotation makes it watch. */
  paths: string[];
  /** Absent if the files could not be had; the readings then hold only what the spec itself names. */
  tree?: FileTree;
  readings: Reading[];
  overrides: Override[];
  gaps: Gap[];
}

export type InputFinder = (app: Application, config: AppConfig) => Promise<SourceInputs[]>;

interface Opened {
  index: number;
  source: Source;
  name: string;
  repository?: RepositoryInputs;
  reader: Reader;
  gaps: Gap[];
  dir: SourceDir;
  overrides?: Override[];
}

const NO_FILES = new FileTree({ files: new Map(), read: async () => '' });

/** The finder keeps what it has read, for all the Applications that it is given. */
export function inputFinder(snapshots: Snapshots, settings: Settings): InputFinder {
  const repositories = new WeakMap<Snapshot, RepositoryInputs>();

  async function open(source: Source, index: number, config: AppConfig): Promise<Opened> {
    const gated = config.sources[index] ?? undefined;
    const name = shownUrl(source.repoURL);
    const gaps: Gap[] = [];
    let repository: RepositoryInputs | undefined;
    try {
      const snapshot = await snapshots(source.repoURL, gated);
      if ('files' in snapshot) repository = memoize(repositories, snapshot, () => new RepositoryInputs(snapshot));
      else gaps.push({ kind: 'no-files', repository: name, absence: snapshot });
    } catch (error) {
      gaps.push({
        kind: 'repository-unreadable',
        repository: name,
        ref: gated?.ref ?? 'HEAD',
        cause: messageOf(error),
      });
    }
    const reader = new Reader(repository?.tree ?? NO_FILES);
    const written = joinPath('', source.path ?? '');
    return { index, source, name, repository, reader, gaps, dir: { written, real: written } };
  }

  return async (app, config) => {
    const sources = sourcesOf(app);
    const opened = await Promise.all(
      sources.flatMap((source, index) => (isRead(app, source, index, config) ? open(source, index, config) : [])),
    );
    const { name, namespace } = app.metadata;
    const instance = namespace === settings.argocdNamespace ? name : `${namespace}_${name}`;
    const refs = hasSourceList(app) ? sources.flatMap(({ ref }) => ref ?? []) : undefined;
    for (const [index, source] of sources.entries()) {
      if (sources.length > 1 && source.ref && !source.path && !source.chart) continue;
      const own = opened.find((candidate) => candidate.index === index);
      const variables = variablesOf(app, source, config.sources[index] ?? undefined, instance);
      const helm = own ? await start(app, own, variables) : optionsOf(source).helm;
      if (!helm) continue;
      const uses = usesIn([helm.values, helm.valuesObject, helm.parameters]);
      for (const file of valueFilesOf(helm, refs, variables)) {
        const holder = file.ref === undefined ? own : opened.find((candidate) => candidate.source.ref === file.ref);
        if (holder) uses.push(...(await addValueFile(holder, file, own?.repository !== undefined)));
      }
      if (own?.repository) own.reader.follow(chartFilesStep(own.dir.real, uses));
    }
    return Promise.all(opened.map((one) => finish(one, app)));
  };
}

/** Registry charts, commits that a person fixed and a hydrator's output owe nothing to the annotation. */
function isRead(app: Application, source: Source, index: number, config: AppConfig): boolean {
  if (app.spec.sourceHydrator && index === 0) return false;
  if (config.sources[index]) return true;
  return !source.chart && !source.repoURL.startsWith('oci://') && !looksLikeSha(source.targetRevision);
}

/** Reads the source's own directory, and gives Helm's options if it is a chart. */
async function start(app: Application, own: Opened, variables: Variables): Promise<OptionsOf<'helm'> | undefined> {
  const { source, repository, reader, dir } = own;
  if (!repository) {
    reader.watch(dir.written);
    if (!pathsOf(app, source).some((item) => mayMatchBelow(item, dir.written))) reader.input(dir.written);
    return optionsOf(source).helm;
  }
  const rendering = await readSource(reader, source, variables);
  own.dir = rendering?.dir ?? dir;
  own.overrides = rendering?.overrides;
  return rendering?.tool === 'helm' ? (rendering.options.helm ?? {}) : undefined;
}

/** Gives what the values ask of the chart's files, where those are at hand. */
async function addValueFile(holder: Opened, file: ValueFile, hasChart: boolean): Promise<FileUse[]> {
  const { repository, reader, dir } = holder;
  if (!repository) {
    addUnseen(reader, file, valueFilePath(file, dir));
    return [];
  }
  const step = valueFileStep(file, dir);
  reader.follow(step);
  if (!hasChart) return [];
  const { inputs } = await repository.read(step, dir.written);
  return usesInFiles(
    repository.tree,
    [...inputs.keys()].filter((path) => repository.tree.kindOf(path) === 'file'),
  );
}

function addUnseen(reader: Reader, { form, optional }: ValueFile, path: string | undefined): void {
  if (path === undefined) return;
  if (form === 'name') {
    reader.input(path, optional ? 'possible' : 'read');
  } else {
    reader.anyNewFile(exampleOf(path));
    reader.watch(path.replace(/\/?[^/]*[*?[{].*/s, ''));
  }
}

async function finish(opened: Opened, app: Application): Promise<SourceInputs> {
  const { index, source, name, repository, reader, dir, overrides = [] } = opened;
  const first = reader.finish();
  const { readings, cycles } = (await repository?.reach(first, dir.written)) ?? { readings: [first], cycles: [] };
  const gaps = [...opened.gaps, ...readings.flatMap((reading) => reading.gaps), ...cycles];
  const urls = [...new Set(readings.flatMap((reading) => reading.remotes))];
  if (urls.length > 0) gaps.push({ kind: 'remote', urls });
  const paths = pathsOf(app, source);
  return { index, repository: name, path: source.path, paths, tree: repository?.tree, readings, overrides, gaps };
}

function pathsOf(app: Application, source: Source): string[] {
  return watchedPaths(annotation(app, ANNOTATIONS.paths), source.path);
}

function shownUrl(url: string): string {
  const parsed = parseRepositoryUrl(url);
  return parsed ? `${parsed.host}/${parsed.repository}` : url.replace(/\/\/.*@/s, '//');
}
