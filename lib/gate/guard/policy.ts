import { ANNOTATIONS } from '../../argocd/annotations.js';
import { ROLLBACK_SUFFIX } from '../../argocd/deployed.js';
import { KEEP_MARK } from '../../argocd/ignore-rules.js';
import { FINDING_PATTERN, FINDINGS, MARKED_FIELD, NOTES } from '../../argocd/notes.js';
import { OPERATION_INFO, REFUSAL_LEAD } from '../../argocd/status.js';
import { LIMITS } from '../../common/limits.js';
import { MODES } from '../../common/settings.js';

// The guard: the rules of the ValidatingAdmissionPolicy, in the CEL of Kubernetes 1.30. `object` is the Application
// with the operation that auto-sync wants to add, `oldObject` is as it stands, and `params` are the guard's settings.
// A variable is worked out only if it is used. An error lets the write through, so the worst case is Argo CD alone.

/**
 * Marks a server-side dry run that asks whether the guard is in force. The guard that serves the Application refuses it
 * with one of `VERDICTS`, and so does the installation that it names. Any other's refusal would hide theirs.
 */
export const PROBE = 'pathgate/probe';

/** How a refusal goes on after `REFUSAL_LEAD`. */
export const VERDICTS = {
  unserved: 'it does not serve this Application.',
  held: 'this Application is held',
  paused: 'all its deployments are paused',
  rolledBack: 'this Application was rolled back, and stays so until a commit changes its files.',
  staged: 'this Application is in a staged rollout, which lets a change through when its turn has come.',
  guarded:
    "it permits one only for a commit that changes this Application's files, so that other commits keep hand edits.",
} as const;

const text = (value: string): string => JSON.stringify(value);
const annotation = (key: string): string => `object.metadata.?annotations[?${text(key)}].orValue("").trim()`;
const has = (note: string): string => `variables.info.exists(note, note.name == ${text(note)})`;
const valuesOf = (note: string): string => `variables.info.filter(note, note.name == ${text(note)})`;

/** Argo CD records one source and one revision, or lists of both. */
const listIn = (record: string, field: string, none: string): string =>
  `(variables.hasSourceList ? ${record}.?${field}s.orValue([]) : [${record}.?${field}.orValue(${none})])`;

const selects = (requirements: string): string => `${requirements}.all(wanted,
  (wanted.key in variables.labels && (!has(wanted.values) || variables.labels[wanted.key] in wanted.values)) != wanted.negated)`;

/** A policy has no clock. But the API server has stamped this very write, and Argo CD its last poll. */
const isPast = (time: string): string => `variables.times.exists(at, timestamp(at) > timestamp(${time}))`;

const isKeeping = (holder: string): string =>
  `${holder}.?operation.?info.orValue([]).exists(note, note.name == ${text(OPERATION_INFO.keep)})`;
const hasKeepRules = (holder: string): string =>
  `${holder}.?ignoreDifferences.orValue([]).exists(rule, ${text(KEEP_MARK)} in rule.?jsonPointers.orValue([]))`;

const NULL_DEPTH = 8;

/** CEL has no recursion. */
function holdsNull(value: string, depth = NULL_DEPTH): string {
  const item = `item${depth}`;
  if (depth === 0) return `${value} == null`;
  return `${value} == null || (type(${value}) == map ? dyn(${value}.map(key, ${value}[key])) : type(${value}) == list ? ${value} : dyn([]))
    .exists(${item}, ${holdsNull(item, depth - 1)})`;
}

const differ = (one: string, other: string, skipped: string): string =>
  `(${one}.exists(key, !(${skipped}) && (!(key in ${other}) || ${one}[key] != ${other}[key]))
    || ${other}.exists(key, !(${skipped}) && !(key in ${one})))`;

const POSITIONS = JSON.stringify([...Array(LIMITS.sourcesPerApplication).keys()]);
const OTHER_MODES = JSON.stringify(MODES.filter((mode) => mode !== 'guard'));

const VARIABLES: Record<string, string> = {
  // Whom it serves. `serves` in settings.ts says the same.
  hasSourceList: '!has(object.spec.sourceHydrator) && size(object.spec.?sources.orValue([])) > 0',
  hydrator: 'object.spec.sourceHydrator',
  sources: `has(object.spec.sourceHydrator) ? dyn([{
      "repoURL": variables.hydrator.syncSource.?repoURL.orValue(variables.hydrator.drySource.repoURL),
      "path": variables.hydrator.syncSource.path,
      "targetRevision": variables.hydrator.syncSource.targetBranch}])
    : ${listIn('object.spec', 'source', '{}')}`,
  revisions: listIn('object.operation.sync', 'revision', '""'),
  positions: `${POSITIONS}.filter(i, i < size(variables.sources))`,
  servedPositions: `variables.positions.filter(i,
    variables.sources[i].?chart.orValue("") == ""
    && variables.sources[i].?repoURL.orValue("").find("[^@]*$") in params.spec.?repositories.orValue([])
    && !(variables.sources[i].?targetRevision.orValue("").matches("^[0-9a-fA-F]{4,}$")
      && variables.revisions[i].startsWith(variables.sources[i].targetRevision.lowerAscii())))`,
  labels: 'object.metadata.?labels.orValue({})',
  mode: annotation(ANNOTATIONS.mode),
  isServed: `request.namespace in params.spec.?namespaces.orValue([])
    && ${selects('params.spec.?selector.orValue([])')}
    && (variables.mode == "" ? params.spec.defaultMode == "guard" : !(variables.mode in ${OTHER_MODES}))
    && size(variables.sources) <= ${LIMITS.sourcesPerApplication}
    && size(variables.servedPositions) > 0`,

  // What it runs. argocd/deployed.ts says the same.
  status: 'oldObject.?status.orValue({})',
  last: 'variables.status.?operationState.?operation.orValue({})',
  info: 'variables.last.?info.orValue([])',
  finishedAt: 'variables.status.?operationState.?finishedAt.orValue("")',
  history: 'variables.status.?history.orValue([])',
  result: 'variables.status.?operationState.?syncResult.orValue({})',
  resultCounts: `size(variables.result) > 0 && (${has(NOTES.settled)} || ${has(OPERATION_INFO.driftCheck)}
    || (!variables.last.?sync.?dryRun.orValue(false) && !has(variables.last.?sync.orValue({}).manifests)
      && (!has(variables.last.?sync.orValue({}).resources) || variables.last.?initiatedBy.?username.orValue("") == "")))`,
  isKnown: 'variables.resultCounts || size(variables.history) > 0',
  deployed: `variables.resultCounts || size(variables.history) == 0
    ? variables.result : variables.history[size(variables.history) - 1]`,
  deployedRevisions: `${has(NOTES.settled)}
    ? dyn(${valuesOf(NOTES.settled)}[0].value.split(",")) : dyn(${listIn('variables.deployed', 'revision', '""')})`,
  deployedSources: listIn('variables.deployed', 'source', '{}'),
  isFirstSync:
    '!variables.isKnown && (object.spec.?revisionHistoryLimit.orValue(1) != 0 || size(variables.result) == 0)',
  isRolledBack: `${has(NOTES.rolledBackFrom)} || (!variables.resultCounts
    && variables.deployed.?initiatedBy.?username.orValue("").endsWith(${text(ROLLBACK_SUFFIX)}))`,

  // What is new about this sync. Argo CD's records lose the nulls in Helm values, so with one pathgate looks for edits there.
  isSameRevision: 'variables.isKnown && variables.revisions == variables.deployedRevisions',
  hasNulls: `variables.sources.exists(source, has(source.?helm.orValue({}).valuesObject)
    && (${holdsNull('source.helm.valuesObject')}))`,
  isEdited: `size(variables.sources) != size(variables.deployedSources) || variables.positions.exists(i,
    ${differ('variables.sources[i]', 'variables.deployedSources[i]', `key in [${text(MARKED_FIELD)}, "helm"]`)}
    || ${differ(
      'variables.sources[i].?helm.orValue({})',
      'variables.deployedSources[i].?helm.orValue({})',
      'key == "valuesObject" && variables.hasNulls',
    )})`,
  hasUnservedNews: `variables.positions.exists(i, !(i in variables.servedPositions)
    && i < size(variables.deployedRevisions) && variables.revisions[i] != variables.deployedRevisions[i])`,
  selfHeals: 'object.spec.?syncPolicy.?automated.?selfHeal.orValue(false)',

  // Whether it has drift. argocd/notes.ts explains the findings.
  compared: listIn('variables.status.?sync.orValue({})', 'revision', '""'),
  // A revert that is compared while a sync runs is Synced only until that sync applies. pathgate's rules hide drift.
  wasSynced: `variables.status.?sync.?status.orValue("") == "Synced" && !${hasKeepRules('variables.status.sync.?comparedTo')}
    && (variables.compared == variables.deployedRevisions
    || variables.status.?reconciledAt.orValue("") > variables.deployed.?deployedAt.orValue(variables.finishedAt))`,
  isHardRefresh: `${annotation(ANNOTATIONS.refresh)} == "hard"`,
  earlierFindings: `variables.status.?conditions.orValue([])
    .filter(condition, condition.?message.orValue("").contains(${text(REFUSAL_LEAD)}))
    .map(condition, condition.message.find(${text(FINDING_PATTERN)}))
    .filter(finding, finding != "" && !${valuesOf(OPERATION_INFO.driftCheck)}.exists(note, note.value == finding))`,
  edited: `${text(`${FINDINGS.edited} `)} + variables.compared.join(",") + "."`,
  finding: `variables.wasSynced
    ? (variables.compared != variables.revisions ? ${text(`${FINDINGS.clean} `)} + variables.compared.join(",") + "."
      : variables.isHardRefresh && ${annotation(ANNOTATIONS.paths)} != "" ? "" : variables.edited)
    : size(variables.earlierFindings) > 0 ? variables.earlierFindings[0]
    : variables.status.?sync.?status.orValue("") == "OutOfSync"
      && variables.isKnown && variables.compared == variables.deployedRevisions
      && variables.status.?reconciledAt.orValue("") >= variables.finishedAt
    ? variables.edited : ""`,

  // A permit that found nothing to sync is spent, also before pathgate has seen that. It must not revert the next drift.
  isSpent: `variables.compared == variables.revisions
    && (variables.wasSynced ? !variables.isHardRefresh : variables.edited in variables.earlierFindings)`,
  isPermitted: `${valuesOf(NOTES.permit)}.exists(note, variables.servedPositions.all(i,
    i < size(note.value.split(",")) && note.value.split(",")[i] == variables.revisions[i])) && !variables.isSpent`,

  // The settings.
  times: `object.metadata.?managedFields.orValue([]).filter(entry, has(entry.time)).map(entry, entry.time)
    + (has(object.?status.orValue({}).reconciledAt) ? [object.status.reconciledAt] : [])`,
  holds: `params.spec.?holds.orValue([]).filter(hold,
    (!has(hold.applications) || object.metadata.name in hold.applications
      || request.namespace + "/" + object.metadata.name in hold.applications)
    && !(has(hold.until) && ${isPast('hold.until')}))`,
  isPaused: 'params.spec.?pause.?paused.orValue(false)',
  isInRollout: `params.spec.?rollouts.orValue([]).exists(rollout, ${selects('rollout.selector')})`,
  isAway: `!has(params.spec.aliveUntil) || ${isPast('params.spec.aliveUntil')}`,
  // Drift that came after the first refusal cannot be seen, and `hold` promises not to overwrite any.
  waitsForDrift: `${annotation(ANNOTATIONS.onDrift)} == ""
    ? params.spec.?defaultOnDrift.orValue("") == "hold" : !(${annotation(ANNOTATIONS.onDrift)} in ["keep", "revert"])`,
  hasNoDrift: `variables.finding.startsWith(${text(FINDINGS.clean)}) && (variables.wasSynced || !variables.waitsForDrift)`,
  isProbe: `request.dryRun && object.operation.?info.orValue([]).exists(note, note.name == ${text(PROBE)}
    && (note.value == params.metadata.name || variables.isServed))`,
};

/** The first line that applies decides. */
const IS_ALLOWED = `variables.isProbe ? false
  : !variables.isServed ? true
  : size(variables.holds) > 0 || variables.isPaused ? variables.selfHeals && variables.isSameRevision && !variables.isEdited
  : variables.isPermitted || ${isKeeping('object')} || variables.isFirstSync ? true
  : variables.isRolledBack ? false
  : variables.isInRollout ? variables.isSameRevision && (variables.selfHeals || variables.isEdited)
  : variables.selfHeals || variables.isEdited || variables.hasUnservedNews ? true
  : variables.isAway && variables.hasNoDrift`;

const MESSAGE = `${text(REFUSAL_LEAD)} + (!variables.isServed ? ${text(VERDICTS.unserved)} : (
    size(variables.holds) > 0 ? ${text(VERDICTS.held)} + variables.holds[0].note + "."
    : variables.isPaused ? ${text(VERDICTS.paused)} + params.spec.pause.?note.orValue("") + "."
    : variables.isRolledBack ? ${text(VERDICTS.rolledBack)}
    : variables.isInRollout ? ${text(VERDICTS.staged)}
    : ${text(VERDICTS.guarded)})
  + " A sync by hand still works, and \\"pathgate explain " + object.metadata.name + "\\" says more."
  + (variables.finding == "" ? "" : " " + variables.finding))`;

/** Auto-sync starts in one way: it adds an operation that is automated and names no user. */
const IS_AUTO_SYNC = `has(object.operation) && object.operation.?initiatedBy.?automated.orValue(false)
  && !has(object.operation.initiatedBy.username)
  && (request.dryRun || (request.operation == "UPDATE" && !has(oldObject.operation)))`;

/** An owner would take pathgate's ignore rules out within moments, and the sync that needs them would then keep nothing. */
const DROPS_KEEP_RULES = `request.operation == "UPDATE" && ${isKeeping('oldObject')} && ${isKeeping('object')}
  && ${hasKeepRules('oldObject.spec')} && !${hasKeepRules('object.spec')}`;

export const POLICY_RULES = {
  failurePolicy: 'Ignore',
  matchConstraints: {
    resourceRules: [
      // CREATE is for the probe of `install`, when there may be no Application yet.
      { apiGroups: ['argoproj.io'], apiVersions: ['*'], operations: ['CREATE', 'UPDATE'], resources: ['applications'] },
    ],
  },
  matchConditions: [{ name: 'auto-sync-or-rules', expression: `(${IS_AUTO_SYNC}) || (${DROPS_KEEP_RULES})` }],
  variables: Object.entries(VARIABLES).map(([name, expression]) => ({ name, expression })),
  validations: [
    {
      expression: `!(${IS_AUTO_SYNC}) || (${IS_ALLOWED})`,
      messageExpression: MESSAGE,
      message: `${REFUSAL_LEAD}${VERDICTS.guarded}`,
      reason: 'Forbidden',
    },
    {
      expression: `!(${DROPS_KEEP_RULES})`,
      message:
        "pathgate, a gate in front of Argo CD, needs its rules in spec.ignoreDifferences until this Application's sync has ended, to keep hand edits. It then removes them. Try again then, or terminate the sync.",
      reason: 'Forbidden',
    },
  ],
};
