import { z } from 'zod';
import { driftSchema } from '../drift/drift.js';
import { holdSchema } from '../hold/hold.js';
import { fallbackSchema } from '../inputs/inference.js';
import { recipeSchema } from '../inputs/recipe.js';
import { problemSchema } from '../problem.js';
import { MODES } from '../settings.js';
import { digest } from '../util/digest.js';
import { storedObject } from '../util/stored-object.js';

// What the table holds for one Application. docs/architecture.md explains how these shapes may change.

const source = storedObject({
  repo: z.string(),
  ref: z.string(),
  paths: z.array(z.string()),
  auto: z.literal(true).optional(),
  tied: z.literal(true).optional(),
});

/** Where one source should be. */
const position = storedObject({
  /** Absent until plan has read the ref, if the Application was never deployed. */
  revision: z.string().optional(),
  /** Of the watched files at `revision`, or with `auto` at a later commit that renders the same. Absent until they are read. */
  fingerprint: z.string().optional(),
  /** Fingerprints of the last few revisions, which Argo CD still reports, so that apply need not read them again. */
  earlier: z.array(storedObject({ revision: z.string(), fingerprint: z.string() })).optional(),
  /** A force-push has orphaned `revision`. This commit of the ref has the same watched files. */
  successor: z.string().optional(),
  /** The paths match no file, so the whole repository is watched. */
  ungated: z.literal(true).optional(),
  fallback: fallbackSchema.optional(),
  /** Marks the stored list of what an `auto` source reads. */
  reads: z.string().optional(),
  /** `auto` was turned off, and plan is yet to see that what it passed over counts for nothing now, either. */
  wasAuto: z.literal(true).optional(),
  /** What it watched before an edit of its annotations alone, until plan has read it again. */
  watched: storedObject({ paths: z.array(z.string()), ignore: z.array(z.string()) }).optional(),
  /** Take the ref's head even if the watched files are the same there. */
  takeHead: z.literal(true).optional(),
  /** A person's last sync left the revision `from`. Plan decides whether that was a rollback to hold. */
  left: storedObject({ from: z.string(), at: z.number(), returned: z.boolean() }).optional(),
});

const OUTCOMES = [
  'synced',
  'nothing to sync',
  'compared',
  'failed to render',
  'failed to sync',
  'superseded',
  'refused',
] as const;

const WRITE_KINDS = [
  'refresh',
  'pin',
  'record',
  're-arm',
  'sync',
  'terminate',
  'permit',
  'withdraw',
  'settle',
  'check',
  'note',
] as const;

/** What apply has seen and done for one target. */
const progress = storedObject({
  /** The Application as first seen, to tell what a person did after the decision from what they did before. */
  first: storedObject({
    historyId: z.number(),
    awaited: z.array(z.string()).optional(),
    pins: z.array(z.string().nullable()),
  }).optional(),
  /** `overlapped`: asked while an earlier request was being served, which can erase ours. */
  refresh: z.enum(['asked', 'overlapped']).optional(),
  /** Marks the last operation at the time of asking: a comparison from before a later one is out of date. */
  refreshedAfter: z.string().optional(),
  /** Where it matters: the revisions that Argo CD had compared at the time of asking. */
  refreshedFrom: z.string().optional(),
  /** Argo CD could not diff against the revision before, which a second refresh does not need. */
  askedAgain: z.boolean().optional(),
  pinWritten: z.boolean().optional(),
  /** The pin names what was already deployed, and `syncResult` was moved along with it. */
  carried: z.boolean().optional(),
  /** The newest history id when `syncResult` was last moved with no sync. */
  recordedAfter: z.number().optional(),
  /** Argo CD may have synced the pin from manifests that it had cached for an older commit. */
  mayBeStale: z.boolean().optional(),
  rearmed: z.boolean().optional(),
  /** The target has ended so before, and that has been reported. */
  failedToRender: z.boolean().optional(),
  /** It failed to render because the source's folder is gone. */
  folderRemoved: z.boolean().optional(),
  /** It ended because the Application is being deleted. */
  leaving: z.boolean().optional(),
  /** Our operation was seen running. */
  ran: z.boolean().optional(),
  /** Why the sync is waiting to retry. */
  failing: z.string().optional(),
  /** The drift that Argo CD showed when it last compared with what is deployed. `at` is 0 once the change has waited. */
  driftSeen: storedObject({ resources: z.array(z.string()), at: z.number() }).optional(),
  /** It has waited for drift, and that has been reported. */
  awaitedDrift: z.boolean().optional(),
  /** What its sync overwrites. */
  overwrites: driftSchema.optional(),
});

/** A target's place in a rollout. */
export const stagingSchema = storedObject({
  /** Targets that one push opened share this. */
  change: z.string(),
  stage: z.string().optional(),
  admittedAt: z.number().optional(),
  passedAt: z.number().optional(),
  failure: z.string().optional(),
  promoted: z.literal(true).optional(),
  /** An earlier target of this Application was on its way when this one replaced it. */
  moving: z.literal(true).optional(),
  /** The whole change is through, so the Application's health no longer matters to it. */
  retired: z.literal(true).optional(),
});

const write = storedObject({ at: z.number(), kind: z.enum(WRITE_KINDS), detail: z.string() });
const end = storedObject({
  outcome: z.enum(OUTCOMES),
  at: z.number(),
  message: z.string(),
  fix: z.string().optional(),
});

export const targetSchema = storedObject({
  number: z.number(),
  /** Unlike the number, unique also after the table is lost. */
  id: z.string(),
  cause: z.enum(['baseline', 'enrolled', 'edited', 'changed', 'missed']),
  createdAt: z.number(),
  delivery: z.string().optional(),
  repo: z.string().optional(),
  /** The head at which the change was found, which need not be the commit that made it. */
  commit: z.string().optional(),
  /** The last commit known not to have the change. */
  since: z.string().optional(),
  /** `commit` is the only one after `since`, so it did make the change. */
  sole: z.literal(true).optional(),
  /** The last few commits before `commit` whose changes had not been written when this target took their place. */
  behind: z.array(z.string()).optional(),
  /** It only moves a pin off an orphaned commit. */
  orphaned: z.literal(true).optional(),
  /** The first few changed files, and how many there are. */
  files: z.array(z.string()),
  fileCount: z.number(),
  /** With `auto`: the files that lead to those. */
  through: z.array(storedObject({ file: z.string(), chain: z.array(z.string()) })).optional(),
  /** Positions of the sources that this target moves. */
  moved: z.array(z.number()),
  /** The ref reached this commit by moving forward, so it was never its head before. */
  firstVisit: z.literal(true).optional(),
  progress,
  writes: z.array(write),
  waitingFor: z.string().optional(),
  /** The code of the blocker that `waitingFor` describes, if it is one. */
  blocker: z.string().optional(),
  /** What a dry run would have done. */
  rehearsed: z.string().optional(),
  staging: stagingSchema.optional(),
  /** While it is refused: the change for which it was waiting in its rollout. */
  awaited: z.string().optional(),
  end: end.optional(),
});

const membership = storedObject({
  rollout: z.string(),
  /** Names of the stages whose selectors match. */
  stages: z.array(z.string()),
});

export const recordSchema = storedObject({
  v: z.literal(1),
  uid: z.string(),
  app: z.string(),
  /** See `configKey`. */
  key: z.string(),
  specDigest: z.string(),
  /** When the sweep last found the key changed. */
  seenAt: z.number(),
  mode: z.enum(MODES),
  sources: z.array(source.nullable()),
  ignore: z.array(z.string()),
  /** Present while a source has `auto`, or a position has `wasAuto`. */
  recipe: recipeSchema.optional(),
  /** The positions of the sources that Argo CD last rendered with a plugin. */
  plugins: z.array(z.number()).optional(),
  /** Found by the sweep. While it stands there are no positions and nothing is written. */
  refusal: problemSchema.optional(),
  /** Found by plan or apply, and cleared when they next succeed. */
  problem: problemSchema.optional(),
  /** How often in a row apply has failed slowly, and when the sweep next has it try. */
  slow: storedObject({ failures: z.number(), retryAt: z.number() }).optional(),
  /** Found by the sweep. It is served all the same. */
  caveat: problemSchema.optional(),
  rollouts: z.array(membership),
  /** Set while a faulty rollout holds this Application. */
  held: problemSchema.optional(),
  /** A person's hold, as the cluster had it at `seenAt`. Apply asks the cluster again before each write. */
  hold: holdSchema.extend({ seenAt: z.number() }).optional(),
  positions: z.array(position.nullable()),
  target: targetSchema,
  /** The newest history id when we last started a sync. If it still is the newest, that sync may have half applied. */
  syncStartedAfter: z.number().optional(),
  /** In mode `sync`, the revisions at which it was last Synced without a sync, which the history does not show. */
  inSync: storedObject({ revisions: z.array(z.string()), historyId: z.number(), specDigest: z.string() }).optional(),
  /** Where it deployed to when it was last known to be synced. Argo CD's history does not say. */
  destination: z.string().optional(),
  /** Every gated source has been seen pinned. */
  pinned: z.literal(true).optional(),
  /** When we recently found the pin taken away. */
  unpinnedAt: z.array(z.number()).optional(),
});

export type AppRecord = z.infer<typeof recordSchema>;
export type TrackedSource = z.infer<typeof source>;
export type Position = z.infer<typeof position>;
export type Target = z.infer<typeof targetSchema>;
export type Progress = z.infer<typeof progress>;
export type Staging = z.infer<typeof stagingSchema>;
export type End = z.infer<typeof end>;
export type Outcome = End['outcome'];
export type WriteKind = (typeof WRITE_KINDS)[number];

const FAILURES: readonly Outcome[] = ['failed to render', 'failed to sync', 'refused'];

export function isFailure(outcome: Outcome | undefined): boolean {
  return outcome !== undefined && FAILURES.includes(outcome);
}

export function newTarget(uid: string, number: number, cause: Target['cause'], now: number): Target {
  const id = digest([uid, number, now]).slice(0, 16);
  return { number, id, cause, createdAt: now, files: [], fileCount: 0, moved: [], progress: {}, writes: [] };
}

/** Plan has read every gated source, so apply has something to work toward. */
export function isPlanned(record: AppRecord): boolean {
  return record.positions.every((at) => at === null || (at.fingerprint !== undefined && !at.takeHead));
}

/** It has `auto`, and the first pass has not got to it. */
export function awaitsFirstRead({ sources, positions }: AppRecord, index: number): boolean {
  const position = positions[index];
  return sources[index]?.auto === true && (position?.fingerprint === undefined || position.fallback?.unread === true);
}

/** Whether pathgate is known to have handed the target to Argo CD. */
export function isHandedOver({ progress, writes }: Target): boolean {
  return progress.pinWritten === true || progress.ran !== undefined || writes.some(({ kind }) => kind === 'sync');
}

export function targetRevisions(record: AppRecord): (string | null)[] {
  return record.positions.map((at) => at?.revision ?? null);
}

/** A rollout has not yet let this target go. */
export function awaitsItsStage({
  target,
  rollouts,
  held,
}: Pick<AppRecord, 'rollouts' | 'held'> & { target: Pick<Target, 'staging' | 'end'> }): boolean {
  const { staging, end } = target;
  if (!staging || end || staging.admittedAt !== undefined) return false;
  // One that was judged or promoted as it stood had no admission, and gets none for an edit that follows.
  const isThrough = staging.promoted ?? staging.passedAt !== undefined;
  if (isThrough && staging.failure === undefined) return false;
  return rollouts.length > 0 || held !== undefined;
}

/** The sources that Argo CD needs at one commit, each with the revision that it is `at`. */
export function tiedPositions({
  sources,
  positions,
}: Pick<AppRecord, 'sources' | 'positions'>): (TrackedSource & { at?: string })[] {
  return sources.flatMap((source, index) => (source?.tied ? { ...source, at: positions[index]?.revision } : []));
}
