import { type AppRecord, isPlanned, type Target } from './record.js';

/** `next`, with whatever the record's present target still owes. */
export function succeeding(record: AppRecord, next: Target): Target {
  const { target } = record;
  const undelivered = !target.end || target.end.outcome === 'failed to render' || target.end.outcome === 'refused';
  // Nobody has acted on a target that was never planned, so it keeps its number and leaves no log entry.
  const untouched = !target.end && !isPlanned(record) && target.cause !== 'changed';
  const number = untouched ? target.number : next.number;
  // A pin that is in place is Argo CD's to sync, and a person's to roll back.
  const owed = undelivered && !(target.progress.pinWritten && next.cause === 'changed');
  const moved = owed ? [...new Set([...target.moved, ...next.moved])].sort((a, b) => a - b) : next.moved;

  if (next.cause === 'changed') {
    const { admittedAt, passedAt, failure, moving } = target.staging ?? {};
    const onItsWay = (admittedAt !== undefined || moving) && passedAt === undefined && failure === undefined;
    return { ...next, number, moved, staging: next.staging && { ...next.staging, ...(onItsWay && { moving: true }) } };
  }
  // An edit must neither drop a change that is under way nor take it past its rollout.
  const admittedAt = target.staging?.admittedAt === undefined ? undefined : next.createdAt;
  const staging = target.staging && { ...target.staging, admittedAt, passedAt: undefined, failure: undefined };
  const progress = { pinWritten: undelivered ? target.progress.pinWritten : undefined };
  const inherited = { ...next, number, moved, progress, staging: staging?.retired ? undefined : staging };
  if (!undelivered || target.cause !== 'changed') return inherited;
  const { cause, delivery, repo, commit, files, fileCount } = target;
  return { ...inherited, cause, delivery, repo, commit, files, fileCount };
}
