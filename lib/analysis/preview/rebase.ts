// What is deployed, with only the pull request's own change on top. Its head lacks the base's later commits, and would
// seem to undo them.
import { fieldsOf, isPlainObject, isSameValue, mapsOf } from '../../common/values.js';
import type { Render } from '../../drift/edits.js';
import { itemKey, type Kind, type Path } from '../../drift/fields.js';

export function rebased(deployed: Render, base: Render, head: Render): Render {
  return (resource) => {
    const manifest = merged(resource, [], deployed(resource), base(resource), head(resource));
    return isPlainObject(manifest) ? manifest : undefined;
  };
}

/** Where both have changed a field, the pull request wins. */
function merged(kind: Kind, path: Path, deployed: unknown, base: unknown, head: unknown): unknown {
  if (isSameValue(base, head)) return deployed;
  if (isSameValue(base, deployed)) return head;
  if (isPlainObject(deployed) && isPlainObject(head)) {
    const fields = Object.keys({ ...deployed, ...head }).map(
      (key) => [key, merged(kind, [...path, key], deployed[key], fieldsOf(base)[key], head[key])] as const,
    );
    return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
  }
  const key = Array.isArray(deployed) && Array.isArray(head) && itemKey(kind, path, [deployed, base, head]);
  if (!key) return head;

  const byKey = (list: unknown) => new Map(mapsOf(list).map((item) => [item[key] as string | number, item]));
  const [runs, was, is] = [byKey(deployed), byKey(base), byKey(head)];
  const shared = (one: typeof was, other: typeof was) => [...one.keys()].filter((value) => other.has(value));
  const isReordered = !isSameValue(shared(was, is), shared(is, was));
  const order = new Set(isReordered ? [...is.keys(), ...runs.keys()] : [...runs.keys(), ...is.keys()]);
  return [...order].flatMap(
    (value) => merged(kind, [...path, { key, value }], runs.get(value), was.get(value), is.get(value)) ?? [],
  );
}
