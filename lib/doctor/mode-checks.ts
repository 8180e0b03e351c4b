import { type Application, autoSyncIsOn, sourcesOf } from '../core/argocd/application.js';
import type { AppConfig } from '../core/config/config.js';
import { fieldWithRevision, pinHazards, variableProblem } from '../core/config/pin-hazards.js';
import type { SourceInputs } from '../core/inputs/application.js';
import { type Finding, finding, problemFinding } from './finding.js';

/** What the Application alone shows of whether its mode can work, and of what that costs. */
export function checkMode(app: Application, config: AppConfig): Finding[] {
  const { mode, problem, sources } = config;
  const hazards = mode === 'pin' ? pinHazards(app, sources).map((hazard) => hazard.problem) : [];
  const problems = problem && !hazards.some(({ code }) => code === problem.code) ? [problem, ...hazards] : hazards;
  const losesHealing = mode === 'sync' && !autoSyncIsOn(app) && app.spec.syncPolicy?.automated?.selfHeal;
  return [...problems.map(problemFinding), ...(losesHealing ? [SELF_HEAL_ENDED] : [])];
}

/** What a pin would break in the options that Git adds to a source's spec. */
export function checkOverrides(app: Application, config: AppConfig, { index, overrides }: SourceInputs): Finding[] {
  const gated = config.sources[index];
  if (config.mode !== 'pin' || !gated || fieldWithRevision(sourcesOf(app)[index] ?? {})) return [];
  const field = fieldWithRevision(overrides.at(-1)?.source ?? {});
  const first = field && overrides.find(({ source }) => fieldWithRevision(source) === field);
  return first ? [problemFinding(variableProblem(`${field} of ${first.path}`, Boolean(gated.pin)))] : [];
}

const SELF_HEAL_ENDED = finding(
  'self-heal-ended',
  'It asks for selfHeal, which is part of auto-sync and so does nothing in mode sync.',
  'Nothing, if its drift may stay. To have drift reverted, use mode refresh with auto-sync on.',
);
