import { z } from 'zod';
import { ANNOTATIONS } from '../core/argocd/annotations.js';
import { type Application, annotation, autoSyncIsOn } from '../core/argocd/application.js';
import { comparedRevisions } from '../core/argocd/status.js';
import { type AppConfig, configOf } from '../core/config/config.js';
import { holdSchema } from '../core/hold/hold.js';
import { fallbackSchema } from '../core/inputs/inference.js';
import { recipeSchema } from '../core/inputs/recipe.js';
import type { Chain, ReconcileMessage } from '../core/messages.js';
import { problemSchema } from '../core/problem.js';
import { type LogEntry, logEntrySchema } from '../core/record/decision-log.js';
import type { Settings } from '../core/settings.js';
import { digest } from '../core/util/digest.js';
import { storedObject } from '../core/util/stored-object.js';
import type { Served } from '../core/watch/repository-index.js';
import { deployedOn, syncMarker } from './deployed.js';
import { notesOn } from './notes.js';
import { refusalOn } from './refusal.js';

// What the table holds for a guarded Application. All of it can be lost or out of date: it spares calls to GitHub, feeds
// the decision log and may hold a permit back, but only the cluster and Git can cause one.

const FINGERPRINTS_KEPT = 8;
const revisions = z.array(z.string());

export const appCacheSchema = storedObject({
  v: z.literal(1),
  uid: z.string(),
  app: z.string(),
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
    }).nullable(),
  ),
  ignore: z.array(z.string()),
  recipe: recipeSchema.optional(),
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
    }).nullable(),
  ),
  /** Of other commits, newest first. */
  fingerprints: z.array(storedObject({ source: z.number(), revision: z.string(), fingerprint: z.string() })),
  /** What plan compares the first head with. */
  baseline: revisions,

  /** The `syncMarker` when no decision was open. */
  seenSync: z.string(),
  /** What the notes said after the sync `marker`. A person's dry run erases them. */
  remembered: storedObject({
    marker: z.string(),
    revisions,
    rolledBack: storedObject({ from: revisions, sources: z.string() }).optional(),
  }).optional(),
  /** Argo CD had passed these revisions over, with the Application OutOfSync, before pathgate first saw it. */
  inherited: revisions.optional(),
  /** The resources that are known to have been changed by hand. */
  drift: z.array(z.string()).optional(),

  /** The latest, which is open until it has an `end`. */
  decision: logEntrySchema.optional(),
  /** The commits of the decisions that it took the place of. */
  behind: revisions.optional(),
  /** What reconcile last found, for commands without a cluster. Absent for "up to date". */
  standing: storedObject({ state: z.string(), reason: z.string(), blocker: z.string().optional() }).optional(),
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
  /** Found by plan or reconcile, and cleared when that next succeeds. */
  problem: problemSchema.optional(),
  /** How often in a row reconcile has failed slowly, and when the sweep next has it try. */
  slow: storedObject({ failures: z.number(), retryAt: z.number() }).optional(),
});

export type AppCache = z.infer<typeof appCacheSchema>;

/**
 * The configuration under which the guard serves an Application, or undefined if it does not. The policy cannot see most
 * mistakes, and goes on refusing. So one in an annotation is reported, and the Application is served without it.
 */
export function guardedConfig(
  app: Application,
  settings: Settings,
  written = configOf(app, settings),
): AppConfig | undefined {
  if (written.mode !== 'guard') return undefined;
  const dropped: string[][] = [
    [],
    [ANNOTATIONS.ignore],
    [ANNOTATIONS.paths],
    [ANNOTATIONS.ignore, ANNOTATIONS.paths, ANNOTATIONS.track],
  ];
  for (const keys of dropped) {
    const kept = Object.entries(app.metadata.annotations ?? {}).filter(([key]) => !keys.includes(key));
    const annotations = Object.fromEntries(kept);
    const config = keys[0] ? configOf({ ...app, metadata: { ...app.metadata, annotations } }, settings) : written;
    if (config.problem?.code === 'over-limit' || config.problem?.code === 'invalid-ignore') continue;
    const sources = config.sources.map((source) => (source?.pin ? null : source));
    const caveat = written.problem ?? written.caveat;
    return sources.some(Boolean) ? { ...config, sources, problem: undefined, caveat } : undefined;
  }
  return undefined;
}

/** Argo CD applies this annotation itself: where it shows no change, Argo CD files its old manifests under the new commit. */
export function hasPathsAnnotation(app: Application): boolean {
  return Boolean(annotation(app, ANNOTATIONS.paths));
}

/** The cache for the Application as it is now; `known` itself unless what it watches has been edited. */
export function cacheFor(known: AppCache | undefined, app: Application, config: AppConfig, now: number): AppCache {
  const { uid, sources, ignore, recipe, plugins } = config;
  const watching = { sources, ignore, recipe, plugins: plugins?.length ? plugins : undefined };
  const key = digest(watching);
  if (known?.key === key) return known;
  const compared = comparedRevisions(app);
  const needsPermit = autoSyncIsOn(app) && !app.spec.syncPolicy?.automated?.selfHeal;
  const deployed = deployedOn(app)?.revisions;
  const wasPassedOver =
    needsPermit &&
    hasPathsAnnotation(app) &&
    app.status?.sync?.status === 'OutOfSync' &&
    !refusalOn(app) &&
    !notesOn(app).permit;
  return {
    v: 1,
    ...(known ?? { seenSync: syncMarker(app), inherited: wasPassedOver && compared[0] ? compared : undefined }),
    ...{ uid, app: config.app, key, ...watching },
    seenAt: Math.max(now, (known?.seenAt ?? 0) + 1),
    heads: sources.map(() => null),
    fingerprints: [],
    baseline: (needsPermit || !compared[0] ? deployed : undefined) ?? compared,
    problem: undefined,
  };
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

export function openDecision({ decision }: AppCache): LogEntry | undefined {
  return decision?.end ? undefined : decision;
}

export function newDecision({ uid, app, decision }: AppCache, cause: LogEntry['cause'], now: number): LogEntry {
  const number = (decision?.number ?? 0) + 1;
  return {
    v: 1,
    uid,
    app,
    mode: 'guard',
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

export function asIndexed({ uid, app, seenAt, sources }: AppCache): Served {
  return { uid, app, seenAt, sources, guarded: true };
}
