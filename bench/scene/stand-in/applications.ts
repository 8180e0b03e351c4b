import { ANNOTATIONS } from '../../../lib/argocd/annotations.js';
import { NOTES } from '../../../lib/argocd/notes.js';
import { mergePatch } from '../../../lib/common/merge-patch.js';
import type { KubeObject } from '../../../test/rig/kubernetes/client.js';
import { now } from '../../support/clock.js';
import { manifestOf, statusOf, USUAL_REF, type Variant } from '../application.js';

/** An Application with this path fails to render. */
export const GONE_FOLDER = 'gone';
const NOT_RENDERED = { type: 'ComparisonError', message: `${GONE_FOLDER}: app path does not exist` };

interface State {
  variant: Variant;
  version: number;
  deployed: string;
  /** The commit with which Argo CD last compared it. */
  compared: string;
  syncedAt: Date;
  /** As pathgate has left it since that sync. */
  operationState?: KubeObject;
  permittedAt?: number;
}

/** Applications by their numbers, and an Argo CD that answers a refresh at once, and then syncs if it may. */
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
  patch(app: number, patch: KubeObject): void;
  /** The `now` at which the last of them got a permit for this commit, if all have. */
  permittedAt(apps: number[], commit: string): number | undefined;
  countPatches(): number;
  /** Argo CD's poll, once every change is deployed: each is Synced at its ref's head. */
  poll(): void;
}

export function applicationsOf(repoUrl: string): Applications {
  const states: State[] = [];
  const heads: Record<string, string> = {};
  let [version, patches] = [1, 0];

  function headOf({ targetRevision = USUAL_REF }: Variant): string {
    const head = heads[targetRevision];
    if (!head) throw new Error(`No head is set for ${targetRevision}.`);
    return head;
  }

  function synced(variant: Variant): State {
    const head = headOf(variant);
    return { variant, version: ++version, deployed: head, compared: head, syncedAt: new Date() };
  }

  function statusIn(app: number, { variant, deployed, compared, syncedAt, operationState }: State): KubeObject {
    const status: KubeObject = statusOf(app, repoUrl, deployed, variant, syncedAt);
    status.sync.revision = compared;
    // Each sync is a new entry.
    status.history.at(-1).id = syncedAt.getTime();
    if (operationState) status.operationState = operationState;
    if (variant.path !== GONE_FOLDER) return status;
    return { ...status, sync: { ...status.sync, status: 'Unknown' }, conditions: [NOT_RENDERED] };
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
      return {
        ...manifest,
        metadata: { ...manifest.metadata, uid, generation: state.version, resourceVersion: `${state.version}` },
        status: statusIn(app, state),
      };
    },
    patch(app, { metadata, status = {} }) {
      const state = states[app] as State;
      const { operationState } = mergePatch(statusIn(app, state), status) as KubeObject;
      patches++;
      Object.assign(state, { version: ++version, operationState });
      if (!metadata.annotations?.[ANNOTATIONS.refresh]) return;
      state.compared = headOf(state.variant);
      const permit = operationState?.operation.info?.find(({ name }: KubeObject) => name === NOTES.permit)?.value;
      if (permit === state.compared && state.variant.path !== GONE_FOLDER)
        states[app] = { ...synced(state.variant), permittedAt: now() };
    },
    permittedAt(apps, commit) {
      const times = apps.flatMap((app) => (states[app]?.deployed === commit ? (states[app].permittedAt ?? []) : []));
      return times.length === apps.length ? Math.max(...times) : undefined;
    },
    countPatches: () => patches,
    poll() {
      for (const state of states) Object.assign(state, { version: ++version, compared: headOf(state.variant) });
    },
  };
}
