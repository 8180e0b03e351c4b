import { isDeepStrictEqual } from 'node:util';
import { RESOURCES_FINALIZER } from '../../argocd/annotations.js';
import { fieldsOf, isPlainObject, mapsOf, metadataOf, textOf, textsOf, valueAt } from '../../common/values.js';

// What an ApplicationSet's controller does to an Application that is generated differently, or not at all.

type Field = string[];

const WRITTEN_FIELDS = [['metadata', 'labels'], ['metadata', 'annotations'], ['metadata', 'finalizers'], ['spec']];

function syncPolicyOf(set: unknown): Record<string, unknown> {
  return fieldsOf(fieldsOf(fieldsOf(set).spec).syncPolicy);
}

/** The set's `applicationsSync` policy, if it forbids the action. */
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
  /** The fields that `ignoreApplicationDifferences` keeps the controller from writing. */
  ignored: string[];
  /** The set also has a jq rule, which is not evaluated. */
  mayIgnore: boolean;
}

export function changedFields(before: unknown, after: unknown, set: unknown): FieldChanges {
  const fields = WRITTEN_FIELDS.flatMap((field) => differing(valueAt(before, field), valueAt(after, field), field));
  if (fields.length === 0) return { written: [], ignored: [], mayIgnore: false };
  const { name } = metadataOf(after);
  const rules = mapsOf(fieldsOf(fieldsOf(set).spec).ignoreApplicationDifferences);
  const own = rules.filter((rule) => !rule.name || rule.name === name);
  const pointers = own.flatMap(({ jsonPointers }) => textsOf(jsonPointers));
  const isIgnored = (field: Field): boolean => pointers.some((pointer) => pointerCovers(pointer, field));
  return {
    written: fields.filter((field) => !isIgnored(field)).map((field) => field.join('.')),
    ignored: fields.filter(isIgnored).map((field) => field.join('.')),
    mayIgnore: own.some(({ jqPathExpressions }) => textsOf(jqPathExpressions).length > 0),
  };
}

function pointerCovers(pointer: string, keys: string[]): boolean {
  const field = keys.map((key) => `/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
  return `${field}/`.startsWith(`${pointer}/`);
}

/** Deep enough for `spec.sources.0.helm.valuesObject.image.tag`. */
const DEEPEST = 8;

function differing(before: unknown, after: unknown, at: Field): Field[] {
  if (isDeepStrictEqual(before ?? null, after ?? null)) return [];
  const areLists = Array.isArray(before) && Array.isArray(after) && before.length === after.length;
  const areMaps = isPlainObject(before ?? {}) && isPlainObject(after ?? {});
  if (!(areLists || areMaps) || at.length >= DEEPEST) return [at];
  const [one, other] = [new Map(Object.entries(before ?? {})), new Map(Object.entries(after ?? {}))];
  const keys = [...new Set([...one.keys(), ...other.keys()])];
  const inner = keys.flatMap((key) => differing(one.get(key), other.get(key), [...at, key]));
  // In the spec an empty map differs from none, as with `automated: {}`. Empty labels do not.
  return inner.length === 0 && at[0] === 'spec' && !before !== !after ? [at] : inner;
}
