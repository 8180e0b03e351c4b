// Hand edits as a kustomize patch: what to commit so that Git says what is live.
import type { ManagedResource, Resource } from '../argocd/api.js';
import { fieldsOf, isPlainObject, isSameValue, mapsOf, metadataOf } from '../common/values.js';
import type { Edit } from './edits.js';
import { child, type Item, itemKey, type Kind, type Path, wholeAround } from './fields.js';

/** kustomize tells the items of these lists apart by a second field too, and so takes some edited items for new ones. */
const TWO_KEYS = ['ports', 'topologySpreadConstraints'];

/** `edits` are of the one resource that `deployed` is the manifest of. */
export function patchFor(resource: ManagedResource, deployed: Resource, edits: Edit[]): Resource {
  const { apiVersion, kind } = deployed;
  // kustomize finds a resource by the namespace in its manifest, which often has none.
  const { name, namespace } = metadataOf(deployed);
  const metadata = { name, ...(namespace !== undefined && { namespace }) };
  if (!resource.live) return { apiVersion, kind, metadata, $patch: 'delete' };
  // Starting from the manifest keeps defaults and programs' changes out of a list that has to be given whole.
  const wanted = edits.reduce<unknown>((edited, edit) => withEdit(edited, resource.live, edit.path), deployed);
  const { metadata: ownChanges, ...changes } = fieldsOf(patchBetween(resource, deployed, wanted, []));
  return { apiVersion, kind, metadata: { ...metadata, ...fieldsOf(ownChanges) }, ...changes };
}

/** `value` with the field at `path` as `live` has it. */
function withEdit(value: unknown, live: unknown, [step, ...rest]: Path): unknown {
  if (step === undefined) return live;
  const inner = withEdit(child(value, step), child(live, step), rest);
  const edited = typeof step === 'string' ? { ...fieldsOf(value), [step]: inner } : withItem(value, live, step, inner);
  const isEmptied = live === undefined && Object.values(edited).every((member) => member === undefined);
  return isEmptied ? undefined : edited;
}

function withItem(list: unknown, live: unknown, { key, value }: Item, item: unknown): unknown[] {
  const items = mapsOf(list);
  const indexIn = (some: Resource[], id: unknown): number => some.findIndex((one) => one[key] === id);
  const at = indexIn(items, value);
  const own = mapsOf(item);
  if (at >= 0) return items.toSpliced(at, 1, ...own);
  const earlier = mapsOf(live).slice(0, indexIn(mapsOf(live), value));
  const after = items.findLastIndex((one) => indexIn(earlier, one[key]) >= 0);
  return items.toSpliced(after + 1, 0, ...own);
}

function patchBetween(kind: Kind, before: unknown, after: unknown, path: Path): unknown {
  if (after === undefined) return null;
  if (isPlainObject(after)) {
    const changed = Object.keys({ ...fieldsOf(before), ...after }).filter(
      (key) => !isSameValue(child(before, key), child(after, key)),
    );
    return Object.fromEntries(
      changed.map((key) => [key, patchBetween(kind, child(before, key), child(after, key), [...path, key])]),
    );
  }
  return Array.isArray(before) && Array.isArray(after) && isMerged(kind, path)
    ? listPatch(kind, before, after, path)
    : after;
}

/** kustomize goes by the kind alone, and knows nothing of the live resource. */
function isMerged({ group, kind }: Kind, list: Path): boolean {
  const key = itemKey({ group, kind }, list, []) ?? '';
  // A pod's are merged, and a ServiceAccount's are not.
  return list[0] !== 'imagePullSecrets' && !wholeAround({ group, kind }, [...list, { key, value: '' }]);
}

function listPatch(kind: Kind, before: unknown[], after: unknown[], path: Path): unknown[] {
  const key = itemKey(kind, path, [before, after]);
  if (!key || TWO_KEYS.includes(String(path.at(-1)))) return [...after, { $patch: 'replace' }];
  const stepTo = (item: Resource): Item => ({ key, value: item[key] as Item['value'] });
  const last = mapsOf(after).findLastIndex((item) => !isSameValue(child(before, stepTo(item)), item));
  // kustomize moves a patch's items to the front, so those before an edited one are named to keep the order.
  const named = mapsOf(after.slice(0, last + 1)).map((item) => ({
    [key]: item[key],
    ...fieldsOf(patchBetween(kind, child(before, stepTo(item)), item, [...path, stepTo(item)])),
  }));
  const removed = mapsOf(before).filter((item) => !child(after, stepTo(item)));
  return [...named, ...removed.map((item) => ({ [key]: item[key], $patch: 'delete' }))];
}
