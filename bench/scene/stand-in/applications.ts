import type { KubeObject } from '../../../test/rig/kubernetes/client.js';
import { now } from '../../support/clock.js';
import { manifestOf, statusOf, USUAL_REF, type Variant } from '../application.js';

interface State {
  variant: Variant;
  version: number;
  revision: string;
  syncedAt: Date;
  refreshedAt?: number;
}

/** Applications by their numbers, and an Argo CD that answers a refresh at once. */
export interface Applications {
  count(): number;
  version(): number;
  /** Says where Argo CD would find these refs from now on. */
  setHeads(heads: Record<string, string>): void;
  /** They take the next numbers, and are synced at their refs' heads. */
  add(variants: Variant[]): void;
  clear(): void;
  /** It is made on demand, since a large fleet's objects come to a gigabyte. */
  objectOf(app: number): KubeObject | undefined;
  refresh(app: number): void;
  /** The `now` at which the last of them was refreshed to this commit, if all have been. */
  refreshedAt(apps: number[], commit: string): number | undefined;
}

export function applicationsOf(repoUrl: string): Applications {
  const states: State[] = [];
  const heads: Record<string, string> = {};
  let version = 1;

  function synced(variant: Variant): State {
    const revision = heads[variant.targetRevision ?? USUAL_REF];
    if (!revision) throw new Error(`No head is set for ${variant.targetRevision ?? USUAL_REF}.`);
    return { variant, version: ++version, revision, syncedAt: new Date() };
  }

  return {
    count: () => states.length,
    version: () => version,
    setHeads: (moved) => void Object.assign(heads, moved),
    add(variants) {
      for (const variant of variants) states.push(synced(variant));
    },
    clear: () => void states.splice(0),
    objectOf(app) {
      const state = states[app];
      if (!state) return undefined;
      const manifest = manifestOf(app, repoUrl, state.variant);
      const uid = `00000000-0000-4000-8000-${String(app).padStart(12, '0')}`;
      return {
        ...manifest,
        metadata: { ...manifest.metadata, uid, generation: state.version, resourceVersion: `${state.version}` },
        status: statusOf(app, repoUrl, state.revision, state.variant, state.syncedAt),
      };
    },
    refresh(app) {
      const state = states[app];
      if (state) states[app] = { ...synced(state.variant), refreshedAt: now() };
    },
    refreshedAt(apps, commit) {
      const times = apps.flatMap((app) => (states[app]?.revision === commit ? (states[app].refreshedAt ?? []) : []));
      return times.length === apps.length ? Math.max(...times) : undefined;
    },
  };
}
