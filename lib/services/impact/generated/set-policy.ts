import { isDeepStrictEqual } from 'node:util';
import { RESOURCES_FINALIZER } from '../../../core/argocd/annotations.js';
import { pointerCovers, policyOf } from '../../../core/argocd/ignore-rules.js';
import { fieldsOf, metadataOf, textOf, textsOf } from '../../../core/inputs/fields.js';
import { valueAt } from '../../../core/inputs/json-patch.js';
import { isPlainObject } from '../../../core/util/plain-object.js';

// What an ApplicationSet's controller does to an Application that is generated differently, or no longer.

type Field = string[];

const WRITTEN_FIELDS = [['metadata', 'labels'], ['metadata', 'annotations'], ['metadata', 'finalizers'], ['spec']];

function syncPolicyOf(set: unknown): Record<string, unknown> {
  return fieldsOf(fieldsOf(fieldsOf(set).spec).syncPolicy);
}

/** The set's policy, if it forbids that. */
export function policyAgainst(set: unknown, action: 'update' | 'delete'): string | undefined {
  const policy = textOf(syncPolicyOf(set).applicationsSync);
  return policy?.startsWith('create-') && !policy.includes(action) ? policy : undefined;
}

/** The controller adds the finalizer only where the template has none. */
export function takesResourcesAlong(application: unknown, set: unknown): boolean {
  const finalizers = textsOf(metadataOf(application).finalizers);
  if (finalizers.length > 0) return finalizers.some((one) => one.startsWith(RESOURCES_FINALIZER));
  return set !== undefined && syncPolicyOf(set).preserveResourcesOnDeletion !== true;
}

export interface FieldChanges {
  written: string[];
  /** Those that the set leaves as they are. */
  ignored: string[];
  /** It also has a jq rule, which is not evaluated. */
  mayIgnore: boolean;
}

export function changedFields(before: unknown, after: unknown, set: unknown): FieldChanges {
  const fields = WRITTEN_FIELDS.flatMap((field) => differing(valueAt(before, field), valueAt(after, field), field));
  if (fields.length === 0) return { written: [], ignored: [], mayIgnore: false };
  const { name } = metadataOf(after);
  const { rules } = policyOf({ kind: 'ApplicationSet', name: '', object: set });
  const own = rules.filter((rule) => !rule.name || rule.name === name);
  const pointers = own.flatMap(({ jsonPointers = [] }) => jsonPointers);
  const isIgnored = (field: Field): boolean => pointers.some((pointer) => pointerCovers(pointer, field));
  return {
    written: fields.filter((field) => !isIgnored(field)).map((field) => field.join('.')),
    ignored: fields.filter(isIgnored).map((field) => field.join('.')),
    mayIgnore: own.some(({ jqPathExpressions }) => jqPathExpressions?.length),
  };
}

/** Deep enough for `spec.sources.0.helm.valuesObject.image.tag`, and an end for YAML that holds itself. */
const DEEPEST = 8;

function differing(before: unknown, after: unknown, at: Field): Field[] {
  if (isDeepStrictEqual(before ?? null, after ?? null)) return [];
  const areLists = Array.isArray(before) && Array.isArray(after) && before.length === after.length;
  const areMaps = isPlainObject(before ?? {}) && isPlainObject(after ?? {});
  if (!(areLists || areMaps) || at.length >= DEEPEST) return [at];
  const [one, other] = [new Map(Object.entries(before ?? {})), new Map(Object.entries(after ?? {}))];
  const keys = [...new Set([...one.keys(), ...other.keys()])];
  const inner = keys.flatMap((key) => differing(one.get(key), other.get(key), [...at, key]));
  // `automated: {}` means something, and empty labels do not.
  return inner.length === 0 && at[0] === 'spec' && !before !== !after ? [at] : inner;
}
