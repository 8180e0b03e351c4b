import { ANNOTATIONS } from '../argocd/annotations.js';
import type { Problem } from '../problem.js';
import { DRIFT_POLICIES, type DriftPolicy, isDriftPolicy, type Mode, type Settings } from '../settings.js';

// `text` is the value of `pathgate/on-drift`.

/** A value that cannot be read holds, since drift that was overwritten cannot be got back. */
export function driftPolicyOf(text: string | undefined, { defaultOnDrift }: Settings): DriftPolicy {
  if (text === undefined) return defaultOnDrift;
  return text.trim() === 'revert' ? 'revert' : 'hold';
}

export function driftPolicyProblem(text: string | undefined, mode?: Mode): Problem | undefined {
  if (text === undefined || text.trim() === 'revert') return undefined;
  if (mode === 'refresh') {
    return {
      code: 'on-drift-in-refresh',
      message: `${ANNOTATIONS.onDrift} has no effect in mode refresh, where Argo CD syncs by itself`,
      fix: 'use mode guard, or remove the annotation',
    };
  }
  if (isDriftPolicy(text.trim())) return undefined;
  return {
    code: 'unknown-on-drift',
    message: `${ANNOTATIONS.onDrift} is ${JSON.stringify(text.slice(0, 40))}, which counts as hold`,
    fix: `set it to ${DRIFT_POLICIES.join(' or ')}`,
  };
}
