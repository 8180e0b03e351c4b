import { parseApplication } from '../core/argocd/application.js';
import { ForbiddenError, LimitError, NotFoundError, RejectedError, UnavailableError } from '../core/errors.js';
import { type PipelineEvent, unserved } from '../core/events.js';
import type { FollowUp } from '../core/follow-up.js';
import { continueChain, type Hint, type Message, type ReconcileMessage, subjectOf } from '../core/messages.js';
import { writeProblem } from '../core/record/on-step.js';
import { onSlowFailure, SLOW_MS } from '../core/record/slow.js';
import { readRollouts } from '../core/rollout/rollout.js';
import { readWindow } from '../pipeline/apply/windows.js';
import type { ApplyContext } from '../pipeline/context.js';
import { listHolds } from '../pipeline/holds.js';
import { isServed, splitName } from '../pipeline/live.js';
import { isSameValue, type Stored, valuesOf } from '../pipeline/store/collection.js';
import { cursorId, cursorsIn, readPause } from '../pipeline/store/store.js';
import { listRolloutDefinitions } from '../pipeline/sweep/rollouts.js';
import { type AppCache, cacheFor, guardedConfig, withFingerprints } from './cache.js';
import { gitReader, headsOf, isAtStake, sharedWatches } from './compare.js';
import { type ClusterControls, controlsOf } from './controls.js';
import { decide } from './decide.js';
import { syncMarker } from './deployed.js';
import type { Facts, Verdict } from './facts.js';
import { readGuard } from './guard.js';
import { judge } from './member.js';
import { OUTCOME_FIELDS, type Outcome, outcomeOf } from './outcome.js';
import { listProgress } from './progress.js';
import { type AutoSync, unguardedSyncs } from './unguarded.js';

// One look at one Application: read it and its refs' heads, decide, write at most one patch, and say when to look again.

const ATTEMPTS = 5;
/** A push is behind these looks, so they are not left to the sweep's lane. */
const LANE = 'reconcile';

export async function reconcile(context: ApplyContext, message: ReconcileMessage): Promise<FollowUp[]> {
  const startedAt = context.clock.now();
  try {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const followUps = await reconcileOnce(context, message);
      if (followUps !== 'conflict') return followUps;
    }
    return [{ again: message }];
  } catch (error) {
    return afterFault(context, message, error, context.clock.now() - startedAt >= SLOW_MS);
  }
}

async function reconcileOnce(context: ApplyContext, message: ReconcileMessage): Promise<FollowUp[] | 'conflict'> {
  const { cluster, store, settings, clock } = context;
  const [namespace, name] = splitName(message.app);
  const [stored, raw, controls] = await Promise.all([
    store.appCaches.get(message.uid),
    cluster.getApplication(namespace, name),
    readControls(context),
  ]);
  const parsed = parseApplication(raw);
  const app = 'application' in parsed && isServed(raw, settings) ? parsed.application : undefined;
  const config = app?.metadata.uid === message.uid ? guardedConfig(app, settings) : undefined;
  // Only the sweep takes an Application in or drops it.
  if (!app || !config || !stored.value) return [];

  const now = clock.now();
  const cache = cacheFor(stored.value, app, config, now);
  const cursors = await store.cursors.getMany(cache.sources.flatMap((source) => (source ? cursorId(source) : [])));
  const known = { app, cache, onDrift: config.onDrift, now, ...controlsOf(controls, settings, now)(app) };
  const { verdict, outcome, retry } = await judgeWithGit(context, known, headsOf(cache, cursorsIn(cursors)), message);

  if (verdict.write) {
    const result = await cluster.patchApplication(
      namespace,
      name,
      app.metadata.resourceVersion ?? '',
      verdict.write.patch,
    );
    if (result !== 'written') return result === 'gone' ? [] : result;
  }
  for (const event of outcome.events) await context.report(event);
  await save(context, stored, outcome.cache);

  const isNews = !isSameValue(outcome.cache.standing, cache.standing);
  const member = controls.progress.flatMap(({ members }) => members).find(({ uid }) => uid === cache.uid);
  const isMoving =
    member?.staging?.admittedAt !== undefined && member.staging.passedAt === undefined && !member.staging.failure;
  const hasResult = isMoving && judge(member, app, verdict, now) !== member;
  const concernsRollout =
    isNews || hasResult || outcome.cache.decision?.end !== cache.decision?.end || verdict.blocker === 'stage';
  const chain = continueChain(message);
  await context.outbox.send([
    ...(known.stage && concernsRollout
      ? [{ ...chain, kind: 'advance', name: known.stage.rollout } satisfies Message]
      : []),
    ...(verdict.headIsInDoubt ? cache.sources : []).flatMap((source): Hint[] =>
      source ? [{ ...chain, kind: 'hint', repo: source.repo, tracked: source.ref, lane: LANE }] : [],
    ),
  ]);
  const requeues = verdict.requeue ?? retry ?? (isMoving && !hasResult && !verdict.blocker);
  const again = { ...message, slow: undefined };
  const hasBegun =
    verdict.write !== undefined && !cache.decision?.writes.some(({ detail }) => detail === verdict.write?.detail);
  return requeues ? [{ again, news: hasBegun, notBeforeSeconds: retry?.retryAfterSeconds }] : [];
}

/** A hold or a rollout that was made by hand counts at once, although the guard learns of it only from the sweep. */
export async function readControls(context: ApplyContext): Promise<ClusterControls> {
  const [guard, pause, holds, definitions] = await Promise.all([
    readGuard(context),
    readPause(context.store),
    listHolds(context),
    listRolloutDefinitions(context),
  ]);
  if (definitions.length === 0) return { guard, pause, holds, rollouts: [], progress: [] };
  const [known, progress] = await Promise.all([context.store.rollouts.all(), guard ? listProgress(context) : []]);
  const rollouts = readRollouts(definitions, valuesOf(known));
  return { guard, pause, holds, rollouts, progress: progress.map(({ spec }) => spec) };
}

type Known = Omit<Facts, 'heads' | 'isLikeHead'>;

interface Judged {
  verdict: Verdict;
  /** As it will be once the verdict's write is made. */
  outcome: Outcome;
  /** GitHub is away. */
  retry?: UnavailableError;
}

/** If Git cannot be read, Argo CD's second opinion still delivers a change to an Application without drift. */
async function judgeWithGit(
  context: ApplyContext,
  known: Known,
  heads: string[] | undefined,
  message: Message,
): Promise<Judged> {
  const { app, cache } = known;
  const watches = sharedWatches(context);
  const git = gitReader(watches, cache, heads ?? [], isAtStake(app, known));
  const ask = (window?: Facts['window']): Promise<Judged> =>
    git.answer((isLikeHead) => {
      const facts = { ...known, heads, isLikeHead, window };
      const verdict = decide(facts);
      return { verdict, outcome: outcomeOf(facts, verdict, message.delivery) };
    });
  let judged: Judged;
  try {
    judged = await ask();
    if (heads && (known.dryRun || !known.isGuarded))
      noteUnguarded(judged.outcome, known, await unguardedSyncs(watches, app, cache));
  } catch (error) {
    const isOfGit = [UnavailableError, NotFoundError, LimitError].some((kind) => error instanceof kind);
    if (!heads || !isOfGit) throw error;
    const retry = error instanceof UnavailableError ? error : undefined;
    if (retry) await context.report({ event: 'service unavailable', ...subjectOf(message), cause: retry.message });
    return { ...(await judgeWithGit(context, known, undefined, message)), retry };
  }
  const window = judged.verdict.asksWindow && (await readWindow(context, app));
  const { verdict, outcome } = window && !window.open ? await ask(window) : judged;
  return { verdict, outcome: { ...outcome, cache: withFingerprints(outcome.cache, git.used) } };
}

function noteUnguarded(outcome: Outcome, { app, cache }: Pick<Facts, 'app' | 'cache'>, syncs: AutoSync[]): void {
  for (const { at, to: revisions, resources = cache.drift ?? [], wasWaiting = false } of syncs) {
    const event: PipelineEvent = { event: 'unguarded sync', app: cache.app, uid: cache.uid, revisions, resources };
    outcome.events.push(event);
    outcome.cache.unguardedSync = { at, marker: syncMarker(app), revisions, resources, wasWaiting };
  }
}

/** Plan may have stored a newer head meanwhile, with a decision of its own. */
async function save({ store }: ApplyContext, stored: Stored<AppCache>, after: AppCache): Promise<void> {
  const before = stored.value;
  const merged = (present: AppCache | undefined): AppCache | undefined => {
    if (!present || present === before) return present && (isSameValue(present, after) ? present : after);
    if (present.key !== after.key) return present;
    const own = Object.fromEntries(OUTCOME_FIELDS.map((field) => [field, after[field]]));
    const isSameDecision = present.decision?.number === before?.decision?.number;
    return withFingerprints(
      { ...present, ...own, ...(isSameDecision && { decision: after.decision }) },
      after.fingerprints,
    );
  };
  await store.appCaches.update(stored.id, merged, stored);
}

/** Puts what the cluster said where `status` and the metrics see it. What may pass is tried again. */
async function afterFault(
  context: ApplyContext,
  message: ReconcileMessage,
  error: unknown,
  wasSlow: boolean,
): Promise<FollowUp[]> {
  if (!(error instanceof RejectedError || error instanceof UnavailableError)) throw error;
  const now = context.clock.now();
  const problem = error instanceof RejectedError || error instanceof ForbiddenError ? writeProblem(error) : undefined;
  const isSlow = wasSlow && error instanceof UnavailableError;
  let isNew = false;
  const noted = await context.store.appCaches
    .update(message.uid, (cache) => {
      isNew = problem !== undefined && problem.code !== cache?.problem?.code;
      if (!cache || !(isNew || isSlow)) return cache;
      return { ...(isSlow ? onSlowFailure(cache, now) : cache), ...(problem && { problem }) };
    })
    // The table may be the service that is away.
    .catch(() => undefined);
  if (problem && isNew) await context.report(unserved(message.app, problem, { delivery: message.delivery }));
  if (error instanceof RejectedError) return [];
  const slow = noted?.value?.slow;
  if (!isSlow || !slow) throw error;
  await context.report({ event: 'service unavailable', ...subjectOf(message), cause: error.message });
  return [{ again: { ...message, slow: slow.failures }, notBeforeSeconds: (slow.retryAt - now) / 1000 }];
}
