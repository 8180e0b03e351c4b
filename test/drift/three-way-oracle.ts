// The three-way rule, judged from the generated shapes and the objects alone. It shares no code with the engine.
import { isDeepStrictEqual as isSame } from 'node:util';
import { fieldsOf, isPlainObject } from '../../lib/common/values.js';
import type { JudgedEdit } from '../../lib/drift/keep.js';
import type { KubeObject } from '../rig/kubernetes/client.js';
import { type Address, type Case, LAST_APPLIED, namesIn, partOf, partsOf, shapeOf, stored } from './three-way-cases.js';
import type { Shape } from './three-way-shapes.js';

export interface Round {
  /** Git's two versions. */
  deployed: KubeObject;
  target: KubeObject;
  /** With the hand edits, before the sync. */
  live: KubeObject;
  edits: JudgedEdit[];
  /** After the sync. Absent if the change waits. */
  synced?: KubeObject;
}

type Versions = Record<
  'deployed' | 'target' | 'wasStored' | 'wanted' | 'live' | 'sent' | 'synced',
  KubeObject | undefined
>;

/** One part of the shape, with its value in each version. */
interface Part extends Versions {
  address: Address;
  shape: Shape;
  /** Itself and those that hold it. */
  around: Part[];
}

function partsIn(shape: Shape, versions: Versions, address: Address = [], around: Part[] = []): Part[] {
  if (Object.values(versions).every((value) => value === undefined)) return [];
  const part: Part = { ...versions, address, shape, around: [...around] };
  part.around.push(part);
  const within = partsOf(shape).flatMap(([name, inner]) => {
    const values = Object.entries(versions).map(([version, value]) => [version, partOf(shape, value, name)]);
    return partsIn(inner, Object.fromEntries(values), [...address, name], part.around);
  });
  return [part, ...within];
}

function partsOfRound(one: Case, { deployed, target, live, synced }: Round): Part[] {
  const shape = shapeOf(one);
  return partsIn(shape, {
    deployed,
    target,
    wasStored: stored(shape, deployed),
    wanted: stored(shape, target),
    live: stored(shape, live),
    sent: JSON.parse(live.metadata.annotations?.[LAST_APPLIED] ?? '{}'),
    synced: synced && stored(shape, synced),
  });
}

/** Of a map or an item, only whether it is there. Its fields are parts of their own. */
const own = ({ shape }: Part, value: unknown): unknown => (shape.values ? value : !shape.isOpen && value !== undefined);
const differs = (part: Part, one: keyof Versions, other: keyof Versions): boolean =>
  !isSame(own(part, part[one]), own(part, part[other]));

const gitTouched = (part: Part): boolean => differs(part, 'deployed', 'target');
/** A default that went with its map is no edit of its own. */
const handTouched = (part: Part): boolean =>
  differs(part, 'wasStored', 'live') && (part.live !== undefined || part.deployed !== undefined);
const gitChangedWithin = (part: Part): boolean => !isSame(part.deployed, part.target);
const isRemovedByHand = (part: Part): boolean => !part.shape.isOpen && handTouched(part) && part.live === undefined;

/** Whether the items that both versions of a list have are in the same order. */
function isInOrder({ shape }: Part, one?: KubeObject, other?: KubeObject): boolean {
  const [these, those] = [namesIn(shape, one), namesIn(shape, other)];
  return isSame(
    these.filter((name) => those.includes(name)),
    those.filter((name) => these.includes(name)),
  );
}

/** Only a person has reordered the list, and that has stayed. */
const keepsHandsOrder = (part: Part): boolean =>
  isInOrder(part, part.deployed, part.target) &&
  !isInOrder(part, part.deployed, part.live) &&
  isInOrder(
    part,
    part.live,
    part.synced?.filter((item) => namesIn(part.shape, part.target).includes(namesIn(part.shape, [item])[0])),
  );

/** One of the manual's exceptions: an apply may not remove what a person has set to Git's own value. */
function isLeftToPerson(part: Part, { metadata }: KubeObject): boolean {
  const isRemoved =
    gitTouched(part) &&
    (part.target === undefined || Object.keys(fieldsOf(part.deployed)).some((name) => !(name in part.target)));
  // An atomic map is listed without its members.
  const member = (fields: KubeObject | undefined, name: string) =>
    isSame(fields, {})
      ? fields
      : Object.entries(fields ?? {}).find(([key]) =>
          key.startsWith('k:')
            ? Object.values(JSON.parse(key.slice(2)))
                .map(String)
                .includes(name)
            : key === `f:${name}`,
        )?.[1];
  const isManager = ({ manager, fieldsV1 }: KubeObject): boolean =>
    !manager.startsWith('argocd') && !isSame(fieldsV1, {}) && !!part.address.reduce(member, fieldsV1);
  return isRemoved && !handTouched(part) && metadata.managedFields.some(isManager);
}

/** The only reasons for which a change may wait, each about the edited part or one that holds it. */
const MAY_WAIT: Record<string, (part: Part, one: Case) => boolean> = {
  'both changed what Argo CD cannot merge': (part) => !!part.shape.isWhole && gitChangedWithin(part),
  'Git changed the inside of what was removed': (part) =>
    isRemovedByHand(part) && !!part.target && gitChangedWithin(part),
  'Git emptied the list, and spelt that as null': (part, { empty }) =>
    empty === 'null' && !!part.shape.key && !part.target && gitChangedWithin(part),
  'Git reordered the list': (part) => !!part.shape.key && !isInOrder(part, part.live, part.target),
  'an apply may leave what Git removed': (part, { isServerSide }) =>
    gitTouched(part) && part.target === undefined && (isServerSide || part.sent === undefined),
};

const addressOf = ({ path }: JudgedEdit): Address =>
  path.map((step) => (typeof step === 'string' ? step : String(step.value)));
const holds = (outer: Address, inner: Address): boolean => outer.every((name, at) => name === inner[at]);

export const waits = (edits: JudgedEdit[]): boolean => edits.some(({ fate, isByHand }) => isByHand && fate === 'lost');

/** Each way in which this round breaks the rule. */
export function faultsIn(one: Case, round: Round): string[] {
  const { edits, synced } = round;
  const parts = partsOfRound(one, round);
  const isAbout = (edit: JudgedEdit, { address, shape }: Part): boolean =>
    holds(addressOf(edit), address) || (!!shape.values && holds(address, addressOf(edit)));

  function faultOfEdit(edit: JudgedEdit): string | undefined {
    const about = parts.filter((part) => isAbout(edit, part));
    // Kubernetes puts a default down to whoever added its map, or removed that and added it again.
    const isDefault = (part: Part): boolean => part.deployed === undefined && part.wasStored !== undefined;
    if (about.every((part) => isDefault(part) && !handTouched(part))) return undefined;
    const near = about.flatMap((part) => part.around);
    if (!edit.isByHand) return 'is put down to a program';
    if (!near.some(handTouched)) return 'is reported, but nobody edited it';
    if (edit.fate === 'overwritten' && !near.some(gitTouched)) return 'is overwritten, but Git did not touch it';
    const mayWait = near.some((part) => Object.values(MAY_WAIT).some((reason) => reason(part, one)));
    return edit.fate === 'lost' && !mayWait ? `waits for no good reason: ${edit.cause}` : undefined;
  }

  function faultOfPart(part: Part): string | undefined {
    const fates = edits.filter((edit) => isAbout(edit, part)).map(({ fate }) => fate);
    const isAdded = part.shape.parts && part.live !== undefined;
    if (handTouched(part) && !isAdded && fates.length === 0) return 'was edited, but is not reported';
    if (!synced) return undefined;
    if (part.shape.key && !isInOrder(part, part.target, part.synced) && !keepsHandsOrder(part))
      return "is not in Git's order";
    if (part.around.some((outer) => isLeftToPerson(outer, round.live))) return undefined;
    if (gitTouched(part) && differs(part, 'wanted', 'synced')) return "does not have Git's value";
    if (!handTouched(part)) {
      const isInRemoved = part.around.some((outer) => isRemovedByHand(outer) && outer.synced === undefined);
      return differs(part, 'wanted', 'synced') && !isInRemoved ? 'was changed by neither side' : undefined;
    }
    if (!differs(part, 'live', 'synced')) {
      const isOnlyEdit = !part.around.some(gitTouched);
      return isOnlyEdit && fates.includes('overwritten') ? 'stayed, but is reported as overwritten' : undefined;
    }
    // An edit may also go with an item or a map that Git adds or removes, or that comes back for Git's change.
    const isBack = !part.shape.values && isRemovedByHand(part) && gitChangedWithin(part);
    if (!isBack && !part.around.some(gitTouched)) return 'lost its edit';
    // The shapes take some maps as one value. Git may agree with the edit in one, and change the rest.
    const isAgreed = !!part.shape.values && isPlainObject(part.live) && fates.includes('adopted');
    return isAdded || isAgreed || fates.includes('overwritten')
      ? undefined
      : 'lost its edit, and is not reported as overwritten';
  }

  return [
    ...edits.map((edit) => [addressOf(edit), faultOfEdit(edit)] as const),
    ...parts.map((part) => [part.address, faultOfPart(part)] as const),
  ].flatMap(([address, fault]) => (fault ? `${address.join(' > ')} ${fault}` : []));
}

/** What to print of a round that has faults: each part that is not the same in all versions. */
export function describeRound(one: Case, round: Round): string[] {
  const { edits, synced } = round;
  const rows = partsOfRound(one, round).flatMap((part) => {
    const values = [part.wasStored, part.wanted, part.live, synced ? part.synced : part.live].map((value) =>
      part.shape.key ? namesIn(part.shape, value) : own(part, value),
    );
    const [was, git, hand, now] = values.map((value) => JSON.stringify(value));
    const isQuiet = values.every((value) => isSame(value, values[0])) && !gitTouched(part);
    return isQuiet ? [] : `${part.address.join(' > ')}: was ${was}, Git ${git}, by hand ${hand}, now ${now}`;
  });
  return [...rows, ...edits.map((edit) => `${edit.fate}: ${addressOf(edit).join(' > ')}`)];
}
