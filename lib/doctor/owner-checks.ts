import { ANNOTATIONS } from '../core/argocd/annotations.js';
import { type Application, parseApplication } from '../core/argocd/application.js';
import { rollingSyncProblem } from '../core/argocd/ownership.js';
import { type AppConfig, configOf } from '../core/config/config.js';
import { type Fields, fieldsOf, mapsOf, textOf, textsOf } from '../core/inputs/fields.js';
import type { Settings } from '../core/settings.js';
import { type Finding, finding, problemFinding } from './finding.js';

const REVISION = '/spec/source/targetRevision';
const PIN_ANNOTATIONS = [ANNOTATIONS.track, ANNOTATIONS.pinned];

/** Whether the ApplicationSet that generates an Application lets its mode work. */
export function checkGenerator(app: Application, config: AppConfig, applicationSet: unknown): Finding[] {
  if (!config.owner || (config.mode !== 'pin' && config.mode !== 'sync')) return [];
  const { name } = config.owner;
  const rolling = rollingSyncProblem(applicationSet, name);
  const findings = rolling ? [problemFinding(rolling)] : [];
  const spec = fieldsOf(fieldsOf(applicationSet).spec);
  const neverUpdates = /^create-(only|delete)$/.test(textOf(fieldsOf(spec.syncPolicy).applicationsSync) ?? '');
  if (config.mode !== 'pin' || config.problem || neverUpdates) return findings;

  const rules = mapsOf(spec.ignoreApplicationDifferences).filter(
    (rule) => !rule.name || rule.name === app.metadata.name,
  );
  const preserved = textsOf(fieldsOf(spec.preservedFields).annotations);
  const isKept = (key: string): boolean =>
    preserved.includes(key) || ignores(rules, `/metadata/annotations/${key.replace('/', '~1')}`, key);
  if (!ignores(rules, REVISION, 'targetRevision')) {
    const message = `${ANNOTATIONS.ownerIgnoresPin} is set, but the ApplicationSet ${name} does not ignore the pin.`;
    const fix = `Add ignoreApplicationDifferences: [{jsonPointers: [${REVISION}]}] to its spec, or use mode sync.`;
    findings.push(finding('owner-undoes-pin', message, fix));
  } else if (!PIN_ANNOTATIONS.every(isKept)) {
    const message = `The ApplicationSet ${name} removes the annotations in which a pin keeps its ref, unless its controller preserves them everywhere.`;
    const fix = `Add preservedFields: {annotations: [${PIN_ANNOTATIONS.join(', ')}]} to its spec.`;
    findings.push(finding('owner-drops-annotations', message, fix));
  }
  return findings;
}

/** A jq expression is believed if it names the field or is the path of a parent. */
function ignores(rules: Fields[], pointer: string, field: string): boolean {
  const covers = (parent: string): boolean => `${pointer}/`.startsWith(`${parent}/`);
  return rules.some(
    (rule) =>
      textsOf(rule.jsonPointers).some(covers) ||
      textsOf(rule.jqPathExpressions).some((jq) => jq.includes(field) || covers(jq.trim().replaceAll('.', '/'))),
  );
}

/** What can be told from an ApplicationSet's template, without the Applications that it would generate. */
export function checkTemplate(applicationSet: unknown, settings: Settings): Finding[] {
  const { metadata, spec } = fieldsOf(applicationSet);
  const name = textOf(fieldsOf(metadata).name) ?? '?';
  const template = fieldsOf(fieldsOf(spec).template);
  const { annotations } = fieldsOf(template.metadata);
  const parsed = parseApplication({
    metadata: { name, namespace: '-', uid: '-', annotations, ownerReferences: [{ kind: 'ApplicationSet', name }] },
    spec: template.spec,
  });
  const notExpanded = finding(
    'applicationset-not-expanded',
    'The Applications that this ApplicationSet generates are not among the files, so their paths were not checked.',
    'Add the output of "argocd appset generate -o yaml" to --apps, or run doctor on the cluster.',
  );
  const ours = Object.entries(fieldsOf(annotations)).filter(([key]) => key.startsWith('pathgate/'));
  const isTemplated = fieldsOf(spec).templatePatch || ours.some(([, value]) => String(value).includes('{{'));
  if ('malformed' in parsed || isTemplated) return [notExpanded];

  const config = configOf(parsed.application, settings);
  if (config.mode === 'off' && !config.problem) return [];
  const problems = config.problem ? [problemFinding(config.problem)] : [];
  return [...problems, ...checkGenerator(parsed.application, config, applicationSet), notExpanded];
}
