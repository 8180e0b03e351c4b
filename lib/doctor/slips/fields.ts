import { LRUCache } from 'lru-cache';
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

const cures = new LRUCache<string, string>({ max: 1000 });

/** Keys that are nearly a field, or in the wrong mapping. Kubernetes drops them, and the field takes its default. */
export function fieldSlips(fields: Fields, at: Field, mapping = 'application'): Slip[] {
  const own = FIELDS.get(mapping) ?? [];
  return Object.entries(fields).flatMap(([key, value]): Slip[] => {
    if (!own.includes(key)) {
      const fix = memoize(cures, `${mapping} ${key}`, () => cureFor(key, mapping, own));
      if (!fix) return [];
      const message = `${clipped([...at, key].join('.'))} is not a field of an Application, so it has no effect.`;
      return [{ ...finding('near-miss-field', message, fix), field: [...at, key] }];
    }
    if (key === 'sources' && Array.isArray(value)) {
      return value.flatMap((item, index) =>
        isPlainObject(item) ? fieldSlips(item, [...at, key, index], 'source') : [],
      );
    }
    return FIELDS.has(key) && isPlainObject(value) ? fieldSlips(value, [...at, key], key) : [];
  });
}

/** Empty for a key that is like none of ours. */
function cureFor(key: string, mapping: string, own: string[]): string {
  const meant = mapping === 'source' && REVISION_WORDS.includes(key) ? 'targetRevision' : meantWord(key, own);
  if (meant) return `Rename it to ${meant}.`;
  const home = key === 'namespace' && mapping === 'application' ? 'metadata' : HOMES.get(key);
  if (!home) return '';
  return home === 'application' ? 'Indent it like metadata.' : `Indent it so that it is directly under ${home}.`;
}
