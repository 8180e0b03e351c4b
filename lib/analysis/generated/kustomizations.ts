// What a parent's kustomizations do to its children, as far as that shows without running kustomize.

import { type Fields, mapsOf, textOf, textsOf } from '../../common/values.js';
import { joinPath, parentOf } from '../../watch/inputs/repo-path.js';

export interface Patch {
  /** The kustomization. */
  file: string;
  target?: unknown;
  /** It has either a file, or its text inline. */
  path?: string;
  text?: string;
}

const LISTS = ['resources', 'bases', 'components'];
const PATCHES = ['patches', 'patchesJson6902', 'patchesStrategicMerge'];
/** With these, any file can change any resource. */
const FAR_REACHING = ['replacements', 'vars', 'transformers', 'generators', 'helmCharts'];
const REMOTE = /:\/\/|^git@|^github\.com|\?/;

export function patchesOf(file: string, fields: Fields): Patch[] {
  const merged = textsOf(fields.patchesStrategicMerge).map((entry) =>
    /:\s/.test(entry) ? { patch: entry } : { path: entry },
  );
  return [...mapsOf(fields.patches), ...mapsOf(fields.patchesJson6902), ...merged].map(
    ({ target, path, patch }: Fields) => {
      const name = textOf(path);
      return { file, target, ...(name ? { path: joinPath(parentOf(file), name) } : { text: textOf(patch) }) };
    },
  );
}

/** All but its patches and the files that it lists, which are compared by themselves. Undefined if there is no more. */
export function transformsOf(fields: Fields): Fields | undefined {
  const known = ['apiVersion', 'kind', 'metadata', ...LISTS, ...PATCHES];
  const others = Object.entries(fields).filter(([key]) => !known.includes(key));
  const remotes = LISTS.flatMap((key) => textsOf(fields[key])).filter((entry) => REMOTE.test(entry));
  return others.length + remotes.length > 0 ? { ...Object.fromEntries(others), remotes } : undefined;
}

export function isFarReaching(fields: Fields): boolean {
  return FAR_REACHING.some((key) => fields[key]);
}

export function renames({ namePrefix, nameSuffix }: Fields): boolean {
  return Boolean(namePrefix || nameSuffix);
}

export interface Identity {
  name: string;
  namespace?: string;
}

/** `chain` has the kustomizations from the source's own inwards. */
export function renamed(identity: Identity, chain: Fields[]): Identity {
  return chain.reduceRight<Identity>(
    ({ name, namespace }, fields) => ({
      name: `${textOf(fields.namePrefix) ?? ''}${name}${textOf(fields.nameSuffix) ?? ''}`,
      namespace: textOf(fields.namespace) ?? namespace,
    }),
    identity,
  );
}
