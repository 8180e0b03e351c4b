import { type Application, autoSyncIsOn } from '../core/argocd/application.js';
import type { AppConfig } from '../core/config/config.js';
import { pinHazards } from '../core/config/pin-hazards.js';
import { type Finding, finding, problemFinding } from './finding.js';

/** What the Application alone shows of whether its mode can work, and of what that costs. */
export function checkMode(app: Application, config: AppConfig): Finding[] {
  const { mode, problem, sources } = config;
  const hazards = mode === 'pin' ? pinHazards(app, sources).map((hazard) => hazard.problem) : [];
  const problems = problem && !hazards.some(({ code }) => code === problem.code) ? [problem, ...hazards] : hazards;
  const losesHealing = mode === 'sync' && !autoSyncIsOn(app) && app.spec.syncPolicy?.automated?.selfHeal;
  return [...problems.map(problemFinding), ...(losesHealing ? [SELF_HEAL_ENDED] : [])];
}

const SELF_HEAL_ENDED = finding(
  'self-heal-ended',
  'It asks for selfHeal, which is part of auto-sync and so does nothing in mode sync.',
  'Nothing, if its drift may stay. To have drift reverted, use mode refresh with auto-sync on.',
);
