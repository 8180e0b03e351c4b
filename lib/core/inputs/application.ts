import { ANNOTATIONS } from '../argocd/annotations.js';
import { type Application, annotation, type Source, sourcesOf } from '../argocd/application.js';
import type { AppConfig } from '../config/config.js';
import { looksLikeSha } from '../config/pin-annotations.js';
import { messageOf } from '../errors.js';
import { parseRepositoryUrl } from '../git/repository.js';
import type { Settings } from '../settings.js';
import { memoize } from '../util/memoize.js';
import { mayMatchBelow, watchedPaths } from '../watch/paths.js';
import { fieldsOf } from './fields.js';
import { FileTree } from './file-tree.js';
import type { Gap } from './gap.js';
import { exampleOf, hasWildcard } from './glob.js';
import { type ValueFile, valueFilePath, valueFileStep, valueFilesOf } from './helm-values.js';
import { Reader, type Reading } from './reading.js';
import { joinPath } from './repo-path.js';
import { RepositoryInputs } from './repository-inputs.js';
import type { Snapshot, Snapshots } from './snapshot.js';
import { readSource } from './source.js';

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
  dir: string;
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
    return { index, source, name, repository, reader, gaps, dir: joinPath('', source.path ?? '') };
  }

  return async (app, config) => {
    const sources = sourcesOf(app);
    const opened = await Promise.all(
      sources.flatMap((source, index) => (isRead(app, source, index, config) ? open(source, index, config) : [])),
    );
    for (const [index, source] of sources.entries()) {
      const own = opened.find((candidate) => candidate.index === index);
      const isRefOnly = sources.length > 1 && source.ref && !source.path && !source.chart;
      for (const file of isRefOnly ? [] : await start(app, source, own, settings)) {
        const holder = file.ref === undefined ? own : opened.find((candidate) => candidate.source.ref === file.ref);
        if (holder) addValueFile(holder, file);
      }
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

/** Reads the source's own directory, and gives the value files that it names. */
async function start(
  app: Application,
  source: Source,
  own: Opened | undefined,
  settings: Settings,
): Promise<ValueFile[]> {
  const { name, namespace } = app.metadata;
  const instance = namespace === settings.argocdNamespace ? name : `${namespace}_${name}`;
  let helm = fieldsOf(source.helm);
  if (own?.repository) {
    const rendering = await readSource(own.reader, source, instance);
    own.dir = rendering?.dir ?? own.dir;
    helm = rendering?.tool === 'helm' ? rendering.options : {};
  } else if (own) {
    own.reader.watch(own.dir);
    if (!pathsOf(app, source).some((item) => mayMatchBelow(item, own.dir))) own.reader.input(own.dir);
  }
  const refs = sourcesOf(app).flatMap(({ ref }) => ref ?? []);
  const variables = new Map([
    ['ARGOCD_APP_NAME', instance],
    ['ARGOCD_APP_NAMESPACE', app.spec.destination?.namespace ?? ''],
    ['ARGOCD_APP_PROJECT_NAME', app.spec.project ?? 'default'],
    ['ARGOCD_APP_SOURCE_PATH', source.path ?? ''],
  ]);
  return valueFilesOf(helm, refs, variables);
}

function addValueFile({ repository, reader, dir }: Opened, file: ValueFile): void {
  const path = valueFilePath(file, dir);
  if (repository) reader.follow(valueFileStep(file, dir));
  else if (path !== undefined && !hasWildcard(path)) reader.input(path, file.optional ? 'possible' : 'read');
  else if (path !== undefined) {
    reader.example(exampleOf(path), 'future');
    reader.watch(path.replace(/\/?[^/]*[*?[{].*/s, ''));
  }
}

async function finish(opened: Opened, app: Application): Promise<SourceInputs> {
  const { index, source, name, repository, reader, dir } = opened;
  const first = reader.finish();
  const { readings, cycles } = (await repository?.reach(first, dir)) ?? { readings: [first], cycles: [] };
  const gaps = [...opened.gaps, ...readings.flatMap((reading) => reading.gaps), ...cycles];
  const urls = [...new Set(readings.flatMap((reading) => reading.remotes))];
  if (urls.length > 0) gaps.push({ kind: 'remote', urls });
  const paths = pathsOf(app, source);
  return { index, repository: name, path: source.path, paths, tree: repository?.tree, readings, gaps };
}

function pathsOf(app: Application, source: Source): string[] {
  return watchedPaths(annotation(app, ANNOTATIONS.paths), source.path);
}

function shownUrl(url: string): string {
  const parsed = parseRepositoryUrl(url);
  return parsed ? `${parsed.host}/${parsed.repository}` : url.replace(/\/\/.*@/s, '//');
}
