import pLimit from 'p-limit';
import { NotFoundError, UnavailableError } from '../../core/errors.js';
import type { Fallback } from '../../core/inputs/inference.js';
import { joinPath, leavesRepository } from '../../core/inputs/repo-path.js';
import { RepositoryInputs } from '../../core/inputs/repository-inputs.js';
import type { AppRecord } from '../../core/record/schema.js';
import { memoize } from '../../core/util/memoize.js';
import type { Fingerprint } from '../../core/watch/fingerprint.js';
import type { PlanContext } from '../context.js';
import type { Pace } from '../git/blobs.js';
import { CommitFiles } from '../git/commit-files.js';
import type { Trees } from '../git/trees.js';
import { type AtCommit, inferredWatch } from './inferred-watch.js';
import { declaredWatch, interimWatch, type SourceWatch } from './source-watch.js';

/** A record, or an Application's configuration. */
export type Watching = Pick<AppRecord, 'sources' | 'ignore' | 'recipe' | 'plugins'>;

/** With `unread`, an `auto` source gets what stands in for its files until they are read. */
export type Watches = (watching: Watching, index: number, unread?: Fallback) => SourceWatch;

/** Half of what the host takes at once, so that a push does not queue behind the first pass. */
const PACED_AT_ONCE = 8;

const NO_FILES: Fallback = {
  cause: 'Only the names of the changed files are at hand; --repo or GITHUB_TOKEN shows what it reads.',
  whole: true,
};

/** For one run on one repository, in which Applications share the work. */
export function watchesIn(context: Pick<PlanContext, 'git' | 'trees' | 'blobs'>, repo: string, given?: Pace): Watches {
  const inTurn = pLimit(PACED_AT_ONCE);
  const pace: Pace | undefined = given && ((sha, call) => inTurn(() => given(sha, call)));
  const trees = pace ? paced(context.trees(repo), pace) : context.trees(repo);
  const commits = new Map<string, Promise<AtCommit>>();
  const found = new Map<string, Promise<unknown>>();
  const declaredWatches = new Map<string, SourceWatch>();

  const open = (commit: string, ahead: boolean): Promise<AtCommit> =>
    memoize(commits, commit, async () => {
      const root = await trees.open(commit, '', ahead);
      const files = new CommitFiles(
        root,
        (sha, path) => trees.open(sha, path, ahead),
        (path, node, parser) => context.blobs({ repo, path, node }, parser, pace),
      );
      return { inputs: new RepositoryInputs(files, 'gate'), parts: new Map() };
    });

  const watchOf: Watches = ({ sources, ignore, recipe, plugins = [] }, index, unread) => {
    const source = sources[index];
    const declared = { paths: source?.paths ?? [''], ignore };
    if (!source?.auto || !recipe) {
      return memoize(declaredWatches, JSON.stringify(declared), () => remembering(declaredWatch(trees, declared)));
    }
    const fallback = unread ?? (context.git.isMadeUp?.(repo) ? NO_FILES : undefined);
    if (fallback) {
      return remembering(interimWatch(trees, declared, ownPaths(recipe, index), fallback));
    }
    const isTied = (other: number): boolean =>
      Boolean(source.tied && sources[other]?.tied && sources[other].repo === repo);
    const together = [...sources.keys()].filter((other) => other === index || isTied(other));
    return inferredWatch(trees, open, { repo, recipe, index, together, plugins, declared });
  };

  /** Callers take a commit that is not found for one that Git has removed, and then move the Application. */
  async function unlessPassing(commit: string, error: unknown): Promise<never> {
    if (!(error instanceof NotFoundError)) throw error;
    await memoize(found, commit, () => context.git.commit(repo, commit));
    throw new UnavailableError(`GitHub has the commit ${commit}, but did not show all its files: ${error.message}`);
  }

  return (...asked) => {
    const watch = watchOf(...asked);
    return { ...watch, at: (commit, ahead) => watch.at(commit, ahead).catch((error) => unlessPassing(commit, error)) };
  };
}

/** The source's directory, unless it only lends its files. */
function ownPaths(recipe: Watching['recipe'], index: number): string[] {
  const { path, lends } = recipe?.sources[index] ?? {};
  return lends ? [] : [joinPath('', path ?? '').replace(/^\//, '')].filter((dir) => !leavesRepository(dir));
}

/** One source that watches only the directory of this one. */
export function ownDirectory({ recipe, ignore }: Watching, index: number): Watching {
  return { sources: [{ repo: '', ref: '', paths: ownPaths(recipe, index) }], ignore };
}

function paced(trees: Trees, pace: Pace): Trees {
  const open: Trees['open'] = (...asked) =>
    trees.peek(asked[0]) ? trees.open(...asked) : pace(asked[0], () => trees.open(...asked));
  return { ...trees, open };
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
