import { z } from 'zod';
import type { Application } from '../argocd/application.js';
import { type Recorded, recordSameSources, revisionsIn, sourcesIn } from '../argocd/sources.js';
import {
  activeOperation,
  differingResources,
  driftCheckFor,
  finishedOperation,
  isFullSync,
  lastDeployment,
  mayBeHalfApplied,
  timeOf,
} from '../argocd/status.js';
import { firstFew } from '../util/first-few.js';
import { storedObject } from '../util/stored-object.js';

// Telling manual drift from Git's change. Argo CD only says what differs from the commit that it last compared.

const RESOURCES_KEPT = 50;
const RESOURCES_NAMED = 5;

export const driftSchema = storedObject({
  /** The first few of `count`, as `Kind/name`. */
  resources: z.array(z.string()),
  count: z.number(),
  /** Why nobody can tell whether there is drift. `resources` are then those that it could be on. */
  doubt: z.string().optional(),
});

export type Drift = z.infer<typeof driftSchema>;

/** Whether source `index` has the same watched files at two revisions. */
export type SameFiles = (index: number, one: string, other: string) => boolean;

export function driftOn(resources: string[], doubt?: string): Drift {
  return { resources: resources.slice(0, RESOURCES_KEPT), count: resources.length, ...(doubt && { doubt }) };
}

export function resourcesText({ resources, count }: Drift): string {
  return firstFew(resources, RESOURCES_NAMED, count);
}

/** Completes a verb such as "overwrote". */
export function driftText(drift: Drift): string {
  const place = drift.count > 0 ? ` on ${resourcesText(drift)}` : '';
  return drift.doubt ? `any drift${place} (pathgate cannot tell: ${drift.doubt})` : `drift${place}`;
}

/** What the cluster should hold if nobody has touched it. A pin that needed no sync is only in `syncResult`. */
export function lastApplied(app: Application): Recorded | undefined {
  const last = finishedOperation(app);
  return (last?.phase === 'Succeeded' && isFullSync(last.operation) && last.syncResult) || lastDeployment(app);
}

/** What Argo CD's last comparison shows. Undefined if there is no drift. */
export function driftShown(app: Application, applied: Recorded | undefined, sameFiles: SameFiles): Drift | undefined {
  const { sync, reconciledAt } = app.status ?? {};
  if (sync?.status === 'Synced' || !applied) return undefined;
  if (sync?.status !== 'OutOfSync') return driftOn([], 'Argo CD cannot compare it');
  const resources = differingResources(app);
  const last = finishedOperation(app);
  const isSync = last && isFullSync(last.operation);
  if (activeOperation(app)) return resources[0] ? driftOn(resources, 'a sync is running') : undefined;
  if (resources.length === 0) return undefined;
  if ((isSync || driftCheckFor(last?.operation)) && mayBeHalfApplied(app))
    return driftOn(resources, 'its last sync did not succeed');
  if (isSync && timeOf(reconciledAt) < timeOf(last.finishedAt))
    return driftOn(resources, 'Argo CD has not compared it since its last sync');

  const [compared, deployed] = [revisionsIn(sync), revisionsIn(applied)];
  const hasSameSources = !sync.comparedTo || !sourcesIn(applied)[0] || recordSameSources(sync.comparedTo, applied);
  const comparesApplied =
    hasSameSources &&
    compared.length === deployed.length &&
    compared.every(
      (revision, index) => revision === deployed[index] || sameFiles(index, revision, deployed[index] ?? ''),
    );
  return driftOn(resources, comparesApplied ? undefined : 'Argo CD compares it with a change that is not deployed');
}

/** Two overwrites as one. What is sure counts for more. */
export function bothDrifts(one: Drift | undefined, other: Drift | undefined): Drift | undefined {
  if (!one || !other) return one ?? other;
  if (Boolean(one.doubt) !== Boolean(other.doubt)) return one.doubt ? other : one;
  const joined = driftOn([...new Set([...one.resources, ...other.resources])], other.doubt);
  return { ...joined, count: Math.max(joined.count, one.count, other.count) };
}
