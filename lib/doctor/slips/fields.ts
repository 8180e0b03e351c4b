import type { Fields } from '../../core/inputs/fields.js';
import { clipped } from '../../core/util/clipped.js';
import { memoize } from '../../core/util/memoize.js';
import { isPlainObject } from '../../core/util/plain-object.js';
import { meantWord } from '../../core/util/spelling.js';
import { finding } from '../finding.js';
import type { Field, Slip } from './slip.js';

/** By the mapping's own key, the fields that decisions rest on. Others are left alone, since Argo CD keeps adding some. */
const FIELDS = new Map(
  Object.entries({
    application: ['apiVersion', 'metadata', 'spec'],
    metadata: ['name', 'namespace', 'labels', 'annotations'],
    spec: ['project', 'source', 'sources', 'sourceHydrator', 'destination', 'syncPolicy', 'ignoreDifferences'],
    source: ['repoURL', 'path', 'targetRevision', 'tagPrefix', 'chart', 'ref', 'helm', 'kustomize', 'directory'],
    helm: ['valueFiles', 'fileParameters', 'ignoreMissingValueFiles'],
    kustomize: ['components', 'patches'],
    directory: ['recurse', 'include', 'exclude', 'jsonnet'],
    destination: [],
    syncPolicy: ['automated', 'syncOptions'],
    automated: ['enabled', 'prune', 'selfHeal', 'allowEmpty'],
  }),
);

/** Where each field belongs that a wrong indentation can have moved. The others are at home in several mappings, or have a check of their own. */
const HOMES = new Map(
  [...FIELDS].flatMap(([mapping, keys]) =>
    keys.filter((key) => !/^(?:name|apiVersion|metadata|annotations)/.test(key)).map((key) => [key, mapping] as const),
  ),
);

/** Other tools' words for `targetRevision`. */
const REVISION_WORDS = ['revision', 'branch', 'tag'];

/** A fleet repeats a few keys many thousand times. */
const cures = new Map<string, string>();

/** Keys that are nearly a field, or in the wrong mapping. Kubernetes drops them, and the field takes its default. */
export function fieldSlips(application: Fields, at: Field): Slip[] {
  const slips: Slip[] = [];
  const check = (fields: unknown, place: Field, mapping: string): void => {
    const own = FIELDS.get(mapping) ?? [];
    if (!isPlainObject(fields)) return;
    for (const key of Object.keys(fields)) {
      const value = fields[key];
      if (!own.includes(key)) {
        const fix = memoize(cures, `${mapping} ${key}`, () => cureFor(key, mapping, own));
        if (fix) slips.push(ineffective([...place, key], fix));
      } else if (key === 'sources' && Array.isArray(value)) {
        for (const [index, source] of value.entries()) check(source, [...place, key, index], 'source');
      } else if (FIELDS.has(key)) check(value, [...place, key], key);
    }
  };
  check(application, at, 'application');
  return slips;
}

function ineffective(field: Field, fix: string): Slip {
  const message = `${clipped(field.join('.'))} is not a field of an Application, so it has no effect.`;
  return { ...finding('near-miss-field', message, fix), field };
}

/** Empty for a key that is like none of ours. */
function cureFor(key: string, mapping: string, own: string[]): string {
  const meant = mapping === 'source' && REVISION_WORDS.includes(key) ? 'targetRevision' : meantWord(key, own);
  if (meant) return `Rename it to ${meant}.`;
  const home = key === 'namespace' && mapping === 'application' ? 'metadata' : HOMES.get(key);
  if (!home) return '';
  return home === 'application' ? 'Indent it like metadata.' : `Indent it so that it is directly under ${home}.`;
}
