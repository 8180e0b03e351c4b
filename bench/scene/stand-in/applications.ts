import type { KubeObject } from '../../../test/rig/kubernetes/client.js';
import { now } from '../../support/clock.js';
import { manifestOf, statusOf, USUAL_REF, type Variant } from '../application.js';

interface State {
  variant: Variant;
  version: number;
  deployed: string;
  /** The commit at which Argo CD last found it Synced. */
  compared: string;
  syncedAt: Date;
  permittedAt?: number;
}

/** Applications by their numbers, and an Argo CD that syncs at once when it is permitted to. */
export interface Applications {
  count(): number;
  version(): number;
  /** Says where Argo CD would find these refs from now on. */
  setHeads(heads: Record<string, string>): void;
  /** They take the next numbers, and are synced at their refs' heads. */
  add(variants: Variant[]): void;
  /** It is made on demand, since a large fleet's objects come to a gigabyte. */
  objectOf(app: number): KubeObject | undefined;
  /** As with the guard, a permit counts only for the ref's head. */
  permit(app: number, commit: string): void;
  /** The `now` at which the last of them got a permit for this commit, if all have. */
  permittedAt(apps: number[], commit: string): number | undefined;
  /** All that were written, also those that did not count. */
  countPermits(): number;
  /** Argo CD's poll, once every change is deployed: each is Synced at its ref's head. */
  poll(): void;
}

export function applicationsOf(repoUrl: string): Applications {
  const states: State[] = [];
  const heads: Record<string, string> = {};
  let [version, permits] = [1, 0];

  function headOf({ targetRevision = USUAL_REF }: Variant): string {
    const head = heads[targetRevision];
    if (!head) throw new Error(`No head is set for ${targetRevision}.`);
    return head;
  }

  function synced(variant: Variant): State {
    const head = headOf(variant);
    return { variant, version: ++version, deployed: head, compared: head, syncedAt: new Date() };
  }

  return {
    count: () => states.length,
    version: () => version,
    setHeads: (moved) => void Object.assign(heads, moved),
    add(variants) {
      for (const variant of variants) states.push(synced(variant));
    },
    objectOf(app) {
      const state = states[app];
      if (!state) return undefined;
      const manifest = manifestOf(app, repoUrl, state.variant);
      const uid = `00000000-0000-4000-8000-${String(app).padStart(12, '0')}`;
      const status: KubeObject = statusOf(app, repoUrl, state.deployed, state.variant, state.syncedAt);
      status.sync.revision = state.compared;
      return {
        ...manifest,
        metadata: { ...manifest.metadata, uid, generation: state.version, resourceVersion: `${state.version}` },
        status,
      };
    },
    permit(app, commit) {
      permits++;
      const state = states[app];
      if (state && commit === headOf(state.variant)) states[app] = { ...synced(state.variant), permittedAt: now() };
    },
    permittedAt(apps, commit) {
      const times = apps.flatMap((app) => (states[app]?.deployed === commit ? (states[app].permittedAt ?? []) : []));
      return times.length === apps.length ? Math.max(...times) : undefined;
    },
    countPermits: () => permits,
    poll() {
      for (const state of states) Object.assign(state, { version: ++version, compared: headOf(state.variant) });
    },
  };
}
