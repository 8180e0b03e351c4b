// The writes with which `hold` and `unhold` change the ConfigMaps.

import type { ConfigMap } from '../../common/ports.js';
import { digest } from '../../common/values.js';
import { type EntryKind, formatEntry, type Holds, type Note, ownConfigMapName, spellingsOf } from './holds.js';

/** The longest names would make half of the 1 MiB that a ConfigMap holds. */
const NAMES_IN_ONE = 1500;
const LONGEST_NAME = 253;

export interface HoldChange {
  namespace: string;
  /** The holds and consents of these Applications end. */
  apps: string[];
  /** By bare name: the other Applications that it means, which stay held. */
  namesakes?: ReadonlyMap<string, string[]>;
  /** What takes their place, for some or all of the Applications. */
  next: { kind: EntryKind; apps: string[]; note: Note };
}

export type Edit = { put: ConfigMap } | { remove: ConfigMap };

/**
 * Gives none once the change is made. New ConfigMaps come first, so that replacing a hold leaves no gap.
 * `mayTakeOwnName` is false where a ConfigMap without the label may have that name.
 */
export function editsFor(holds: Holds, change: HoldChange, mayTakeOwnName: boolean): Edit[] {
  const ended = new Set(change.apps.flatMap(spellingsOf));
  const present = new Map(holds.entries.map((entry) => [entry.hold.configMap, entry]));
  const { kind, apps, note } = change.next;
  const nameFor = (part: string[]): string => {
    const own = ownConfigMapName(part[0] ?? '');
    const holder = present.get(own)?.names;
    const isFree = holder ? [holder].flat().every((name) => ended.has(name)) : mayTakeOwnName;
    const isOwn = kind === 'hold' && part.length === 1 && own.length <= LONGEST_NAME && isFree;
    return isOwn ? own : `pathgate-${kind}-${digest([part, note]).slice(0, 10)}`;
  };
  const wanted = Array.from({ length: Math.ceil(apps.length / NAMES_IN_ONE) }, (_, index) => {
    const part = apps.slice(index * NAMES_IN_ONE, (index + 1) * NAMES_IN_ONE);
    const name = nameFor(part);
    const { resourceVersion } = present.get(name)?.configMap.metadata ?? {};
    return formatEntry({ namespace: change.namespace, name, resourceVersion }, kind, part, note);
  });
  const isInPlace = ({ metadata, data = {} }: ConfigMap): boolean => {
    const entry = present.get(metadata.name);
    const stored = entry?.configMap.data ?? {};
    return entry?.kind === kind && Object.keys({ ...data, ...stored }).every((key) => stored[key] === data[key]);
  };

  const others = holds.inForce.filter(({ hold }) => !wanted.some(({ metadata }) => metadata.name === hold.configMap));
  const cleared = others.flatMap((entry): Edit[] => {
    const { names, configMap } = entry;
    // Nobody knows for whom it was meant, so only a person can put it right.
    if (names === 'everything') return [];
    const left = names.flatMap((name) => (ended.has(name) ? (change.namesakes?.get(name) ?? []) : name));
    if (left.length === 0) return [{ remove: configMap }];
    const data = { ...configMap.data, applications: left.join('\n') };
    return names.some((name) => ended.has(name)) ? [{ put: { ...configMap, data } }] : [];
  });
  return [...wanted.filter((configMap) => !isInPlace(configMap)).map((put) => ({ put })), ...cleared];
}
