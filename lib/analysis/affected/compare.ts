import { type Application, autoSyncIsOn, selfHeals, splitName } from '../../argocd/application.js';
import { deployedOn } from '../../argocd/deployed.js';
import { revisionsIn } from '../../argocd/sources.js';
import { LimitError } from '../../common/errors.js';
import { driftShown, driftText } from '../../drift/drift.js';
import type { AppConfig } from '../../gate/config.js';
import { type Holds, whoAndWhy } from '../../gate/hold/holds.js';
import { membershipOf } from '../../gate/rollout/definition.js';
import { keepsThroughSyncs } from '../../gate/status/connection.js';
import { type GitHost, gitProblem, unlessMissing } from '../../git/host.js';
import { isCommitSha } from '../../git/objects.js';
import { chainsOf, fileSummary, movingSources } from '../../watch/changes.js';
import { falseIfUnread, hasSameFiles } from '../../watch/source-watch.js';
import type { Fleet, FleetApp } from '../fleet/fleet.js';
import { type AppChange, type FleetChange, fleetChange } from '../generated/fleet-change.js';
import type { Concerns } from '../generated/generations.js';
import { parentsIn } from '../generated/parents.js';
import { type Caches, type Commits, commitsOf, LOCAL, type Range } from './commits.js';
import { comparerOf, type Difference } from './difference.js';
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

/** What would move if every Application were at `base`, and its ref went to `head`. */
export async function compareFleet(
  fleet: Fleet,
  git: GitHost,
  range: Range,
  concerns: Concerns,
  { caches, filesRead = Infinity }: { caches?: Caches; filesRead?: number } = {},
): Promise<Comparison> {
  const commits = commitsOf(git, caches);
  const comparer = await comparerOf(commits, range, concerns);
  const { watchOf } = comparer;
  const parents = parentsIn({ fleet, commits, range, comparer, filesRead });
  const fleetAtBoth = await fleetChange(fleet, commits, range, concerns, parents);

  async function judge(
    fleetApp: FleetApp,
    refs: string[],
    isEdited: boolean,
  ): Promise<{ impact: Impact; staged?: Application }> {
    const { application, config } = fleetApp;
    const [idle, still] = [unserved(fleetApp, refs), unmoved(fleetApp, refs)];
    if (idle || !application || !config) return { impact: idle ?? still };
    const change = changeOf(await comparer.differences(application, config));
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
  const inDoubt = new Map(fleetAtBoth.doubts.flatMap(({ app, children }) => children.map((child) => [child, app])));
  const impacts = results.map(({ impact, staged }) => {
    const parent = impact.reason === UNCHANGED ? inDoubt.get(impact.app) : undefined;
    const doubt = parent && { parent, reason: `its parent ${splitName(parent)[1]} may change it` };
    return { ...impact, ...doubt, ...(staged && stages.get(impact.app)) };
  });
  return { ...fleetAtBoth, impacts: inOrder(impacts), commits, range, concerns };
}

/** Adds what an ApplicationSet, a chart or a parent does to the Application itself, which no mode or stage holds back. */
function asGenerated(impact: Impact, { generated, generation }: AppChange, range: Range): Impact {
  if (!generated) return impact;
  const { change, fields, reason } = generated;
  const warnings = [...(generated.warnings ?? []), ...(impact.warnings ?? [])];
  const noted = {
    ...impact,
    chart: generation?.chart,
    parent: generation?.parent,
    ...(warnings.length > 0 && { warnings }),
  };
  if (!change) return noted;
  const besides = impact.affected || impact.code ? `; ${impact.reason}` : '';
  const revision = change === 'deleted' ? null : range.head;
  return { ...noted, affected: true, change, fields, reason: `${reason}${besides}`, revision };
}

function changeOf(compared: Difference[]): Partial<Impact> {
  const refs = [...new Set(compared.map(({ ref }) => ref))];
  const moving = movingSources(
    compared,
    ({ differs }) => differs,
    ({ tied }) => tied === true,
  );
  if (moving.length === 0) return { refs, reason: UNCHANGED + fallbackNote(compared) };
  const summary = fileSummary(moving.flatMap(({ files }) => files));
  const through = chainsOf(
    summary.files,
    moving.map(({ chains }) => chains),
  );
  return { refs, affected: true, reason: movedReason(summary.fileCount, moving), ...summary, through };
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
