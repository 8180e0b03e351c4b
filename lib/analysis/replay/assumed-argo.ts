import { ANNOTATIONS } from '../../argocd/annotations.js';
import {
  type Application,
  annotation,
  asApplication,
  autoSyncIsOn,
  DRY_SOURCE,
  type Operation,
  selfHeals,
  syncedSources,
} from '../../argocd/application.js';
import { deployedOn } from '../../argocd/deployed.js';
import { notesOn } from '../../argocd/notes.js';
import { asRecorded, type Recorded, revisionsIn } from '../../argocd/sources.js';
import {
  asTimestamp,
  differingResources,
  driftCheckFor,
  historyId,
  infoOf,
  lastDeployment,
} from '../../argocd/status.js';
import { readWindow } from '../../argocd/sync-windows.js';
import { mergePatch } from '../../common/merge-patch.js';
import type { Clock, Cluster } from '../../common/ports.js';
import type { Settings } from '../../common/settings.js';
import { configOf } from '../../gate/config.js';
import type { MemoryCluster } from '../../hosts/memory/cluster.js';

// A stand-in for Argo CD. Every new commit renders and differs from what runs, a dry run finds only the drift that the
// status already shows, and a sync ends Healthy as soon as the project's sync windows allow it.

const AUTO_SYNC: Operation = { initiatedBy: { automated: true } };

/** The revision that each source resolves to now. */
type Resolve = (app: Application) => Promise<string[]>;

/** Adds a controller that answers each write before the next read. */
export function withAssumedArgo(cluster: MemoryCluster, resolve: Resolve, settings: Settings, clock: Clock): Cluster {
  /** The UIDs of the Applications whose auto-sync waits for a sync window. */
  const waiting = new Set<string>();

  async function control(given: Application): Promise<void> {
    const { uid } = given.metadata;
    const heads = await resolve(given);
    const app = annotation(given, ANNOTATIONS.hydrate) ? hydrated(given, heads) : given;
    const revisions = heads.slice(0, syncedSources(app).length);
    const isRefreshed = waiting.delete(uid) || annotation(app, ANNOTATIONS.refresh) !== undefined;
    const differs = isRefreshed && revisions.join() !== revisionsIn(lastDeployment(app)).join();
    const needsPermit = configOf(app, settings).mode === 'guard' && !selfHeals(app) && deployedOn(app) !== undefined;
    // Nothing is assumed of someone else's operation, so it goes on blocking auto-sync.
    const wouldSync = differs && autoSyncIsOn(app) && !app.operation && (!needsPermit || notesOn(app).permit);
    if (wouldSync && (await isClosed(app))) waiting.add(uid);
    if (driftCheckFor(app.operation)) cluster.put(afterDryRun(app, clock.now()));
    else if (infoOf(app.operation, 'keep')) cluster.put(withDriftOf(app, synced(app, revisions, clock.now())));
    else if (wouldSync && !waiting.has(uid)) cluster.put(synced(app, revisions, clock.now()));
    else cluster.put(withDriftOf(app, compared(app, revisions, differs ? 'OutOfSync' : 'Synced', clock.now())));
  }

  async function isClosed(app: Application): Promise<boolean> {
    return (await readWindow({ cluster, settings, clock }, app))?.open === false;
  }

  return {
    ...cluster,
    async getApplication(namespace, name) {
      const app = waiting.size > 0 && asApplication(await cluster.getApplication(namespace, name));
      if (app && waiting.has(app.metadata.uid) && !(await isClosed(app))) await control(app);
      return cluster.getApplication(namespace, name);
    },
    async patchApplication(namespace, name, resourceVersion, patch) {
      const result = await cluster.patchApplication(namespace, name, resourceVersion, patch);
      const app = asApplication(await cluster.getApplication(namespace, name));
      if (result === 'written' && app) await control(app);
      return result;
    },
  };
}

/** `after`, with the drift that the status showed before. */
export function withDriftOf(before: Application, after: Application): Application {
  if (!differingResources(before)[0]) return after;
  const sync = { ...after.status?.sync, status: 'OutOfSync' };
  return { ...after, status: { ...after.status, sync, resources: before.status?.resources } };
}

function afterDryRun(app: Application, now: number): Application {
  const { operation, ...idle } = app;
  const isDrift = revisionsIn(app.status?.sync).join() === revisionsIn(operation?.sync).join();
  const resources = app.status?.resources?.flatMap(({ kind, name, status }) =>
    isDrift && kind && status === 'OutOfSync' ? { kind, name, status: 'Synced' } : [],
  );
  const syncResult = { ...recorded(app, revisionsIn(operation?.sync)), resources };
  return {
    ...idle,
    status: {
      ...app.status,
      operationState: { operation, phase: 'Succeeded', finishedAt: asTimestamp(now), syncResult },
    },
  };
}

function compared(app: Application, revisions: string[], verdict: string, now: number): Application {
  const { revision, revisions: listed, ...comparedTo } = recorded(app, revisions);
  const status = {
    ...app.status,
    sync: { status: verdict, revision, revisions: listed, comparedTo },
    resources: [{ status: verdict }],
    conditions: [],
    reconciledAt: asTimestamp(now),
  };
  return { ...withoutRequests(app), status };
}

/** The Application after a full and successful sync of these revisions. */
export function synced(app: Application, revisions: string[], now: number): Application {
  const at = asTimestamp(now);
  const result = recorded(app, revisions);
  const { initiatedBy } = AUTO_SYNC;
  const deployment = { ...result, id: historyId(lastDeployment(app)) + 1, deployedAt: at, initiatedBy };
  const { operation: _, ...idle } = compared(app, revisions, 'Synced', now);
  const operation = { ...AUTO_SYNC, sync: { ...result } };
  const status = {
    ...idle.status,
    health: { status: 'Healthy' },
    history: [...(app.status?.history ?? []), deployment],
    operationState: { operation, phase: 'Succeeded', startedAt: at, finishedAt: at, syncResult: { ...result } },
  };
  return { ...idle, status };
}

/** The Application once its dry source's head is hydrated. The commit that this makes is one of the pushes to replay. */
export function hydrated(app: Application, heads: string[]): Application {
  if (!app.spec.sourceHydrator) return app;
  const sourceHydrator = { lastSuccessfulOperation: { drySHA: heads[DRY_SOURCE] } };
  return { ...app, status: { ...app.status, sourceHydrator } };
}

/** The Application once Argo CD has taken its requests for a refresh. */
export function withoutRequests(app: Application): Application {
  const annotations = { [ANNOTATIONS.refresh]: null, [ANNOTATIONS.hydrate]: null };
  return mergePatch(app, { metadata: { annotations } }) as Application;
}

function recorded(app: Application, revisions: string[]): Recorded {
  return asRecorded(app, revisions, syncedSources(app));
}
