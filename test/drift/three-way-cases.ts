// Generated cases: a manifest, and two rounds of hand edits and of changes in Git.
import fc from 'fast-check';
import { type Random, seededRandom } from '../model/random.js';
import type { KubeObject } from '../rig/kubernetes/client.js';
import { KINDS, type Shape } from './three-way-shapes.js';

/** The names of the maps' keys and the lists' items on the way to a part. */
export type Address = string[];

export interface Case {
  kind: keyof typeof KINDS;
  seed: number;
  isServerSide: boolean;
  /** How Git spells a list or map that has nothing in it. Helm charts do all three. */
  empty: 'absent' | 'empty' | 'null';
  /** Each number is the seed of one operation. */
  rounds: { manager: string; byHand: number[]; inGit: number[] }[];
}

const KUBECTL_APPLY = 'kubectl-client-side-apply';
export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

const seed = fc.noShrink(fc.noBias(fc.nat()));
const operations = (minLength: number) => fc.array(seed, { minLength, maxLength: 3 });
const manager = fc.constantFrom('kubectl-edit', 'kubectl-patch', 'k9s', KUBECTL_APPLY);
const round = (edits: number) => fc.record({ manager, byHand: operations(edits), inGit: operations(1) });

export const cases: fc.Arbitrary<Case> = fc.noBias(
  fc.record({
    kind: fc.constantFrom('Deployment', 'Deployment', 'Deployment', 'Service', 'ConfigMap', 'Widget'),
    seed,
    isServerSide: fc.boolean(),
    empty: fc.constantFrom('absent', 'absent', 'empty', 'null'),
    rounds: fc.tuple(round(1), round(0)),
  }),
);

export const partsOf = (shape: Shape): [string, Shape][] => Object.entries(shape.parts ?? {});

/** An item comes without its key. */
export function partOf({ key }: Shape, parent: KubeObject | undefined, name: string): KubeObject | undefined {
  if (!key) return parent?.[name] ?? undefined;
  const item = parent?.find((one: KubeObject) => String(one[key]) === name);
  return item && Object.fromEntries(Object.entries(item).filter(([field]) => field !== key));
}

export const namesIn = ({ key = '' }: Shape, list?: KubeObject): string[] =>
  list?.map((item: KubeObject) => String(item[key])) ?? [];

/** Undefined removes the part. A new item goes in at `position`. */
function withPart(shape: Shape, parent: KubeObject | undefined, name: string, part: unknown, position = 99) {
  const { key } = shape;
  if (!key) return JSON.parse(JSON.stringify({ ...parent, [name]: part }));
  const at = namesIn(shape, parent).indexOf(name);
  const items = part ? [{ [key]: /port/i.test(key) ? Number(name) : name, ...part }] : [];
  return (parent ?? []).toSpliced(at < 0 ? position : at, at < 0 ? 0 : 1, ...items);
}

const isEmpty = (value: unknown): boolean => Object.keys(value ?? {}).length === 0;
const tidy = (shape: Shape, value: KubeObject) => (shape.isOpen && isEmpty(value) ? undefined : value);

/** Builds a value anew from its known parts, the innermost first. Lists keep their order. */
function rebuilt(shape: Shape, value: KubeObject | undefined, visit: (shape: Shape, value: unknown) => unknown) {
  if (!shape.parts || !value) return visit(shape, value) as KubeObject;
  const names = shape.key ? namesIn(shape, value) : Object.keys(shape.parts);
  let built = shape.key ? [] : {};
  for (const name of names) {
    built = withPart(shape, built, name, rebuilt(shape.parts[name], partOf(shape, value, name), visit));
  }
  return visit(shape, tidy(shape, built)) as KubeObject;
}

/** What the API server makes of a manifest's known parts. */
export const stored = (shape: Shape, value: KubeObject): KubeObject =>
  rebuilt(shape, value, (part, inner) => (part.stored ? part.stored(inner) : inner));

function generate(shape: Shape, random: Random): unknown {
  if (shape.values) return random.pick(shape.values);
  let value = shape.key ? [] : {};
  for (const [name, part] of partsOf(shape)) {
    if (part.isRequired || random.chance(0.6)) value = withPart(shape, value, name, generate(part, random));
  }
  return tidy(shape, value);
}

/** Every part that an operation could change, add or remove. */
function places(shape: Shape, value: KubeObject | undefined): Address[] {
  return partsOf(shape).flatMap(([name, part]) => {
    const inner = partOf(shape, value, name);
    const isFixed = part.isRequired && !part.key && (part.values?.length ?? 1) === 1;
    const within = inner || part.isOpen ? places(part, inner) : [];
    return [...(isFixed ? [] : [[]]), ...within].map((rest) => [name, ...rest]);
  });
}

function operate(
  shape: Shape,
  parent: KubeObject | undefined,
  [name, ...rest]: Address,
  random: Random,
  isGit = false,
) {
  const part = shape.parts?.[name] as Shape;
  const value = partOf(shape, parent, name);
  const changed = (): unknown => {
    if (rest.length > 0) return operate(part, value, rest, random, isGit);
    if (value === undefined) return generate(part, random);
    if (part.key && isGit && random.chance(0.6)) return [...value.slice(1), value[0]];
    if (!part.isRequired && (!part.values || random.chance(0.3))) return undefined;
    return part.values
      ? random.pick(part.values.filter((one) => JSON.stringify(one) !== JSON.stringify(value)))
      : value;
  };
  return tidy(shape, withPart(shape, parent, name, changed(), random.below(4))) as KubeObject;
}

export const shapeOf = ({ kind }: Case): Shape => KINDS[kind].shape;

/** The known parts of what Git has at first. */
export const firstVersion = (one: Case) => generate(shapeOf(one), seededRandom(one.seed)) as KubeObject;

/** Most of a case's operations fall near one place, or the two sides would seldom meet. */
export function afterOperations(one: Case, object: KubeObject, seeds: number[], side: 'hand' | 'git'): KubeObject {
  const shape = shapeOf(one);
  const focus = seededRandom(one.seed + 1).pick(places(shape, firstVersion(one)));
  return seeds.reduce((value, seed) => {
    const random = seededRandom(seed);
    const all = places(shape, value);
    const around = focus.slice(0, Math.max(0, focus.length - random.pick([0, 1, 1, 1, 2, 99])));
    const near = all.filter((place) => around.every((name, at) => place[at] === name));
    return operate(shape, value, random.pick(near.length > 0 ? near : all), random, side === 'git');
  }, object);
}

export function manifestOf(one: Case, name: string, version: KubeObject): KubeObject {
  const spell = (shape: Shape, value: unknown): unknown => {
    if (value !== undefined || !shape.isOpen || one.kind === 'Widget' || one.empty === 'absent') return value;
    return one.empty === 'null' ? null : shape.key ? [] : {};
  };
  const { metadata, ...rest } = rebuilt(shapeOf(one), version, spell);
  return { apiVersion: KINDS[one.kind].apiVersion, kind: one.kind, metadata: { ...metadata, name }, ...rest };
}

/** The live object as a person saves it. `kubectl apply` also notes what it has sent. */
export function editedByHand(one: Case, live: KubeObject, { manager, byHand }: Case['rounds'][number]): KubeObject {
  const edited = afterOperations(one, live, byHand, 'hand');
  // Argo CD's own labels and annotations stay.
  const { labels, annotations } = live.metadata;
  const own = (map: KubeObject = {}) =>
    Object.fromEntries(Object.entries(map).filter(([key]) => /(kubernetes|argoproj)\.io\//.test(key)));
  const metadata = {
    ...edited.metadata,
    labels: { ...own(labels), ...edited.metadata.labels },
    annotations: { ...own(annotations), ...edited.metadata.annotations },
  };
  if (manager === KUBECTL_APPLY) {
    const sent = manifestOf({ ...one, empty: 'absent' }, metadata.name, edited);
    metadata.annotations[LAST_APPLIED] = JSON.stringify(sent);
  }
  return { ...edited, metadata };
}
