// The fields of a Kubernetes object: how one is named, which lists Argo CD merges by a key, and who set it.
import { fieldsOf, isPlainObject, isSameValue, mapsOf, metadataOf, textOf } from '../common/values.js';

/** The item of a list whose `key` has this value. */
export interface Item {
  key: string;
  value: string | number;
}

export type Path = (string | Item)[];

export function child(parent: unknown, step: Path[number]): unknown {
  if (typeof step !== 'string') return mapsOf(parent).find((item) => item[step.key] === step.value);
  return isPlainObject(parent) && Object.hasOwn(parent, step) ? (parent[step] ?? undefined) : undefined;
}

export function valueAt(object: unknown, path: Path): unknown {
  return path.reduce(child, object);
}

/** As in `spec.containers[cart].image` and `data["app.ini"]`. */
export function pathText(path: Path): string {
  const stepText = (step: Path[number]): string =>
    typeof step !== 'string' ? `[${step.value}]` : /^[\w-]+$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`;
  return path.map(stepText).join('').replace(/^\./, '');
}

/** The API server leaves these out of what it stores. */
export function isBlank(value: unknown): boolean {
  return isPlainObject(value) ? Object.values(value).every(isBlank) : Array.isArray(value) ? !value[0] : !value;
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

function mergeKey({ kind }: Kind, path: Path): string | undefined {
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

/** The outermost part around this field that a sync takes whole from Git, or keeps whole. */
export function wholeAround(kind: Kind, path: Path): Path | undefined {
  const isBuiltIn = BUILT_IN.test(kind.group);
  const end = path.findIndex((step, at) => {
    const next = path[at + 1];
    if (typeof next === 'object') return !isBuiltIn || next.key !== mergeKey(kind, path.slice(0, at + 1));
    // Kubernetes merges these so that only one side's fields remain.
    const isUnion = at === 1 && (step === 'strategy' || (step === 'selector' && kind.kind === 'PodDisruptionBudget'));
    return isBuiltIn && next !== undefined && (isUnion || (typeof step === 'object' && path[at - 1] === 'volumes'));
  });
  return end < 0 ? undefined : path.slice(0, end + 1);
}

/** An entry of `metadata.managedFields`. */
export interface Manager {
  name: string;
  time?: string;
  subresource?: string;
}

/** Those who last set this field, or a list that holds it. Nobody manages a field that was removed. */
export function managersOf(live: unknown, path: Path): Manager[] {
  const names = (member: string, step: Path[number]): boolean =>
    typeof step === 'string'
      ? member === `f:${step}`
      : member.startsWith('k:') && child(JSON.parse(member.slice(2)), step.key) === step.value;
  const has = (fields: unknown, at: number): boolean => {
    const [step, members] = [path[at], Object.entries(fieldsOf(fields))];
    if (step === undefined) return true;
    // An atomic list or map is listed without its members. So is an item whose fields others have taken over.
    if (members.length === 0) return typeof path[at - 1] === 'string';
    return members.some(([member, inner]) => names(member, step) && has(inner, at + 1));
  };
  return mapsOf(metadataOf(live).managedFields)
    .filter(({ fieldsV1 }) => has(fieldsV1, 0))
    .map(({ manager, time, subresource }) => ({
      name: textOf(manager) ?? 'unknown',
      time: textOf(time),
      subresource: textOf(subresource),
    }));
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
