// The rules that pathgate puts into `spec.ignoreDifferences` for the length of one sync, so that it keeps hand edits.
// They say themselves how to undo them, so a crash at any step loses nothing. This is a stored format.
import type { Patch } from '../common/ports.js';
import type { Application, IgnoreRule, Operation } from './application.js';
import { infoOf, OPERATION_INFO } from './status.js';

/** Among the JSON pointers of each of pathgate's rules. No resource has such a field. */
export const KEEP_MARK = '/pathgate-keep-v1';
/** Before the kind in one of the Application's own rules, which then matches nothing. */
const SUSPENDED = 'pathgate-suspended-v1:';
const RESPECT = 'RespectIgnoreDifferences=true';
/** Argo CD 3 would rewrite the record of a person's `kubectl apply`, by which its fields are known as edits. */
const NO_MIGRATION = 'ClientSideApplyMigration=false';

function isKeepRule({ jsonPointers }: IgnoreRule): boolean {
  return jsonPointers?.includes(KEEP_MARK) === true;
}

export function respectsIgnoreRules(app: Application): boolean {
  return app.spec.syncPolicy?.syncOptions?.includes(RESPECT) === true;
}

function ownRules({ spec }: Application): IgnoreRule[] {
  return (spec.ignoreDifferences ?? [])
    .filter((rule) => !isKeepRule(rule))
    .map((rule) => (rule.kind?.startsWith(SUSPENDED) ? { ...rule, kind: rule.kind.slice(SUSPENDED.length) } : rule));
}

/** Puts the spec back as it was. Undefined if it has none of pathgate's rules, or while their sync needs them. */
export function restorePatch(app: Application): Patch | undefined {
  if (!app.spec.ignoreDifferences?.some(isKeepRule) || infoOf(app.operation, 'keep')) return undefined;
  const own = ownRules(app);
  return { spec: { ignoreDifferences: own.length > 0 ? own : null } };
}

/** Whether Argo CD's last comparison ignored the kept edits, so that "Synced" hides them. */
export function hidesKeptEdits({ status }: Application): boolean {
  return status?.sync?.comparedTo?.ignoreDifferences?.some(isKeepRule) === true;
}

/** The part of a patch that starts `operation`, and has it keep the fields that `rules` name. */
export function keeping(app: Application, operation: Operation, rules: IgnoreRule[]): Patch {
  if (rules.length === 0) return { operation };
  // Unless the Application asks for that, its own rules must not keep Git's changes from being applied.
  const own = ownRules(app).map((rule) => (respectsIgnoreRules(app) ? rule : { ...rule, kind: SUSPENDED + rule.kind }));
  const marked = rules.map((rule) => ({ ...rule, jsonPointers: [KEEP_MARK, ...(rule.jsonPointers ?? [])] }));
  const syncOptions = [...new Set([...(app.spec.syncPolicy?.syncOptions ?? []), RESPECT, NO_MIGRATION])];
  const info = [...(operation.info ?? []), { name: OPERATION_INFO.keep, value: 'manual changes are kept' }];
  return {
    spec: { ignoreDifferences: [...own, ...marked] },
    operation: { ...operation, sync: { ...operation.sync, syncOptions }, info },
  };
}
