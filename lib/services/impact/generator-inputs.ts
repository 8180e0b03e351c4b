import type { GeneratorFiles } from '../../core/application-set/expansion.js';
import { directorySelector, fileSelector, type PathItem } from '../../core/application-set/git-generator.js';
import { looksLikeSha } from '../../core/config/pin-annotations.js';
import { isCommitSha } from '../../core/git/objects.js';
import { repositoryOn } from '../../core/git/repository.js';
import { type Fields, fieldsOf, mapsOf, nodesOf, textOf } from '../../core/inputs/fields.js';
import type { Settings } from '../../core/settings.js';
import { memoize } from '../../core/util/memoize.js';
import { unlessMissing } from '../../pipeline/git/ancestry.js';
import { headsOf } from '../../pipeline/git/heads.js';
import type { Changes, Commits } from './commits.js';

// Which files an ApplicationSet's Git generators read.

/** Whether a source counts. An absent part may be anything. */
export type Concerns = (source: { repo?: string; ref?: string }) => boolean;

const isTemplated = (text: string): boolean => text.includes('{{');

/** The Git generators, at any depth, that may follow what is compared. */
export function concernedGenerators(set: unknown, concerns: Concerns, { githubServerUrl }: Settings): Fields[] {
  const generators = nodesOf(fieldsOf(fieldsOf(set).spec).generators).flatMap((node) => mapsOf(fieldsOf(node).git));
  return generators.filter(({ repoURL, revision }) => {
    const [url = '', ref = 'HEAD'] = [textOf(repoURL), textOf(revision)];
    const repo = isTemplated(url) ? undefined : repositoryOn(githubServerUrl, url);
    if (looksLikeSha(ref) || (repo === undefined && !isTemplated(url))) return false;
    return concerns({ repo, ref: isTemplated(ref) ? undefined : ref });
  });
}

/** The changed paths that these generators may read. It takes no blob, so it errs on the side of more. */
export function changedInputs(generators: Fields[], changes: Changes): string[] {
  const changed = generators.flatMap(({ directories, files }) => {
    const [dirItems, fileItems] = [itemsOf(directories), itemsOf(files)];
    const selectors = [fileSelector(fileItems.fixed, 'legacy'), fileSelector(fileItems.fixed, 'new')];
    const selectsDirectory = directorySelector(dirItems.fixed);
    return [
      ...changes.directories.filter((dir) => selectsDirectory(dir) || dirItems.mayMatch(dir)),
      ...[...changes.files, ...changes.symlinks].filter(
        (file) => selectors.some((selects) => selects(file)) || fileItems.mayMatch(file),
      ),
    ];
  });
  return [...new Set(changed)];
}

/** In a matrix, the first generator can fill in the paths of the second. */
function itemsOf(written: unknown): { fixed: PathItem[]; mayMatch(path: string): boolean } {
  const items = mapsOf(written).map(({ path, exclude }) => ({ path: textOf(path) ?? '', exclude: exclude === true }));
  const starts = items
    .filter(({ path, exclude }) => isTemplated(path) && !exclude)
    .map(({ path }) => path.replace(/[{*?[\\].*/s, '').replace(/^(?:\.?\/)+/, ''));
  return {
    fixed: items.filter(({ path }) => !isTemplated(path)),
    mayMatch: (path) => starts.some((start) => path.startsWith(start)),
  };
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
