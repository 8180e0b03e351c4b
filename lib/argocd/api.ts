// What pathgate reads from Argo CD's API. What comes back may hold secrets, so none of it is stored, logged or queued.
import type { Application } from './application.js';

/** A Kubernetes object. Argo CD replaces each of a Secret's values with a row of `+`. */
export type Resource = Record<string, unknown>;

/** One resource in Argo CD's last comparison. Hooks are not among them. */
export interface ManagedResource {
  /** '' for the core group. */
  group: string;
  kind: string;
  /** '' if it is cluster-scoped. */
  namespace: string;
  name: string;
  /** Absent if the cluster does not have it. A Secret's rows of `+` are as long as `target`'s just if the values are equal. */
  live?: Resource;
  /** At the compared revisions. Absent if those do not have it. */
  target?: Resource;
  /** `live` without the fields whose differences Argo CD ignores. */
  normalizedLive?: Resource;
}

/**
 * Both methods throw `UnavailableError`, or `ForbiddenError` for a refused token. The message names the cause and the
 * cure in pathgate's own words, and completes "…, as". Argo CD's text is left out, since it can quote manifests.
 */
export interface ArgoApi {
  /** The Application's present sources, hooks included, rendered with a revision for each. '' stands for the spec's. */
  manifests(app: Application, revisions: string[]): Promise<Resource[]>;
  managedResources(app: Application): Promise<ManagedResource[]>;
}

export interface ArgoProbe {
  /** Throws as `ArgoApi` does, unless the token is accepted and may get these very Applications. It renders nothing. */
  reach(apps: Application[]): Promise<void>;
}
