import {
  type Application,
  type HistoryEntry,
  type Operation,
  type RecordedSource,
  syncedSources,
} from './application.js';
import { notesOn, revisionsOf, withoutMark } from './notes.js';
import { revisionsIn, sourcesDigest, sourcesIn } from './sources.js';
import {
  byAutoSync,
  driftCheckFor,
  finishedOperation,
  historyId,
  infoOf,
  isFullSync,
  messageIn,
  operationRevisions,
  timeOf,
} from './status.js';

// What an Application runs, by its own status. The guard's policy has the same rules: change both together.

/** Argo CD's history keeps who started a sync, and none of its notes. So a rollback is known by this. */
export const ROLLBACK_SUFFIX = ' (pathgate rollback)';

/** What Argo CD last synced or tried to, or what has been settled since. */
export interface Deployed {
  revisions: string[];
  sources: RecordedSource[];
  /** The person or tool that synced it. Absent for auto-sync. */
  by?: string;
  /** Why that sync failed. */
  failure?: string;
  /** Present while a rollback of pathgate's stands: what it left, and a digest of the spec's sources at that time. */
  rolledBack?: { from: string[]; sources: string };
}

/** A dry run and a choice of resources deploy no commit. selfHeal chooses all that differ, so its choice does. */
export function deploys(operation: Operation | undefined): boolean {
  return isFullSync(operation) || (byAutoSync(operation?.initiatedBy) && !operation?.sync?.dryRun);
}

/** Undefined if it has never been synced, or if Argo CD keeps no history and a dry run has replaced its last sync. */
export function deployedOn(app: Application): Deployed | undefined {
  const last = finishedOperation(app);
  const history = app.status?.history ?? [];
  const notes = notesOn(app);
  const settled = revisionsOf(notes.settled);
  const sources = withoutMark(sourcesIn(last?.syncResult));
  const from = revisionsOf(notes.rolledBackFrom);
  const noted = from && { from, sources: notes.rolledBackSources ?? '' };
  if (settled && sources.length > 0) return { revisions: settled, sources, rolledBack: noted };

  const isCheck = driftCheckFor(last?.operation) !== undefined;
  const revisions = last && (isCheck || deploys(last.operation)) ? operationRevisions(last) : [];
  if (!last || revisions.length === 0) return fromHistory(history);
  const isRollback = infoOf(last.operation, 'rollback') !== undefined;
  return {
    // A person may ask for a branch, and only the result says which commit that was.
    revisions: revisionsIn(last.syncResult).length > 0 ? revisionsIn(last.syncResult) : revisions,
    sources: [sources, sourcesIn(last.operation?.sync), syncedSources(app)].find(([first]) => first) ?? [],
    by: (isCheck ? history.at(-1) : last.operation)?.initiatedBy?.username,
    failure: isCheck || last.phase === 'Succeeded' ? undefined : (messageIn(app, last) ?? 'the sync failed'),
    rolledBack: noted ?? (isRollback ? beforeRollback(history.slice(0, -1)) : undefined),
  };
}

function fromHistory(history: HistoryEntry[]): Deployed | undefined {
  const entry = history.at(-1);
  if (!entry) return undefined;
  const rolledBack = isByRollback(entry) ? beforeRollback(history) : undefined;
  return { revisions: revisionsIn(entry), sources: sourcesIn(entry), by: entry.initiatedBy?.username, rolledBack };
}

function isByRollback({ initiatedBy }: HistoryEntry): boolean {
  return initiatedBy?.username?.endsWith(ROLLBACK_SUFFIX) === true;
}

/** For a rollback whose notes a later dry run has erased. */
function beforeRollback(history: HistoryEntry[]): Deployed['rolledBack'] {
  const entry = history.findLast((one) => !isByRollback(one));
  return entry && { from: revisionsIn(entry), sources: sourcesDigest(sourcesIn(entry)) };
}

/** Whether someone has edited its sources since. A rollback brings old sources back, which is no edit. */
export function isEdited(app: Application, { sources, rolledBack }: Deployed): boolean {
  return sourcesDigest(syncedSources(app)) !== (rolledBack?.sources ?? sourcesDigest(sources));
}

/** Whether it runs other sources than its spec has, after an edit or after a rollback. */
export function runsOtherSources(app: Application, { sources }: Deployed): boolean {
  return sourcesDigest(sources) !== sourcesDigest(syncedSources(app));
}

/** When the last sync that deploys ended. Without a history, a later dry run's end stands in. */
export function lastSyncEnd(app: Application): number {
  const last = finishedOperation(app);
  const listed = deploys(last?.operation) ? undefined : app.status?.history?.at(-1)?.deployedAt;
  return timeOf(listed ?? last?.finishedAt);
}

/** Changes with each sync that deploys, and with no dry run or note. */
export function syncMarker(app: Application): string {
  const last = finishedOperation(app);
  const hasFailed = last && deploys(last.operation) && last.phase !== 'Succeeded';
  const isUnlisted = last && deploys(last.operation) && (hasFailed || app.spec.revisionHistoryLimit === 0);
  return `${historyId(app.status?.history?.at(-1))}${isUnlisted ? ` ${last.startedAt}` : ''}`;
}

/** Whether the history has had no new entry since this `syncMarker`. */
export function isLastListed(app: Application, marker: string): boolean {
  return marker.split(' ')[0] === syncMarker(app).split(' ')[0];
}
