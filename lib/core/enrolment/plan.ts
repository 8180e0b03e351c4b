import type { Application } from '../argocd/application.js';
import type { OwnerObject } from '../argocd/ignore-rules.js';
import type { Patch } from '../ports.js';
import type { Problem } from '../problem.js';

/** What `enroll` or `release` would do to one Application. */
export type Plan =
  | { action: 'write'; change: string; patch: Patch; warnings: string[] }
  | { action: 'none'; change: string }
  | { action: 'refuse'; problems: Problem[] };

export interface Family {
  /** Its `object` is undefined if it could not be read. */
  owner: OwnerObject;
  /** The owner's Applications that the command was given. One change serves all, since a merge replaces a list. */
  chosen: Application[];
}
