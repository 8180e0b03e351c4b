import { type GitRead, gitReadsOf } from '../../../core/application-set/watch.js';
import { generatorMatcher } from '../../../core/application-set/watch-matcher.js';
import { looksLikeSha } from '../../../core/config/pin-annotations.js';
import type { GeneratorFiles } from '../../../core/expansion/expansion.js';
import { isCommitSha } from '../../../core/git/objects.js';
import { repositoryOn } from '../../../core/git/repository.js';
import type { Settings } from '../../../core/settings.js';
import { memoize } from '../../../core/util/memoize.js';
import { unlessMissing } from '../../../pipeline/git/ancestry.js';
import { headsOf } from '../../../pipeline/git/heads.js';
import type { Changes, Commits } from '../commits.js';

// Which files an ApplicationSet's Git generators read.

/** Whether a source counts. An absent part may be anything. */
export type Concerns = (source: { repo?: string; ref?: string }) => boolean;

/** The Git generators, at any depth, that may follow what is compared. */
export function concernedGenerators(set: unknown, concerns: Concerns, { githubServerUrl }: Settings): GitRead[] {
  return [...gitReadsOf(set, githubServerUrl)].filter(concerns);
}

/** The changed paths for which a push would refresh the set. It takes no blob, so it errs on the side of more. */
export function changedInputs(generators: GitRead[], { directories, files, symlinks, submodules }: Changes): string[] {
  const changed = generators.flatMap(({ selection }) => {
    const { selects, looksInto } = generatorMatcher(selection);
    return [
      ...directories.filter((dir) => selects(dir, true)),
      ...[...files, ...symlinks].filter((file) => selects(file, false)),
      ...submodules.filter(looksInto),
    ];
  });
  return [...new Set(changed)];
}

/** Gives the files of generators, with the compared ref at a commit. Any other ref stays where it is now. */
export function generatorFiles(
  commits: Commits,
  concerns: Concerns,
  { githubServerUrl }: Settings,
): (commit: string) => GeneratorFiles {
  const heads = headsOf(commits.git, commits.repo);
  const resolved = new Map<string, Promise<string | undefined>>();
  const resolve = async (ref: string): Promise<string | undefined> => {
    if (isCommitSha(ref)) return ref;
    const found = await unlessMissing(heads.resolve(ref));
    return found && 'head' in found ? found.head.commit : undefined;
  };
  return (commit) => async (repoURL, revision) => {
    const [repo, ref] = [repositoryOn(githubServerUrl, repoURL), revision || 'HEAD'];
    if (repo === undefined) return { absent: `its generator reads a repository that is not on ${githubServerUrl}` };
    if (!concerns({ repo })) return { absent: `its generator reads another repository, ${repo}` };
    if (!looksLikeSha(ref) && concerns({ repo, ref })) return commits.snapshotAt(commit);
    const other = await memoize(resolved, ref, () => resolve(ref));
    const snapshot = other === undefined ? undefined : await unlessMissing(commits.snapshotAt(other));
    return snapshot ?? { absent: `its generator reads ${ref}, which was not found` };
  };
}
