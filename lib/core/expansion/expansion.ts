import type { Snapshot } from '../inputs/snapshot.js';

/** The files that a Git generator reads, or a clause that says why they are not at hand. */
export type GeneratorFiles = (repoURL: string, revision: string) => Promise<Snapshot | { absent: string }>;

/** Something in an ApplicationSet for which no Application is given. */
export interface NotExpanded {
  /**
   * `outside`: only a cluster or another service can answer it. `unsupported`: pathgate does not know the form.
   * `no files`: its repository is not at hand. `invalid`: Argo CD's controller fails on it too.
   */
  why: 'outside' | 'unsupported' | 'no files' | 'invalid';
  /** A clause that names it, such as `the generator "clusters" needs a cluster`. */
  cause: string;
}

export interface Expansion {
  /** As the controller would create them, with their namespace and their owner. None is a guess. */
  applications: Record<string, unknown>[];
  /** Empty only if `applications` are all that there are. */
  notExpanded: NotExpanded[];
}
