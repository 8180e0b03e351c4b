import { type Application, sourcesOf } from '../argocd/application.js';
import { destinationOf } from '../argocd/destination.js';
import { revisionsIn, specDigest } from '../argocd/sources.js';
import { activeOperation, differingResources, lastDeployment } from '../argocd/status.js';
import { fixedCommits } from '../config/pin-annotations.js';
import { isCommitSha, shortSha } from '../git/objects.js';
import type { AppRecord } from '../record/schema.js';
import { firstFew } from '../util/first-few.js';
import type { CursorOf } from '../watch/cursor.js';

// Why an Application is not Synced although its target has ended. It is drift only if nothing else explains it.

export interface Difference {
  /** The resources that someone has changed in the cluster. */
  drift: string[];
  /** The resources that Git no longer has. */
  unpruned: string[];
  /** Completes "waiting for …". */
  awaited?: string;
}

export const NO_DIFFERENCE: Difference = { drift: [], unpruned: [] };

export function differenceOf(record: AppRecord, app: Application, cursorOf: CursorOf): Difference {
  const verdict = app.status?.sync?.status;
  if (verdict === 'Unknown') return { ...NO_DIFFERENCE, awaited: 'Argo CD to compare it' };
  if (verdict !== 'OutOfSync') return NO_DIFFERENCE;
  const awaited = activeOperation(app)
    ? 'a sync to finish'
    : (editUnderWay(record, app) ?? commitUnderWay(record, app, cursorOf));
  if (awaited) return { ...NO_DIFFERENCE, awaited };

  const [drift, unpruned] = [differingResources(app), differingResources(app, true)];
  if (drift.length > 0) return { drift, unpruned };
  const pruning = `a sync that prunes ${firstFew(unpruned, 2)}, which Git no longer has`;
  return { drift, unpruned, awaited: unpruned.length > 0 ? pruning : 'a sync: Argo CD says OutOfSync' };
}

function editUnderWay(record: AppRecord, app: Application): string | undefined {
  const destination = destinationOf(app.spec);
  if (record.destination !== undefined && record.destination !== destination) {
    return `a sync by hand: its destination was edited from ${record.destination} to ${destination}, which starts none`;
  }
  const isEdited = specDigest(app, record.sources) !== record.specDigest;
  return isEdited ? 'the next sweep, which will find that its sources were edited' : undefined;
}

function commitUnderWay(record: AppRecord, app: Application, cursorOf: CursorOf): string | undefined {
  const [deployed, fixed] = [revisionsIn(lastDeployment(app)), fixedCommits(app)];
  const awaited = revisionsIn(app.status?.sync).map((compared, index) => {
    if (compared === deployed[index] || fixed[index]) return undefined;
    const source = record.sources[index];
    if (record.mode === 'refresh') return `Argo CD or a person to sync ${shortSha(compared)}`;
    if (!source) {
      const { chart = `source ${index + 1}` } = sourcesOf(app)[index] ?? {};
      return `a sync: ${chart}, which pathgate does not gate, has moved to ${shortSha(compared)}`;
    }
    const cursor = cursorOf(source);
    const planned = [record.positions[index]?.revision, ...(cursor?.bases ?? []), ...(cursor?.recent ?? [])];
    const isNews = cursor && isCommitSha(compared) && !planned.includes(compared);
    return isNews ? `pathgate to read ${source.ref}, where Argo CD has already seen ${shortSha(compared)}` : undefined;
  });
  return awaited.find(Boolean);
}
