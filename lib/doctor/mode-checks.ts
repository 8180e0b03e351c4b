import { ANNOTATIONS } from '../core/argocd/annotations.js';
import { type Application, annotation, autoSyncIsOn, sourcesOf } from '../core/argocd/application.js';
import type { AppConfig } from '../core/config/config.js';
import { driftPolicyProblem } from '../core/config/drift-policy.js';
import { fieldWithRevision, pinHazards, variableProblem } from '../core/config/pin-hazards.js';
import { DOCUMENTS, fieldsOf } from '../core/inputs/fields.js';
import { DEEPEST_FIELD } from '../core/inputs/go-struct.js';
import { mergePatch } from '../core/kubernetes/merge-patch.js';
import { isPlainObject } from '../core/util/plain-object.js';
import { type Finding, finding, problemFinding } from './finding.js';
import type { SourceInputs } from './source-inputs.js';

/** What the Application alone shows of whether its mode can work, and of what that costs. */
export function checkMode(app: Application, config: AppConfig): Finding[] {
  const { mode, problem, sources } = config;
  const hazards = mode === 'pin' ? pinHazards(app, sources).map((hazard) => hazard.problem) : [];
  const problems = problem && !hazards.some(({ code }) => code === problem.code) ? [problem, ...hazards] : hazards;
  const losesHealing = mode === 'sync' && !autoSyncIsOn(app) && app.spec.syncPolicy?.automated?.selfHeal;
  const futile = mode === 'refresh' && driftPolicyProblem(annotation(app, ANNOTATIONS.onDrift), mode);
  const { message = '', fix = '' } = futile ? problemFinding(futile) : {};
  return [
    ...problems.map(problemFinding),
    ...(losesHealing ? [SELF_HEAL_ENDED] : []),
    ...(futile ? [finding('near-miss-annotation', message, fix)] : []),
  ];
}

/** What a pin would break in the options that Git adds to a source's spec. */
export async function checkOverrides(app: Application, config: AppConfig, inputs: SourceInputs): Promise<Finding[]> {
  const gated = config.sources[inputs.index];
  let source: unknown = sourcesOf(app)[inputs.index];
  if (config.mode !== 'pin' || !gated || fieldWithRevision(fieldsOf(source))) return [];
  const fields: { path: string; field?: string }[] = [];
  for (const path of inputs.overrides) {
    const documents = await inputs.tree?.parsed(path, DOCUMENTS);
    source = mergePatch(source, (Array.isArray(documents) && documents.find(isPlainObject)) || {}, DEEPEST_FIELD);
    fields.push({ path, field: fieldWithRevision(fieldsOf(source)) });
  }
  const first = fields.find(({ field }) => field !== undefined && field === fields.at(-1)?.field);
  return first ? [problemFinding(variableProblem(`${first.field} of ${first.path}`, Boolean(gated.pin)))] : [];
}

const SELF_HEAL_ENDED = finding(
  'self-heal-ended',
  'It asks for selfHeal, which is part of auto-sync and so does nothing in mode sync.',
  'Nothing, if its drift may stay. To have drift reverted, use mode guard with auto-sync on.',
);
