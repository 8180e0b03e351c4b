import { type Application, autoSyncIsOn, selfHeals } from '../../argocd/application.js';
import { deployedOn } from '../../argocd/deployed.js';
import { revisionsIn } from '../../argocd/sources.js';
import { memoize } from '../../common/collections.js';
import { LimitError, UnreadError } from '../../common/errors.js';
import { driftShown, driftText } from '../../drift/drift.js';
import type { AppConfig } from '../../gate/config.js';
import { type Holds, whoAndWhy } from '../../gate/hold/holds.js';
import { membershipOf } from '../../gate/rollout/definition.js';
import { keepsThroughSyncs } from '../../gate/status/connection.js';
import { type GitHost, gitProblem, unlessMissing } from '../../git/host.js';
import { isCommitSha } from '../../git/objects.js';
import { chainsOf, fileSummary, movingSources, staysUngated } from '../../watch/changes.js';
import type { Fallback } from '../../watch/inputs/fallback.js';
import { falseIfUnread, hasSameFiles, type SourceWatch } from '../../watch/source-watch.js';
import { type ServedSource, type Watches, watchesIn } from '../../watch/watches.js';
import type { Fleet, FleetApp } from '../fleet/fleet.js';
import { type AppChange, type FleetChange, fleetChange } from '../generated/fleet-change.js';
import type { Concerns } from '../generated/generations.js';
import { type Caches, type Commits, commitsOf, LOCAL, type Range } from './commits.js';
import {
  fallbackNote,
  type Impact,
  inOrder,
  movedReason,
  placeMembers,
  UNCHANGED,
  unmoved,
  unserved,
  withProblem,
} from './impact.js';

export type { Concerns, Range };

export interface Comparison extends FleetChange {
  impacts: Impact[];
  /** What was compared, with all that has been read of it. */
  commits: Commits;
  range: Range;
  concerns: Concerns;
}

/** How what one source watches differs between the two commits. */
interface Difference {
  differs: boolean;
  /** Its paths match no file at either commit. */
  ungated: boolean;
  files: string[];
  chains?: Map<string, string[]>;
  fallback?: Fallback;
}

type Compare = (config: AppConfig, index: number, repo: string) => Promise<Difference>;

type WatchOf = (config: AppConfig, index: number, repo: string, fallback?: Fallback) => SourceWatch;

/** What would move if every Application were at `base`, and its ref went to `head`. */
export async function compareFleet(
  fleet: Fleet,
  git: GitHost,
  range: Range,
  concerns: Concerns,
  caches?: Caches,
): Promise<Comparison> {
  const commits = commitsOf(git, caches);
  const { compare, watchOf } = await comparer(commits, range);
  const fleetAtBoth = await fleetChange(fleet, commits, range, concerns);

  async function judge(
    fleetApp: FleetApp,
    refs: string[],
    isEdited: boolean,
  ): Promise<{ impact: Impact; staged?: Application }> {
    const { application, config } = fleetApp;
    const [idle, still] = [unserved(fleetApp, refs), unmoved(fleetApp, refs)];
    if (idle || !application || !config) return { impact: idle ?? still };
    const change = await changeOf(config, concerns, compare);
    const noted = (impact: Impact, problem = config.caveats[0]): Impact =>
      problem ? withProblem(impact, problem) : impact;
    if (!change.affected && !isEdited) return { impact: noted({ ...still, ...change, revision: range.base }) };
    // The clone may lack a commit, or be of another source's repository.
    const isSame = async (index: number, one: string, other: string): Promise<boolean> => {
      const source = config.sources[index];
      if (!source || !isCommitSha(one) || !isCommitSha(other)) return false;
      return (
        (await unlessMissing(hasSameFiles(watchOf(config, index, source.repo), one, other)).catch(falseIfUnread)) ===
        true
      );
    };
    const risks =
      fleet.holds && (await atRisk(application, config, { ...fleet, holds: fleet.holds }, isSame, isEdited));
    const impact = { ...still, ...change, ...risks, revision: range.head };
    if (!change.affected || config.mode !== 'guard') return { impact: noted(impact) };
    return {
      impact: noted(impact, membershipOf(fleet.rollouts, application.metadata.labels)?.fault),
      staged: application,
    };
  }

  const results: Awaited<ReturnType<typeof judge>>[] = [];
  for (const appChange of fleetAtBoth.apps) {
    const { base, head, generated } = appChange;
    const fleetApp = head ?? base;
    const sources = fleetApp?.follows.filter(concerns) ?? [];
    if (!fleetApp || (sources.length === 0 && !generated?.change && !generated?.warnings)) continue;
    const refs = [...new Set(sources.flatMap(({ ref }) => ref ?? []))];
    const failed = (error: unknown): { impact: Impact; staged?: undefined } => {
      if (!(error instanceof LimitError)) throw error;
      return { impact: withProblem(unmoved(fleetApp, refs), gitProblem(LOCAL, error).problem) };
    };
    const { impact, staged } =
      base && head
        ? await judge(head, refs, generated?.editsSources === true).catch(failed)
        : { impact: (head && unserved(head, refs)) ?? unmoved(fleetApp, refs), staged: undefined };
    const hold = head ? undefined : fleet.holds?.on(fleetApp.app);
    const despite = hold && { warnings: [`is held${whoAndWhy(hold)}, which does not stop its deletion`] };
    results.push({ impact: asGenerated({ ...impact, ...despite }, appChange, range), staged });
  }
  const stages = placeMembers(
    fleet.rollouts,
    results.flatMap(({ staged }) => staged ?? []),
  );
  const impacts = results.map(({ impact, staged }) => ({ ...impact, ...(staged && stages.get(impact.app)) }));
  return { ...fleetAtBoth, impacts: inOrder(impacts), commits, range, concerns };
}

/** Adds what an ApplicationSet or a chart does to the Application itself, which no mode or stage holds back. */
function asGenerated(impact: Impact, { generated, generation }: AppChange, range: Range): Impact {
  if (!generated) return impact;
  const { change, fields, reason } = generated;
  const warnings = [...(generated.warnings ?? []), ...(impact.warnings ?? [])];
  const noted = { ...impact, chart: generation?.chart, ...(warnings.length > 0 && { warnings }) };
  if (!change) return noted;
  const besides = impact.affected || impact.code ? `; ${impact.reason}` : '';
  const revision = change === 'deleted' ? null : range.head;
  return { ...noted, affected: true, change, fields, reason: `${reason}${besides}`, revision };
}

async function changeOf(config: AppConfig, concerns: Concerns, compare: Compare): Promise<Partial<Impact>> {
  const compared: (ServedSource & Difference)[] = [];
  for (const [index, source] of config.sources.entries()) {
    if (source && concerns(source)) compared.push({ ...source, ...(await compare(config, index, source.repo)) });
  }
  const moving = movingSources(
    compared,
    ({ differs }) => differs,
    ({ tied }) => tied === true,
  );
  if (moving.length === 0) return { reason: UNCHANGED + fallbackNote(compared) };
  const summary = fileSummary(moving.flatMap(({ files }) => files));
  const through = chainsOf(
    summary.files,
    moving.map(({ chains }) => chains),
  );
  return { affected: true, reason: movedReason(summary.fileCount, moving), ...summary, through };
}

/** Applications that watch the same files share the work. */
async function comparer(commits: Commits, range: Range): Promise<{ compare: Compare; watchOf: WatchOf }> {
  const { git, trees, blobs, treeOf } = commits;
  const reading = { git, trees: () => trees, blobs };
  const [base, head] = [await treeOf(range.base), await treeOf(range.head)];
  // One listing is far cheaper than a read for each Application's directory.
  await trees.open(base, '', true);
  const byRepository = new Map<string, Watches>();

  async function compare(watch: SourceWatch): Promise<Difference> {
    const after = await watch.at(head, true);
    const before = await unlessMissing(watch.at(base, false));
    const differs = before?.digest !== after.digest && !(before && (await watch.rendersAlike(base, head)));
    const ungated = staysUngated(after.ungated, before?.digest);
    const fallback = after.fallback ?? before?.fallback;
    if (!differs) return { differs, ungated, fallback, files: [] };
    // The list only explains the difference, so failing to make it must not hide that.
    const files = await watch.changes(base, head, ungated).catch(() => []);
    return { differs, ungated, fallback, files, chains: await watch.chains(head) };
  }

  const watchOf: WatchOf = (config, index, repo, fallback) =>
    memoize(byRepository, repo, () => watchesIn(reading, repo))(config, index, fallback);
  return {
    watchOf,
    compare: (config, index, repo) =>
      compare(watchOf(config, index, repo)).catch((error: unknown) => {
        // A partial clone may lack a file.
        if (!(error instanceof UnreadError)) throw error;
        return compare(watchOf(config, index, repo, { cause: error.message, whole: true }));
      }),
  };
}

/** Which of them, only Argo CD's API can say. */
export const MAY_KEEP = 'would keep, overwrite or wait for';

/**
 * What only the cluster knows of an Application that would move: its hold, and its drift.
 * `isEdited`: its sources would be edited, which the guard lets through unless it is held.
 */
async function atRisk(
  app: Application,
  config: AppConfig,
  { holds, settings, guards = [] }: Fleet & { holds: Holds },
  hasSameFiles: (index: number, one: string, other: string) => Promise<boolean>,
  isEdited: boolean,
): Promise<Pick<Impact, 'hold' | 'drift' | 'warnings'>> {
  const isGuarded = config.mode === 'guard';
  const hold = isGuarded ? holds.on(config.app) : undefined;
  const deployed = deployedOn(app)?.revisions ?? [];
  const isSynced = autoSyncIsOn(app);
  const compared = app.status?.sync?.status === 'OutOfSync' && isSynced ? revisionsIn(app.status.sync) : [];
  const same = await Promise.all(
    compared.map(
      (revision, index) => revision === deployed[index] || hasSameFiles(index, revision, deployed[index] ?? ''),
    ),
  );
  const drift = isSynced ? driftShown(app, (index) => same[index] === true) : undefined;
  const mayWait = isGuarded && !isEdited;
  const mayKeep = mayWait && !selfHeals(app) && keepsThroughSyncs(app, settings, guards);
  const verb = mayKeep ? MAY_KEEP : config.onDrift === 'hold' && mayWait ? 'would wait for' : 'would overwrite';
  const warnings = [
    ...(hold ? [`is held${whoAndWhy(hold)}, so the change would wait`] : []),
    ...(drift ? [`${verb} ${driftText(drift)}`] : []),
  ];
  const { by, reason, since = 0, until } = hold ?? {};
  return {
    ...(hold && { hold: { by, reason, since, until } }),
    ...(drift && { drift }),
    ...(warnings[0] && { warnings }),
  };
}
