import { ANNOTATIONS } from '../core/argocd/annotations.js';
import { type Application, annotation, type Source, sourcesOf } from '../core/argocd/application.js';
import type { AppConfig } from '../core/config/config.js';
import { looksLikeSha } from '../core/config/pin-annotations.js';
import { recipeOf } from '../core/config/recipe-of.js';
import { messageOf } from '../core/errors.js';
import { parseRepositoryUrl } from '../core/git/repository.js';
import { type Asked, type Found, findInputs } from '../core/inputs/application.js';
import type { Purpose } from '../core/inputs/file-tree.js';
import type { Gap } from '../core/inputs/gap.js';
import { RepositoryInputs } from '../core/inputs/repository-inputs.js';
import type { Snapshot, Snapshots } from '../core/inputs/snapshot.js';
import { SnapshotFiles } from '../core/inputs/snapshot-files.js';
import type { Settings } from '../core/settings.js';
import { memoize } from '../core/util/memoize.js';
import { watchedPaths } from '../core/watch/paths.js';

/** One Git source of an Application: what it is declared to watch, and what it reads. */
export interface SourceInputs extends Found, Pick<Asked<SnapshotFiles>, 'index' | 'paths'> {
  /** Its host and name, without the credentials that the URL may hold. */
  repository: string;
  /** The source's `path`, as written. */
  path: string | undefined;
  /** Absent if the files could not be had. */
  tree?: SnapshotFiles;
}

export type InputFinder = (app: Application, config: AppConfig) => Promise<SourceInputs[]>;

type Opened = Asked<SnapshotFiles> & { source: Source; unopened: Gap[] };

/** The finder keeps what it has read, for all the Applications that it is given. */
export function inputFinder(snapshots: Snapshots, settings: Settings): InputFinder {
  const repositories: Record<Purpose, WeakMap<Snapshot, RepositoryInputs<SnapshotFiles>>> = {
    advice: new WeakMap(),
    gate: new WeakMap(),
  };

  async function open(app: Application, config: AppConfig, source: Source, index: number): Promise<Opened> {
    const gated = config.sources[index] ?? undefined;
    const paths = watchedPaths(annotation(app, ANNOTATIONS.paths), source.path);
    const opened = { index, source, paths, byPlugin: config.plugins?.includes(index), unopened: [] };
    const repository = shownUrl(source.repoURL);
    try {
      const snapshot = await snapshots(source.repoURL, gated);
      if (!('files' in snapshot)) return { ...opened, unopened: [{ kind: 'no-files', repository, absence: snapshot }] };
      const purpose = gated?.auto ? 'gate' : 'advice';
      const make = (): RepositoryInputs<SnapshotFiles> =>
        new RepositoryInputs(new SnapshotFiles(snapshot, purpose), purpose);
      return { ...opened, repository: memoize(repositories[purpose], snapshot, make) };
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
    const found = await findInputs(recipeOf(app, config, settings), opened);
    return found.map(({ source, unopened, repository, ...rest }) => ({
      ...rest,
      repository: shownUrl(source.repoURL),
      path: source.path,
      tree: repository?.files,
      gaps: [...unopened, ...rest.gaps],
    }));
  };
}

/** Registry charts, commits that a person fixed and a hydrator's output owe nothing to the annotation. */
function isRead(app: Application, source: Source, index: number, config: AppConfig): boolean {
  if (app.spec.sourceHydrator && index === 0) return false;
  if (config.sources[index]) return true;
  return !source.chart && !source.repoURL.startsWith('oci://') && !looksLikeSha(source.targetRevision);
}

function shownUrl(url: string): string {
  const parsed = parseRepositoryUrl(url);
  return parsed ? `${parsed.host}/${parsed.repository}` : url.replace(/\/\/.*@/s, '//');
}
