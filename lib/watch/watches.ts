// Gives each source of an Application its watch: of its paths annotation, or with `auto` of what it reads.

import { memoize } from '../common/collections.js';
import { batched } from '../common/concurrency.js';
import { NotFoundError, UnavailableError } from '../common/errors.js';
import type { GitHost } from '../git/host.js';
import { leavesRepository } from '../git/objects.js';
import type { Fingerprint } from './fingerprint.js';
import { type AtCommit, inferredWatch } from './inferred-watch.js';
import type { Fallback } from './inputs/fallback.js';
import type { RenderSpec } from './inputs/render-spec.js';
import { joinPath, parentOf } from './inputs/repo-path.js';
import { RepositoryInputs } from './inputs/repository-inputs.js';
import { declaredWatch, type SourceWatch, wholeWatch } from './source-watch.js';
import type { Pace } from './trees/downloads.js';
import { type Blobs, CommitFiles, type OpenTree } from './trees/files.js';
import { OPENED_AT_ONCE, type Trees, type TreesOf } from './trees/trees.js';

/** A source that pathgate serves. */
export interface ServedSource {
  /** `owner/name` in lower case. */
  repo: string;
  /** As the Application spells it: `HEAD`, a name, a full name or a range. See `trackedRef` for a prefix. */
  ref: string;
  /** Of the annotation, relative to the repository's root; `['']` is all of it. */
  paths: string[];
  /** It watches what it reads, and `paths` only where that is not known. */
  auto?: true;
  /** Argo CD needs this source at the same commit as the other tied ones in its repository. */
  tied?: true;
  /** Its paths cover all that it can read, and none of that need exist. */
  optional?: true;
}

/** What an Application watches. */
export interface Watching {
  /** One for each source. Null is a source that pathgate leaves alone. */
  sources: (ServedSource | null)[];
  ignore: string[];
  /** Present if a source has `auto`. */
  renderSpec?: RenderSpec;
  /** The positions of the sources that Argo CD last rendered with a plugin. */
  plugins?: number[];
}

/** With `fallback`, an `auto` source watches the whole repository: it is for one whose files cannot be read. */
export type Watches = (watching: Watching, index: number, fallback?: Fallback) => SourceWatch;

/** For one run on one repository, in which Applications share the work. */
export function watchesIn(context: { git: GitHost; trees: TreesOf; blobs: Blobs }, repo: string, pace?: Pace): Watches {
  const trees = pace ? paced(context.trees(repo), pace) : context.trees(repo);
  const commits = new Map<string, Promise<AtCommit>>();
  const found = new Map<string, Promise<unknown>>();
  const declaredWatches = new Map<string, SourceWatch>();
  const openAmongSiblings = siblingOpener(trees);

  const open = (commit: string, ahead: boolean): Promise<AtCommit> =>
    memoize(commits, commit, async () => {
      const root = await trees.open(commit, '', ahead);
      const files = new CommitFiles(
        root,
        ahead ? openAmongSiblings : (sha, path) => trees.open(sha, path, false),
        (path, node, parser) => context.blobs({ repo, path, node }, parser, pace),
      );
      return { inputs: new RepositoryInputs(files, 'gate'), parts: new Map() };
    });

  const watchOf: Watches = ({ sources, ignore, renderSpec, plugins = [] }, index, fallback) => {
    const source = sources[index];
    const declared = { paths: source?.paths ?? [''], ignore, optional: source?.optional };
    if (!source?.auto || !renderSpec) {
      return memoize(declaredWatches, JSON.stringify(declared), () => remembering(declaredWatch(trees, declared)));
    }
    if (fallback) return wholeWatch(trees, ignore, fallback);
    const isTied = (other: number): boolean =>
      Boolean(source.tied && sources[other]?.tied && sources[other].repo === repo);
    const together = [...sources.keys()].filter((other) => other === index || isTied(other));
    return inferredWatch(trees, open, { repo, renderSpec, index, together, plugins, declared });
  };

  /** Callers take NotFoundError to mean that Git has removed the commit, and then permit a sync. So that is checked. */
  async function confirmGone(commit: string, error: unknown): Promise<never> {
    if (!(error instanceof NotFoundError)) throw error;
    await memoize(found, commit, () => context.git.commit(repo, commit));
    throw new UnavailableError(`GitHub has the commit ${commit}, but did not show all its files: ${error.message}`);
  }

  return (...asked) => {
    const watch = watchOf(...asked);
    return { ...watch, at: (commit, ahead) => watch.at(commit, ahead).catch((error) => confirmGone(commit, error)) };
  };
}

/** One source that watches only the directory of this one; or nothing, if this one only lends its files to another. */
export function ownDirectory({ renderSpec, ignore }: Watching, index: number): Watching {
  const { path, lends } = renderSpec?.sources[index] ?? {};
  const paths = lends ? [] : [joinPath('', path ?? '').replace(/^\//, '')].filter((dir) => !leavesRepository(dir));
  return { sources: [{ repo: '', ref: '', paths }], ignore };
}

/** Where many directories of one parent are missing at once, one listing of it takes the place of a call for each. */
function siblingOpener(trees: Trees): OpenTree {
  const listParents = batched(async (missing: { parent: string; path: string }[]) => {
    const byParent = new Map<string, string[]>();
    for (const { parent, path } of missing) memoize(byParent, parent, (): string[] => []).push(path);
    const crowded = [...byParent].filter(([, paths]) => paths.length > OPENED_AT_ONCE);
    await Promise.all(crowded.map(([parent, [path = '']]) => trees.openBelow(parent, parentOf(path))));
    return missing;
  });
  return async (sha, path, parent) => {
    if (parent && !trees.peek(sha)) await listParents({ parent, path });
    return trees.open(sha, path, true);
  };
}

function paced(trees: Trees, pace: Pace): Trees {
  const open: Trees['open'] = (...asked) =>
    trees.peek(asked[0]) ? trees.open(...asked) : pace(() => trees.open(...asked));
  return { ...trees, open, openBelow: (...asked) => pace(() => trees.openBelow(...asked)) };
}

function remembering(watch: SourceWatch): SourceWatch {
  const fingerprints = new Map<string, Promise<Fingerprint>>();
  const listings = new Map<string, Promise<string[]>>();
  return {
    ...watch,
    at: (commit, ahead) => memoize(fingerprints, commit, () => watch.at(commit, ahead)),
    changes: (from, to, whole) => memoize(listings, `${from} ${to} ${whole}`, () => watch.changes(from, to, whole)),
  };
}
