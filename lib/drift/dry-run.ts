import { type Application, hasPathsAnnotation } from '../argocd/application.js';
import type { Deployed } from '../argocd/deployed.js';
import { asNote, infoWith, refusalOn } from '../argocd/notes.js';
import { asRecorded } from '../argocd/sources.js';
import { driftCheckFor, finishedOperation, INITIATOR, messageIn, OPERATION_INFO, timeOf } from '../argocd/status.js';
import { holdsNull } from '../common/merge-patch.js';
import type { Patch } from '../common/ports.js';

// Argo CD only says what differs from the commit that it last compared, which may be Git's change as well as drift.
// A dry run of what is deployed tells them apart. It replaces the last operation in Argo CD's UI and can notify, so it is rare.

const NO_FINDING = 'none';

export interface DriftCheck {
  at: number;
  /** The guard's finding when the check began, if there was one. */
  finding?: string;
  /** As `Kind/name`. */
  drift: string[];
  /** Why the dry run failed. */
  failure?: string;
}

/** Present while the last operation is such a dry run. */
export function lastDriftCheck(app: Application): DriftCheck | undefined {
  const last = finishedOperation(app);
  const finding = driftCheckFor(last?.operation);
  if (!last || finding === undefined) return undefined;
  const differing = (last.syncResult?.resources ?? []).filter(
    ({ status, hookType }) => status === 'Synced' && !hookType,
  );
  return {
    at: timeOf(last.finishedAt) || 0,
    finding: finding === NO_FINDING ? undefined : finding,
    drift: differing.map(({ kind, name }) => `${kind}/${name}`),
    failure: last.phase === 'Succeeded' ? undefined : (messageIn(app, last) ?? 'it failed'),
  };
}

/** The dry run takes only the resources that differ. It stands for the sync whose record it replaces, notes and all. */
export function driftCheckPatch(app: Application, { revisions, sources, rolledBack }: Deployed): Patch {
  const { source, ...at } = asRecorded(app, revisions, sources);
  const notes = rolledBack && { rolledBackFrom: asNote(rolledBack.from), rolledBackSources: rolledBack.sources };
  const check = { name: OPERATION_INFO.driftCheck, value: refusalOn(app)?.finding?.sentence ?? NO_FINDING };
  const operation = {
    sync: {
      ...at,
      ...(source && !holdsNull(source) && { source }),
      dryRun: true,
      syncOptions: ['ApplyOutOfSyncOnly=true'],
      syncStrategy: { apply: {} },
    },
    initiatedBy: { automated: true, username: INITIATOR },
    info: infoWith(notes ?? {}, [check]),
  };
  // Where the annotation shows no change since the compared commit, Argo CD would take that commit's manifests.
  const forget = hasPathsAnnotation(app) && { sync: { revision: null, revisions: null } };
  return { operation, status: { operationState: null, ...forget } };
}
