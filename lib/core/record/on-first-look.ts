import type { Application, HistoryEntry } from '../argocd/application.js';
import { type Recorded, revisionsIn } from '../argocd/sources.js';
import { activeOperation, historyId, timeOf } from '../argocd/status.js';
import { type AppConfig, pinsOf } from '../config/config.js';
import type { AppRecord, Progress } from './schema.js';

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
