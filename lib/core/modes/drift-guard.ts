import { type Application, autoSyncIsOn } from '../argocd/application.js';
import { asRecorded, type Recorded, revisionsIn, sourcesIn, specDigest } from '../argocd/sources.js';
import {
  activeOperation,
  driftCheckFor,
  finishedOperation,
  historyId,
  INITIATOR,
  isFullSync,
  lastDeployment,
  mayBeHalfApplied,
  OPERATION_INFO,
  renderError,
  timeOf,
} from '../argocd/status.js';
import { hasUnpinnedSource } from '../config/config.js';
import { bothDrifts, type Drift, driftOn, driftShown, lastApplied } from '../drift/drift.js';
import { shortSha } from '../git/objects.js';
import { holdsNull } from '../kubernetes/merge-patch.js';
import type { Progress } from '../record/schema.js';
import type { Situation } from '../record/situation.js';
import { type Step, type WriteStep, wait } from '../record/step.js';
import { mayEscapeAnnotation } from './sync.js';

// What comes between a mode and a write that would overwrite drift: a note of it, or with `on-drift: hold` a wait.

/** For so long, what was found out about drift stands for the present. */
const FRESH_MS = 2 * 60 * 1000;
/** Just after a sync, Argo CD can still show the old resources, which look like drift. Its times have whole seconds. */
const SETTLING_MS = 3000;

export interface Guarded {
  step: Step;
  /** The step must wait for it. `unseen`: Argo CD will not show whether it goes. */
  drift?: Drift & { unseen?: true };
}

type Seen = NonNullable<Progress['driftSeen']>;

export function guardDrift(situation: Situation, step: Step, hasConsent: boolean): Guarded {
  if (step.kind !== 'write' || !leadsToSync(situation, step)) return { step };
  const { app, config, record, now } = situation;
  const shown = driftShown(app, appliedTo(situation), situation.hasSameFiles);
  if (shown?.count && isSettling(app, now))
    return record.mode === 'refresh' ? { step } : { step: wait('Argo CD to compare it after its last sync') };
  if (record.mode === 'refresh') return { step: overwriting(situation, step, shown?.doubt ? undefined : shown) };

  // Without a pin Argo CD syncs by itself, and waiting would only keep the pin away.
  const guards = config.onDrift === 'hold' && !(record.mode === 'pin' && hasUnpinnedSource(config));
  const holds = guards && !hasConsent;
  const isRefresh = step.write === 'refresh';
  if (!shown?.doubt) {
    if (holds && shown) return { step, drift: shown };
    // From this refresh on, Argo CD compares with the change.
    const driftSeen = { resources: shown?.resources ?? [], at: now };
    return {
      step: isRefresh ? { ...step, progress: { ...step.progress, driftSeen } } : overwriting(situation, step, shown),
    };
  }
  if (isRefresh) return { step };

  const seen = lastSeen(situation);
  const isFresh = now - (seen?.at ?? 0) < FRESH_MS;
  const left = seen?.resources.filter((resource) => shown.count === 0 || shown.resources.includes(resource)) ?? [];
  if (left.length === 0 && isFresh) return { step };
  if (holds && left.length > 0) return { step, drift: { ...driftOn(left), unseen: true } };
  // With consent too, so that the record says what is overwritten.
  const check = guards && !isFresh && checkStep(situation);
  if (check) return { step: check };
  return holds ? { step, drift: shown } : { step: overwriting(situation, step, isFresh ? driftOn(left) : shown) };
}

function leadsToSync({ app, record }: Situation, { write, deploysNothing }: WriteStep): boolean {
  if (record.mode === 'sync') return write === 'refresh' || write === 'sync';
  // A sync that is being retried overwrites drift anyway, and must not keep its fix waiting.
  if (!autoSyncIsOn(app) || activeOperation(app)) return false;
  return record.mode === 'pin' ? write === 'pin' && !deploysNothing : record.target.writes.length === 0;
}

function isSettling(app: Application, now: number): boolean {
  const last = finishedOperation(app);
  return (
    last?.phase === 'Succeeded' && isFullSync(last.operation) && Math.abs(now - timeOf(last.finishedAt)) < SETTLING_MS
  );
}

function appliedTo({ app, record }: Situation): Recorded | undefined {
  const { inSync } = record;
  const stands =
    inSync?.historyId === historyId(lastDeployment(app)) && inSync.specDigest === specDigest(app, record.sources);
  return stands ? { revisions: inSync.revisions } : lastApplied(app);
}

/** Stored before the write, so that no crash can keep it off the record. */
function overwriting({ record }: Situation, step: WriteStep, drift: Drift | undefined): WriteStep {
  if (!drift) return step;
  const progress = { ...step.before?.progress, overwrites: bothDrifts(record.target.progress.overwrites, drift) };
  return { ...step, before: { ...step.before, progress } };
}

/** The later of what Argo CD showed before it compared the change, and what this target's check found. */
function lastSeen({ app, record: { target } }: Situation): Seen | undefined {
  const { driftSeen } = target.progress;
  const last = finishedOperation(app);
  if (last?.phase !== 'Succeeded' || driftCheckFor(last.operation) !== target.id) return driftSeen;
  const differing = (last.syncResult?.resources ?? []).filter(
    ({ status, hookType }) => status === 'Synced' && !hookType,
  );
  const checked = { resources: differing.map(({ kind, name }) => `${kind}/${name}`), at: timeOf(last.finishedAt) || 0 };
  return driftSeen && driftSeen.at > checked.at + 1000 ? driftSeen : checked;
}

/** A dry run of what is deployed, which takes only the resources that differ from that. Those are the drift. */
function checkStep(situation: Situation): WriteStep | undefined {
  const { app, record } = situation;
  const last = finishedOperation(app);
  const hasFailed = driftCheckFor(last?.operation) === record.target.id && last?.phase !== 'Succeeded';
  // Argo CD would take the change's manifests for those of the deployed commit.
  if (hasFailed || mayEscapeAnnotation(record)) return undefined;
  // Auto-sync would forget that it has tried a pin that failed, and try it again.
  if (record.mode === 'pin' && (!renderError(app) || mayBeHalfApplied(app))) return undefined;
  const applied = (driftCheckFor(last?.operation) && last?.syncResult) || lastApplied(app) || appliedTo(situation);
  const revisions = revisionsIn(applied);
  const { source, sources, ...at } = asRecorded(app, revisions, sourcesIn(applied));
  const sync = { ...at, ...(sources?.[0] && { sources }), ...(source && !holdsNull(source) && { source }) };
  const operation = {
    sync: { ...sync, dryRun: true, syncOptions: ['ApplyOutOfSyncOnly=true'], syncStrategy: { apply: {} } },
    initiatedBy: { automated: true, username: INITIATOR },
    info: [
      { name: OPERATION_INFO.driftCheck, value: record.target.id },
      ...(mayBeHalfApplied(app) ? [{ name: OPERATION_INFO.unclean, value: 'true' }] : []),
    ],
  };
  return {
    kind: 'write',
    write: 'refresh',
    detail: `started a dry run of ${revisions.map(shortSha).join(', ')}, to look for drift`,
    patch: { operation, status: { operationState: null } },
  };
}
