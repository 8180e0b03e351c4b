import { memoize } from '../../common/collections.js';
import { firstFew } from '../../common/text.js';
import { isZeroSha } from '../../git/events.js';
import { unlessMissing } from '../../git/host.js';
import { isCommitSha, shortSha } from '../../git/objects.js';
import { repositoryOn } from '../../git/refs.js';
import { cachedBlobs } from '../../watch/trees/files.js';
import { cachedTrees } from '../../watch/trees/trees.js';
import { type Commits, commitsOf } from '../affected/commits.js';
import { finding } from '../doctor/finding.js';
import type { GeneratorFiles } from '../expansion/expand.js';
import type { RecordedPush } from '../files/deliveries.js';
import { type Fleet, requireApplications } from '../fleet/fleet.js';
import type { Warning } from '../fleet/left-out.js';
import { aboutSet, expand, type FleetSet } from '../fleet/sets.js';
import { withGenerated } from '../generated/fleet-change.js';
import { concernedGenerators, generations } from '../generated/generations.js';
import { type Generation, setChange } from '../generated/set-change.js';
import { appsFolderOf, writtenVersions } from '../generated/versions.js';
import { type GitSource, openHistory } from './git.js';
import { concernsOf } from './replay.js';

const NAMES_SHOWN = 10;

/** Adds the Applications that the files' ApplicationSets generate before the first push. A cluster has its own. */
export async function withExpandedSets(
  fleet: Fleet,
  { git, canRead }: GitSource,
  pushes: RecordedPush[],
): Promise<Fleet> {
  if ('cluster' in fleet.origin || fleet.sets.length === 0) return fleet;
  const { settings } = fleet;
  const history = await openHistory(git, pushes, settings);
  const repositories = new Map<string, Commits>();
  const filesOf: GeneratorFiles = async (repoURL, revision) => {
    const repo = repositoryOn(settings.githubServerUrl, repoURL);
    if (repo === undefined || !canRead(repo)) {
      return { absent: 'the files that its generator reads are not at hand' };
    }
    const ref = revision || 'HEAD';
    const commit = isCommitSha(ref) ? ref : await history.headOf(repo, ref);
    const { snapshotAt } = memoize(repositories, repo, () => commitsOf(git, {}, repo));
    const snapshot = isZeroSha(commit) ? undefined : await unlessMissing(snapshotAt(commit));
    return snapshot ?? { absent: "its generator's revision cannot be read as it was before the first push" };
  };
  const owners = new Set(fleet.apps.map(({ set }) => set));
  const made: Generation[] = [];
  for (const set of fleet.sets) {
    const side = { set: set.object, ...(await expand(set, filesOf)) };
    const sides = { maker: set.name, base: side, head: side, changed: [], standIns: owners.has(set.name) };
    const { findings, ...change } = setChange(sides);
    const warnings = aboutSet(set, findings).findings;
    made.push({ ...change, set, warnings });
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
  const { git, path } = source;
  const caches = { trees: cachedTrees(git), blobs: cachedBlobs(git) };
  const folder = path !== undefined ? appsFolderOf(fleet) : undefined;
  const warnings: Warning[] = [];
  for (const event of pushes) {
    const { repo, push } = event;
    if (isZeroSha(push.after)) continue;
    const concerns = await concernsOf(event, source);
    const following = fleet.sets.filter(({ object }) => concernedGenerators(object, concerns, fleet.settings).length);
    const subject = `The push of ${shortSha(push.after)}`;
    const range = { base: push.before, head: push.after };
    const commits = commitsOf(git, caches, repo);
    const regenerated = async (): Promise<Generation[]> =>
      generations(fleet, commits, range, concerns, (await writtenVersions(fleet, commits, range, folder)).sets, true);
    const made = isZeroSha(push.before) ? undefined : await unlessMissing(regenerated());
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
