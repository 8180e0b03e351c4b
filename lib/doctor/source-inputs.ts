import { ANNOTATIONS } from '../core/argocd/annotations.js';
import { type Application, annotation, type Source, sourcesOf } from '../core/argocd/application.js';
import type { AppConfig } from '../core/config/config.js';
import { looksLikeSha } from '../core/config/pin-annotations.js';
import { messageOf } from '../core/errors.js';
import { parseRepositoryUrl } from '../core/git/repository.js';
import { fieldsOf } from '../core/inputs/fields.js';
import { FileTree } from '../core/inputs/file-tree.js';
import { exampleOf, hasWildcard } from '../core/inputs/glob.js';
import { type ValueFile, valueFilePath, valueFileStep, valueFilesOf } from '../core/inputs/helm-values.js';
import { Reader, type Reading } from '../core/inputs/reading.js';
import { joinPath } from '../core/inputs/repo-path.js';
import { RepositoryInputs, unreadableSource } from '../core/inputs/repository-inputs.js';
import type { Snapshot, Snapshots } from '../core/inputs/snapshot.js';
import { readSource } from '../core/inputs/source.js';
import type { Settings } from '../core/settings.js';
import { memoize } from '../core/util/memoize.js';
import { mayMatchBelow, watchedPaths } from '../core/watch/paths.js';
import { type Finding, finding, someOf } from './finding.js';

/** One Git source of an Application: what it watches and what it reads. */
export interface SourceInputs {
  /** For messages: `The source`, or `Source 2`. */
  label: string;
  /** The source's `path`, as written. */
  path: string | undefined;
  /** What the annotation makes it watch. */
  paths: string[];
  /** Its own paths, and those of the sources that always move with it. */
  covering: string[];
  /** Absent if the files could not be had; the readings then hold only what the spec itself names. */
  tree?: FileTree;
  readings: Reading[];
  findings: Finding[];
}

interface Opened {
  index: number;
  source: Source;
  repository?: RepositoryInputs;
  reader: Reader;
  findings: Finding[];
  dir: string;
}

const NO_FILES = new FileTree({ files: new Map(), read: async () => '' });

/** The function that it returns keeps what it has read, for all the Applications that it is given. */
export function inputFinder(
  snapshots: Snapshots,
  settings: Settings,
): (app: Application, config: AppConfig) => Promise<SourceInputs[]> {
  const repositories = new WeakMap<Snapshot, RepositoryInputs>();

  async function open(source: Source, index: number, config: AppConfig): Promise<Opened> {
    const gated = config.sources[index] ?? undefined;
    const name = shownUrl(source.repoURL);
    const findings = gated ? [] : [notServed(name, settings)];
    let repository: RepositoryInputs | undefined;
    try {
      const snapshot = await snapshots(source.repoURL, gated);
      if ('files' in snapshot) repository = memoize(repositories, snapshot, () => new RepositoryInputs(snapshot));
      else if (gated) findings.push(notChecked(name, snapshot));
    } catch (error) {
      findings.push(unreadableSource(`${name} could not be read at ${gated?.ref ?? 'HEAD'}: ${messageOf(error)}`));
    }
    const reader = new Reader(repository?.tree ?? NO_FILES);
    return { index, source, repository, reader, findings, dir: joinPath('', source.path ?? '') };
  }

  return async (app, config) => {
    const sources = sourcesOf(app);
    const opened = await Promise.all(
      sources.flatMap((source, index) => (isChecked(app, source, index, config) ? open(source, index, config) : [])),
    );
    for (const [index, source] of sources.entries()) {
      const own = opened.find((candidate) => candidate.index === index);
      const isRefOnly = sources.length > 1 && source.ref && !source.path && !source.chart;
      for (const file of isRefOnly ? [] : await start(app, source, own, settings)) {
        const holder = file.ref === undefined ? own : opened.find((candidate) => candidate.source.ref === file.ref);
        if (holder) addValueFile(holder, file);
      }
    }
    return Promise.all(opened.map((one) => finish(one, app, config)));
  };
}

/** Registry charts, commits that a person fixed and a hydrator's output owe nothing to the annotation. */
function isChecked(app: Application, source: Source, index: number, config: AppConfig): boolean {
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

async function finish(opened: Opened, app: Application, config: AppConfig): Promise<SourceInputs> {
  const { index, source, repository, reader, dir } = opened;
  const first = reader.finish();
  const { readings, cycles } = (await repository?.reach(first, dir)) ?? { readings: [first], cycles: [] };
  const remotes = [...new Set(readings.flatMap((reading) => reading.remotes))];
  const paths = pathsOf(app, source);
  const gated = config.sources[index];
  const tied = config.sources.filter((other) => gated?.tied && other?.tied && other.repo === gated.repo);
  return {
    label: config.sources.length > 1 && !app.spec.sourceHydrator ? `Source ${index + 1}` : 'The source',
    path: source.path,
    paths,
    covering: [...new Set([...paths, ...tied.flatMap((other) => other?.paths ?? [])])],
    tree: repository?.tree,
    readings,
    findings: [
      ...opened.findings,
      ...readings.flatMap((reading) => reading.findings),
      ...cycles,
      ...(remotes.length > 0 ? [remoteInputs(remotes)] : []),
    ],
  };
}

function pathsOf(app: Application, source: Source): string[] {
  return watchedPaths(annotation(app, ANNOTATIONS.paths), source.path);
}

/** Never with the credentials that a URL may hold. */
function shownUrl(url: string): string {
  const parsed = parseRepositoryUrl(url);
  return parsed ? `${parsed.host}/${parsed.repository}` : url.replace(/\/\/.*@/s, '//');
}

function notServed(name: string, settings: Settings): Finding {
  return finding(
    'source-not-served',
    `${name} is not a repository on ${settings.githubServerUrl}, so pathgate leaves this source alone.`,
    'If that host is your GitHub, set GITHUB_SERVER_URL.',
  );
}

function notChecked(name: string, { reason, fix }: { reason: string; fix: string }): Finding {
  return finding('source-not-checked', `The files of ${name} were not checked: ${reason}.`, fix);
}

function remoteInputs(urls: string[]): Finding {
  return finding(
    'remote-input',
    `It fetches ${someOf(urls)}. A change there moves nothing.`,
    'Nothing, if each URL names a fixed version. Otherwise name one, so that an update is a commit here.',
  );
}
