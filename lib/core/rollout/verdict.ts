import type { Application } from '../argocd/application.js';
import { recordsPresentSources, revisionsIn, sourcesIn, specDigest } from '../argocd/sources.js';
import {
  activeOperation,
  comparedRevisions,
  finishedOperation,
  isFullSync,
  lastDeployment,
  timeOf,
} from '../argocd/status.js';
import { deployedSinceDecision, rolledBackSources, wasSyncedSince } from '../record/rollback.js';
import type { AppRecord, End, Staging } from '../record/schema.js';
import { isTargetContent, type Situation } from '../record/situation.js';
import { phaseOf, restaged, type StagingEvent } from '../record/staging.js';

// What a member's live Application says of its change.

/** How long after a sync Argo CD's cache of the cluster may still show the old resources. */
const CACHE_LAG_MS = 10_000;
/** How long one that was Degraded before its change has to recover. The kubelet's longest back-off is as long. */
const RECOVERY_MS = 5 * 60 * 1000;

/** `doubt` completes "it …". */
export type Verdict = 'healthy' | { doubt: string } | { failure: string };

export function isFailed(verdict: Verdict): verdict is { failure: string } {
  return verdict !== 'healthy' && 'failure' in verdict;
}

/** The rollout still needs to know how this Application fares. */
function isUnderWatch({ target: { staging, end }, rollouts }: AppRecord): boolean {
  return Boolean(staging && end && rollouts.length > 0 && ['waiting', 'moving', 'passed'].includes(phaseOf(staging)));
}

/** Its target has ended, and the rollout waits to hear that it is healthy. */
export function isOnItsWay(record: AppRecord): boolean {
  return isUnderWatch(record) && record.target.staging?.passedAt === undefined;
}

/** The record with what the live Application says of its ended target; the same record if there is no news. */
export function judged(situation: Situation): AppRecord {
  const event = newsOf(situation);
  return event ? restaged(situation.record, event) : situation.record;
}

function newsOf(situation: Situation): StagingEvent | undefined {
  const { record, app, now } = situation;
  if (!record.target.staging || !record.target.end) return undefined;
  // A finalizer can keep a deleted Application for hours. One that left must not bring an old verdict back with it.
  if (app.metadata.deletionTimestamp || record.rollouts.length === 0) return { kind: 'retired', left: true };
  if (!isUnderWatch(record)) return undefined;
  const verdict = verdictOn(situation);
  if (verdict === 'healthy') return { kind: 'passed', at: now };
  return 'failure' in verdict ? { kind: 'failed', cause: verdict.failure } : undefined;
}

function verdictOn(situation: Situation): Verdict {
  const { staging, end } = situation.record.target;
  // Once it has passed, any ill health is of the new content, whatever has been done to the Application since.
  if (staging?.passedAt !== undefined && situation.app.status?.health?.status === 'Degraded')
    return degraded(situation.app);
  const { refusal } = situation.record;
  if (refusal && staging?.passedAt === undefined) return { failure: `it cannot be served: ${refusal.message}` };
  if (refusal) return { doubt: `cannot be served: ${refusal.message}` };
  if (!staging || !end) return { doubt: 'is being synced' };
  return deliveryVerdict(situation, end) ?? healthVerdict(situation, staging, end);
}

/**
 * The last look at a member that has started, before others are let go on its word.
 * `soaked`: it had to stay healthy until now.
 */
export function lastVerdictOn(situation: Situation, soaked: boolean): Verdict {
  const { record, app, config } = situation;
  const { staging, createdAt } = record.target;
  const verdict = verdictOn(situation);
  if (isFailed(verdict)) return verdict;
  if (!soaked || staging?.passedAt === undefined) return 'healthy';

  const { status, lastTransitionTime } = app.status?.health ?? {};
  const isUnbroken = status === 'Healthy' && !(timeOf(lastTransitionTime) > staging.passedAt);
  if (isUnbroken) return 'healthy';
  const wasEdited = createdAt > staging.passedAt || specDigest(app, config.sources) !== record.specDigest;
  return wasEdited ? { failure: 'it was edited during its soak, and has not been Healthy throughout' } : verdict;
}

/** Undefined once the new content is in the cluster. */
function deliveryVerdict(situation: Situation, end: End): Verdict | undefined {
  const { record, app, config } = situation;
  const pins = config.sources.map((source) => source?.pin);
  if (rolledBackSources(record, app, pins).length > 0) return { failure: 'a person rolled it back' };
  if (activeOperation(app)) return { doubt: 'is being synced' };
  // Pinned with auto-sync off, the sync is a person's to start.
  const unsynced = end.outcome === 'compared' && app.status?.sync?.status !== 'Synced';
  if (!wasSyncedSince(record, app)) {
    if (unsynced) return { doubt: "waits for a person's sync" };
    if (!['synced', 'nothing to sync', 'compared'].includes(end.outcome))
      return { failure: `${end.outcome}: ${end.message}` };
  }
  return runsTarget(situation) ? undefined : { doubt: 'runs something other than the change' };
}

/** A person may have synced a later commit, or an edit that has since been undone. Health is then of that. */
function runsTarget(situation: Situation): boolean {
  const { record, app } = situation;
  const compared = comparedRevisions(app);
  if (compared.length === 0) return false;
  if (hasHalfOfAnother(situation)) return false;
  if (!deployedSinceDecision(record, app)) return true;
  const deployment = lastDeployment(app);
  const sameSources = sourcesIn(deployment).length === 0 || recordsPresentSources(app, deployment, record.sources);
  if (sameSources && isTargetContent(situation, revisionsIn(deployment))) return true;
  return app.status?.sync?.status === 'Synced' && isTargetContent(situation, compared);
}

/** A failed sync is in no history, and what it has applied looks like drift. */
function hasHalfOfAnother(situation: Situation): boolean {
  const { record, app } = situation;
  const last = finishedOperation(app);
  if (!last || last.phase === 'Succeeded' || !isFullSync(last.operation)) return false;
  const isLater = timeOf(last.finishedAt) > record.target.createdAt - 1000;
  const tried = revisionsIn(last.syncResult);
  return isLater && tried.length > 0 && app.status?.sync?.status !== 'Synced' && !isTargetContent(situation, tried);
}

export function healthVerdict(
  { app, now }: Pick<Situation, 'app' | 'now'>,
  { admittedAt = 0 }: Staging,
  end: Pick<End, 'outcome' | 'at'>,
): Verdict {
  if (end.outcome !== 'nothing to sync' && !comparedSinceSync(app, now)) return { doubt: 'has only just been synced' };
  const { status = 'Unknown', lastTransitionTime } = app.status?.health ?? {};
  if (status === 'Healthy') return 'healthy';
  // Argo CD gives this time since 2.14.
  const mayRecover = timeOf(lastTransitionTime) + 1000 <= admittedAt && now < end.at + RECOVERY_MS;
  return status !== 'Degraded' || mayRecover ? { doubt: `is ${status}` } : degraded(app);
}

export function degraded(app: Application): { failure: string } {
  const message = app.status?.health?.message;
  return { failure: message ? `Degraded: ${message}` : 'Degraded' };
}

/** Health from before the sync says nothing about the new content. */
function comparedSinceSync(app: Application, now: number): boolean {
  // The sync ran because the Application was OutOfSync, so Synced can only have been seen after it.
  if (app.status?.sync?.status === 'Synced') return true;
  // OutOfSync again: drift, which holds no stage once Argo CD has looked since the sync.
  const finishedAt = timeOf(finishedOperation(app)?.finishedAt);
  return timeOf(app.status?.reconciledAt) >= finishedAt && now > finishedAt + CACHE_LAG_MS;
}
