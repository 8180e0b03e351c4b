import { clipped } from '../util/clipped.js';
import type { AppRecord, Staging } from './schema.js';

// The only code that makes or changes a target's `staging`.

export type Phase = 'waiting' | 'moving' | 'passed' | 'promoted' | 'failed' | 'retired';

export type StagingEvent =
  | { kind: 'admitted'; stage: string; at: number }
  | { kind: 'passed'; at: number }
  | { kind: 'failed'; cause: string }
  | { kind: 'timed out' }
  /** A person or an owner changed what it deploys. `arrived`: the change under way was in the cluster by then. */
  | { kind: 'edited'; arrived: boolean }
  /** Pathgate can no longer serve it. */
  | { kind: 'refused'; cause: string }
  /** Its watched files differ at the commit `change`. `byEdit`: only since an edit pointed it at other files. */
  | { kind: 'superseded'; change: string; byEdit: boolean }
  | { kind: 'resumed' }
  | { kind: 'promoted'; awaitsItsStage?: boolean }
  /** Its change is through, or with `left` the Application is out of the rollout. */
  | { kind: 'retired'; left: boolean };

export function phaseOf({ retired, promoted, failure, passedAt, admittedAt }: Staging): Phase {
  if (retired) return 'retired';
  if (promoted) return 'promoted';
  if (failure !== undefined) return 'failed';
  if (passedAt !== undefined) return 'passed';
  return admittedAt === undefined ? 'waiting' : 'moving';
}

/** Gives back `staging` itself if the event does not concern it, as a late or repeated one does not. */
export function transition(staging: Staging | undefined, event: StagingEvent): Staging | undefined {
  if (event.kind === 'superseded') return superseded(staging, event.change, event.byEdit);
  if (!staging) return undefined;
  const phase = phaseOf(staging);
  const from = (phases: Phase[], news: Partial<Staging>): Staging =>
    phases.includes(phase) ? { ...staging, ...news } : staging;

  switch (event.kind) {
    case 'admitted':
      if (staging.admittedAt !== undefined) return staging;
      return from(['waiting', 'failed'], { stage: event.stage, admittedAt: event.at });
    case 'passed':
      return from(['waiting', 'moving'], { passedAt: event.at });
    case 'failed':
      return from(['waiting', 'moving', 'passed'], { failure: clipped(event.cause) });
    case 'timed out':
      return from(['moving'], { failure: 'its stage is past the time-out' });
    case 'edited':
      if (phase === 'retired') return undefined;
      // The edit may be what makes it Healthy, and later stages would get the commit without it.
      return from(event.arrived ? ['moving'] : [], { failure: 'it was edited before it had passed' });
    case 'refused':
      if (phase === 'retired' || (phase === 'waiting' && !staging.moving)) return undefined;
      return from(['waiting', 'moving'], { failure: clipped(`it cannot be served: ${event.cause}`) });
    case 'resumed':
      return from(['failed'], { failure: undefined, passedAt: undefined });
    case 'promoted':
      // One that has not got its change yet must still wait for the earlier stages.
      if (event.awaitsItsStage) return from(['failed'], { failure: undefined });
      return from(['moving', 'passed', 'failed'], { promoted: true, failure: undefined });
    case 'retired':
      if (phase === 'failed' && !event.left) return staging;
      return from(['waiting', 'moving', 'passed', 'promoted', 'failed'], { retired: true });
  }
}

/** A newer commit may be the fix, so it starts clean. An edit is no fix for the others, so a failure outlives it. */
function superseded(staging: Staging | undefined, change: string, byEdit: boolean): Staging {
  const phase = staging && phaseOf(staging);
  if (phase === 'failed' && byEdit) return { change, failure: staging?.failure };
  return phase === 'moving' || (phase === 'waiting' && staging?.moving) ? { change, moving: true } : { change };
}

/** The same record if the event changes nothing. */
export function restaged(record: AppRecord, event: StagingEvent): AppRecord {
  const staging = transition(record.target.staging, event);
  return staging === record.target.staging ? record : { ...record, target: { ...record.target, staging } };
}
