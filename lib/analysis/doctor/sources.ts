import { type Application, isInGit, type Source, sourcesOf } from '../../argocd/application.js';
import { memoize } from '../../common/collections.js';
import { LimitError, messageOf } from '../../common/errors.js';
import { withoutUrlSecrets } from '../../common/redact.js';
import type { Settings } from '../../common/settings.js';
import { type AppConfig, pathsAnnotation } from '../../gate/config.js';
import { withRefsBack } from '../../gate/migrate/modes.js';
import { looksLikeSha } from '../../git/objects.js';
import { parseRepositoryUrl } from '../../git/refs.js';
import { type Asked, type Found, findInputs } from '../../watch/inputs/application.js';
import type { Purpose } from '../../watch/inputs/file-tree.js';
import { type Gap, gapText, referrer } from '../../watch/inputs/gaps.js';
import { renderSpecOf } from '../../watch/inputs/render-spec.js';
import { RepositoryInputs } from '../../watch/inputs/repository-inputs.js';
import { type Snapshot, SnapshotFiles, type Snapshots } from '../../watch/inputs/snapshot.js';
import { coversOptionalFiles } from '../../watch/optional-files.js';
import { mayMatchBelow, watchedPaths } from '../../watch/paths.js';
import { type Code, type Finding, finding } from './finding.js';

/** One Git source of an Application: what it is declared to watch, and what it reads. */
export interface SourceInputs extends Found, Pick<Asked<SnapshotFiles>, 'index' | 'paths'> {
  /** Its host and name, without the credentials that the URL may hold. */
  repository: string;
  /** The source's `path`, as written. */
  path: string | undefined;
  /** Absent if the files could not be had. */
  tree?: SnapshotFiles;
  /** Those of its repository. A path that leads into one watches all of it. */
  submodules: string[];
}

export type InputFinder = (app: Application, config: AppConfig) => Promise<SourceInputs[]>;

/** `unopened` says why the source's repository could not be read. */
type SourceInRepository = Asked<SnapshotFiles> & Pick<SourceInputs, 'submodules'> & { source: Source; unopened: Gap[] };

/** The finder keeps what it has read, for all the Applications that it is given. */
export function inputFinder(snapshots: Snapshots, settings: Settings): InputFinder {
  const repositories: Record<Purpose, WeakMap<Snapshot, RepositoryInputs<SnapshotFiles>>> = {
    advice: new WeakMap(),
    gate: new WeakMap(),
  };
  const submodules = new WeakMap<Snapshot, string[]>();

  async function open(app: Application, config: AppConfig, source: Source, index: number): Promise<SourceInRepository> {
    const gated = config.sources[index] ?? undefined;
    const paths = gated?.paths ?? watchedPaths(pathsAnnotation(app), source.path);
    const opened = { index, source, paths, byPlugin: config.plugins?.includes(index), submodules: [], unopened: [] };
    const repository = shownUrl(source.repoURL);
    try {
      const snapshot = await snapshots(source.repoURL, gated);
      if (!('files' in snapshot)) return { ...opened, unopened: [{ kind: 'no-files', repository, absence: snapshot }] };
      const purpose = gated?.auto ? 'gate' : 'advice';
      const make = (): RepositoryInputs<SnapshotFiles> =>
        new RepositoryInputs(new SnapshotFiles(snapshot, purpose), purpose);
      return {
        ...opened,
        repository: memoize(repositories[purpose], snapshot, make),
        submodules: memoize(submodules, snapshot, () => submodulesIn(snapshot)),
      };
    } catch (error) {
      const ref = gated?.ref ?? 'HEAD';
      return { ...opened, unopened: [{ kind: 'repository-unreadable', repository, ref, cause: messageOf(error) }] };
    }
  }

  return async (app, config) => {
    const opened = await Promise.all(
      sourcesOf(app).flatMap((source, index) =>
        isRead(app, source, index, config) ? open(app, config, source, index) : [],
      ),
    );
    const found = await findInputs(renderSpecOf(withRefsBack(app), settings), opened);
    return found.map(({ source, unopened, repository, ...rest }) => ({
      ...rest,
      repository: shownUrl(source.repoURL),
      path: source.path,
      tree: repository?.files,
      gaps: [...unopened, ...rest.gaps],
    }));
  };
}

function submodulesIn({ files }: Snapshot): string[] {
  return [...files].flatMap(([path, kind]) => (kind === 'submodule' ? path : []));
}

/** False where the annotation plays no part: for a registry's chart, a fixed commit and a hydrator's output. */
function isRead(app: Application, source: Source, index: number, config: AppConfig): boolean {
  if (app.spec.sourceHydrator && index === 0) return false;
  if (config.sources[index]) return true;
  return isInGit(source) && !looksLikeSha(source.targetRevision);
}

function shownUrl(url: string): string {
  const parsed = parseRepositoryUrl(url);
  return parsed ? `${parsed.host}/${parsed.repository}` : withoutUrlSecrets(url).replace('***@', '');
}

/** A source's inputs, as the checks of its paths need them. */
export interface CheckedSource extends SourceInputs {
  /** For messages: `The source`, or `Source 2`. */
  label: string;
  /** Its own paths, and those of the sources that always move with it. */
  covering: string[];
  /** Its paths match no file, so it watches its whole repository. */
  isUngated: boolean;
  findings: Finding[];
}

export function checkSource(
  inputs: SourceInputs,
  app: Application,
  config: AppConfig,
  settings: Settings,
): CheckedSource {
  const { index, repository, gaps, tree, submodules } = inputs;
  const withSubmodules = (items: string[]): string[] => [
    ...new Set([...items, ...submodules.filter((dir) => items.some((item) => mayMatchBelow(item, dir)))]),
  ];
  const paths = withSubmodules(inputs.paths);
  const gated = config.sources[index];
  const tied = config.sources.filter((other) => gated?.tied && other?.tied && other.repo === gated.repo);
  return {
    ...inputs,
    label: config.sources.length > 1 && !app.spec.sourceHydrator ? `Source ${index + 1}` : 'The source',
    paths,
    covering: withSubmodules([...paths, ...tied.flatMap((other) => other?.paths ?? [])]),
    isUngated:
      tree !== undefined &&
      paths.every((item) => tree.matches(item).files === 0) &&
      !coversOptionalFiles(app, index, inputs.paths, settings),
    // Missing files are not reported for a source that pathgate does not serve.
    findings: gated
      ? gaps.filter((gap) => !(gated.auto && isPastLimit(gap))).map(gapFinding)
      : [notServed(repository, settings), ...gaps.filter(({ kind }) => kind !== 'no-files').map(gapFinding)],
  };
}

/** Reaching a limit of `auto` is not an error in the files. `checkAuto` reports it. */
function isPastLimit(gap: Gap): boolean {
  return gap.kind === 'read-failed' && gap.error instanceof LimitError;
}

function notServed(repository: string, settings: Settings): Finding {
  return finding(
    'source-not-served',
    `${repository} is not a repository on ${settings.githubServerUrl}, so pathgate leaves this source alone.`,
    'If that host is your GitHub, set GITHUB_SERVER_URL.',
  );
}

const COVER_THE_PLUGIN = 'Make sure that the paths cover every file that the plugin reads.';
const CHECK_ACCESS = 'Check the repository, the ref and your access, or give --repo.';

const ADVICE: Record<Gap['kind'], [code: Code, fix: string]> = {
  missing: ['input-missing', 'Correct the path, or add the file.'],
  submodule: [
    'inputs-unknown',
    'Nothing, unless files in the submodule refer to files outside it: then add those to the paths.',
  ],
  outside: ['input-outside-repository', 'Keep the file in the repository, and name it by a relative path.'],
  'symlink-loop': ['input-cycle', 'Point the symlink at a file.'],
  'wrong-kind': ['input-missing', 'Correct the path.'],
  'no-kustomization': ['input-missing', 'Add one, or correct the path that names the directory.'],
  'no-value-file': ['input-missing', 'Correct the pattern, or add a file.'],
  'unknown-ref': ['input-missing', 'Give the source that holds the file that ref.'],
  'include-loop': ['input-cycle', 'Remove one of the references.'],
  'chart-loop': ['input-cycle', 'Remove the symlink.'],
  plugin: ['inputs-unknown', COVER_THE_PLUGIN],
  'kustomize-plugin': ['inputs-unknown', COVER_THE_PLUGIN],
  'plugin-config': ['inputs-unknown', COVER_THE_PLUGIN],
  'linked-source': ['inputs-unknown', 'give the source a kustomize or helm section that is not empty.'],
  'renders-commit': ['inputs-unknown', 'Make sure that the paths cover all that is built from that commit.'],
  variable: ['inputs-unknown', 'Make sure that the paths cover every file that it can name.'],
  'foreign-value-file': ['input-left-out', 'Name that value file in the Application itself.'],
  'unresolved-import': [
    'inputs-unknown',
    'If the import is used, add the file, or add its library to directory.jsonnet.libs.',
  ],
  remote: [
    'remote-input',
    'Nothing, if each URL names a fixed version. Otherwise name one, so that an update is a commit here.',
  ],
  'own-remote': ['inputs-unknown', 'Name it by a relative path, or fix the URL at a commit.'],
  'bad-pattern': ['near-miss-field', 'Correct it. A class holds one range, as [a-z] does, or a list, as [abc] does.'],
  'unsure-pattern': ['inputs-unknown', 'Write it as one list of plain patterns, such as {a.yaml,test/*}.'],
  'invalid-yaml': ['input-unreadable', 'Repair the file.'],
  'read-failed': ['source-unreadable', CHECK_ACCESS],
  'repository-unreadable': ['source-unreadable', CHECK_ACCESS],
  'no-files': ['source-not-checked', 'Give --repo, or set GITHUB_TOKEN.'],
};

function gapFinding(gap: Gap): Finding {
  if (isPastLimit(gap))
    return finding('inputs-unknown', gapText(gap), 'Make sure that the paths cover all that it reads.');
  const [code, fix] = ADVICE[gap.kind];
  const found = finding(code, gapText(gap), fix);
  if (gap.kind === 'kustomize-plugin') return { ...found, files: [referrer(gap.by)] };
  if (gap.kind === 'linked-source') return { ...found, fix: `Set the path to ${gap.dir || '.'}, or ${fix}` };
  if (gap.kind !== 'no-files' || gap.absence.why === 'no-access') return found;
  return { ...found, fix: 'Run doctor in that repository too, or without --repo and with GITHUB_TOKEN.' };
}

export function unreadableSource(message: string): Finding {
  return finding('source-unreadable', message, CHECK_ACCESS);
}
