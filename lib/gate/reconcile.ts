import { splitName } from '../argocd/application.js';
import { syncMarker } from '../argocd/deployed.js';
import { readWindow } from '../argocd/sync-windows.js';
import {
  ForbiddenError,
  LimitError,
  NotFoundError,
  type Problem,
  RejectedError,
  UnavailableError,
} from '../common/errors.js';
import type { Stored } from '../common/ports.js';
import { clipped } from '../common/text.js';
import { isSameValue, metadataOf } from '../common/values.js';
import { hydratedManifests } from '../drift/hydrated.js';
import { forecastOf } from '../drift/inspect.js';
import { OVER_LIMIT } from '../git/host.js';
import { isOnlyAnnounced, withAnnounced } from './announce.js';
import { gitReader, headsOf, isAtStake, sharedWatches } from './compare.js';
import { followed } from './config.js';
import type { ApplyContext } from './context.js';
import { controlsOf, readControls } from './controls.js';
import { decide } from './decide.js';
import type { Facts, Verdict } from './deciding/facts.js';
import { viewOf } from './deciding/facts.js';
import { OUTCOME_FIELDS, outcomeOf, type Reconciled } from './deciding/outcome.js';
import { isProtected } from './guard/proof.js';
import { type AutoSync, unguardedSyncs } from './guard/unguarded.js';
import { continueChain, type Hint, type Message, type ReconcileMessage, type Requeue, subjectOf } from './messages.js';
import { type GateEvent, unserved } from './reporting/events.js';
import { judge } from './rollout/member.js';
import { type AppCache, afterSlowFailure, cacheFor, SLOW_MS, withFingerprints } from './table/cache.js';
import { cursorId, cursorsIn } from './table/cursor.js';
import type { Decision } from './table/decisions.js';

// Reconciling one Application: read it and its refs' heads, decide, write at most one patch, and say when to requeue it.

const ATTEMPTS = 5;
/** The message group of its hints. A push is behind them, so they do not queue with the sweep's. */
const HINT_GROUP = 'reconcile';

export async function reconcile(
  context: ApplyContext,
  message: ReconcileMessage,
  arrivedAt?: number,
): Promise<Requeue[]> {
  const startedAt = context.clock.now();
  try {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const result = await reconcileOnce(context, message, arrivedAt);
      if (result !== 'conflict') return result;
    }
    return [{ requeue: message }];
  } catch (error) {
    return afterFault(context, message, error, context.clock.now() - startedAt >= SLOW_MS);
  }
}

async function reconcileOnce(
  context: ApplyContext,
  message: ReconcileMessage,
  arrivedAt?: number,
): Promise<Requeue[] | 'conflict'> {
  const { cluster, store, settings, clock } = context;
  const [namespace, name] = splitName(message.app);
  const [stored, raw, controls] = await Promise.all([
    store.caches.get(message.uid),
    cluster.getApplication(namespace, name),
    readControls(context, arrivedAt),
  ]);
  const { app, config } = followed(raw, settings) ?? {};
  // Only the sweep takes an Application in or drops it.
  if (!app || config?.uid !== message.uid || !stored.value) return [];

  const now = clock.now();
  const cache = cacheFor(stored.value, app, config, now);
  const cursors = await store.cursors.getMany(cache.sources.flatMap((source) => (source ? cursorId(source) : [])));
  const known = { app, cache, onDrift: config.onDrift, now, ...controlsOf(controls, settings, now)(app, config.mode) };
  const cursorOf = cursorsIn(cursors);
  const planned = headsOf(cache, cursorOf);
  // A rollout compares its members, so they must all be at the same head.
  const heads = planned && !known.stage ? withAnnounced(planned, cache, cursorOf, now) : planned;
  const { facts, verdict, outcome, retry } = await judgeWithGit(context, known, heads, message);

  // Without its pin, only the guard keeps Argo CD from syncing the head.
  if (verdict.write?.kind === 'migrate' && !(await isProtected(cluster, app))) return [{ requeue: message }];
  if (verdict.write) {
    const result = await cluster.patchApplication(
      namespace,
      name,
      app.metadata.resourceVersion ?? '',
      verdict.write.patch,
    );
    if (result !== 'written') return result === 'gone' ? [] : result;
  } else if (facts.forecast) {
    // The API's answer can be seconds newer than `app`, and a sync in between would look like hand edits.
    const present = metadataOf(await cluster.getApplication(namespace, name));
    if (present.resourceVersion !== app.metadata.resourceVersion) return 'conflict';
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
      source ? [{ ...chain, kind: 'hint', repo: source.repo, tracked: source.ref, lane: HINT_GROUP }] : [],
    ),
  ]);
  // Plan queues it again once it has read Git.
  if (verdict.write && isOnlyAnnounced(outcome.cache, heads ?? [])) return [];
  const requeues = verdict.requeue ?? retry ?? (isMoving && !hasResult && !verdict.blocker);
  const again = { ...message, slow: undefined };
  const { write, awaitsRefresh } = verdict;
  // A dry run's answer is good for less time than the next sweep may take.
  const hasBegun =
    write && (write.kind === 'check' || !cache.decision?.writes.some(({ detail }) => detail === write.detail));
  return requeues
    ? [{ requeue: again, news: hasBegun, notBeforeSeconds: retry?.retryAfterSeconds, awaitsRefresh }]
    : [];
}

type Known = Omit<Facts, 'heads' | 'isLikeHead'>;

interface Judged {
  facts: Facts;
  verdict: Verdict;
  /** As it will be once the verdict's write is made. */
  outcome: Reconciled;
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
  const isExact = isAtStake(known);
  const git = gitReader(watches, cache, heads ?? [], isExact);
  const takesWord = !isExact && isOnlyAnnounced(cache, heads ?? []);
  const ask = (read: Pick<Facts, 'window' | 'forecast'> = {}): Promise<Judged> =>
    git.answer((isLikeHead) => {
      const facts = { ...known, heads, isLikeHead: takesWord ? () => false : isLikeHead, ...read };
      const verdict = decide(facts);
      return { facts, verdict, outcome: outcomeOf(facts, verdict, message.delivery) };
    });
  let judged: Judged;
  try {
    judged = await ask();
    if (heads && !cache.mode && (known.dryRun || !known.isGuarded))
      noteUnguarded(judged.outcome, known, await unguardedSyncs(watches, app, cache));
  } catch (error) {
    const isOfGit = [UnavailableError, NotFoundError, LimitError].some((kind) => error instanceof kind);
    if (!heads || !isOfGit) throw error;
    const retry = error instanceof UnavailableError ? error : undefined;
    if (retry) await context.report({ event: 'service unavailable', ...subjectOf(message), cause: retry.message });
    return { ...(await judgeWithGit(context, known, undefined, message)), retry };
  }
  const window = judged.verdict.asksWindow && (await readWindow(context, app));
  if (window && !window.open) judged = await ask({ window });
  const { deployed, compared } = judged.verdict.asksApi ? viewOf(judged.facts) : {};
  if (context.argo && deployed && compared) {
    const hydrated = (commit: string) => hydratedManifests(context.git, cache.sources[0]?.repo ?? '', app, commit);
    const forecast = await forecastOf({ ...context.argo, hydrated }, app, deployed, compared);
    if (forecast.fault)
      await context.report({ event: 'service unavailable', ...subjectOf(message), cause: forecast.fault });
    judged = await ask({ window, forecast });
  }
  return { ...judged, outcome: { ...judged.outcome, cache: withFingerprints(judged.outcome.cache, git.used) } };
}

function noteUnguarded(outcome: Reconciled, { app, cache }: Pick<Facts, 'app' | 'cache'>, syncs: AutoSync[]): void {
  for (const { at, to: revisions, resources = cache.drift ?? [], wasWaiting = false } of syncs) {
    const event: GateEvent = { event: 'unguarded sync', app: cache.app, uid: cache.uid, revisions, resources };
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
    const decision = mergedDecision(before?.decision, after.decision, present.decision);
    return withFingerprints({ ...present, ...own, decision }, after.fingerprints);
  };
  await store.caches.update(stored.id, merged, stored);
}

/** This reconcile made `after` of `before`, while plan or another reconcile stored `present`. */
function mergedDecision(before?: Decision, after?: Decision, present?: Decision): Decision | undefined {
  if (!after || !present || isSameValue(present, before)) return after ?? present;
  if (present.end) return present;
  const own = after.writes.filter((write) => !before?.writes.includes(write));
  const writes = [...present.writes, ...own].sort((a, b) => a.at - b.at);
  if (present.number === before?.number) {
    // Two reconciles can overlap, and each keeps what it has changed.
    const changed = Object.entries(after).filter(([key, value]) => !isSameValue(value, before[key as keyof Decision]));
    return { ...present, ...Object.fromEntries(changed), writes };
  }
  // A reconcile can read a new head before it can read plan's decision on that head. Its write then belongs there.
  if (!own[0] || !present.commit || !after.revisions.includes(present.commit)) return present;
  const { revisions, kept = present.kept, overwritten = present.overwritten } = after;
  return { ...present, revisions, kept, overwritten, writes };
}

/** Puts what the cluster said where `status` and the metrics see it. What may pass is tried again. */
async function afterFault(
  context: ApplyContext,
  message: ReconcileMessage,
  error: unknown,
  wasSlow: boolean,
): Promise<Requeue[]> {
  if (!(error instanceof RejectedError || error instanceof UnavailableError)) throw error;
  const now = context.clock.now();
  const problem = writeProblem(error);
  const isRefusal = error instanceof RejectedError || error instanceof ForbiddenError;
  const isSlow = wasSlow && error instanceof UnavailableError;
  let isNew = false;
  const noted = await context.store.caches
    .update(message.uid, (cache) => {
      // An outage alone is no problem of the Application's. But it takes the place of a refusal that may be mended.
      const hadFault = cache?.problem !== undefined && cache.problem.code !== OVER_LIMIT;
      isNew = (isRefusal || hadFault) && !isSameValue(problem, cache?.problem);
      if (!cache || !(isNew || isSlow)) return cache;
      return { ...cache, ...(isSlow && { slow: afterSlowFailure(cache, now) }), ...(isNew && { problem }) };
    })
    // The table may be the service that is away.
    .catch(() => undefined);
  if (isNew) await context.report(unserved(message.app, problem, { delivery: message.delivery }));
  if (error instanceof RejectedError) return [];
  const slow = noted?.value?.slow;
  if (!isSlow || !slow) throw error;
  await context.report({ event: 'service unavailable', ...subjectOf(message), cause: error.message });
  return [{ requeue: { ...message, slow: slow.failures }, notBeforeSeconds: (slow.retryAt - now) / 1000 }];
}

function writeProblem(error: RejectedError | UnavailableError): Problem {
  const message = clipped(error.message);
  if (error instanceof RejectedError)
    return { code: 'write-rejected', message, fix: "allow pathgate's patch; each sweep tries it again" };
  if (!(error instanceof ForbiddenError))
    return { code: 'unavailable', message, fix: 'if it lasts, run "pathgate check"; each sweep tries again' };
  const fix = 'run "pathgate install", and give pathgate valid credentials; each sweep tries again';
  return { code: 'forbidden', message, fix };
}
