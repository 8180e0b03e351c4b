import { isDeepStrictEqual } from 'node:util';
import { memoize } from '../../common/collections.js';
import { LimitError } from '../../common/errors.js';
import type { Settings } from '../../common/settings.js';
import { fieldsOf } from '../../common/values.js';
import { headsOf } from '../../git/heads.js';
import { unlessMissing } from '../../git/host.js';
import { isCommitSha, looksLikeSha } from '../../git/objects.js';
import { repositoryOn } from '../../git/refs.js';
import { generatorMatcher } from '../../watch/generators/match.js';
import { type GitRead, gitReadsOf } from '../../watch/generators/watch.js';
import type { Changes, Commits, Range } from '../affected/commits.js';
import { finding } from '../doctor/finding.js';
import type { GeneratorFiles } from '../expansion/expand.js';
import type { Fleet } from '../fleet/fleet.js';
import { aboutSet, expand, type FleetSet, nothingBut } from '../fleet/sets.js';
import { chartChanges } from './charts.js';
import { type Generation, type Side, setChange } from './set-change.js';
import type { SetVersions, Version } from './versions.js';

/** Renders charts and expands ApplicationSets at both commits. With `onlyChanged`, only those that the change touches. */
export async function generations(
  fleet: Fleet,
  commits: Commits,
  range: Range,
  concerns: Concerns,
  written: SetVersions[],
  onlyChanged: boolean,
): Promise<Generation[]> {
  const charts = await chartChanges(fleet, commits, range);
  const byName = new Map([...written, ...charts.flatMap(({ sets }) => sets)].map((one) => [one.set.name, one]));
  const ofSets = await setGenerations(fleet, commits, range, concerns, [...byName.values()], onlyChanged);
  return [...charts.map(({ generation }) => generation), ...ofSets];
}

export async function setGenerations(
  fleet: Fleet,
  commits: Commits,
  range: Range,
  concerns: Concerns,
  sets: SetVersions[],
  onlyChanged: boolean,
): Promise<Generation[]> {
  const { settings } = fleet;
  const filesAt = generatorFiles(commits, concerns, settings);
  const owners = new Set(fleet.apps.map(({ set }) => set));
  const live = 'cluster' in fleet.origin ? new Set(fleet.apps.map(({ app }) => app)) : undefined;

  async function generationOf({ set, ...versions }: SetVersions): Promise<Generation[]> {
    const objects = [versions.base, versions.head].map((one) => (one && 'object' in one ? one.object : undefined));
    const generators = [...new Set(objects)].flatMap((object) => concernedGenerators(object, concerns, settings));
    const isEdited =
      !objects.every(Boolean) || !isDeepStrictEqual(fieldsOf(objects[0]).spec, fieldsOf(objects[1]).spec);
    const changed = [
      ...(isEdited ? [set.file ?? set.name] : []),
      ...(generators.length > 0 ? changedInputs(generators, await commits.changesIn(range)) : []),
    ];
    if (onlyChanged && changed.length === 0) return [];
    const head = await sideOf(versions.head, filesAt(range.head));
    const base = changed.length === 0 ? head : await sideOf(versions.base, filesAt(range.base));
    const { findings, ...change } = setChange({
      maker: `the ApplicationSet ${set.name.slice(set.name.indexOf('/') + 1)}`,
      base,
      head,
      changed,
      standIns: owners.has(set.name),
      isLive: live && ((app) => live.has(app)),
    });
    const warnings = aboutSet(set, findings).findings;
    return [{ ...change, set, warnings }];
  }

  const found: Generation[] = [];
  for (const versions of sets) {
    found.push(...(await generationOf(versions).catch((error: unknown) => [tooLarge(versions.set, error)])));
  }
  return found;
}

async function sideOf(version: Version, filesOf: GeneratorFiles): Promise<Side> {
  if (!version) return { applications: [], notExpanded: [] };
  if ('cause' in version) return nothingBut(version.why, version.cause);
  return { set: version.object, ...(await expand(version, filesOf)) };
}

function tooLarge(set: FleetSet, error: unknown): Generation {
  if (!(error instanceof LimitError)) throw error;
  const message = `This ApplicationSet was not expanded: ${error.message}.`;
  const found = finding('applicationset-not-expanded', message, 'Review by hand what it generates.');
  return { set, applications: [], broken: false, warnings: aboutSet(set, [found]).findings };
}

/** Whether a source follows the repository and ref that are compared. An absent part may be anything. */
export type Concerns = (source: { repo?: string; ref?: string }) => boolean;

/** The Git generators, at any depth, that may follow what is compared. */
export function concernedGenerators(set: unknown, concerns: Concerns, { githubServerUrl }: Settings): GitRead[] {
  return [...gitReadsOf(set, githubServerUrl)].filter(concerns);
}

/** The changed paths for which a push would refresh the set. No file is read, so there may be too many. */
function changedInputs(generators: GitRead[], { directories, files, symlinks, submodules }: Changes): string[] {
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
function generatorFiles(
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
    return snapshot ?? { absent: "its generator's revision was not found" };
  };
}
