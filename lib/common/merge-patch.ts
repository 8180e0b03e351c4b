// JSON merge patches.

import { isPlainObject } from './values.js';

/** Applies a JSON merge patch (RFC 7386). It changes neither argument. */
export function mergePatch(present: unknown, patch: unknown): unknown {
  if (!isPlainObject(patch)) return patch;
  const merged = new Map(Object.entries(isPlainObject(present) ? present : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else if (value !== undefined) merged.set(key, mergePatch(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}

export function holdsNull(value: unknown): boolean {
  return typeof value === 'object' && (value === null || Object.values(value).some(holdsNull));
}

/** The API server drops such nulls from a merge patch, against the RFC. To Helm, a null in a source's values unsets a default. */
export function hasNullInList(patch: unknown): boolean {
  return Array.isArray(patch) ? holdsNull(patch) : isPlainObject(patch) && Object.values(patch).some(hasNullInList);
}
