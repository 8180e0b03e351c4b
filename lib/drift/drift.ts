import { z } from 'zod';
import type { Application } from '../argocd/application.js';
import { deployedOn, deploys } from '../argocd/deployed.js';
import { hidesKeptEdits } from '../argocd/ignore-rules.js';
import { recordSameSources, revisionsIn } from '../argocd/sources.js';
import { activeOperation, differingResources, finishedOperation, timeOf } from '../argocd/status.js';
import { clipped, firstFew } from '../common/text.js';
import { storedObject } from '../common/values.js';
import { type Edit, editName } from './edits.js';
import type { JudgedEdit } from './keep.js';

// Telling drift from Git's change. Argo CD only says what differs from the commit that it last compared.

const RESOURCES_KEPT = 50;
const RESOURCES_NAMED = 5;

export const driftSchema = storedObject({
  /** The first few of `count`, as `Kind/name`, and with the field where Argo CD's API has shown that. */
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

/** Undefined if there are none. */
export function driftIn(edits: Edit[]): Drift | undefined {
  return edits[0] && driftOn(edits.map((edit) => clipped(editName(edit))));
}

/** What a sync with the rules for these edits does to those that were made by hand. */
export function fatesOf(edits: JudgedEdit[]): { kept?: Drift; overwritten?: Drift } {
  const byHand = edits.filter(({ isByHand }) => isByHand);
  return {
    kept: driftIn(byHand.filter(({ fate }) => fate === 'kept')),
    overwritten: driftIn(byHand.filter(({ fate }) => fate === 'overwritten' || fate === 'lost')),
  };
}

export function resourcesText({ resources, count }: Drift): string {
  return firstFew(resources, RESOURCES_NAMED, count);
}

/** Completes a verb such as "overwrote". */
export function driftText(drift: Drift): string {
  const place = drift.count > 0 ? ` on ${resourcesText(drift)}` : '';
  return drift.doubt ? `any drift${place} (pathgate cannot tell: ${drift.doubt})` : `drift${place}`;
}

/** What Argo CD's last comparison shows, for people. Undefined if there is no drift. */
export function driftShown(app: Application, sameFiles: SameFiles = () => false): Drift | undefined {
  const { sync, reconciledAt } = app.status ?? {};
  const deployed = deployedOn(app);
  if (hidesKeptEdits(app)) return driftOn([], 'a sync is keeping hand edits');
  if (sync?.status === 'Synced' || !deployed) return undefined;
  if (sync?.status !== 'OutOfSync') return driftOn([], 'Argo CD cannot compare it');
  const resources = differingResources(app);
  if (resources.length === 0) return undefined;
  if (activeOperation(app)) return driftOn(resources, 'a sync is running');
  if (deployed.failure) return driftOn(resources, 'its last sync did not succeed');
  const last = finishedOperation(app);
  if (last && deploys(last.operation) && timeOf(reconciledAt) < timeOf(last.finishedAt))
    return driftOn(resources, 'Argo CD has not compared it since its last sync');

  const { revisions, sources } = deployed;
  const compared = revisionsIn(sync);
  const comparesDeployed =
    (!sync.comparedTo || !sources[0] || recordSameSources(sync.comparedTo, { sources })) &&
    compared.length === revisions.length &&
    compared.every((revision, at) => revision === revisions[at] || sameFiles(at, revision, revisions[at] ?? ''));
  return driftOn(resources, comparesDeployed ? undefined : 'Argo CD compares it with a change that is not deployed');
}
