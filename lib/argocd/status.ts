import { redacted } from '../common/redact.js';
import { fieldsOf, textOf } from '../common/values.js';
import { isCommitSha } from '../git/objects.js';
import { ANNOTATIONS } from './annotations.js';
import {
  type Application,
  annotation,
  type HistoryEntry,
  type Operation,
  type OperationState,
  sourcesOf,
} from './application.js';
import { recordsPresentSources, revisionsIn, sourcesIn } from './sources.js';

// Questions about what Argo CD has done with an Application, answered from the object alone.

export const INITIATOR = 'pathgate';
export const OPERATION_INFO = {
  driftCheck: 'pathgate/drift-check',
  rollback: 'pathgate/rollback',
  keep: 'pathgate/keep',
} as const;

type Initiator = Operation['initiatedBy'];

export function byPathgate(initiator: Initiator): boolean {
  return initiator?.automated === true && initiator.username === INITIATOR;
}

/** Auto-sync names nobody. Other tools that mark their operations automated give their own name. */
export function byAutoSync(initiator: Initiator): boolean {
  return initiator?.automated === true && !initiator.username;
}

export function byAutomation(initiator: Initiator): boolean {
  return byPathgate(initiator) || byAutoSync(initiator);
}

export function infoOf(operation: Operation | undefined, key: keyof typeof OPERATION_INFO): string | undefined {
  return operation?.info?.find(({ name }) => name === OPERATION_INFO[key])?.value;
}

/** Defined if this operation is pathgate's dry run that looks for drift. */
export function driftCheckFor(operation: Operation | undefined): string | undefined {
  return byPathgate(operation?.initiatedBy) && operation?.sync?.dryRun ? infoOf(operation, 'driftCheck') : undefined;
}

function isFinal(state: OperationState): boolean {
  return state.phase === 'Succeeded' || state.phase === 'Failed' || state.phase === 'Error';
}

export interface ActiveOperation {
  operation: Operation;
  /** Absent while the controller has not picked the operation up. */
  state?: OperationState;
}

export function activeOperation(app: Application): ActiveOperation | undefined {
  const state = app.status?.operationState;
  const started = state?.phase && !isFinal(state) ? state : undefined;
  if (app.operation) return { operation: app.operation, state: started };
  // Without `.operation` the controller never comes back to it. Only a person may give up on a person's.
  if (!started || byAutomation(started.operation?.initiatedBy)) return undefined;
  return { operation: started.operation ?? {}, state: started };
}

export function waitsToRetry({ state }: ActiveOperation): boolean {
  return state?.phase === 'Running' && state.finishedAt !== undefined;
}

export function finishedOperation(app: Application): OperationState | undefined {
  const state = app.status?.operationState;
  return state && isFinal(state) ? state : undefined;
}

/** Not a dry run, not a choice of resources, and not manifests from someone's disk. */
export function isFullSync(operation: Operation | undefined): boolean {
  const sync = operation?.sync;
  return !sync?.dryRun && !sync?.resources?.length && !sync?.manifests?.length;
}

/** The resources that the last comparison found different. With `pruning`, those that Git no longer has. */
export function differingResources(app: Application, pruning = false): string[] {
  return (app.status?.resources ?? [])
    .filter(({ status, requiresPruning = false }) => status === 'OutOfSync' && requiresPruning === pruning)
    .map(({ kind, name }) => `${kind}/${name}`);
}

/** The revisions that an operation was asked for, else those that it used. */
export function operationRevisions(state: OperationState): string[] {
  const asked = revisionsIn(state.operation?.sync);
  return asked.length > 0 ? asked : revisionsIn(state.syncResult);
}

/** The last full, successful sync. */
export function lastDeployment(app: Application): HistoryEntry | undefined {
  if (app.spec.revisionHistoryLimit !== 0) return app.status?.history?.at(-1);
  // It keeps no history, so only the last operation can tell.
  const last = finishedOperation(app);
  if (last?.phase !== 'Succeeded' || !isFullSync(last.operation) || !last.syncResult) return undefined;
  return { ...last.syncResult, deployedAt: last.finishedAt, initiatedBy: last.operation?.initiatedBy };
}

export function historyId(entry: HistoryEntry | undefined): number {
  return entry ? (entry.id ?? 0) : -1;
}

export function refreshIsPending(app: Application): boolean {
  return annotation(app, ANNOTATIONS.refresh) !== undefined;
}

/** The revisions of Argo CD's last comparison; none if that was of sources which have since been edited. */
export function comparedRevisions(app: Application): string[] {
  const sync = app.status?.sync;
  const outdated = sync?.comparedTo && !recordsPresentSources(app, sync.comparedTo);
  return outdated ? [] : revisionsIn(sync);
}

/**
 * The message of a condition, an operation or the health, for people. It is the only way in which Argo CD's words leave
 * an Application: they can quote secrets, and the object has to keep them as they are, since conditions are written back.
 */
export function messageIn(app: Application, part: unknown): string | undefined {
  const message = textOf(fieldsOf(part).message);
  const { operation, syncResult } = app.status?.operationState ?? {};
  // The message may be about sources that have been edited since.
  const earlier = [operation?.sync, syncResult, app.status?.sync?.comparedTo].map(sourcesIn);
  return message && redacted(message, [app.spec, earlier]);
}

/** Why Argo CD cannot compare the Application, if it cannot. */
export function renderError(app: Application): string | undefined {
  const verdict = app.status?.sync?.status;
  if (verdict === 'Synced' || verdict === 'OutOfSync') return undefined;
  const condition = app.status?.conditions?.find(
    ({ type }) => type === 'ComparisonError' || type === 'InvalidSpecError',
  );
  return condition && (messageIn(app, condition) ?? condition.type);
}

/** Argo CD reads a ref once for each source, and gives up if the answers differ. */
export function sawTwoHeads(app: Application): boolean {
  return showsError(app, 'cannot reference a different revision of the same');
}

/** Argo CD diffs the paths against what it last compared, and fails if either commit is short or that one is gone. */
export function failedToDiff(app: Application): boolean {
  return showsError(app, 'failed to compare revisions');
}

/** After a commit has failed to render three times, Argo CD repeats the error for an hour and does not try. */
export function showsCachedError(app: Application): boolean {
  return showsError(app, 'Manifest generation error (cached)');
}

/** The source's path that Argo CD could not find in the commit. */
export function missingFolder(app: Application): string | undefined {
  return sourcesOf(app).find(({ path }) => showsError(app, `${path}: app path does not exist`))?.path;
}

/** How each refusal of the guard begins. */
export const REFUSAL_LEAD = 'pathgate, a gate in front of Argo CD, did not permit this auto-sync: ';

export function isRefusal({ type, message }: { type: string; message?: string }): boolean {
  return type === 'SyncError' && message?.includes(REFUSAL_LEAD) === true;
}

/** The conditions that Argo CD shows as errors, but for the guard's refusal, which is none. */
function errorConditions(app: Application): { type: string; message?: string }[] {
  return app.status?.conditions?.filter((condition) => condition.type.endsWith('Error') && !isRefusal(condition)) ?? [];
}

function showsError(app: Application, words: string): boolean {
  return errorConditions(app).some(({ message }) => message?.includes(words));
}

export function errorsOf(app: Application): { type: string; message: string }[] {
  return errorConditions(app).map((error) => ({ type: error.type, message: messageIn(app, error) ?? error.type }));
}

export type SyncNeed = 'unknown' | 'none' | 'only pruning' | 'would prune everything' | 'sync';

/** What auto-sync will make of the last comparison. A permit for which it does nothing has to be taken back. */
export function syncNeed(app: Application): SyncNeed {
  const policy = app.spec.syncPolicy?.automated ?? {};
  const verdict = app.status?.sync?.status;
  if (verdict !== 'OutOfSync') return verdict === 'Synced' ? 'none' : 'unknown';
  const resources = app.status?.resources ?? [];
  if (resources.length === 0) return policy.prune && !policy.allowEmpty ? 'would prune everything' : 'sync';
  if (!policy.prune) {
    return resources.every(({ status, requiresPruning }) => status === 'Synced' || requiresPruning)
      ? 'only pruning'
      : 'sync';
  }
  return !policy.allowEmpty && resources.every(({ requiresPruning }) => requiresPruning)
    ? 'would prune everything'
    : 'sync';
}

/** Argo CD's timestamps have whole seconds. NaN if there is none. */
export function timeOf(timestamp: string | undefined): number {
  return Date.parse(timestamp ?? '');
}

/** As Kubernetes and Argo CD write a time. */
export function asTimestamp(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+Z$/, 'Z');
}

/** The revisions of a person's rollback, if that is what it runs: the last sync went back to an earlier one. */
export function staysBackAt(app: Application): string[] | undefined {
  const last = lastDeployment(app);
  const present = revisionsIn(last);
  const isReturn = app.status?.history?.slice(0, -2).some((entry) => revisionsIn(entry).join() === present.join());
  return isReturn && !byAutomation(last?.initiatedBy) ? present : undefined;
}

/** With a source hydrator: the commit of the dry source that was last hydrated. */
export function hydratedCommit(app: Application): string | undefined {
  const commit = app.status?.sourceHydrator?.lastSuccessfulOperation?.drySHA;
  return isCommitSha(commit) ? commit : undefined;
}
