// The fields of a Kubernetes object: how one is named, which lists Argo CD merges by a key, and who set it.
import { fieldsOf, isPlainObject, isSameValue, mapsOf, metadataOf, textOf } from '../common/values.js';

/** The item of a list whose `key` has this value. */
export interface Item {
  key: string;
  value: string | number;
}

export type Path = (string | Item)[];

/** Spares a search of a long list for each of its items. So a list must not be changed once it has been read. */
const ITEMS = new WeakMap<unknown[], Record<string, Map<unknown, unknown>>>();

export function child(parent: unknown, step: Path[number]): unknown {
  if (typeof step === 'string')
    return isPlainObject(parent) && Object.hasOwn(parent, step) ? (parent[step] ?? undefined) : undefined;
  if (!Array.isArray(parent)) return undefined;
  const byKey = ITEMS.get(parent) ?? {};
  const items = byKey[step.key] ?? new Map(parent.map((item) => [child(item, step.key), item]));
  ITEMS.set(parent, { ...byKey, [step.key]: items });
  return items.get(step.value);
}

export function valueAt(object: unknown, path: Path): unknown {
  return path.reduce(child, object);
}

/** The parts that hold a field, from the outermost to the field itself. */
export function partsAround(path: Path): Path[] {
  return path.map((_, at) => path.slice(0, at + 1));
}

/** As in `spec.containers[cart].image` and `data["app.ini"]`. */
export function pathText(path: Path): string {
  const stepText = (step: Path[number]): string =>
    typeof step !== 'string' ? `[${step.value}]` : /^[\w-]+$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`;
  return path.map(stepText).join('').replace(/^\./, '');
}

/** A map whose keys mean something without each other, unlike a probe's. It is the same empty as absent. */
export function isOpenMap(path: Path): boolean {
  return /^(labels|annotations|data|binaryData|resources|limits|requests|nodeSelector)$/.test(String(path.at(-1)));
}

export function isBlank(value: unknown): boolean {
  return isPlainObject(value) ? Object.values(value).every(isBlank) : Array.isArray(value) ? !value.length : !value;
}

/** Whether the API server leaves this value out of what it stores, as it does most of its own kinds' zeros. */
export function isLeftOut({ group }: Kind, path: Path, value: unknown): boolean {
  const isCustom = !BUILT_IN.test(group) && !/^api(extensions|registration)\.k8s\.io$/.test(group);
  const storesZero = path.some((step) => /^(securityContext|automountServiceAccountToken|emptyDir)$/.test(`${step}`));
  return isBlank(value) && !isCustom && !storesZero && !isOpenMap(path.slice(0, -1));
}

const UNITS = ['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E'];
const BINARY_UNITS = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];

function quantity(value: unknown): string | undefined {
  const [, number, unit = ''] = /^([\d.]+)([numkMGTPE]|[KMGTPE]i)?$/.exec(String(value)) ?? [];
  const factor = UNITS.includes(unit) ? 1000 ** (UNITS.indexOf(unit) - 3) : 1024 ** BINARY_UNITS.indexOf(unit);
  return number && (Number(number) * factor).toPrecision(14);
}

/** The API server rewrites a quantity such as `1024Mi` as `1Gi`. */
export function areEqual(path: Path, one: unknown, other: unknown): boolean {
  const isQuantity = path.at(-2) === 'limits' || path.at(-2) === 'requests';
  return isSameValue(one, other) || (isQuantity && quantity(one) !== undefined && quantity(one) === quantity(other));
}

/** The groups for which Argo CD has Kubernetes' own types, and so merges some lists item by item. */
const BUILT_IN =
  /^(|apps|autoscaling|batch|policy|(admissionregistration|coordination|discovery|networking|node|rbac\.authorization|scheduling|storage)\.k8s\.io)$/;

/** By a list's name: the key that Kubernetes merges it by. */
const MERGE_KEYS = new Map([
  ...['containers', 'initContainers', 'env', 'volumes', 'imagePullSecrets', 'secrets', 'webhooks'].map(
    (list) => [list, 'name'] as const,
  ),
  ['volumeMounts', 'mountPath'],
  ['volumeDevices', 'devicePath'],
  ['hostAliases', 'ip'],
  ['topologySpreadConstraints', 'topologyKey'],
]);

export interface Kind {
  group: string;
  kind: string;
}

export function mergeKey({ kind }: Kind, path: Path): string | undefined {
  if (path.at(-1) !== 'ports') return MERGE_KEYS.get(String(path.at(-1)));
  return kind === 'Service' ? 'port' : /^(initC|c)ontainers$/.test(String(path.at(-3))) ? 'containerPort' : undefined;
}

/** The field that tells the items of these versions of a list apart, if one does. */
export function itemKey(kind: Kind, path: Path, versions: unknown[]): string | undefined {
  const key = mergeKey(kind, path) ?? 'name';
  const isKeyed = (list: unknown = []): boolean => {
    const values = Array.isArray(list) ? list.map((item) => child(item, key)) : [undefined];
    return values.every((value) => /string|number/.test(typeof value)) && new Set(values).size === values.length;
  };
  return versions.every(isKeyed) ? key : undefined;
}

/** The outermost part around this field in which two sides' changes cannot be merged. */
export function wholeAround(resource: Kind & { live?: unknown }, path: Path): Path | undefined {
  const isBuiltIn = BUILT_IN.test(resource.group);
  return partsAround(path.slice(0, -1)).find((part) => {
    const [outer, next] = [String(part.at(-2)), path[part.length]];
    if (typeof next === 'object') return !isBuiltIn || next.key !== mergeKey(resource, part);
    // In most of these one field rules out another, as `value` does `valueFrom`.
    const isUnion = /^(env|volumes)$/.test(outer) || /^(strategy|nodeSelector)$/.test(String(part.at(-1)));
    // Whoever changes an atomic map becomes the manager of all of it, and a kept edit would then pass for Git's.
    return (isBuiltIn && isUnion) || isAtomic(resource.live, part);
  });
}

/** An entry of `metadata.managedFields`. */
export interface Manager {
  name: string;
  time?: string;
  subresource?: string;
  /** It applied server-side. */
  isApply?: boolean;
}

/** All entries of `managedFields` as one tree. A part's managers include those of the fields in it. */
interface Managed {
  managers: Manager[];
  members: Map<string, Managed>;
}

const TREES = new WeakMap<object, Managed>();

function addFields(tree: Managed, fields: unknown, manager: Manager): void {
  tree.managers.push(manager);
  for (const [member, inner] of Object.entries(fieldsOf(fields))) {
    // An item is found by any one of its keys, as a port has both a number and a protocol.
    const keys = member.startsWith('k:') ? Object.entries(fieldsOf(JSON.parse(member.slice(2)))) : undefined;
    for (const name of keys?.map(([key, value]) => `k:${key}=${value}`) ?? [member]) {
      const part = tree.members.get(name) ?? { managers: [], members: new Map() };
      tree.members.set(name, part);
      addFields(part, inner, manager);
    }
  }
}

function managedAt(live: unknown, path: Path): Managed | undefined {
  const metadata = metadataOf(live);
  let tree = TREES.get(metadata);
  if (!tree) {
    tree = { managers: [], members: new Map() };
    TREES.set(metadata, tree);
    for (const { manager, operation, time, subresource, fieldsV1 } of mapsOf(metadata.managedFields)) {
      const [name, isApply] = [textOf(manager) ?? 'unknown', operation === 'Apply' || undefined];
      addFields(tree, fieldsV1, { name, time: textOf(time), subresource: textOf(subresource), isApply });
    }
  }
  for (const step of path)
    tree = tree?.members.get(typeof step === 'string' ? `f:${step}` : `k:${step.key}=${step.value}`);
  return tree;
}

/** An atomic list or map is listed without its members. So is any other once they have all been removed. */
function isAtomic(live: unknown, part: Path): boolean {
  const value = valueAt(live, part);
  if (managedAt(live, part)?.members.size !== 0) return false;
  return Array.isArray(value) || Object.keys(fieldsOf(value)).length > 0;
}

/** Those who last set this field, or an atomic part that holds it. Nobody else manages a field that was removed. */
export function managersOf(live: unknown, path: Path): Manager[] {
  return managedAt(live, partsAround(path).find((part) => isAtomic(live, part)) ?? path)?.managers ?? [];
}

/** Whether a server-side apply removes a part that Git has dropped. An item goes unless another has added it too. */
export function isArgoCdsAlone(live: unknown, path: Path): boolean {
  const item = typeof path.at(-1) === 'object' ? managedAt(live, path)?.members.get('.') : undefined;
  return (item?.managers ?? managersOf(live, path)).every(isArgoCd);
}

/** What a mutating webhook or the API server's defaults do to an apply is put down to Argo CD too. */
export function isArgoCd({ name }: Manager): boolean {
  return /^argocd(-application)?-controller$/.test(name);
}

/** Kubernetes does not record who is a person. An unknown name counts as one, since a lost edit cannot be got back. */
export function isProgram({ name }: Manager): boolean {
  return /controller|operator|autoscal|injector|webhook|updater|reloader|kyverno|keda|pilot-discovery|^(manager|pathgate|kube-.*|[hv]pa.*)$/i.test(
    name,
  );
}
