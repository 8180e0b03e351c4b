import { ANNOTATIONS, ROLLOUT_LABEL } from '../../core/argocd/annotations.js';
import { memoize } from '../../core/util/memoize.js';
import { meantWord } from '../../core/util/spelling.js';

const NAME = 'pathgate';
const OWN_KEYS: string[] = [...Object.values(ANNOTATIONS).filter((key) => key.startsWith(`${NAME}/`)), ROLLOUT_LABEL];
const KEYS = [...OWN_KEYS, ANNOTATIONS.paths];

const letters = (text: string): string => text.toLowerCase().replace(/[^a-z]/g, '');
const nameOf = (key: string): string => letters(key.slice(key.lastIndexOf('/') + 1));
const OWN_NAMES = new Map(OWN_KEYS.map((key) => [nameOf(key), key]));
const PATHS_NAMES = [nameOf(ANNOTATIONS.paths), 'generatemanifestpaths', 'manifestpaths', 'generatepaths'];

/** A fleet repeats a few keys many thousand times. */
const known = new Map<string, string | null>();

/** The key of ours that this one is, or nearly is. */
export function meantKey(key: string): string | undefined {
  return memoize(known, key, () => meantWord(key, KEYS) ?? byName(key) ?? null) ?? undefined;
}

/** For another prefix or other separators, as in `pathgate.io/mode` and `pathgate-allowEmpty`. */
function byName(key: string): string | undefined {
  if (meantWord(nameOf(key), PATHS_NAMES) || letters(key).endsWith(nameOf(ANNOTATIONS.paths))) return ANNOTATIONS.paths;
  const name = hasOurPrefix(key) ? nameOf(key) : letters(key).split(NAME)[1];
  const meant = name && meantWord(name, [...OWN_NAMES.keys()]);
  return meant ? OWN_NAMES.get(meant) : undefined;
}

export function hasOurPrefix(key: string): boolean {
  const domain = key.includes('/') ? key.slice(0, key.indexOf('/')).split('.') : [];
  return domain.some((label) => meantWord(label, [NAME]));
}
