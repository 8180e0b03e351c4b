import { type Application, autoSyncIsOn, type HistoryEntry } from '../argocd/application.js';
import { type Recorded, revisionsIn } from '../argocd/sources.js';
import {
  activeOperation,
  comparedRevisions,
  finishedOperation,
  historyId,
  lastDeployment,
  renderError,
  timeOf,
} from '../argocd/status.js';
import type { AppConfig } from '../config/config.js';
import { hasUnpinnedSource, pinsOf } from '../config/config.js';
import { type AppRecord, isFailure, newTarget, type Progress } from '../record/schema.js';
import type { Situation } from '../record/situation.js';
import { transition } from '../record/staging.js';
import { end, type Step, wait } from '../record/step.js';
import { pinMode } from './pin.js';
import { areThePins } from './pin-outcome.js';
import { refreshMode } from './refresh.js';
import { syncMode } from './sync.js';

const PROMPT_REPEATS = 3;
const LONGEST_PAUSE_SECONDS = 300;

/** Apply's decision: write this, look again, or end. */
export function nextStep(situation: Situation): Step {
  const step = modeStep(situation);
  if (step.kind !== 'write') return step;
  // A write that does not stick is repeated ever less often, so that nothing can draw us into a tight loop.
  const earlier = situation.record.target.writes.filter(({ kind }) => kind === step.write);
  if (earlier.length < PROMPT_REPEATS) return step;
  const pauseSeconds = Math.min(2 ** (earlier.length - PROMPT_REPEATS + 1), LONGEST_PAUSE_SECONDS);
  const due = (earlier.at(-1)?.at ?? 0) + pauseSeconds * 1000;
  return situation.now >= due ? step : wait(`another try: pathgate has ${step.detail} several times, to no effect`);
}

function modeStep(situation: Situation): Step {
  if (situation.app.metadata.deletionTimestamp) return end('superseded', 'the Application is being deleted');
  switch (situation.record.mode) {
    case 'pin':
      return pinMode(situation);
    case 'sync':
      return syncMode(situation);
    case 'refresh':
      return refreshMode(situation);
    case 'off':
      return end('superseded', 'the Application is off');
  }
}

/** Notes what had been asked for before the decision, the first time that apply sees the Application. */
export function withFirstLook(record: AppRecord, app: Application, config: AppConfig): AppRecord {
  const { target } = record;
  if (target.progress.first || target.end) return record;
  const history = app.status?.history ?? [];
  // Argo CD records when an operation started, not when it was asked for. So by the clock only a rollback counts as later.
  const isLaterRollback = (sync: Recorded | undefined, startedAt: unknown, before: HistoryEntry[]): boolean => {
    const deployed = before.map((past) => revisionsIn(past).join());
    const revisions = revisionsIn(sync).join();
    const goesBack = deployed.includes(revisions) && deployed.at(-1) !== revisions;
    return goesBack && typeof startedAt === 'string' && timeOf(startedAt) > target.createdAt;
  };
  const newest = history.at(-1);
  const rolledBack = isLaterRollback(newest, newest?.deployStartedAt, history.slice(0, -1));
  const active = activeOperation(app);
  const awaited = active && !rolledBack && !isLaterRollback(active.operation.sync, active.state?.startedAt, history);
  const first: Progress['first'] = {
    historyId: historyId(history.at(rolledBack ? -2 : -1)),
    ...(awaited && { awaited: revisionsIn(active.operation.sync) }),
    pins: pinsOf(config),
  };
  return { ...record, target: { ...target, progress: { ...target.progress, first } } };
}

/** An ended target that the live Application calls back to work; otherwise the same record. */
export function reopened(record: AppRecord, app: Application, config: AppConfig, now: number): AppRecord {
  const { target, mode } = record;
  if (!target.end || record.refusal || app.metadata.deletionTimestamp) return record;

  // A repo server that was down looks just like a broken commit, and must not lose the change.
  const verdict = app.status?.sync?.status;
  const rendersAgain = !renderError(app) && (verdict === 'Synced' || verdict === 'OutOfSync');
  if (target.end.outcome === 'failed to render' && mode !== 'refresh' && rendersAgain) {
    // Argo CD's poll may only have found old manifests in its cache, so it takes another hard refresh.
    const progress = { ...target.progress, refresh: undefined, failedToRender: true };
    return { ...record, target: { ...target, progress, end: undefined } };
  }
  const unpinned = mode === 'pin' && hasUnpinnedSource(config);
  // A person has put a failure right by hand. The mode will find the content deployed, and write no sync.
  const mended = verdict === 'Synced' && timeOf(lastDeployment(app)?.deployedAt) > target.end.at - 1000;
  if (mended && !unpinned && isFailure(target.end.outcome) && mode !== 'refresh')
    return { ...record, target: { ...target, end: undefined } };
  if (mode === 'pin' && !unpinned && isUnrecorded(record, app, config)) {
    return { ...record, target: newTarget(record.uid, target.number + 1, 'edited', now) };
  }
  if (!unpinned || (!record.pinned && target.end.outcome !== 'superseded')) return record;
  // The pin goes back to the same content, so what the rollout knows of that still holds.
  const staging = transition(target.staging, { kind: 'edited', arrived: false });
  return { ...record, target: { ...newTarget(record.uid, target.number + 1, 'enrolled', now), staging } };
}

/** A person's pin that renders nothing new starts no sync either, and `syncResult` would lag until the next drift. */
function isUnrecorded({ target }: AppRecord, app: Application, config: AppConfig): boolean {
  const last = finishedOperation(app);
  // A rollout that still watches this target must get to see the rollback.
  if ((target.staging && !target.staging.retired) || last?.phase !== 'Succeeded' || app.operation) return false;
  const pins = pinsOf(config);
  const inSync = app.status?.sync?.status === 'Synced' && areThePins(pins, comparedRevisions(app));
  return inSync && autoSyncIsOn(app) && !areThePins(pins, revisionsIn(last.syncResult));
}
