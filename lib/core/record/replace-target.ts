import { digest } from '../util/digest.js';
import { type AppRecord, isHandedOver, isPlanned, type Target } from './schema.js';
import { type StagingEvent, transition } from './staging.js';

const COMMITS_KEPT = 20;

/** `next`, with whatever the record's present target still owes. Without an event it is part of no rollout. */
export function replaceTarget(record: AppRecord, next: Target, event: StagingEvent | undefined): Target {
  const { target } = record;
  const undelivered = !target.end || target.end.outcome === 'failed to render' || target.end.outcome === 'refused';
  // Nobody has acted on a target that was never planned, so it keeps its number and leaves no log entry.
  const untouched = !target.end && !isPlanned(record) && target.cause !== 'changed';
  const number = untouched ? target.number : next.number;
  // The number that it was made for is still to come, and may do so in the same millisecond.
  const id = untouched ? digest([next.id, target.id]).slice(0, next.id.length) : next.id;
  // A pin that is in place is Argo CD's to sync, and a person's to roll back.
  const owed = undelivered && !(target.progress.pinWritten && next.cause === 'changed');
  const moved = owed ? [...new Set([...target.moved, ...next.moved])].sort((a, b) => a - b) : next.moved;
  // A sync that is under way may overwrite drift, and only the end of a target says so.
  const overwrites = undelivered && isHandedOver(target) ? target.progress.overwrites : undefined;
  const progress = { ...next.progress, ...(overwrites && { overwrites }) };
  const successor = { ...next, id, number, moved, progress, staging: event && transition(target.staging, event) };
  const waits = !target.end && !isHandedOver(target) && target.commit;
  if (next.cause === 'changed' && waits)
    return { ...successor, behind: [...(target.behind ?? []), waits].slice(-COMMITS_KEPT) };
  if (next.cause === 'changed' || !undelivered) return successor;

  // An edit must not drop a change that is under way.
  const { pinWritten, mayBeStale, rearmed } = target.progress;
  const doubt = pinWritten && { mayBeStale: mayBeStale === true && !rearmed };
  const inherited = { ...successor, progress: { ...progress, pinWritten, ...doubt } };
  if (target.cause !== 'changed') return inherited;
  const { cause, delivery, repo, commit, since, sole, behind, files, fileCount, through } = target;
  return { ...inherited, cause, delivery, repo, commit, since, sole, behind, files, fileCount, through };
}
