import { ANNOTATIONS } from '../../argocd/annotations.js';
import {
  type Application,
  annotation,
  autoSyncIsOn,
  type Operation,
  parseApplication,
  sourcesOf,
} from '../../argocd/application.js';
import { asRecorded, type Recorded, revisionsIn } from '../../argocd/sources.js';
import { driftCheckFor, historyId, lastDeployment } from '../../argocd/status.js';
import { mergePatch } from '../../common/merge-patch.js';
import type { Clock, Cluster } from '../../common/ports.js';
import type { MemoryCluster } from '../../hosts/memory/cluster.js';

// Argo CD's part, assumed: a new commit renders and differs from what runs, a dry run finds only the drift that is shown, and every
// sync ends Healthy at once.

const AUTO_SYNC: Operation = { initiatedBy: { automated: true } };

/** The revision that each source resolves to now. */
export type Resolve = (app: Application) => Promise<string[]>;

/** `cluster`, with a controller that answers each write before the next read. */
export function withAssumedArgo(cluster: MemoryCluster, resolve: Resolve, clock: Clock): Cluster {
  return {
    ...cluster,
    async patchApplication(namespace, name, resourceVersion, patch) {
      const result = await cluster.patchApplication(namespace, name, resourceVersion, patch);
      const parsed = parseApplication(await cluster.getApplication(namespace, name));
      if (result === 'written' && 'application' in parsed) {
        cluster.put(reconciled(parsed.application, await resolve(parsed.application), clock.now()));
      }
      return result;
    },
  };
}

function reconciled(app: Application, revisions: string[], now: number): Application {
  const { operation } = app;
  if (driftCheckFor(operation)) {
    const { operation: _, ...idle } = app;
    const isDrift = revisionsIn(app.status?.sync).join() === revisionsIn(operation?.sync).join();
    const resources = app.status?.resources?.flatMap(({ kind, name, status }) =>
      isDrift && kind && status === 'OutOfSync' ? { kind, name, status: 'Synced' } : [],
    );
    const syncResult = { ...recorded(app, revisionsIn(operation?.sync)), resources };
    return {
      ...idle,
      status: {
        ...app.status,
        operationState: { operation, phase: 'Succeeded', finishedAt: timestamp(now), syncResult },
      },
    };
  }
  const refreshed = annotation(app, ANNOTATIONS.refresh) !== undefined;
  const differs = refreshed && revisions.join() !== revisionsIn(lastDeployment(app)).join();
  // Nothing is assumed of someone else's operation, so it goes on blocking.
  if (differs && autoSyncIsOn(app) && !operation) return synced(app, revisions, now);
  return compared(app, revisions, differs ? 'OutOfSync' : 'Synced', now);
}

function compared(app: Application, revisions: string[], verdict: string, now: number): Application {
  const { revision, revisions: listed, ...comparedTo } = recorded(app, revisions);
  const status = {
    ...app.status,
    sync: { status: verdict, revision, revisions: listed, comparedTo },
    resources: [{ status: verdict }],
    conditions: [],
    reconciledAt: timestamp(now),
  };
  return { ...withoutRequests(app), status };
}

/** The Application after a full and successful sync of these revisions. */
export function synced(app: Application, revisions: string[], now: number): Application {
  const at = timestamp(now);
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
    ...(app.spec.sourceHydrator && { sourceHydrator: { lastSuccessfulOperation: { drySHA: revisions[1] } } }),
  };
  return { ...idle, status };
}

/** The Application once Argo CD has taken its requests for a refresh. */
export function withoutRequests(app: Application): Application {
  const annotations = { [ANNOTATIONS.refresh]: null, [ANNOTATIONS.hydrate]: null };
  return mergePatch(app, { metadata: { annotations } }) as Application;
}

function recorded(app: Application, revisions: string[]): Recorded {
  return asRecorded(app, revisions, sourcesOf(app));
}

function timestamp(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+Z$/, 'Z');
}
