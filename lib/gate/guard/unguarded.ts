import { type Application, autoSyncIsOn, selfHeals } from '../../argocd/application.js';
import { deploys, syncMarker } from '../../argocd/deployed.js';
import { recordSameSources, revisionsIn } from '../../argocd/sources.js';
import { byAutoSync, finishedOperation, historyId, timeOf } from '../../argocd/status.js';
import type { Watches } from '../../watch/watches.js';
import { gitReader } from '../compare.js';
import { type AppCache, openDecision } from '../table/cache.js';

// Argo CD's syncs that the guard would have refused. They show what a dry run is worth, and what a missing guard costs.

export interface AutoSync {
  at: number;
  from: string[];
  to: string[];
  /** What it changed, if Argo CD still has its record. */
  resources?: string[];
  /** It deployed a change that was to wait. */
  wasWaiting?: boolean;
}

/** The auto-syncs since the last reconcile that only a commit can have caused. */
function newAutoSyncs(app: Application, { seenSync, remembered, unguardedSync }: AppCache): AutoSync[] {
  const last = finishedOperation(app);
  if (!autoSyncIsOn(app) || selfHeals(app) || seenSync === syncMarker(app)) return [];
  if (unguardedSync?.marker === syncMarker(app)) return [];
  const changed = last?.syncResult?.resources?.filter(
    ({ hookType, message }) => !hookType && !message?.endsWith(' unchanged'),
  );
  const resources = last && deploys(last.operation) ? changed?.map(({ kind, name }) => `${kind}/${name}`) : undefined;
  const history = app.status?.history ?? [];
  if (history.length === 0) {
    const isNews = last && remembered && resources && byAutoSync(last.operation?.initiatedBy);
    return isNews
      ? [{ at: timeOf(last.finishedAt), from: remembered.revisions, to: revisionsIn(last.syncResult), resources }]
      : [];
  }
  const seenId = Math.max(Number.parseInt(seenSync, 10), Number.parseInt(unguardedSync?.marker ?? '-1', 10));
  return history.flatMap((entry, at) => {
    const before = history[at - 1];
    const isNews =
      before && historyId(entry) > seenId && byAutoSync(entry.initiatedBy) && recordSameSources(before, entry);
    const own = at === history.length - 1 ? resources : undefined;
    return isNews
      ? { at: timeOf(entry.deployedAt), from: revisionsIn(before), to: revisionsIn(entry), resources: own }
      : [];
  });
}

const KEPT_WAITING = ['hold', 'stage', 'drift'];

export async function unguardedSyncs(
  watches: (repo: string) => Watches,
  app: Application,
  cache: AppCache,
): Promise<AutoSync[]> {
  if (openDecision(cache)?.writes.some(({ kind }) => kind === 'permit')) return [];
  const refused: AutoSync[] = [];
  for (const sync of newAutoSyncs(app, cache)) {
    const { from, to } = sync;
    const isUnrelated = await gitReader(watches, cache, to, true).answer((isLike) =>
      from.every((revision, at) => revision === to[at] || (cache.sources[at] && isLike(at, revision))),
    );
    if (isUnrelated || KEPT_WAITING.includes(cache.standing?.blocker ?? ''))
      refused.push({ ...sync, wasWaiting: !isUnrelated });
  }
  return refused;
}
