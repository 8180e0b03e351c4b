import type { Application } from '../application.js';
import { activeOperation, byAutomation, finishedOperation, historyId, lastDeployment, timeOf } from '../argo-status.js';
import type { Entry } from '../entry.js';
import { type AppRecord, clipped, type Staging } from '../record.js';
import { revisionsIn } from '../sources.js';

/** How long after a sync a comparison from the same second is taken to have come after it. */
const SAME_SECOND_GRACE_MS = 10_000;

/** The rollout still needs to know how this Application fares. */
export function isUnderWatch({ target, rollouts }: AppRecord): boolean {
  const { staging, end } = target;
  if (!staging || !end || rollouts.length === 0) return false;
  return !staging.retired && !staging.promoted && staging.failure === undefined;
}

/** The record with what the live Application says of its target. Gives back the same record if there is no news. */
export function judged(record: AppRecord, app: Application, entry: Entry, now: number): AppRecord {
  const { staging } = record.target;
  if (!staging || !isUnderWatch(record)) return record;
  const verdict = verdictOn(record, app, entry, now);
  if (verdict === 'waiting' || (verdict === 'passed' && staging.passedAt !== undefined)) return record;
  const news: Partial<Staging> = verdict === 'passed' ? { passedAt: now } : { failure: clipped(verdict.failure) };
  return { ...record, target: { ...record.target, staging: { ...staging, ...news } } };
}

function verdictOn(
  record: AppRecord,
  app: Application,
  entry: Entry,
  now: number,
): 'passed' | 'waiting' | { failure: string } {
  const { end, moved, progress } = record.target;
  if (!end || app.metadata.deletionTimestamp) return 'waiting';
  const newest = lastDeployment(app);
  const atTarget = moved.every((index) => revisionsIn(newest)[index] === record.positions[index]?.revision);
  const isLater = historyId(newest) > (progress.first?.historyId ?? -1);
  const pinMoved =
    record.mode === 'pin' && moved.some((index) => entry.sources[index]?.pin !== record.positions[index]?.revision);
  const rolledBack =
    pinMoved ||
    (record.mode === 'sync' &&
      isLater &&
      !atTarget &&
      !byAutomation(newest?.initiatedBy) &&
      timeOf(newest?.deployedAt) >= end.at - 1000 &&
      app.status?.sync?.status !== 'Synced');
  if (rolledBack) return { failure: 'a person rolled it back' };

  // After a failure, a person may have synced it by hand.
  const delivered = end.outcome === 'synced' || end.outcome === 'nothing to sync' || (atTarget && isLater);
  const synced = app.status?.sync?.status === 'Synced';
  if (!delivered && end.outcome !== 'compared') return { failure: `${end.outcome}: ${end.message}` };
  if ((!delivered && !synced) || activeOperation(app) || !healthIsCurrent(app, record, now)) return 'waiting';

  const { status, message } = app.status?.health ?? {};
  if (status === 'Degraded') return { failure: message ? `Degraded: ${message}` : 'Degraded' };
  return status === 'Healthy' ? 'passed' : 'waiting';
}

/** Health from before the sync says nothing about the new content. */
function healthIsCurrent(app: Application, { target }: AppRecord, now: number): boolean {
  const finishedAt = timeOf(finishedOperation(app)?.finishedAt);
  // The sync ran because the Application was OutOfSync, so Synced can only have been seen after it.
  if (app.status?.sync?.status === 'Synced' || target.end?.outcome === 'nothing to sync') return true;
  // OutOfSync again: drift, which holds no stage once Argo CD has looked since the sync.
  const reconciledAt = timeOf(app.status?.reconciledAt);
  return reconciledAt > finishedAt || (reconciledAt === finishedAt && now > finishedAt + SAME_SECOND_GRACE_MS);
}
