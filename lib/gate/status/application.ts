// Where one Application stands. It asks the same decision as reconcile, and writes nothing.

import { type Application, DRY_SOURCE } from '../../argocd/application.js';
import { deployedOn } from '../../argocd/deployed.js';
import { differingResources, hydratedCommit } from '../../argocd/status.js';
import type { Problem } from '../../common/errors.js';
import type { Mode } from '../../common/settings.js';
import type { Fallback } from '../../watch/inputs/fallback.js';
import type { AppConfig } from '../config.js';
import { type ClusterControls, controlsOf } from '../controls.js';
import { decide } from '../decide.js';
import { type Facts, type State, type Verdict, viewOf, waiting } from '../deciding/facts.js';
import { hydrationProblems } from '../deciding/hydration.js';
import { atRest } from '../deciding/rest.js';
import type { Hold } from '../hold/holds.js';
import type { Place } from '../rollout/assess.js';
import type { AppProblem } from '../sweeping/report.js';
import { type AppCache, cacheFor, openDecision } from '../table/cache.js';
import { isFailure } from '../table/decisions.js';
import { fromCluster, fromTable, type Knowledge, reportedProblems } from './knowledge.js';
import type { Overview } from './overview.js';
import { argocdErrors, distinct, problemsOn } from './problems.js';

export interface HoldStatus extends Omit<Hold, 'id'> {
  /** The commits whose changes wait, oldest first. */
  waiting: string[];
}

export interface SourceStatus {
  repo: string;
  ref: string;
  /** Those of the annotation. With `auto`, they count only where `fallback` says so. */
  paths: string[];
  auto?: true;
  fallback?: Fallback;
  /** The commit of the ref that pathgate last finished planning for. */
  head?: string;
  /** The head at which the watched files were last found changed. An earlier commit may have done that. */
  relevant?: string;
  /** What Argo CD last synced, or what has needed no sync since. */
  deployed?: string;
  /** In place of that for a hydrator's dry source: what Argo CD last hydrated, or '' for nothing. */
  hydrated?: string;
}

export interface AppStatus {
  app: string;
  mode: Mode;
  state: State;
  /** Why it is in that state. */
  reason: string;
  sources: SourceStatus[];
  /** Absent if the live Application was not read, as are `deployed`, `drift` and `rolledBackTo`. */
  live?: { sync?: string; health?: string };
  /** The resources that someone has changed in the cluster, and that are being left so. */
  drift?: string[];
  /** The resources that Git no longer has, if there are any. */
  unpruned?: string[];
  rolledBackTo?: string[];
  waitingFor?: string;
  /** Its code, if `waitingFor` is a blocker. */
  blocker?: string;
  hold?: HoldStatus;
  rollout?: Pick<Place, 'name' | 'stage' | 'state'>;
  problems: Problem[];
}

const QUEUED = waiting('its turn in the queue', { requeue: true });

/** Without the cluster: what the last reconcile found. */
export function cachedStatus(overview: Overview, cache: AppCache): AppStatus {
  const known = fromTable(overview, cache);
  const ofCluster = reportedProblems(overview.report, cache.app).filter(({ isCopy }) => !isCopy);
  const problems = distinct([...known.problems, ...ofCluster]);
  return statusOf(overview, { ...known, problems }, cachedVerdict(known), cache.hold);
}

function cachedVerdict({ cache, heads }: Knowledge): Verdict {
  const standing = cache.standing as Verdict | undefined;
  if (standing?.state === 'waiting') return standing;
  // Plan has found a change that reconcile has yet to see.
  if (openDecision(cache)) return QUEUED;
  if (!heads) return waiting('pathgate to read its files');
  return { state: 'up to date', reason: 'synced', ...standing, end: cache.decision?.end };
}

export interface LiveStatus {
  status: AppStatus;
  /** Every commit counts as a change to it. */
  watchesEverything: boolean;
}

/** Gives the function that examines an Application. Its cache is absent without the table, and until a sweep meets it. */
export function liveStatuses(
  overview: Overview,
  controls: ClusterControls,
): (app: Application, config: AppConfig, cache: AppCache | undefined) => LiveStatus {
  const { store, settings, now } = overview;
  const controlsFor = controlsOf(controls, settings, now);
  return (app, config, cache) => {
    const known = store ? fromTable(overview, cacheFor(cache, app, config, now)) : fromCluster(overview, app, config);
    const facts = { ...known, ...controlsFor(app, config.mode), app, onDrift: config.onDrift, now };
    const problems = distinct([...problemsOn(app, config, controls, known.cache), ...known.problems]);
    const verdict = store ? liveVerdict(facts) : verdictWithoutTable(facts);
    return {
      status: statusOf(overview, { ...known, problems }, verdict, facts.hold, app),
      watchesEverything: problems.some(({ effect }) => effect === 'widens'),
    };
  };
}

function liveVerdict(facts: Facts): Verdict {
  const verdict = decide(facts);
  const { standing } = facts.cache;
  // Only reconcile reads the project's windows.
  if (verdict.asksWindow && standing?.blocker === 'sync-window') return { ...verdict, ...standing } as Verdict;
  if (verdict.write?.kind === 'permit' || verdict.write?.kind === 'refresh') return QUEUED;
  const isCompared = ['Synced', 'OutOfSync'].includes(facts.app.status?.sync?.status ?? '');
  return verdict.state === 'up to date' && !isCompared ? waiting('Argo CD to compare it') : verdict;
}

/** Reconcile finds these with what the table remembers, so without it only the last sweep can tell. */
const REMEMBERED_BLOCKERS: Verdict['blocker'][] = ['drift', 'back-off', 'merge'];

function verdictWithoutTable(facts: Facts): Verdict {
  const verdict = liveVerdict(facts);
  const standing = facts.cache.standing as Verdict | undefined;
  if (verdict === QUEUED && standing && REMEMBERED_BLOCKERS.includes(standing.blocker)) return standing;
  // Only an open decision, which is in the table, says that a mere refresh is due.
  const view = viewOf(facts);
  if (verdict.state === 'up to date' && standing?.state === 'waiting' && !view.hasHead(view.compared)) return standing;
  // Reconcile would not start this dry run, since the table remembers the drift.
  return verdict.write?.kind === 'check' && !verdict.owes ? atRest(view) : verdict;
}

/** For one whose refs pathgate does not follow. */
export function unfollowedStatus(app: string, mode: Mode, problems: AppProblem[]): AppStatus {
  const reason = problems[0]?.message ?? '';
  return { app, mode, state: 'not served', reason, sources: [], problems: problems.map(withoutEffect) };
}

export function liveOf({ status }: Application): AppStatus['live'] {
  return { sync: status?.sync?.status, health: status?.health?.status };
}

function withoutEffect({ code, message, fix }: AppProblem): Problem {
  return { code, message, fix };
}

function statusOf(overview: Overview, known: Knowledge, verdict: Verdict, hold?: Hold, app?: Application): AppStatus {
  const { cache, commits } = known;
  const errors = app ? [...hydrationProblems(app), ...argocdErrors(app)] : [];
  const standing = standingOf(verdict, known.problems, errors);
  const deployed = app && deployedOn(app)?.revisions;
  const unpruned = app && differingResources(app, true);
  const place = overview.rollouts.map(({ places }) => places.get(cache.uid)).find(Boolean);
  return {
    app: cache.app,
    mode: cache.mode ?? 'guard',
    ...standing,
    sources: sourceStatuses(overview, cache, app),
    live: app && liveOf(app),
    drift: app && (verdict.state === 'drifted' ? differingResources(app) : (verdict.drift ?? [])),
    unpruned: unpruned?.length ? unpruned : undefined,
    rolledBackTo: app && (verdict.state === 'rolled back' ? deployed : []),
    hold: hold && holdStatus(hold, verdict.blocker && (!app || verdict.owes) ? commits : []),
    rollout: place && { name: place.name, stage: place.stage, state: place.state },
  };
}

/** A problem that stops pathgate outranks the verdict. So does an error of Argo CD's, unless a change on its way may cure it. */
function standingOf(
  { state, reason, blocker, requeue, end }: Verdict,
  met: AppProblem[],
  errors: Problem[],
): Pick<AppStatus, 'state' | 'reason' | 'waitingFor' | 'blocker' | 'problems'> {
  const code = end && isFailure(end.outcome) ? end.outcome.replaceAll(' ', '-') : 'failed-to-sync';
  const faults = state === 'failed' ? [{ code, message: reason, fix: end?.fix ?? 'push a fix' }] : errors;
  const stop = met.find(({ effect }) => effect === 'stops');
  const problems = distinct([...(stop ? [stop] : []), ...faults, ...met]).map(withoutEffect);
  if (stop) return { state: 'not served', reason: stop.message, problems };

  const isOnItsWay = state === 'waiting' && Boolean(blocker ?? requeue);
  const fault = faults.find((one) => !isOnItsWay || one.code === 'skip-reconcile');
  if (fault) return { state: 'failed', reason: fault.message, problems };
  if (state !== 'waiting') return { state, reason, problems };
  return { state, reason: `for ${reason}`, waitingFor: reason, blocker, problems };
}

function sourceStatuses({ cursorOf }: Overview, { sources, heads }: AppCache, app?: Application): SourceStatus[] {
  const deployed = (app && deployedOn(app)?.revisions) ?? [];
  return sources.flatMap((source, at) => {
    if (!source) return [];
    const { repo, ref, paths, auto } = source;
    const { commit: relevant, fallback } = heads[at] ?? {};
    const last =
      app?.spec.sourceHydrator && at === DRY_SOURCE
        ? { hydrated: hydratedCommit(app) ?? '' }
        : { deployed: deployed[at] };
    return { repo, ref, paths, auto, fallback, head: cursorOf(source)?.bases[0], relevant, ...last };
  });
}

function holdStatus({ id, ...hold }: Hold, commits: string[]): HoldStatus {
  return { ...hold, waiting: commits };
}
