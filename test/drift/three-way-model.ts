// A small model of the API server's field managers, of both kinds of apply, and of a sync that respects ignore rules.
// It covers the generated shapes only. test/cluster/three-way.test.ts puts the real ones before the same oracle.
import { isDeepStrictEqual as isSame } from 'node:util';
import type { IgnoreRule } from '../../lib/argocd/application.js';
import type { KubeObject } from '../rig/kubernetes/client.js';
import { type Case, LAST_APPLIED, manifestOf, shapeOf, stored } from './three-way-cases.js';

const ARGO = 'argocd-controller';
const MERGE_KEYS: Record<string, string> = {
  containers: 'name',
  initContainers: 'name',
  env: 'name',
  volumes: 'name',
  volumeMounts: 'mountPath',
};
const ATOMIC_MAPS = ['f:nodeSelector', 'f:selector', 'f:secretKeyRef'];

/** An object named as `managedFields` names it: `f:` before a field, and a merged list as a map of `k:` items. */
type Tree = KubeObject;
type Steps = string[];

const isMap = (value: unknown): value is Tree => typeof value === 'object' && !!value && !Array.isArray(value);
const isItem = (step = ''): boolean => step.startsWith('k:');
const at = (tree: Tree, steps: Steps): Tree | undefined => steps.reduce((inner, step) => inner?.[step], tree);
const itemStep = (key: string, value: unknown): string => `k:${JSON.stringify({ [key]: value })}`;

function toTree(value: KubeObject, name = ''): Tree {
  const key = name === 'ports' && value?.[0] ? (value[0].port ? 'port' : 'containerPort') : MERGE_KEYS[name];
  if (Array.isArray(value) && (key || value.length === 0))
    return Object.fromEntries(value.map((item) => [itemStep(key, item[key]), toTree(item)]));
  if (!isMap(value)) return value;
  const given = Object.entries(value).filter(([, inner]) => inner !== undefined);
  return Object.fromEntries(given.map(([field, inner]) => [`f:${field}`, toTree(inner, field)]));
}

function fromTree(tree: Tree, name = ''): KubeObject {
  if (!isMap(tree)) return tree;
  if (name === 'ports' || name in MERGE_KEYS) return Object.values(tree).map((item) => fromTree(item));
  return Object.fromEntries(
    Object.entries(tree).map(([step, inner]) => [step.slice(2), fromTree(inner, step.slice(2))]),
  );
}

const isLeaf = (tree: unknown, step?: string): boolean => !isMap(tree) || ATOMIC_MAPS.includes(step ?? '');

/** Each part that can have a manager, as JSON. */
function partsOf(tree: Tree, steps: Steps = []): string[] {
  if (isLeaf(tree, steps.at(-1))) return [];
  return Object.keys(tree).flatMap((step) => [
    JSON.stringify([...steps, step]),
    ...partsOf(tree[step], [...steps, step]),
  ]);
}

/** Puts `wanted` over `live`, and takes out what `isDropped` says. Items that both have come in `wanted`'s order. */
function merged(
  live: Tree,
  wanted: Tree,
  isDropped: (steps: Steps) => boolean,
  isServerSide: boolean,
  steps: Steps = [],
) {
  if (!isMap(wanted) || (isServerSide && isLeaf(wanted, steps.at(-1)))) return wanted;
  // kubectl's `retainKeys`.
  const isUnion =
    !isServerSide && Object.keys(wanted).length > 0 && (steps.at(-1) === 'f:strategy' || steps.at(-2) === 'f:volumes');
  const result: Tree = {};
  for (const step of Object.keys({ ...wanted, ...live })) {
    const [inner, within] = [wanted[step], [...steps, step]];
    if (inner === null && !isServerSide) continue;
    if (inner != null) result[step] = merged(live?.[step], inner, isDropped, isServerSide, within);
    else if (!isUnion && !isDropped(within) && live?.[step] !== undefined) {
      result[step] = isLeaf(live[step], step) ? live[step] : merged(live[step], {}, isDropped, isServerSide, within);
    }
  }
  return result;
}

/** Reads the two forms of rule that Argo CD is given, and nothing else. */
function fieldsNamedBy({ jsonPointers = [], jqPathExpressions = [] }: IgnoreRule): Steps[] {
  const text = '"(?:[^"\\\\]|\\\\.)*"';
  const filter = new RegExp(`\\.\\[(${text})\\]|select\\(\\.(\\w+) == (${text}|\\d+)\\)`, 'g');
  const unescaped = (name: string): string => `f:${name.replaceAll('~1', '/').replaceAll('~0', '~')}`;
  return [
    ...jsonPointers.map((pointer) => pointer.split('/').slice(1).map(unescaped)),
    ...jqPathExpressions.map((expression) =>
      [...expression.matchAll(filter)].map(([, name, key, value]) =>
        name ? `f:${JSON.parse(name)}` : itemStep(key, JSON.parse(value)),
      ),
    ),
  ];
}

/** Argo CD's `normalizeTargetResources`: the field goes from the target, and comes back as it is live. */
function respecting(target: Tree, live: Tree, [step, ...rest]: Steps): Tree {
  const isLive = at(live, [step, ...rest]) !== undefined;
  if (!isLive && !isMap(target)) return target;
  // A list that is not merged is copied whole.
  const isLast = rest.length === 0 || Array.isArray(live?.[step]);
  const inner = isLast ? live?.[step] : respecting(target?.[step] ?? keyOf(step), live?.[step], rest);
  const all = { ...target, [step]: inner };
  const steps =
    isItem(step) && isLive
      ? inLiveOrder(
          Object.keys(live).filter((one) => one in all),
          Object.keys(target ?? {}),
        )
      : Object.keys(all);
  return Object.fromEntries(steps.filter((one) => all[one] !== undefined).map((one) => [one, all[one]]));
}

const keyOf = (step: string): Tree | undefined => (isItem(step) ? toTree(JSON.parse(step.slice(2))) : undefined);

/** The live items keep their order. A new one goes before the first of them that follows it in the target. */
function inLiveOrder(live: string[], target: string[]): string[] {
  const added = target.filter((step) => !live.includes(step));
  const merged = live.flatMap((step) => {
    const end = added.findIndex((one) => target.indexOf(one) > target.indexOf(step));
    return [...added.splice(0, end < 0 ? added.length : end), step];
  });
  return [...merged, ...added];
}

/** One object in a cluster. */
export function modelCluster(one: Case) {
  const owned = new Map<string, Set<string>>();
  let live: Tree = {};
  let sent: string | undefined;

  /** Stores an object. Whoever changes a field takes it from all others, and nobody manages what has gone. */
  function store(object: KubeObject, manager: string, applied?: Tree): void {
    const next = toTree(manifestOf({ ...one, empty: 'absent' }, 'case', stored(shapeOf(one), object)));
    const [had, has] = [new Set(partsOf(live)), new Set(partsOf(next))];
    const isChanged = (part: string): boolean => {
      const steps = JSON.parse(part);
      return !had.has(part) || (isLeaf(at(next, steps), steps.at(-1)) && !isSame(at(live, steps), at(next, steps)));
    };
    const changed = new Set([...has].filter(isChanged));
    for (const [name, parts] of owned)
      owned.set(name, new Set([...parts].filter((part) => has.has(part) && !changed.has(part))));
    // A server-side apply manages the fields and items that it sends, but not the maps around them.
    const isSent = (part: string): boolean => {
      const steps = JSON.parse(part);
      const value = at(applied as Tree, steps);
      return has.has(part) && (isItem(steps.at(-1)) || isLeaf(value, steps.at(-1)) || isSame(value, {}));
    };
    owned.set(
      manager,
      new Set(applied ? partsOf(applied).filter(isSent) : [...(owned.get(manager) ?? []), ...changed]),
    );
    live = next;
  }

  function fieldsV1(parts: Set<string>): Tree {
    const fields: Tree = {};
    for (const part of parts) {
      const steps: Steps = JSON.parse(part);
      steps.reduce((inner, step) => Object.assign(inner, { [step]: inner[step] ?? {} })[step], fields);
    }
    for (const inner of [...parts].map((part) => at(fields, JSON.parse(part)) as Tree))
      if (Object.keys(inner).length > 0) inner['.'] = {};
    return fields;
  }

  function isDroppedByServer(steps: Steps): boolean {
    const part = JSON.stringify(steps);
    const has = (parts: Set<string>): boolean =>
      isItem(steps.at(-1)) ? parts.has(part) : [...parts].some((inner) => inner.startsWith(part.slice(0, -1)));
    return [...owned].every(([name, parts]) => has(parts) === (name === ARGO));
  }

  return {
    get(): KubeObject {
      const object = fromTree(live);
      const managedFields = [...owned].map(([manager, parts]) => ({ manager, fieldsV1: fieldsV1(parts) }));
      const annotations = { ...object.metadata.annotations, ...(sent && { [LAST_APPLIED]: sent }) };
      return { ...object, metadata: { ...object.metadata, annotations, managedFields } };
    },
    save(object: KubeObject, manager: string): void {
      sent = object.metadata.annotations[LAST_APPLIED];
      store(object, manager);
    },
    sync(manifest: KubeObject, rules: IgnoreRule[]) {
      const target = rules
        .flatMap(fieldsNamedBy)
        .reduce((tree, field) => respecting(tree, live, field), toTree(manifest));
      if (one.isServerSide) return store(fromTree(merged(live, target, isDroppedByServer, true)), ARGO, target);
      // kubectl always sends annotations, to hold its own.
      target['f:metadata']['f:annotations'] ??= {};
      const last = toTree(JSON.parse(sent ?? '{}'));
      sent = JSON.stringify(fromTree(target));
      return store(fromTree(merged(live, target, (steps) => at(last, steps) !== undefined, false)), ARGO);
    },
  };
}
