import type { Patch } from '../ports.js';
import { clipped } from '../util/clipped.js';
import type { AppRecord, Outcome, Progress, WriteKind } from './schema.js';

/** What is remembered across targets. */
export type Memory = Partial<Pick<AppRecord, 'positions' | 'syncStartedAfter' | 'pinned' | 'unpinnedAt' | 'inSync'>>;

export interface WriteStep {
  kind: 'write';
  write: WriteKind;
  /** For people: "pinned 1a2b3c4". */
  detail: string;
  patch: Patch;
  /** It only protects drift, so a hold lets it through. */
  deploysNothing?: boolean;
  /** Stored before the write, since a crash must not lose it. */
  before?: { progress?: Progress; memory?: Memory };
  /** Stored once the write is known to have happened. */
  progress?: Progress;
  memory?: Memory;
}

export interface WaitStep {
  kind: 'wait';
  /** Completes "waiting for …". */
  reason: string;
  /** Its code, if a blocker and not the mode says so. */
  blocker?: string;
  progress?: Progress;
  memory?: Memory;
}

export interface EndStep {
  kind: 'end';
  outcome: Outcome;
  message: string;
  fix?: string;
  progress?: Progress;
  memory?: Memory;
}

export type Step = WriteStep | WaitStep | EndStep;

export function wait(reason: string, progress?: Progress): WaitStep {
  return { kind: 'wait', reason: clipped(reason), progress };
}

export function end(outcome: Outcome, message: string, fix?: string): EndStep {
  return { kind: 'end', outcome, message: clipped(message), fix };
}
