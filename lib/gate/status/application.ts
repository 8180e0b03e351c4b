// Where one Application stands. It asks the same decision as reconcile, and writes nothing.

import type { Application } from '../../argocd/application.js';
import { deployedOn, syncMarker } from '../../argocd/deployed.js';
import { notesOn, refusalOn, revisionsOf } from '../../argocd/notes.js';
import { comparedRevisions, differingResources } from '../../argocd/status.js';
import type { Problem } from '../../common/errors.js';
import type { Mode } from '../../common/settings.js';
import type { Fallback } from '../../watch/inputs/fallback.js';
import { asCached } from '../compare.js';
import type { AppConfig } from '../config.js';
import { decide } from '../decide.js';
import type { Facts, State, Verdict } from '../facts.js';
import type { Hold } from '../hold/holds.js';
import type { Place } from '../rollout/assess.js';
import type { AppProblem, WaitingChange } from '../sweeping/report.js';
import { type AppCache, cacheFor, openDecision, waitingCommits } from '../table/cache.js';
import { isFailure } from '../table/decisions.js';
import type { Overview } from './overview.js';
import { argocdErrors, distinct, problemsIn, problemsOn } from './problems.js';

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

/** `widens`: every commit counts as a change to it. */
export type Examined = { status: AppStatus; widens: boolean };

const QUEUED = 'its turn in the queue';

/** Without the cluster: what the last reconcile found. */
export function cachedStatus(overview: Overview, cache: AppCache): AppStatus {
  const { state = 'up to date', reason = 'synced', blocker } = cache.standing ?? {};
  const verdict = (
    openDecision(cache) && !cache.standing ? { state: 'waiting', reason: QUEUED } : { state, reason, blocker }
  ) as Verdict;
  const problems = distinct([...problemsIn(cache, overview.cursorOf), ...reportedProblems(overview, cache.app)]);
  return statusFrom(overview, { cache, verdict, problems, hold: cache.hold, waiting: waitingCommits(cache) });
}

/** `known` is absent without the table, and for one that no sweep has met. */
export function liveStatus(
  overview: Overview,
  app: Application,
  config: AppConfig,
  known: AppCache | undefined,
): Examined {
  const { store, controls, cursorOf, controlsFor, report, now } = overview;
  const reported = store
    ? undefined
    : report?.findings?.waiting.find((one) => one.app === config.app && one.marker === syncMarker(app));
  const cache = known ?? {
    ...cacheFor(undefined, app, config, now),
    inherited: undefined,
    standing: reported?.standing,
  };
  const git = store ? asCached(cache, cursorOf) : byArgoCd(app, reported);
  const facts = { app, cache, onDrift: config.onDrift, now, ...controlsFor(app, config.mode), ...git };
  const decided = decide(facts);
  // Only reconcile reads the project's windows.
  const atWindow = decided.asksWindow && cache.standing?.blocker === 'sync-window' && (cache.standing as Verdict);
  const isQueued = decided.write?.kind === 'permit' || decided.write?.kind === 'refresh';
  const verdict = { ...decided, ...(atWindow || (isQueued && { reason: QUEUED })) };
  const problems = distinct([
    ...(controls ? problemsOn(app, config, controls, cache) : []),
    ...(store ? problemsIn(cache, cursorOf) : reportedProblems(overview, config.app)),
  ]);
  const waiting = verdict.owes
    ? (reported?.commits ?? (store ? waitingCommits(cache) : git.heads?.filter(Boolean).slice(0, 1)) ?? [])
    : [];
  const status = statusFrom(overview, { app, cache, verdict, problems, hold: facts.hold, waiting });
  return { status, widens: problems.some(({ effect }) => effect === 'widens') };
}

/**
 * Stands in for Git where there is no table. A change waits if there is a permit, if the last sweep said so, or if the
 * guard saw a new commit make the Application OutOfSync.
 */
function byArgoCd(app: Application, reported: WaitingChange | undefined): Pick<Facts, 'heads' | 'isLikeHead'> {
  const known = revisionsOf(notesOn(app).permit) ?? reported?.heads;
  const isOwed = known !== undefined || refusalOn(app)?.finding?.kind === 'clean';
  const turnedDown = deployedOn(app)?.rolledBack?.from;
  const heads = known ?? comparedRevisions(app);
  return {
    heads: heads[0] === undefined ? undefined : heads,
    isLikeHead: (source, revision) => !isOwed && (!turnedDown || turnedDown[source] === revision),
  };
}

function reportedProblems({ report }: Overview, app: string): AppProblem[] {
  return (report?.findings?.problems ?? [])
    .filter(({ apps }) => apps.includes(app))
    .map(({ apps, count, ...problem }) => problem);
}

/** For one whose refs pathgate does not follow. */
export function unfollowedStatus(app: string, mode: Mode, problems: AppProblem[]): AppStatus {
  return {
    app,
    mode,
    state: 'not served',
    reason: problems[0]?.message ?? '',
    sources: [],
    problems: problems.map(withoutEffect),
  };
}

function withoutEffect({ code, message, fix }: AppProblem): Problem {
  return { code, message, fix };
}

interface Found {
  app?: Application;
  cache: AppCache;
  verdict: Verdict;
  problems: AppProblem[];
  hold?: Hold;
  waiting: string[];
}

function statusFrom(
  { cursorOf, rollouts }: Overview,
  { app, cache, verdict, problems, hold, waiting }: Found,
): AppStatus {
  const deployed = app && deployedOn(app);
  const unserved = problems.find(({ effect }) => effect === 'stops');
  const end = verdict.end ?? cache.decision?.end;
  const failure: Problem[] =
    verdict.state === 'failed' && end && isFailure(end.outcome)
      ? [{ code: end.outcome.replaceAll(' ', '-'), message: verdict.reason, fix: end.fix ?? 'push a fix' }]
      : [];
  const errors = app && !failure[0] ? argocdErrors(app) : [];
  const isAtWork = verdict.state === 'waiting' && Boolean(verdict.blocker ?? verdict.requeue);
  const fault = errors.find(({ code }) => !isAtWork || code === 'skip-reconcile');
  const waitingFor = verdict.state === 'waiting' && !unserved && !fault ? verdict.reason : undefined;
  const unpruned = app && differingResources(app, true);
  const place = rollouts.map(({ places }) => places.get(cache.uid)).find(Boolean);
  const { id: _, ...heldAs } = hold ?? { id: '', configMap: '', since: 0 };
  return {
    app: cache.app,
    mode: cache.mode ?? 'guard',
    state: unserved ? 'not served' : fault ? 'failed' : verdict.state,
    reason: (unserved ?? fault)?.message ?? (waitingFor ? `for ${waitingFor}` : verdict.reason),
    sources: cache.sources.flatMap((source, at) => {
      if (!source) return [];
      const { repo, ref, paths, auto } = source;
      const { commit: relevant, fallback } = cache.heads[at] ?? {};
      return {
        repo,
        ref,
        paths,
        auto,
        fallback,
        head: cursorOf(source)?.bases[0],
        relevant,
        deployed: deployed?.revisions[at],
      };
    }),
    live: app && { sync: app.status?.sync?.status, health: app.status?.health?.status },
    drift: app && (verdict.state === 'drifted' ? differingResources(app) : (verdict.drift ?? [])),
    unpruned: unpruned?.length ? unpruned : undefined,
    rolledBackTo: app && (verdict.state === 'rolled back' ? deployed?.revisions : []),
    waitingFor,
    blocker: verdict.blocker,
    hold: hold && { ...heldAs, waiting: verdict.blocker ? waiting : [] },
    rollout: place && { name: place.name, stage: place.stage, state: place.state },
    problems: [
      ...(unserved ? [unserved] : []),
      ...failure,
      ...errors,
      ...problems.filter((one) => one !== unserved),
    ].map(withoutEffect),
  };
}
