import { type Application, autoSyncIsOn } from '../argocd/application.js';
import { recordsPresentSources, revisionsIn } from '../argocd/sources.js';
import { activeOperation, finishedOperation, isFullSync, lastDeployment } from '../argocd/status.js';
import { type AppConfig, pinsOf } from '../config/config.js';
import { withFirstLook } from '../record/on-first-look.js';
import { type AppRecord, newTarget, type Position, targetRevisions, tiedPositions } from '../record/schema.js';
import { areThePins } from './pin-outcome.js';

/**
 * GitHub removes a commit that no ref leads to, and Argo CD can then no longer render it. This gives a target that
 * moves such pins to their successors, once that can be done without a sync and undoes nobody's rollback.
 */
export function offOrphans(record: AppRecord, app: Application, config: AppConfig, now: number): AppRecord | undefined {
  const { target, sources } = record;
  const moved = record.positions.flatMap((position, index) => (position?.successor ? index : []));
  if (moved.length === 0 || (target.staging && !target.staging.retired) || activeOperation(app)) return undefined;
  const pins = pinsOf(config);
  if (pins.join() !== targetRevisions(record).join() || (autoSyncIsOn(app) && !isSynced(app, pins))) return undefined;

  const positions = record.positions.map((position) => position && succeeded(position));
  const tied = tiedPositions({ sources, positions });
  if (tied.some((one) => tied.some(({ repo, at }) => repo === one.repo && at !== one.at))) return undefined;
  const next = { ...newTarget(record.uid, target.number + 1, 'enrolled', now), moved, orphaned: true } as const;
  // From here on, another pin than these is a person's.
  return withFirstLook({ ...record, positions, target: next }, app, config);
}

function isSynced(app: Application, pins: (string | null)[]): boolean {
  const last = finishedOperation(app);
  const isRecorded = areThePins(pins, revisionsIn(last?.syncResult)) && recordsPresentSources(app, last?.syncResult);
  const ranInFull = last?.phase === 'Succeeded' && isFullSync(last.operation);
  return isRecorded && (ranInFull || areThePins(pins, revisionsIn(lastDeployment(app))));
}

function succeeded({ successor, ...position }: Position): Position {
  const { revision, fingerprint, earlier = [] } = position;
  if (!successor || !revision || !fingerprint) return position;
  return { ...position, revision: successor, earlier: [{ revision, fingerprint }, ...earlier.slice(0, -1)] };
}
