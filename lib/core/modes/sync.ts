import { type Application, type HistoryEntry, sourcesOf } from '../argocd/application.js';
import { asRecorded, recordsPresentSources, revisionsIn, sourcesIn } from '../argocd/sources.js';
import {
  activeOperation,
  byAutomation,
  byPathgate,
  comparedRevisions,
  driftCheckFor,
  finishedOperation,
  historyId,
  INITIATOR,
  isForDecision,
  lastDeployment,
  mayBeHalfApplied,
  OPERATION_INFO,
  operationMarker,
  refreshIsPending,
  syncNeed,
} from '../argocd/status.js';
import { prunePolicy } from '../config/config.js';
import { isCommitSha, shortSha } from '../git/objects.js';
import { holdsNull } from '../kubernetes/merge-patch.js';
import type { AppRecord } from '../record/schema.js';
import { isTargetContent, type Situation } from '../record/situation.js';
import { end, type Step, type WriteStep } from '../record/step.js';
import { guardedAgainst, refreshStep, untilCompared } from './comparison.js';
import { awaitOther, awaitSync, mayBeEnded, terminateStep } from './operations.js';

const AUTO_SYNC_RETRY = { limit: 5 };
const RETRY_FIX = 'push a fix, or sync by hand once the cause is gone';

/** Mode `sync`: be Argo CD's auto-sync, for relevant changes alone. */
export function syncMode(situation: Situation): Step {
  const { app, record } = situation;
  const { target } = record;

  const active = activeOperation(app);
  if (active) {
    if (isForDecision(active.operation, target.id)) return awaitSync(active);
    const outdated =
      byPathgate(active.operation.initiatedBy) || !isTargetContent(situation, revisionsIn(active.operation.sync));
    return outdated && mayBeEnded(active) ? terminateStep(active) : awaitOther(active);
  }

  const ended = alreadyEnded(situation);
  if (ended) return ended;

  const revisions = comparedRevisions(app);
  const refresh = refreshStep(situation);
  const refreshedFrom = mayEscapeAnnotation(record) ? revisions.join() : undefined;
  const ask = { ...refresh, progress: { ...refresh.progress, refreshedFrom } };
  // A look for drift comes after the refresh, and changes nothing.
  const isChecked = driftCheckFor(finishedOperation(app)?.operation) === target.id;
  if (target.progress.refreshedAfter !== operationMarker(app) && !isChecked && !refreshIsPending(app)) return ask;
  const compared = (): boolean =>
    revisions.length === record.positions.length &&
    wasRendered(record, revisions) &&
    isTargetContent(situation, revisions);
  return untilCompared(situation, compared, ask) ?? withoutSync(situation, revisions) ?? syncStep(situation, revisions);
}

function withoutSync({ app, record }: Situation, revisions: string[]): Step | undefined {
  const need = syncNeed(app, prunePolicy(app));
  const step = guardedAgainst(need);
  if (!step || need !== 'none') return step;
  const inSync = { revisions, historyId: historyId(lastDeployment(app)), specDigest: record.specDigest };
  return { ...step, memory: { inSync } };
}

function alreadyEnded(situation: Situation): Step | undefined {
  const { app, record } = situation;
  const { target } = record;
  const last = finishedOperation(app);
  if (last && isForDecision(last.operation, target.id)) {
    if (last.phase === 'Succeeded') return end('synced', last.message ?? 'synced');
    return end('failed to sync', last.message ?? 'the sync failed', RETRY_FIX);
  }

  // Someone else's operation has replaced the record of ours, or ours vanished before it ran.
  const later = laterDeployments(situation);
  if (later.some((entry) => byPathgate(entry.initiatedBy) && deploysTarget(situation, entry))) {
    return end('synced', 'synced');
  }
  if (isDeployed(situation)) return end('nothing to sync', 'this content is deployed already');
  const newest = lastDeployment(app);
  if (newest && !byAutomation(newest.initiatedBy) && !deploysTarget(situation, newest)) {
    if (later.includes(newest) || wasRolledBack(situation)) {
      return end('superseded', `by ${newest.initiatedBy?.username ?? 'a person'}'s later sync or rollback`);
    }
  }
  // An operation that was dropped half-way leaves its unfinished record behind, and is written again.
  if (target.progress.ran && last)
    return end('failed to sync', target.progress.failing ?? 'the sync did not succeed', RETRY_FIX);
  return undefined;
}

function deploysTarget(situation: Situation, entry: HistoryEntry): boolean {
  const { app, record } = situation;
  const sameSources = sourcesIn(entry).length === 0 || recordsPresentSources(app, entry, record.sources);
  return sameSources && isTargetContent(situation, revisionsIn(entry));
}

/** Full syncs that were asked for after the decision. */
function laterDeployments({ app, record }: Situation): HistoryEntry[] {
  const { first } = record.target.progress;
  const since = (app.status?.history ?? []).filter((entry) => first && historyId(entry) > first.historyId);
  const awaited = first?.awaited;
  const [next] = since;
  // An operation may name a branch, or no revision at all; the history always has the commit.
  const wasAwaited =
    next && awaited?.every((asked, index) => !isCommitSha(asked) || asked === revisionsIn(next)[index]);
  return wasAwaited ? since.slice(1) : since;
}

/** A person deployed this very commit and went back, all before the push reached us. */
function wasRolledBack({ app, record }: Situation): boolean {
  const { firstVisit, moved } = record.target;
  const hasCommit = (entry: HistoryEntry): boolean =>
    moved.every((index) => revisionsIn(entry)[index] === record.positions[index]?.revision);
  return firstVisit === true && (app.status?.history?.slice(0, -1).some(hasCommit) ?? false);
}

/** The last full sync had the target's content, and nothing has applied other content since. Any difference is drift. */
function isDeployed(situation: Situation): boolean {
  const { app, record } = situation;
  const newest = lastDeployment(app);
  if (!newest || historyId(newest) <= (record.syncStartedAfter ?? -1) || !deploysTarget(situation, newest))
    return false;
  // Without a hard refresh, that sync may have applied the old manifests again.
  if (!byPathgate(newest.initiatedBy) && mayEscapeAnnotation(record)) return false;
  return !mayBeHalfApplied(app);
}

/** Argo CD goes by the paths annotation, and so may see no change where `auto` has found one. */
export function mayEscapeAnnotation({ sources, target }: AppRecord): boolean {
  return target.cause === 'changed' && sources.some((source) => source?.auto && !source.paths.includes(''));
}

/** After the hard refresh, a poll may have filed the manifests of a commit in between under a later one. */
function wasRendered(record: AppRecord, compared: string[]): boolean {
  const { target, positions } = record;
  if (!mayEscapeAnnotation(record) || target.progress.refreshedFrom === compared.join()) return true;
  return target.moved.every((index) => compared[index] === positions[index]?.revision);
}

function syncStep({ app, record }: Situation, compared: string[]): WriteStep {
  const { target } = record;
  // The compared commit has the target's files, and is the only one whose cached manifests the hard refresh renewed.
  // So a source stays only at a commit that it has been synced to.
  const stays = (index: number): boolean =>
    target.cause === 'changed' && !target.moved.includes(index) && wasEverSynced(app, record, index);
  const positions = record.positions.map((at, index) =>
    at && !stays(index) ? { ...at, revision: compared[index] } : at,
  );
  const revisions = compared.map((revision, index) => positions[index]?.revision ?? revision);
  const { syncOptions, retry } = app.spec.syncPolicy ?? {};
  // With `refresh`, a retry would drop the revision and sync the branch's head.
  const { refresh: _, ...retryPolicy } = retry ?? { ...AUTO_SYNC_RETRY, refresh: false };
  const operation = {
    sync: { ...whatToSync(app, revisions), prune: prunePolicy(app).prune, ...(syncOptions && { syncOptions }) },
    initiatedBy: { automated: true, username: INITIATOR },
    info: [
      { name: OPERATION_INFO.target, value: String(target.number) },
      { name: OPERATION_INFO.decision, value: target.id },
    ],
    retry: retryPolicy,
  };
  return {
    kind: 'write',
    write: 'sync',
    detail: `started a sync of ${revisions.map(shortSha).join(', ')}`,
    // Argo CD would otherwise merge the last operation's fields, such as its resource filter, into this one's record.
    patch: { operation, status: { operationState: null } },
    before: { memory: { positions, syncStartedAfter: historyId(lastDeployment(app)) } },
    progress: { ran: false },
  };
}

function wasEverSynced(app: Application, { positions }: AppRecord, index: number): boolean {
  return app.status?.history?.some((entry) => revisionsIn(entry)[index] === positions[index]?.revision) ?? false;
}

function whatToSync(app: Application, revisions: string[]): object {
  const { source, ...rest } = asRecorded(app, revisions, sourcesOf(app));
  // A merge patch cannot carry a null in Helm values. With no source named, Argo CD takes the spec's.
  return source && !holdsNull(source) ? { ...rest, source } : rest;
}
