import type { Application } from '../core/argocd/application.js';
import { differingResources } from '../core/argocd/status.js';
import { shortSha } from '../core/git/objects.js';
import { heldText, unreadableHoldProblem } from '../core/hold/hold.js';
import { fallbackProblem } from '../core/inputs/inference.js';
import type { Problem } from '../core/problem.js';
import { commitsOf } from '../core/record/decision-log.js';
import { isFailure } from '../core/record/schema.js';
import { revisionsText } from '../core/rollback/plan.js';
import type { Settings } from '../core/settings.js';
import { causeOf, filesText, healthText, sentence } from '../core/status/answer.js';
import { type AppStatus, STATES } from '../core/status/app-status.js';
import { argocdErrors } from '../core/status/argocd-errors.js';
import type { Place } from '../core/status/places.js';
import { ungatedProblem } from '../core/status/watching.js';
import { ago } from '../core/util/duration.js';
import { firstFew } from '../core/util/first-few.js';
import type { CursorOf } from '../core/watch/cursor.js';
import { type AppCache, guardedConfig, openDecision } from './cache.js';
import { asCached } from './compare.js';
import { decide } from './decide.js';
import { deployedOn } from './deployed.js';
import type { Controls, Verdict } from './facts.js';

// What `status` and `explain` say of a guarded Application. They ask the same decision as reconcile, and write nothing.

export interface Surroundings {
  settings: Settings;
  cursorOf: CursorOf;
  /** Absent if the cluster was not read. What the last reconcile found stands in then. */
  live?: { app: Application; controls: Controls };
  place?: Place;
  now: number;
}

const NAMES_SHOWN = 2;

function verdictOf(cache: AppCache, { settings, cursorOf, live, now }: Surroundings): Verdict {
  const { state = 'up to date', reason = 'synced', blocker } = cache.standing ?? {};
  const stored = { state: STATES.find((known) => known === state), reason, blocker } as Verdict;
  const open = openDecision(cache);
  if (!live) return open && !cache.standing ? { state: 'waiting', reason: 'its turn in the queue' } : stored;
  const { app, controls } = live;
  const onDrift = guardedConfig(app, settings)?.onDrift ?? settings.defaultOnDrift;
  const verdict = decide({ app, cache, onDrift, now, ...controls, ...asCached(cache, cursorOf) });
  // Only reconcile reads the project's windows.
  if (verdict.asksWindow && blocker === 'sync-window') return { ...verdict, ...stored };
  const isQueued = verdict.write && ['permit', 'refresh'].includes(verdict.write.kind);
  return isQueued ? { ...verdict, reason: 'its turn in the queue' } : verdict;
}

export function guardedStatus(cache: AppCache, surroundings: Surroundings): AppStatus {
  const { settings, cursorOf, live, place } = surroundings;
  const { app, controls } = live ?? {};
  const verdict = verdictOf(cache, surroundings);
  const hold = controls ? controls.hold : cache.hold;
  const deployed = app && deployedOn(app);
  const ofRef = cache.sources.map((source) => source && cursorOf(source)?.problem).find(Boolean);
  const unserved = cache.problem ?? ofRef ?? controls?.stage?.fault;
  const end = verdict.end ?? cache.decision?.end;
  const failure: Problem | undefined =
    verdict.state === 'failed' && end && isFailure(end.outcome)
      ? { code: end.outcome.replaceAll(' ', '-'), message: verdict.reason, fix: end.fix ?? 'push a fix' }
      : undefined;
  const errors = app && !failure ? argocdErrors(app) : [];
  const caveat = app && guardedConfig(app, settings)?.caveat;
  const isAtWork = verdict.state === 'waiting' && Boolean(verdict.blocker ?? verdict.requeue);
  const fault = errors.find(({ code }) => !isAtWork || code === 'skip-reconcile');
  const waitingFor = verdict.state === 'waiting' && !unserved && !fault ? verdict.reason : undefined;
  const open = verdict.owes || !app ? openDecision(cache) : undefined;
  const unpruned = app && differingResources(app, true);
  const { id: _, ...heldAs } = hold ?? { id: '', configMap: '', since: 0 };
  return {
    app: cache.app,
    mode: 'guard',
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
    hold: hold && { ...heldAs, waiting: open?.commit && verdict.blocker ? [...(cache.behind ?? []), open.commit] : [] },
    rollout: place && { name: place.name, stage: place.stage, state: place.state },
    problems: [
      unserved,
      failure,
      ...errors,
      caveat,
      hold && unreadableHoldProblem(hold),
      ...watchProblems(cache),
    ].filter((problem) => problem !== undefined),
  };
}

function watchProblems({ heads }: AppCache): Problem[] {
  const problems = heads.flatMap((head) =>
    head?.fallback ? fallbackProblem(head.fallback) : head?.ungated ? ungatedProblem(false) : [],
  );
  return [...new Map(problems.map((problem) => [problem.message, problem])).values()];
}

/** The sentences with which `explain` answers "why did this (not) deploy?". */
export function guardedAnswer(status: AppStatus, cache: AppCache, isProtected: boolean, now: number): string[] {
  const { state, reason, sources, drift = [], hold } = status;
  const { decision, unguardedSync } = cache;
  const commits = decision?.cause === 'changed' && commitsOf(decision);
  const what =
    decision && (commits ? `${commits} changed ${filesText(decision, NAMES_SHOWN) || 'its files'}` : causeOf(decision));
  const occasion = decision ? [`${what}${decision.through ? ',' : ''} ${ago(decision.createdAt, now)}`] : [];
  const end = decision?.end;
  const ending = end
    ? [`${end.outcome === 'synced' ? '' : `${end.outcome}: `}${end.message}, ${ago(end.at, now)}`]
    : [];
  const passedOver = sources
    .filter(({ head, relevant }) => head && relevant && head !== relevant)
    .map(
      ({ ref, head = '' }) => `Since then ${ref} has moved to ${shortSha(head)}, which changed nothing that it watches`,
    );
  const atRest = [
    ...(decision ? [...occasion, ...ending] : ['no commit has changed its files since pathgate first saw it']),
    ...passedOver,
  ];
  const fate = isProtected ? 'is kept until its watched files change' : 'stays until Argo CD next syncs it';
  const story = {
    'not served': [`pathgate cannot follow it: ${reason}`],
    failed: [...occasion, reason],
    waiting: [...(openDecision(cache) ? occasion : []), `it is waiting ${reason}`],
    'rolled back': [...occasion, `then ${reason}`, 'that stands until its watched files change again'],
    drifted: [...atRest, `drift on ${firstFew(drift, NAMES_SHOWN)} ${fate}`],
    'up to date': atRest,
  }[state];
  const resources = unguardedSync?.resources[0] ? ` on ${firstFew(unguardedSync.resources, NAMES_SHOWN)}` : '';
  const unguarded = unguardedSync
    ? [
        unguardedSync.wasWaiting
          ? `Argo CD synced ${revisionsText(unguardedSync.revisions)} ${ago(unguardedSync.at, now)}, for which pathgate would have waited`
          : `Argo CD reverted an edit that pathgate would have kept${resources}, when it synced ${revisionsText(unguardedSync.revisions)} ${ago(unguardedSync.at, now)}`,
      ]
    : [];
  const held = hold ? [`it was ${heldText(hold, now)}`] : [];
  return [...story, ...unguarded, ...healthText(status), ...held].map(sentence);
}
