import type { AppRecord, Progress } from './schema.js';
import type { Memory, Step } from './step.js';

const WRITES_KEPT = 20;

export function withProgress(record: AppRecord, news: { progress?: Progress; memory?: Memory } = {}): AppRecord {
  const progress = { ...record.target.progress, ...news.progress };
  return { ...record, ...news.memory, target: { ...record.target, progress } };
}

/** The record once a step has been taken. */
export function onStep(before: AppRecord, step: Step, now: number): AppRecord {
  const record = withProgress(before, step);
  const target = { ...record.target, waitingFor: undefined, rehearsed: undefined };
  switch (step.kind) {
    case 'wait':
      return { ...record, target: { ...target, waitingFor: step.reason } };
    case 'write': {
      const writes = [...target.writes, { at: now, kind: step.write, detail: step.detail }].slice(-WRITES_KEPT);
      return { ...record, problem: undefined, target: { ...target, writes, waitingFor: 'Argo CD' } };
    }
    case 'end': {
      const { outcome, message, fix } = step;
      return { ...record, problem: undefined, target: { ...target, end: { outcome, at: now, message, fix } } };
    }
  }
}

/** The record after a dry run has seen what it would do. The target stays open, so the change is still owed. */
export function onDryRun(record: AppRecord, step: Step): AppRecord {
  if (step.kind === 'wait') return { ...record, target: { ...record.target, waitingFor: step.reason } };
  const rehearsed =
    step.kind === 'write' ? `would have ${step.detail}` : `would end as ${step.outcome}: ${step.message}`;
  return { ...record, target: { ...record.target, rehearsed, waitingFor: 'the end of the dry run' } };
}
