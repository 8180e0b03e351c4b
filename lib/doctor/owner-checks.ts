import { ANNOTATIONS, PIN_ANNOTATIONS } from '../core/argocd/annotations.js';
import { type Application, hasSourceList, parseApplication } from '../core/argocd/application.js';
import {
  type IgnoreRule,
  type OwnerObject,
  pointerCovers,
  policyOf,
  RESPECT_RULES,
  RULE_FIELDS,
  reachOf,
  systemRules,
} from '../core/argocd/ignore-rules.js';
import { rollingSyncProblem } from '../core/argocd/ownership.js';
import { type AppConfig, configOf } from '../core/config/config.js';
import { asksForOwnedPin, hiddenEdits } from '../core/config/owner-problems.js';
import { fieldsOf, textOf } from '../core/inputs/fields.js';
import type { Settings } from '../core/settings.js';
import { type Finding, finding, problemFinding } from './finding.js';
import { checkMode } from './mode-checks.js';

const PRINTED = 'Make the change that "pathgate enroll --mode pin" prints, or use mode sync, which ends selfHeal.';

/** Whether its owner lets an Application's mode work, and whether any ignore rule keeps out Git's edits. */
export function checkOwnership(app: Application, config: AppConfig, owner: OwnerObject | undefined): Finding[] {
  const hidden = hiddenEdits(app, config.mode, owner).map(problemFinding);
  if (!owner) return hidden;
  const isGated = config.mode === 'pin' || config.mode === 'sync';
  const rolling = isGated && owner.kind === 'ApplicationSet' && rollingSyncProblem(owner.object, owner.name);
  const findings = [...(rolling ? [problemFinding(rolling)] : []), ...hidden];
  if (!policyOf(owner).updates) return findings;
  if (!asksForOwnedPin(app, config.mode))
    return hidden.length > 0 ? findings : [...findings, ...checkConditions(app, owner)];
  return config.problem || !config.sources.some(Boolean) ? findings : [...findings, ...checkPinIsKept(app, owner)];
}

function checkConditions(app: Application, owner: OwnerObject): Finding[] {
  if (!policyOf(owner).rules.some((rule) => reachOf(owner, rule, app) === 'perhaps')) return [];
  const message = `The ${owner.kind} ${owner.name} ignores ${hasSourceList(app) ? 'sources' : 'targetRevision'} under a jq condition that doctor does not evaluate. Where it holds, an edit in Git does not arrive.`;
  return [
    finding(
      'owner-may-hide-edits',
      message,
      `In spec.${RULE_FIELDS[owner.kind]}, give the rule a name in place of the condition.`,
    ),
  ];
}

function checkPinIsKept(app: Application, owner: OwnerObject): Finding[] {
  const { rules, syncOptions, preserved } = policyOf(owner);
  const who = `${owner.kind} ${owner.name}`;
  const undoes = (why: string): Finding[] => [
    finding('owner-undoes-pin', `${ANNOTATIONS.ownerIgnoresPin} is set, but the ${who} ${why}.`, PRINTED),
  ];
  if ([...rules, ...systemRules(owner)].every((rule) => reachOf(owner, rule, app) === 'no'))
    return undoes('does not ignore the pin');
  if (owner.kind === 'Application') {
    return syncOptions.includes(RESPECT_RULES) ? [] : undoes(`lacks ${RESPECT_RULES}, so its next sync undoes the pin`);
  }
  const own = rules.filter(({ name }) => !name || name === app.metadata.name);
  if (PIN_ANNOTATIONS.every((key) => preserved.includes(key) || own.some((rule) => ignoresAnnotation(rule, key))))
    return [];
  const message = `The ${who} removes the annotations in which a pin keeps its ref, unless its controller preserves them everywhere.`;
  return [
    finding(
      'owner-drops-annotations',
      message,
      `Add preservedFields: {annotations: [${PIN_ANNOTATIONS.join(', ')}]} to its spec.`,
    ),
  ];
}

/** A jq expression is believed if it names the annotation or is the path of something around it. */
function ignoresAnnotation({ jsonPointers = [], jqPathExpressions = [] }: IgnoreRule, key: string): boolean {
  const covers = (outer: string): boolean => pointerCovers(outer, ['metadata', 'annotations', key]);
  return (
    jsonPointers.some(covers) ||
    jqPathExpressions.some((jq) => jq.includes(key) || covers(jq.trim().replaceAll('.', '/')))
  );
}

/** What an ApplicationSet's template alone shows. `notExpanded` says why its Applications are not at hand. */
export function checkTemplate(applicationSet: unknown, settings: Settings, notExpanded: Finding): Finding[] {
  const { metadata, spec } = fieldsOf(applicationSet);
  const name = textOf(fieldsOf(metadata).name) ?? '?';
  const template = fieldsOf(fieldsOf(spec).template);
  const { annotations } = fieldsOf(template.metadata);
  const parsed = parseApplication({
    metadata: { name, namespace: '-', uid: '-', annotations, ownerReferences: [{ kind: 'ApplicationSet', name }] },
    spec: template.spec,
  });
  const ours = Object.entries(fieldsOf(annotations)).filter(([key]) => key.startsWith('pathgate/'));
  const isTemplated = fieldsOf(spec).templatePatch || ours.some(([, value]) => String(value).includes('{{'));
  if ('malformed' in parsed || isTemplated) return [notExpanded];

  const app = parsed.application;
  const config = configOf(app, settings);
  const owner = { kind: 'ApplicationSet', name, object: applicationSet } as const;
  // Any name that a rule has may be one that the template gives.
  const named = asksForOwnedPin(app, config.mode) ? [] : policyOf(owner).rules.flatMap((rule) => rule.name ?? []);
  const ownership = [name, ...named].map((each) =>
    checkOwnership({ ...app, metadata: { ...app.metadata, name: each } }, config, owner),
  );
  const findings = [...checkMode(app, config), ...(ownership.findLast((found) => found.length > 0) ?? [])];
  const isIdle = config.mode === 'off' && !config.problem && notExpanded.severity !== 'error';
  return isIdle ? findings : [...findings, notExpanded];
}
