import { ForbiddenError, RejectedError, type UnavailableError } from '../errors.js';
import type { Problem } from '../problem.js';
import { clipped } from '../util/clipped.js';
import type { AppRecord, Progress } from './schema.js';
import type { Memory, Step } from './step.js';

const WRITES_KEPT = 20;
const FORBIDDEN = 'forbidden';

export function withProgress(record: AppRecord, news: { progress?: Progress; memory?: Memory } = {}): AppRecord {
  const progress = { ...record.target.progress, ...news.progress };
  return { ...record, ...news.memory, target: { ...record.target, progress } };
}

/** The record once a step has been taken. */
export function onStep(before: AppRecord, step: Step, now: number): AppRecord {
  const record = withProgress(before, step);
  const target = { ...record.target, waitingFor: undefined, blocker: undefined, rehearsed: undefined };
  switch (step.kind) {
    case 'wait':
      return { ...answered(record), target: { ...target, waitingFor: step.reason, blocker: step.blocker } };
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
export function onDryRun(before: AppRecord, step: Step, blocker: string): AppRecord {
  const record = answered(before);
  if (step.kind === 'wait') return { ...record, target: { ...record.target, waitingFor: step.reason } };
  const rehearsed =
    step.kind === 'write' ? `would have ${step.detail}` : `would end as ${step.outcome}: ${step.message}`;
  return { ...record, target: { ...record.target, rehearsed, blocker, waitingFor: 'the end of the dry run' } };
}

/** The cluster has let us read. A write that it still forbids will bring the problem back. */
function answered(record: AppRecord): AppRecord {
  return record.problem?.code === FORBIDDEN ? { ...record, problem: undefined } : record;
}

/** The record after a service has refused a step or been away. Without this it would seem to wait its turn. */
export function onFault(record: AppRecord, error: RejectedError | UnavailableError): AppRecord {
  if (error instanceof RejectedError || error instanceof ForbiddenError)
    return { ...record, problem: writeProblem(error) };
  return {
    ...record,
    target: { ...record.target, waitingFor: `a service: ${clipped(error.message)}`, blocker: undefined },
  };
}

export function writeProblem(error: RejectedError | ForbiddenError): Problem {
  const message = clipped(error.message);
  if (error instanceof RejectedError) {
    return { code: 'write-rejected', message, fix: "allow pathgate's patch; each sweep tries it again" };
  }
  const fix = 'give pathgate the RBAC that "pathgate rbac" prints, and valid credentials; each sweep tries again';
  return { code: FORBIDDEN, message, fix };
}
