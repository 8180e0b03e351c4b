import type { Application } from '../application.js';
import { activeOperation, finishedOperation, timeOf } from '../argo-status.js';
import type { Entry } from '../entry.js';
import { type AppRecord, clipped, type End, type Staging } from '../record.js';
import { rolledBackSources, wasSyncedSince } from '../rollback.js';

// Whether an Application has passed on its new content.

/** How long after a sync Argo CD's cache of the cluster may still show the old resources. */
const CACHE_LAG_MS = 10_000;
/** How long one that was Degraded before its change has to recover. The kubelet's longest back-off is as long. */
const RECOVERY_MS = 5 * 60 * 1000;

type Verdict = 'passed' | 'waiting' | { failure: string };

/** The rollout still needs to know how this Application fares. */
export function isUnderWatch({ target, rollouts }: AppRecord): boolean {
  const { staging, end } = target;
  if (!staging || !end || rollouts.length === 0) return false;
  return !staging.retired && !staging.promoted && staging.failure === undefined;
}

/** The record with what the live Application says of its target. Gives back the same record if there is no news. */
export function judged(record: AppRecord, app: Application, entry: Entry, now: number): AppRecord {
  const { staging, end } = record.target;
  if (!staging || staging.retired || !end) return record;
  const having = (news: Partial<Staging>): AppRecord => ({
    ...record,
    target: { ...record.target, staging: { ...staging, ...news } },
  });
  // A finalizer can keep a deleted Application for hours. One that left must not bring an old verdict back with it.
  if (app.metadata.deletionTimestamp || record.rollouts.length === 0) return having({ retired: true });
  if (!isUnderWatch(record)) return record;

  const verdict = deliveryVerdict(record, end, app, entry) ?? healthVerdict(staging, end, app, now);
  if (typeof verdict === 'object') return having({ failure: clipped(verdict.failure) });
  return verdict === 'passed' && staging.passedAt === undefined ? having({ passedAt: now }) : record;
}

/** Undefined once the new content is in the cluster. */
function deliveryVerdict(record: AppRecord, end: End, app: Application, entry: Entry): Verdict | undefined {
  const pins = entry.sources.map((source) => source?.pin);
  if (rolledBackSources(record, app, pins).some((index) => record.target.moved.includes(index))) {
    return { failure: 'a person rolled it back' };
  }
  if (activeOperation(app)) return 'waiting';
  if (end.outcome === 'synced' || end.outcome === 'nothing to sync' || wasSyncedSince(record, app)) return undefined;
  // Pinned with auto-sync off: the sync is a person's to start.
  if (end.outcome === 'compared') return app.status?.sync?.status === 'Synced' ? undefined : 'waiting';
  return { failure: `${end.outcome}: ${end.message}` };
}

function healthVerdict({ admittedAt = 0, passedAt }: Staging, end: End, app: Application, now: number): Verdict {
  if (end.outcome !== 'nothing to sync' && !comparedSinceSync(app, now)) return 'waiting';
  const { status, message, lastTransitionTime } = app.status?.health ?? {};
  if (status !== 'Degraded') return status === 'Healthy' ? 'passed' : 'waiting';
  // Argo CD gives this time since 2.14.
  const isOld = typeof lastTransitionTime === 'string' && timeOf(lastTransitionTime) + 1000 <= admittedAt;
  if (isOld && passedAt === undefined && now < end.at + RECOVERY_MS) return 'waiting';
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
