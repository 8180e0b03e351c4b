import { type Application, parseApplication, sourcesOf } from '../core/argocd/application.js';
import type { AppConfig } from '../core/config/config.js';
import { ForbiddenError, messageOf, UnavailableError } from '../core/errors.js';
import { unserved } from '../core/events.js';
import type { FollowUp } from '../core/follow-up.js';
import type { Holds } from '../core/hold/holds.js';
import type { Chain, RenewMessage } from '../core/messages.js';
import type { Problem } from '../core/problem.js';
import { isResting } from '../core/record/slow.js';
import type { Rollout } from '../core/rollout/rollout.js';
import type { Gauges } from '../core/status/gauges.js';
import type { CursorOf } from '../core/watch/cursor.js';
import type { SweepContext } from '../pipeline/context.js';
import { listHolds } from '../pipeline/holds.js';
import { isServed, splitName } from '../pipeline/live.js';
import { isSameValue, type Stored } from '../pipeline/store/collection.js';
import { PAUSE_ID, readListId, readPause } from '../pipeline/store/store.js';
import { type AppCache, cacheFor, guardedConfig, openDecision } from './cache.js';
import { asCached } from './compare.js';
import { type ClusterControls, controlsOf } from './controls.js';
import { decide } from './decide.js';
import type { Facts, Verdict } from './facts.js';
import {
  type Guard,
  guardMissing,
  holdsFor,
  laterPause,
  NOT_INSTALLED,
  proveGuard,
  readGuard,
  repositoryKey,
  scopeOf,
  serves,
  updateGuard,
  withPause,
} from './guard.js';
import { outcomeOf } from './outcome.js';
import { superseded } from './plan.js';
import { listProgress, type StoredProgress } from './progress.js';

// The sweep's part under the guard: keep the guard's settings true, prove that it is in force, and have each
// Application reconciled for which that would change anything. So no work exists only in a queue.

/** The guard takes pathgate to be down once this many sweeps have been missed. */
const MISSED_SWEEPS = 10;

/** One guarded Application, as a sweep found it. */
export interface Guarded {
  cache: AppCache;
  /** Its `repoURL`s, as the guard's settings list them. */
  repositories: string[];
  gauges: Gauges;
  needsReconcile: boolean;
  /** The rollout that has not met it yet. */
  joins?: string;
}

export interface GateSweep {
  controls: ClusterControls;
  stored: StoredProgress[];
  takeIn(
    app: Application,
    config: AppConfig,
    known: Stored<AppCache>,
    cursorOf: CursorOf,
  ): Promise<Guarded | undefined>;
}

/** Enters the holds, the rollouts and the pause first, so that no permit of this sweep meets a hold that has ended. */
export async function openGateSweep(
  context: SweepContext,
  rollouts: Rollout[],
  keepsGuard: boolean,
): Promise<GateSweep> {
  const { store, settings, clock } = context;
  let holds: Holds | undefined;
  const pause = await readPause(store);
  const guard = keepsGuard
    ? await updateGuard(context, async (spec) => {
        holds = await listHolds(context);
        return withPause({ ...spec, ...scopeOf(settings, rollouts), holds: holdsFor(holds) }, pause);
      })
    : await readGuard(context);
  const later = laterPause(guard?.spec, pause);
  if (later !== pause) await store.control.update(PAUSE_ID, (present) => laterPause(guard?.spec, present ?? pause));
  const stored = guard ? await listProgress(context) : [];
  const controls = {
    guard,
    pause,
    rollouts,
    holds: holds ?? (await listHolds(context)),
    progress: stored.map(({ spec }) => spec),
  };
  const controlsFor = controlsOf(controls, settings, clock.now());
  const met = new Set(
    controls.progress.flatMap(({ rollout, members }) => members.map(({ uid }) => `${rollout} ${uid}`)),
  );

  async function takeIn(
    app: Application,
    config: AppConfig,
    known: Stored<AppCache>,
    cursorOf: CursorOf,
  ): Promise<Guarded | undefined> {
    if (known.newer) return undefined;
    const now = clock.now();
    const { value: cache } = await store.appCaches.update(
      known.id,
      (present) => cacheFor(present, app, config, now),
      known,
    );
    if (!cache) return undefined;
    const facts = { app, cache, onDrift: config.onDrift, now, ...controlsFor(app), ...asCached(cache, cursorOf) };
    const verdict = decide(facts);
    const problem = config.caveat ?? facts.stage?.fault;
    if (problem && cache !== known.value) await context.report(unserved(cache.app, problem));
    const ofRef = cache.sources.some((source) => source && cursorOf(source)?.problem);
    const rollout = facts.stage?.fault ? undefined : facts.stage?.rollout;
    return {
      cache,
      repositories: sourcesOf(app).flatMap(({ repoURL }, at) => (cache.sources[at] ? repositoryKey(repoURL) : [])),
      gauges: gaugesOf(facts, verdict, Boolean(problem ?? cache.problem ?? facts.hold?.fault) || ofRef),
      needsReconcile: !isResting(cache, now) && needsReconcile(facts, verdict),
      joins: rollout && !met.has(`${rollout} ${cache.uid}`) ? rollout : undefined,
    };
  }

  return { controls, stored, takeIn };
}

/** Whether a reconcile would write anything, to the cluster or to the table. */
function needsReconcile(facts: Facts, verdict: Verdict): boolean {
  const { cache, heads } = facts;
  if (verdict.write ?? verdict.requeue) return true;
  const after = outcomeOf(facts, verdict, '').cache;
  // Reconcile would read its files out of turn. And the first look has nothing to remember that the Application lacks.
  const passedOver = {
    ...(!heads && { standing: cache.standing }),
    ...(!cache.remembered && { remembered: undefined }),
  };
  return !isSameValue({ ...after, ...passedOver }, cache);
}

const INTENDED: Verdict['blocker'][] = ['hold', 'stage', 'dry-run'];

function gaugesOf({ cache, hold, now }: Facts, { blocker }: Verdict, hasProblem: boolean): Gauges {
  const open = openDecision(cache);
  // A change that has waited for its stage or a hold is late only from its first write on.
  const wasIntended = INTENDED.includes(blocker) || INTENDED.some((one) => one === cache.standing?.blocker);
  const since = open && !wasIntended ? (open.writes[0]?.at ?? open.createdAt) : now;
  return {
    Applications: 1,
    ApplicationsWaiting: Number(open !== undefined),
    ApplicationsUnserved: Number(hasProblem),
    OldestWaitSeconds: Math.round((now - since) / 1000),
    ApplicationsHeld: Number(hold !== undefined),
    // One that has an end cannot be forgotten.
    OldestHoldSeconds: hold && !hold.until ? Math.round((now - hold.since) / 1000) : 0,
  };
}

/** For one that a sweep has not met. Gives its cache if it is guarded all the same, as a new one can be. */
export async function keepOrForget(context: SweepContext, stored: Stored<AppCache>): Promise<AppCache | undefined> {
  const { cluster, settings } = context;
  const cache = stored.value;
  const isListed = cache && settings.namespaces.includes(splitName(cache.app)[0]);
  const raw = isListed ? await cluster.getApplication(...splitName(cache.app)) : undefined;
  const parsed = parseApplication(raw);
  const app = 'application' in parsed && isServed(raw, settings) ? parsed.application : undefined;
  if (app?.metadata.uid === stored.id && guardedConfig(app, settings)) return cache;
  await forgetCache(context, stored);
  return undefined;
}

export async function forgetCache({ store, report, clock }: SweepContext, stored: Stored<AppCache>): Promise<void> {
  const open = stored.value && openDecision(stored.value);
  if (open) await report(superseded(open, undefined, clock.now()));
  for (const [at, head] of stored.value?.heads.entries() ?? []) {
    if (head?.reads) await store.readLists.remove(await store.readLists.get(readListId(stored.id, at)));
  }
  await store.appCaches.remove(stored);
}

export interface Found {
  repositories: string[];
  /** The sweep has met every Application, so a repository that it has not met is no longer served. */
  isWhole: boolean;
  /** A guarded Application on which to prove the guard. */
  probe?: string;
  /** From the start of one sweep to the start of the next. */
  intervalMs: number;
}

/** Says why the guard is not in force, if it is not. */
export async function keepGuard(context: SweepContext, found: Found, chain: Chain): Promise<Problem | undefined> {
  const guard = await updateGuard(context, (spec) => ({
    ...spec,
    repositories: [...new Set([...found.repositories, ...(found.isWhole ? [] : (spec.repositories ?? []))])].sort(),
  }));
  if (!found.probe) return undefined;
  if (!guard) return NOT_INSTALLED;
  try {
    const problem = await prove(context, guard, found.probe);
    const until = context.clock.now() + MISSED_SWEEPS * found.intervalMs;
    await context.outbox.send([{ ...chain, kind: 'renew', until }]);
    return problem;
  } catch (error) {
    // A pathgate that may not write permits is not renewed, so the guard goes on as in an outage.
    if (error instanceof ForbiddenError) return guardMissing(messageOf(error));
    throw error;
  }
}

async function prove({ cluster }: SweepContext, guard: Guard, name: string): Promise<Problem | undefined> {
  const parsed = parseApplication(await cluster.getApplication(...splitName(name)));
  if (!('application' in parsed) || !serves(guard.spec, parsed.application)) {
    throw new UnavailableError(`the guard could not be proved, since ${name} has just changed`);
  }
  return proveGuard(cluster, parsed.application);
}

/** Apply does this, and not the sweep, so that "alive" means that a permit could have been written. */
export async function renew(context: SweepContext, { until }: RenewMessage): Promise<FollowUp[]> {
  if (until > context.clock.now())
    await updateGuard(context, (spec) => ({ ...spec, aliveUntil: new Date(until).toISOString() }));
  return [];
}

/** Has the rollouts looked at that are under way, and drops the progress of those that were deleted. */
export async function sweepProgress(
  context: SweepContext,
  gate: GateSweep,
  joined: Iterable<string>,
  chain: Chain,
): Promise<void> {
  const isDefined = ({ spec }: StoredProgress): boolean =>
    gate.controls.rollouts.some(({ name }) => name === spec.rollout);
  const moving = gate.stored
    .filter(isDefined)
    .flatMap(({ spec }) => (spec.members.some(({ staging }) => staging) ? spec.rollout : []));
  await context.outbox.send(
    [...new Set([...moving, ...joined])].map((name) => ({ ...chain, kind: 'advance', name, swept: true })),
  );
  for (const gone of gate.stored.filter((one) => !isDefined(one)))
    await context.cluster.deleteOwn('rolloutstates', gone);
}
