import { UnreadError } from '../common/errors.js';
import { changedFiles } from './changes.js';
import { type Fingerprint, fingerprintAt, type Watch } from './fingerprint.js';
import type { Fallback } from './inputs/fallback.js';
import type { Trees } from './trees/trees.js';

/** What a source watches at one commit. */
export interface Seen extends Fingerprint {
  /** With `auto`: only a change in these paths can change the fingerprint. */
  paths?: string[];
  fallback?: Fallback;
  /** Changes when the source reads other files, and not with what they hold. */
  reads?: string;
}

/** The one way in which plan, reconcile and `affected` learn whether a source's files differ. */
export interface SourceWatch {
  /** `ahead` suits a commit that many Applications will be read at. */
  at(commit: string, ahead: boolean): Promise<Seen>;
  /** With `auto`, two commits can be sure to render the same although their fingerprints differ. */
  rendersAlike(from: string, to: string): Promise<boolean>;
  /** The watched files that differ, as far as they can be listed. `whole`: in all the repository. */
  changes(from: string, to: string, whole: boolean): Promise<string[]>;
  /** Each file that it is known to read, with the files that lead to it. */
  chains(commit: string): Promise<Map<string, string[]>>;
}

/** Catches for `rendersAlike`: a file that cannot be read may differ. */
export function falseIfUnread(error: unknown): false {
  if (error instanceof UnreadError) return false;
  throw error;
}

export async function hasSameFiles(watch: SourceWatch, from: string, to: string): Promise<boolean> {
  const [before, after] = [await watch.at(from, false), await watch.at(to, false)];
  return before.digest === after.digest || watch.rendersAlike(from, to);
}

/** Of a source with a paths annotation. */
export function declaredWatch(trees: Trees, watch: Watch): SourceWatch {
  return {
    at: (commit, ahead) => fingerprintAt(trees, commit, watch, ahead),
    rendersAlike: async () => false,
    changes: (from, to, whole) => changedFiles(trees, from, to, watch, whole),
    chains: async () => new Map(),
  };
}

type FallingBack = Seen & { fallback: Fallback; watch: Watch };

/** The annotation together with `known`, or the whole repository if the annotation names no file. */
export async function fallBack(
  trees: Trees,
  commit: string,
  declared: Watch,
  known: string[],
  fallback: Fallback,
): Promise<FallingBack> {
  const all = [...declared.paths, ...known];
  const whole = fallback.whole || all.includes('') || (await fingerprintAt(trees, commit, declared, false)).ungated;
  const watch = { paths: whole ? [''] : [...new Set(all)], ignore: declared.ignore };
  const { digest } = await fingerprintAt(trees, commit, watch, false);
  return { digest, ungated: false, paths: watch.paths, fallback: { ...fallback, whole }, watch };
}

export function wholeWatch(trees: Trees, ignore: string[], fallback: Fallback): SourceWatch {
  const whole = { paths: [''], ignore };
  return { ...declaredWatch(trees, whole), at: (commit) => fallBack(trees, commit, whole, [], fallback) };
}
