import type { Application } from '../core/argocd/application.js';
import type { AppConfig } from '../core/config/config.js';
import { fieldsOf, objectName } from '../core/inputs/fields.js';
import { type LabelSelector, selects } from '../core/kubernetes/selector.js';
import { ROLLOUT_KEY } from '../core/rollout/rollout.js';
import { parseRollout } from '../core/rollout/spec.js';
import { type Finding, finding, someOf } from './finding.js';

export interface CheckedRollout {
  /** `namespace/name` of its ConfigMap. */
  name: string;
  selector?: LabelSelector;
  /** `line` counts within the key's text. */
  fault?: { line?: number; finding: Finding };
}

export function checkRollout(configMap: unknown): CheckedRollout {
  const name = objectName(configMap);
  const text = fieldsOf(fieldsOf(configMap).data)[ROLLOUT_KEY];
  if (typeof text !== 'string') {
    const message = `The ConfigMap is labelled as a rollout, but has no text under the key ${ROLLOUT_KEY}.`;
    return { name, fault: { finding: finding('rollout-invalid', message, 'Add the key, or remove the label.') } };
  }
  const parsed = parseRollout(text);
  if ('spec' in parsed) return { name, selector: parsed.spec.selector };
  const { line, cause } = parsed.error;
  const fix = `Correct that line. Until then it holds ${parsed.selector ? 'the Applications that it selects' : 'the Applications that it last selected, or all that could be members'}.`;
  const found = finding('rollout-invalid', `Line ${line} of ${ROLLOUT_KEY}: ${cause}.`, fix);
  return { name, selector: parsed.selector, fault: { line, finding: found } };
}

export function checkMembership(app: Application, config: AppConfig, rollouts: CheckedRollout[]): Finding[] {
  const selecting = rollouts.filter(({ selector }) => selector && selects(selector, app.metadata.labels));
  const names = selecting.map(({ name }) => name).sort();
  if (names.length > 1) {
    const message = `More than one rollout selects it (${someOf(names)}), so its changes wait.`;
    return [finding('rollout-overlap', message, "Narrow the rollouts' selectors, or change its labels.")];
  }
  if (names.length === 0 || config.mode !== 'refresh') return [];
  const message = `The rollout ${names[0]} selects it, but in mode refresh it does not wait for its stage.`;
  return [finding('rollout-not-applied', message, 'Give it the mode guard.')];
}
