import { z } from 'zod';
import { type Application, autoSyncIsOn, hasPathsAnnotation, selfHeals } from '../../argocd/application.js';
import { deployedOn, syncMarker } from '../../argocd/deployed.js';
import { notesOn, refusalOn } from '../../argocd/notes.js';
import { comparedRevisions, hydratedCommit } from '../../argocd/status.js';
import { problemSchema } from '../../common/errors.js';
import { digest, storedObject } from '../../common/values.js';
import { fallbackSchema } from '../../watch/inputs/fallback.js';
import { renderSpecSchema } from '../../watch/inputs/render-spec.js';
import type { AppConfig } from '../config.js';
import { holdSchema } from '../hold/holds.js';
import type { Chain, ReconcileMessage } from '../messages.js';
import { carriedSchema } from '../migrate/application.js';
import { isPinned } from '../migrate/modes.js';
import { redactedAgain, storedReason } from '../migrate/reasons.js';
import { commitsOf, type Decision, decisionSchema } from './decisions.js';

// What the table holds for an Application. All of it can be lost or out of date: it spares calls to GitHub, feeds
// the decision log and may hold a permit back, but only the cluster and Git can cause one.

const FINGERPRINTS_KEPT = 8;
const revisions = z.array(z.string());

export const appCacheSchema = storedObject({
  v: z.literal(1),
  uid: z.string(),
  app: z.string(),
  /** Absent for `guard`. */
  mode: z.literal('refresh').optional(),
  /** A digest of the next four fields, on which the fingerprints depend. */
  key: z.string(),
  /** Null for a source that pathgate does not serve. */
  sources: z.array(
    storedObject({
      repo: z.string(),
      ref: z.string(),
      paths: z.array(z.string()),
      auto: z.literal(true).optional(),
      tied: z.literal(true).optional(),
      optional: z.literal(true).optional(),
    }).nullable(),
  ),
  ignore: z.array(z.string()),
  renderSpec: renderSpecSchema.optional(),
  plugins: z.array(z.number()).optional(),
  /** When the key last changed. */
  seenAt: z.number(),

  /** For each source, the head at which plan last found its files changed. Null until they have been read. */
  heads: z.array(
    storedObject({
      commit: z.string(),
      fingerprint: z.string(),
      ungated: z.literal(true).optional(),
      fallback: fallbackSchema.optional(),
      /** Marks the stored list of the files that it reads. */
      reads: z.string().optional(),
      /** An earlier fingerprint, from which it differs by more than comments. */
      unlike: z.string().optional(),
    }).nullable(),
  ),
  /** Of other commits, newest first. */
  fingerprints: z.array(storedObject({ source: z.number(), revision: z.string(), fingerprint: z.string() })),
  /** What Argo CD had when the key changed. Plan compares the first head with it. */
  baseline: revisions,

  /** A digest of its source hydrator, and the dry commit that counted as hydrated when an edit of that was found. */
  hydrator: storedObject({ digest: z.string(), editedAt: z.string().optional() }).optional(),

  /** The `syncMarker` when no decision was open. */
  seenSync: z.string(),
  /** What the last operation said after the sync `marker`. A person's dry run takes its place. */
  remembered: storedObject({
    marker: z.string(),
    revisions,
    failure: z.string().overwrite(redactedAgain).optional(),
    rolledBack: storedObject({ from: revisions, sources: z.string() }).optional(),
  }).optional(),
  /** Argo CD had passed these revisions over, with the Application OutOfSync, before the installation's first sweep. */
  inherited: revisions.optional(),
  /** The resources that are known to have been changed by hand. */
  drift: z.array(z.string()).optional(),
  /** Since when it has had drift, also through the syncs that kept it. */
  driftedAt: z.number().optional(),

  /** The latest, which is open until it has an `end`. */
  decision: decisionSchema.optional(),
  /** The commits of the open decisions that it superseded. */
  behind: revisions.optional(),
  /** What reconcile last found, for commands without a cluster. Absent for "up to date". */
  standing: storedObject({ state: z.string(), reason: storedReason, blocker: z.string().optional() }).optional(),
  hold: holdSchema.optional(),
  rollout: z.string().optional(),
  /** The last sync that the guard would have refused. */
  unguardedSync: storedObject({
    at: z.number(),
    marker: z.string(),
    revisions,
    resources: z.array(z.string()),
    wasWaiting: z.boolean(),
  }).optional(),
  /** What an earlier release knew, until that is noted on the Application. */
  carried: carriedSchema.optional(),
  /** Found by plan or reconcile, and cleared when that next succeeds. */
  problem: problemSchema.optional(),
  /** How often in a row reconcile has failed slowly, and when the sweep next has it try. */
  slow: storedObject({ failures: z.number(), retryAt: z.number() }).optional(),
});

export type AppCache = z.infer<typeof appCacheSchema>;

/** The cache for the Application as it is now; `known` itself unless what it watches has been edited. */
export function cacheFor(known: AppCache | undefined, app: Application, config: AppConfig, now: number): AppCache {
  const { uid, sources, ignore, renderSpec } = config;
  // Argo CD forgets a source's type while it fails to render, which is just when a fix must not be missed.
  const plugins = renderSpec && (config.plugins ?? known?.plugins);
  const watching = { sources, ignore, renderSpec, plugins: plugins?.length ? plugins : undefined };
  const key = digest(watching);
  const mode = config.mode === 'refresh' ? config.mode : undefined;
  const hydrator = hydratorOf(app, known?.hydrator);
  if (known?.key === key)
    return known.mode === mode && known.hydrator === hydrator ? known : { ...known, mode, hydrator };
  const compared = comparedRevisions(app);
  const deployed = deployedOn(app)?.revisions;
  const baseline = (needsPermits(app, config) || !compared[0] ? deployed : undefined) ?? compared;
  return {
    v: 1,
    ...(known ?? { seenSync: syncMarker(app) }),
    ...{ uid, app: config.app, mode, hydrator, key, ...watching },
    seenAt: Math.max(now, (known?.seenAt ?? 0) + 1),
    heads: sources.map(() => null),
    fingerprints: [],
    baseline: app.spec.sourceHydrator ? [baseline[0] ?? '', hydratedCommit(app) ?? ''] : baseline,
    problem: undefined,
  };
}

function hydratorOf(app: Application, known: AppCache['hydrator']): AppCache['hydrator'] {
  if (!app.spec.sourceHydrator) return undefined;
  const present = digest(app.spec.sourceHydrator);
  return known?.digest === present ? known : { digest: present, editedAt: known && hydratedCommit(app) };
}

function needsPermits(app: Application, { mode }: AppConfig): boolean {
  return mode === 'guard' && autoSyncIsOn(app) && !selfHeals(app);
}

/**
 * For `inherited`: the revisions that Argo CD shows OutOfSync, and has not tried to sync because of the paths
 * annotation.
 */
export function passedOver(app: Application, config: AppConfig): string[] | undefined {
  const compared = comparedRevisions(app);
  const isLeftAlone = app.status?.sync?.status === 'OutOfSync' && !refusalOn(app) && !notesOn(app).permit;
  const isPassedOver = needsPermits(app, config) && !isPinned(app) && hasPathsAnnotation(app) && isLeftAlone;
  return isPassedOver && compared[0] ? compared : undefined;
}

export function fingerprintIn({ heads, fingerprints }: AppCache, source: number, revision: string): string | undefined {
  const head = heads[source];
  if (head?.commit === revision) return head.fingerprint;
  return fingerprints.find((known) => known.source === source && known.revision === revision)?.fingerprint;
}

/** `learnt` takes the place of what was known of the same commits. */
export function withFingerprints(cache: AppCache, learnt: AppCache['fingerprints']): AppCache {
  const all = [...learnt, ...cache.fingerprints];
  const fingerprints = [...cache.sources.keys()].flatMap((index) =>
    all
      .filter(({ source }) => source === index)
      .filter(({ revision }, at, own) => own.findIndex((other) => other.revision === revision) === at)
      .slice(0, FINGERPRINTS_KEPT),
  );
  return { ...cache, fingerprints };
}

export function openDecision({ decision }: AppCache): Decision | undefined {
  return decision?.end ? undefined : decision;
}

export function newDecision(
  { uid, app, mode, decision }: AppCache,
  cause: 'changed' | 'edited' | 'missed',
  now: number,
): Decision {
  const number = (decision?.number ?? 0) + 1;
  return {
    v: 1,
    uid,
    app,
    mode: mode ?? 'guard',
    number,
    cause,
    createdAt: now,
    revisions: [],
    files: [],
    fileCount: 0,
    writes: [],
  };
}

export function reconcileMessage(cache: AppCache, chain: Chain): ReconcileMessage {
  const { uid, app, slow } = cache;
  const delivery = openDecision(cache)?.delivery ?? chain.delivery;
  return { ...chain, kind: 'reconcile', delivery, uid, app, ...(slow && { slow: slow.failures }) };
}

export const SLOW_MS = 2000;
const FIRST_BACK_OFF_MS = 5000;
const LONGEST_BACK_OFF_MS = 120_000;

/** A call that fails slowly occupies a worker all the while, so its Application is tried ever less often. */
export function afterSlowFailure({ slow }: AppCache, now: number): AppCache['slow'] {
  const failures = (slow?.failures ?? 0) + 1;
  return { failures, retryAt: now + Math.min(FIRST_BACK_OFF_MS * 2 ** (failures - 1), LONGEST_BACK_OFF_MS) };
}

/** The log entry of a decision that another takes the place of, or whose Application has gone. */
export function superseded(open: Decision, next: Decision | undefined, now: number): Decision {
  const message = `by ${(next && commitsOf(next)) ?? 'a change to the Application'}`;
  return { ...open, overwritten: undefined, kept: undefined, end: { outcome: 'superseded', at: now, message } };
}

/** The commits at which the changes that wait were found, oldest first. */
export function waitingCommits(cache: AppCache): string[] {
  const commit = openDecision(cache)?.commit;
  return commit ? [...(cache.behind ?? []), commit] : [];
}
