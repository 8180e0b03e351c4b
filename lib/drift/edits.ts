// What has been edited in the cluster: each field that differs from what was deployed, and that Argo CD did not set.
import type { ManagedResource, Resource } from '../argocd/api.js';
import { fieldsOf, isPlainObject, isSameValue, mapsOf, metadataOf, textOf } from '../common/values.js';
import {
  areEqual,
  child,
  isArgoCd,
  isBlank,
  isLeftOut,
  isOpenMap,
  isProgram,
  itemKey,
  type Manager,
  managersOf,
  type Path,
  pathText,
  valueAt,
} from './fields.js';

export interface Edit {
  resource: ManagedResource;
  /** Empty for a resource that was deleted or created. */
  path: Path;
  /** Absent for what was added. */
  deployed?: unknown;
  /** Absent for what was removed. */
  live?: unknown;
  /** Absent where Kubernetes has no record, as of a removal. */
  manager?: Manager;
  /** False for an autoscaler's or another controller's. */
  isByHand: boolean;
}

/** A render, as a way to find a resource in it. */
export type Render = (resource: ManagedResource) => Resource | undefined;

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
const LAST_APPLIED_PATH = ['metadata', 'annotations', LAST_APPLIED];
/** kubectl's and Argo CD's own records, which nobody means to edit. A person's `kubectl apply` removes Argo CD's. */
const BOOKKEEPING = [
  LAST_APPLIED,
  'kubectl.kubernetes.io/restartedAt',
  'kubernetes.io/change-cause',
  'argocd.argoproj.io/tracking-id',
  'argocd.argoproj.io/installation-id',
  'app.kubernetes.io/instance',
];

export function groupOf({ apiVersion }: Resource): string {
  return textOf(apiVersion)?.split('/').at(-2) ?? '';
}

/** `namespace` is the Application's destination. Of two manifests for one resource, Argo CD takes the last. */
export function renderOf(manifests: Resource[], namespace = ''): Render {
  const byId = new Map<string, Resource>();
  for (const manifest of manifests) {
    const metadata = metadataOf(manifest);
    // The API does not say which kinds are cluster-scoped.
    for (const place of [textOf(metadata.namespace) ?? namespace, ''])
      byId.set([groupOf(manifest), manifest.kind, place, metadata.name].join(), manifest);
  }
  return ({ group, kind, namespace: place, name }) => byId.get([group, kind, place, name].join());
}

export function isSecret({ group, kind }: Pick<ManagedResource, 'group' | 'kind'>): boolean {
  return group === '' && kind === 'Secret';
}

/** The fields that a manifest is about. */
export function contentOf(object: Resource | undefined): Resource {
  const { apiVersion: _version, kind: _kind, status: _status, metadata, ...rest } = object ?? {};
  const { labels, annotations } = fieldsOf(metadata);
  const own = Object.entries(fieldsOf(annotations)).filter(([key]) => !BOOKKEEPING.includes(key));
  return { metadata: { labels, annotations: Object.fromEntries(own) }, ...rest };
}

/** What the last client-side apply sent, which may have been a person's. */
export function lastApplied({ live }: ManagedResource): unknown {
  try {
    return JSON.parse(String(valueAt(live, LAST_APPLIED_PATH)));
  } catch {
    return undefined;
  }
}

/**
 * A server-side sync takes over the fields of a person's `kubectl apply`, which would then pass for Git's. So a sync
 * that keeps edits also keeps kubectl's record of what that person applied.
 */
export function recordsToKeep({ live }: ManagedResource): Path[] {
  return managersOf(live, LAST_APPLIED_PATH).some((one) => !isArgoCd(one) || one.isApply) ? [LAST_APPLIED_PATH] : [];
}

/** Whether a field is as this record has it, but for the API server's defaults. */
function isAsApplied(record: unknown, { path, deployed, live }: Omit<Edit, 'isByHand'>): boolean {
  const applied = valueAt(record, path);
  if (applied === undefined) return deployed !== undefined && valueAt(record, path.slice(0, -1)) !== undefined;
  return isPlainObject(applied) ? isPlainObject(live) : areEqual(path, applied, live);
}

/** The smallest parts in which two versions of a resource differ. A removed item or probe is one part, however large. */
export function differences(resource: ManagedResource, before: unknown, after: unknown, path: Path = []): Path[] {
  const within = (steps: Path): Path[] =>
    steps.flatMap((step) => differences(resource, child(before, step), child(after, step), [...path, step]));
  const names = Object.keys({ ...fieldsOf(before), ...fieldsOf(after) });
  // A new map with no fields, such as `emptyDir: {}`, says something too.
  const isNewPart = before === undefined && (typeof path.at(-1) === 'object' || names.length === 0);
  if (isOpenMap(path) ? isPlainObject(after ?? before) : isPlainObject(after) && !isNewPart) return within(names);
  const key = Array.isArray(before ?? after) && itemKey(resource, path, [before, after]);
  if (key) {
    const values = new Set([...mapsOf(before), ...mapsOf(after)].map((item) => item[key] as string | number));
    return within([...values].map((value) => ({ key, value })));
  }
  return areEqual(path, before, after) || (after === undefined && isLeftOut(resource, path, before)) ? [] : [path];
}

/** Argo CD goes on managing the zeros in a part that was removed, since they were never stored. */
function isUnmanaged(live: Resource, path: Path, deployed: unknown): boolean {
  const fields = Object.entries(fieldsOf(deployed)).filter(([, value]) => !isBlank(value));
  return !managersOf(live, path)[0] || fields.some(([name, value]) => isUnmanaged(live, [...path, name], value));
}

export function editsOn(resource: ManagedResource, manifest: Resource | undefined): Edit[] {
  const { live } = resource;
  if (!live) {
    const cleansItself = valueAt(manifest, ['spec', 'ttlSecondsAfterFinished']) !== undefined;
    return manifest ? [{ resource, path: [], deployed: manifest, isByHand: !cleansItself }] : [];
  }
  if (!manifest) {
    const managers = managersOf(live, []);
    const manager = managers.some(isArgoCd) ? undefined : managers.find((one) => !isProgram(one));
    return manager ? [{ resource, path: [], live, manager, isByHand: true }] : [];
  }
  // A render's rows of `+` say nothing. Those of the comparison show at least where the cluster differs from Git.
  const masks = Object.keys(fieldsOf(manifest.data)).map((key) => [
    key,
    valueAt(resource.target, ['data', key]) ?? '+',
  ]);
  const before = contentOf(isSecret(resource) ? { ...manifest, data: Object.fromEntries(masks) } : manifest);
  const after = contentOf(live);
  const hasRecords = managersOf(live, []).length > 0;
  const byHand = recordsToKeep(resource)[0] && lastApplied(resource);
  return differences(resource, before, after).flatMap((path) => {
    if (BOOKKEEPING.includes(String(path.at(-1)))) return [];
    const edit = { resource, path, deployed: valueAt(before, path), live: valueAt(after, path) };
    const managers = managersOf(live, path);
    const others = managers.filter((one) => !isArgoCd(one));
    const person = others.find((one) => !isProgram(one));
    if (others[0]) return { ...edit, manager: person ?? others[0], isByHand: person !== undefined };
    if (managers.some(({ isApply }) => isApply) && isAsApplied(byHand, edit)) return { ...edit, isByHand: true };
    // What nobody manages has been removed, or is the API server's own work.
    const isEdit =
      edit.deployed !== undefined && (edit.live === undefined ? isUnmanaged(live, path, edit.deployed) : !hasRecords);
    return isEdit ? { ...edit, isByHand: true } : [];
  });
}

/** As in `Deployment/cart spec.replicas`. It has no value, so it may be stored and logged. */
export function editName({ resource: { kind, name }, path }: Pick<Edit, 'resource' | 'path'>): string {
  return `${kind}/${name} ${pathText(path)}`.trimEnd();
}

/** Whether two renders have the same manifests, in whatever order. It cannot see a Secret's values. */
export function looksAlike(one: Resource[], other: Resource[]): boolean {
  const id = (manifest: Resource): string =>
    [groupOf(manifest), manifest.kind, metadataOf(manifest).namespace, metadataOf(manifest).name].join();
  const sorted = (manifests: Resource[]): Resource[] => manifests.toSorted((a, b) => id(a).localeCompare(id(b)));
  return isSameValue(sorted(one), sorted(other));
}
