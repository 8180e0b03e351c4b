import type { RecordedPush } from '../../adapters/files/deliveries.js';
import type { GeneratorFiles } from '../../core/expansion/expansion.js';
import { isCommitSha, shortSha } from '../../core/git/objects.js';
import { isZeroSha } from '../../core/git/push-event.js';
import { repositoryOn } from '../../core/git/repository.js';
import { firstFew } from '../../core/util/first-few.js';
import { memoize } from '../../core/util/memoize.js';
import { finding } from '../../doctor/finding.js';
import { unlessMissing } from '../../pipeline/git/ancestry.js';
import { cachedBlobs } from '../../pipeline/git/blobs.js';
import { cachedTrees } from '../../pipeline/git/trees.js';
import type { FleetSet } from '../fleet/application-sets.js';
import { aboutSet, expand } from '../fleet/expand.js';
import { type Fleet, requireApplications } from '../fleet/fleet.js';
import type { Warning } from '../fleet/left-out.js';
import { type Commits, commitsOf } from '../impact/commits.js';
import { appsFolderOf } from '../impact/generated/apps-folder.js';
import { withGenerated } from '../impact/generated/fleet-change.js';
import { generations } from '../impact/generated/generations.js';
import { concernedGenerators } from '../impact/generated/generator-inputs.js';
import { type Generation, setChange } from '../impact/generated/set-change.js';
import type { GitSource } from './git-source.js';
import { openHistory } from './history.js';
import { concernsOf } from './play-push.js';

const NAMES_SHOWN = 10;

/** Adds the Applications that the files' ApplicationSets generate before the first push. A cluster has its own. */
export async function withExpandedSets(fleet: Fleet, { git }: GitSource, pushes: RecordedPush[]): Promise<Fleet> {
  if ('cluster' in fleet.origin || fleet.sets.length === 0) return fleet;
  const { settings } = fleet;
  const history = await openHistory(git, pushes, settings);
  const repositories = new Map<string, Commits>();
  const filesOf: GeneratorFiles = async (repoURL, revision) => {
    const repo = repositoryOn(settings.githubServerUrl, repoURL);
    if (repo === undefined || git.isMadeUp?.(repo)) {
      return { absent: 'the files that its generator reads are not at hand' };
    }
    const ref = revision || 'HEAD';
    const commit = isCommitSha(ref) ? ref : await history.headOf(repo, ref);
    const { snapshotAt } = memoize(repositories, repo, () => commitsOf(git, {}, repo));
    const snapshot = isZeroSha(commit) ? undefined : await unlessMissing(snapshotAt(commit));
    return snapshot ?? { absent: `its generator reads ${ref}, which cannot be read as it was before the first push` };
  };
  const owners = new Set(fleet.apps.map(({ set }) => set));
  const made: Generation[] = [];
  for (const set of fleet.sets) {
    const side = { set: set.object, ...(await expand(set, filesOf)) };
    const sides = { maker: set.name, base: side, head: side, changed: [], standIns: owners.has(set.name) };
    const { findings, ...change } = setChange(sides);
    const warnings = aboutSet(set, findings).findings;
    made.push({ ...change, set, owners: { base: set.object, head: set.object }, warnings });
  }
  const { apps, warnings } = withGenerated(fleet, made);
  const findings = [...fleet.findings, ...made.flatMap((one) => one.warnings), ...warnings];
  requireApplications(fleet, apps.length, findings);
  return { ...fleet, apps: apps.flatMap(({ head }) => head ?? []), findings };
}

/** A replay has one fleet from start to end, so it says where a push would change that fleet. */
export async function regenerationWarnings(
  fleet: Fleet,
  source: GitSource,
  pushes: RecordedPush[],
): Promise<Warning[]> {
  if (fleet.sets.length === 0 && !fleet.charts?.length) return [];
  const { git, kind } = source;
  const caches = { trees: cachedTrees(git), blobs: cachedBlobs(git) };
  const options = { folder: kind === 'repo' ? appsFolderOf(fleet) : undefined, onlyChanged: true };
  const warnings: Warning[] = [];
  for (const event of pushes) {
    const { repo, push } = event;
    if (isZeroSha(push.after)) continue;
    const concerns = await concernsOf(event, source);
    const following = fleet.sets.filter(({ object }) => concernedGenerators(object, concerns, fleet.settings).length);
    const subject = `The push of ${shortSha(push.after)}`;
    const range = { base: push.before, head: push.after };
    const made =
      isZeroSha(push.before) || git.isMadeUp?.(repo)
        ? undefined
        : await unlessMissing(generations(fleet, commitsOf(git, caches, repo), range, concerns, options));
    const unknown = `${subject} may change what this ApplicationSet generates; its two commits could not be compared.`;
    if (!made) warnings.push(...following.flatMap((set) => notPlayed(set, unknown)));
    for (const { set, chart, applications, warnings: own } of made ?? []) {
      const effects = (['created', 'deleted', 'changed'] as const).flatMap((change) => {
        const apps = applications.flatMap((one) => (one.change === change ? one.app : []));
        return apps.length > 0 ? `${change.slice(0, -1)} ${firstFew(apps, NAMES_SHOWN)}` : [];
      });
      const message = `${subject} makes this ${set ? 'ApplicationSet' : 'chart'} ${effects.join('; ')}. That is not replayed.`;
      warnings.push(...own.map((warning) => ({ ...warning, message: `${subject}: ${warning.message}` })));
      if (effects.length > 0) warnings.push(...notPlayed(set ?? { name: String(chart), object: undefined }, message));
    }
  }
  return warnings;
}

function notPlayed(set: FleetSet, message: string): Warning[] {
  const fix = 'Run "pathgate affected" on that push, in a clone.';
  return aboutSet(set, [finding('applicationset-not-expanded', message, fix)]).findings;
}
