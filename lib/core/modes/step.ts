import type { Application } from '../argocd/application.js';
import type { AppConfig } from '../config/config.js';
import type { Patch } from '../ports.js';
import { type AppRecord, clipped, type Outcome, type Progress, type WriteKind } from '../record/schema.js';
import type { HasTargetContent } from '../record/target-content.js';

/** Everything that a mode may look at. */
export interface Situation {
  app: Application;
  config: AppConfig;
  record: AppRecord;
  /** Whether source `index` has the target's watched files at `revision`. If nobody knows yet, it suspends. */
  hasTargetContent: HasTargetContent;
  /** Argo CD follows the ref itself, and has compared a descendant of the target with other content. */
  argoIsAhead?: boolean;
  now: number;
}

/** What is remembered across targets. */
export type Memory = Partial<Pick<AppRecord, 'positions' | 'syncStartedAfter' | 'pinned' | 'unpinnedAt'>>;

export interface WriteStep {
  kind: 'write';
  write: WriteKind;
  /** For people: "pinned 1a2b3c4". */
  detail: string;
  patch: Patch;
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

/** Whether every gated source has the target's content at these revisions. */
export function isTargetContent({ record, hasTargetContent }: Situation, revisions: string[]): boolean {
  return record.positions.every((position, index) => !position || hasTargetContent(index, revisions[index]));
}
