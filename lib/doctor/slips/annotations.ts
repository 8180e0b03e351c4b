import { ANNOTATIONS, HOLD_LABEL, ROLLOUT_LABEL } from '../../core/argocd/annotations.js';
import { driftPolicyProblem } from '../../core/config/drift-policy.js';
import { pathChoiceProblem } from '../../core/config/path-choice.js';
import { type Fields, fieldsOf, metadataOf } from '../../core/inputs/fields.js';
import type { Problem } from '../../core/problem.js';
import { clipped } from '../../core/util/clipped.js';
import { isPlainObject } from '../../core/util/plain-object.js';
import { finding, problemFinding } from '../finding.js';
import { unknownWaivers } from '../waivers.js';
import { hasOurPrefix, meantKey } from './meant-key.js';
import type { Field, Slip } from './slip.js';

const FLAGS: string[] = [ANNOTATIONS.prune, ANNOTATIONS.allowEmpty, ANNOTATIONS.ownerIgnoresPin];
const TYPED_BY_PEOPLE = [
  ANNOTATIONS.mode,
  ANNOTATIONS.pathChoice,
  ANNOTATIONS.onDrift,
  ANNOTATIONS.ignore,
  ANNOTATIONS.waive,
  ...FLAGS,
];

const CHOICES: Record<string, (text: string) => Problem | undefined> = {
  [ANNOTATIONS.pathChoice]: pathChoiceProblem,
  [ANNOTATIONS.onDrift]: driftPolicyProblem,
};

/** What the cluster keeps, and what is handed to a renderer, which may well write our keys on other Applications. */
const NOT_SEARCHED = new Set(['status', 'operation', 'managedFields', 'helm', 'kustomize', 'plugin', 'directory']);
const DEEPEST_SEARCHED = 4;

function slip(field: Field, message: string, fix: string): Slip {
  return { ...finding('near-miss-annotation', message, fix), field };
}

/** Annotations that were meant for pathgate and have no effect. `at` is the Application, or a template of one. */
export function annotationSlips(application: Fields, at: Field): Slip[] {
  const annotations = fieldsOf(fieldsOf(application.metadata).annotations);
  const home = [...at, 'metadata', 'annotations'];
  const slips = Object.entries(annotations).flatMap(([key, value]) => inPlace([...home, key], key, value) ?? []);
  slips.push(...waiverSlips(annotations, home));

  const search = (mapping: Fields, place: Field): void => {
    for (const key of Object.keys(mapping)) {
      const value = mapping[key];
      const meant = meantKey(key);
      // A label may repeat an annotation, or name a rollout, so that a selector can find the Application.
      const isHarmless =
        meant === ROLLOUT_LABEL ? value !== 'true' && value !== true : meant && annotations[meant] === value;
      if (meant && !isHarmless) slips.push(misplaced(place, key, meant, home));
      if (value === annotations || NOT_SEARCHED.has(key) || place.length - at.length >= DEEPEST_SEARCHED) continue;
      if (isPlainObject(value)) search(value, [...place, key]);
      if (key !== 'sources' || !Array.isArray(value)) continue;
      for (const [index, source] of value.entries()) search(fieldsOf(source), [...place, key, index]);
    }
  };
  search(application, at);
  return slips;
}

/** An ApplicationSet does not hand its own annotations on, and a key in its `templatePatch` can be misspelt too. */
export function applicationSetSlips({ metadata, spec }: Fields): Slip[] {
  const own = fieldsOf(fieldsOf(metadata).annotations);
  const { template, templatePatch } = fieldsOf(spec);
  const handedOn = fieldsOf(metadataOf(template).annotations);
  const places: [Fields, Field][] = [
    [own, ['metadata', 'annotations']],
    [fieldsOf(fieldsOf(metadata).labels), ['metadata', 'labels']],
  ];
  const astray = places.flatMap(([mapping, place]) =>
    Object.entries(mapping).flatMap(([key, value]) => {
      const meant = meantKey(key);
      if (!meant || handedOn[meant] === value || (mapping === own && key === ANNOTATIONS.waive)) return [];
      return misplaced(place, key, meant, ['spec', 'template', 'metadata', 'annotations']);
    }),
  );
  const patched = typeof templatePatch === 'string' ? [...templatePatch.matchAll(/[\w.-]+\/[\w-]+(?=["']?:)/g)] : [];
  const misspelt = patched.flatMap(([key]) => keySlip(['spec', 'templatePatch'], key) ?? []);
  return [...astray, ...misspelt, ...waiverSlips(own, ['metadata', 'annotations'])];
}

function waiverSlips(annotations: Fields, home: Field): Slip[] {
  const text = annotations[ANNOTATIONS.waive];
  if (typeof text !== 'string' || text.includes('{{')) return [];
  return unknownWaivers(annotations).map((found) => ({ ...found, field: [...home, ANNOTATIONS.waive] }));
}

function inPlace(field: Field, key: string, value: unknown): Slip | undefined {
  if (meantKey(key) !== key || key === ROLLOUT_LABEL) return keySlip(field, key);
  if (value === null) {
    return slip(field, `${key} has no value.`, 'Give it one, in quotes if it starts with "#", or remove it.');
  }
  const wrongChoice = !String(value).includes('{{') && CHOICES[key]?.(String(value));
  if (wrongChoice) return slip(field, problemFinding(wrongChoice).message, problemFinding(wrongChoice).fix);
  if (!FLAGS.includes(key) || typeof value !== 'string' || /^\s*(?:true|false)\s*$|\{\{/.test(value)) return undefined;
  return slip(field, `${key} is "${clipped(value)}", which counts as "false".`, 'Set it to "true" or "false".');
}

function keySlip(field: Field, key: string): Slip | undefined {
  const meant = meantKey(key);
  if (meant === ROLLOUT_LABEL) return rolloutLabelSlip(field, key);
  if (meant === key || key.includes('{{') || (!meant && !hasOurPrefix(key))) return undefined;
  if (key === HOLD_LABEL)
    return slip(field, `"${key}" does not hold an Application.`, 'Remove it, and run "pathgate hold".');
  const fix = meant ? `Rename it to ${meant}.` : `Remove it, or write one of ${TYPED_BY_PEOPLE.join(', ')}.`;
  return slip(field, `pathgate does not know the annotation "${clipped(key)}", so it has no effect.`, fix);
}

function misplaced(place: Field, key: string, meant: string, home: Field): Slip {
  if (meant === ROLLOUT_LABEL) return rolloutLabelSlip([...place, key], key);
  const where = place.length > 0 ? `under ${clipped(place.join('.'))}` : 'at the top of the document';
  const renamed = meant === key ? '' : `, as ${meant}`;
  return slip([...place, key], `"${clipped(key)}" has no effect ${where}.`, `Move it to ${home.join('.')}${renamed}.`);
}

function rolloutLabelSlip(field: Field, key: string): Slip {
  const fix = `Remove it. ${ROLLOUT_LABEL} labels a rollout's ConfigMap, whose selector chooses the Applications.`;
  return slip(field, `"${clipped(key)}" does not put an Application into a rollout.`, fix);
}
