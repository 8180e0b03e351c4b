import type { Application } from '../application.js';
import type { Entry } from '../entry.js';
import { parseRollout } from '../rollout/spec.js';
import { type LabelSelector, selects } from '../selector.js';
import { type Remark, remark, someOf } from './finding.js';
import { fieldsOf, textOf } from './inputs/fields.js';

export const ROLLOUT_KEY = 'rollout.yaml';

export interface Rollout {
  /** `namespace/name` of its ConfigMap. */
  name: string;
  selector?: LabelSelector;
  /** `line` counts within the key's text. */
  fault?: { line?: number; remark: Remark };
}

export function readRollout(configMap: unknown): Rollout {
  const { metadata, data } = fieldsOf(configMap);
  const name = `${textOf(fieldsOf(metadata).namespace) ?? '?'}/${textOf(fieldsOf(metadata).name) ?? '?'}`;
  const text = fieldsOf(data)[ROLLOUT_KEY];
  if (typeof text !== 'string') {
    const message = `The ConfigMap is labelled as a rollout, but has no text under the key ${ROLLOUT_KEY}.`;
    return { name, fault: { remark: remark('invalid-rollout', message, 'Add the key, or remove the label.') } };
  }
  const parsed = parseRollout(text);
  if ('spec' in parsed) return { name, selector: parsed.spec.selector };
  const { line, cause } = parsed.error;
  const fix = 'Correct that line. Until then, the Applications concerned are held.';
  const found = remark('invalid-rollout', `Line ${line} of ${ROLLOUT_KEY}: ${cause}.`, fix);
  return { name, selector: parsed.selector, fault: { line, remark: found } };
}

export function checkMembership(app: Application, entry: Entry, rollouts: Rollout[]): Remark[] {
  const selecting = rollouts.filter(({ selector }) => selector && selects(selector, app.metadata.labels));
  const names = selecting.map(({ name }) => name).sort();
  if (names.length > 1) {
    const message = `More than one rollout selects it (${someOf(names)}), so in mode pin or sync it is held.`;
    return [remark('rollouts-overlap', message, "Narrow the rollouts' selectors, or change its labels.")];
  }
  if (names.length === 0 || entry.mode !== 'refresh') return [];
  const message = `The rollout ${names[0]} selects it, but in mode refresh it does not wait for its stage.`;
  return [remark('rollout-not-applied', message, 'Enrol it in mode pin or sync.')];
}
