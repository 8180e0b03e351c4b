import { autoSyncIsOn } from '../../argocd/application.js';
import { syncMarker } from '../../argocd/deployed.js';
import { differingResources, staysBackAt } from '../../argocd/status.js';
import { firstFew } from '../../common/text.js';
import { revisionsText } from '../../git/objects.js';
import { openDecision } from '../table/cache.js';
import { hasChanged, staysBack, type Verdict, type View, waiting } from './facts.js';

// Where an Application stands once pathgate has nothing to write, and how its decision has ended.

type Ending = NonNullable<Verdict['end']>;

const NO_DIFFERENCE =
  'Argo CD found no difference; it does not compare hooks, so a change to a hook alone waits for the next sync';

/** Unless someone has synced the change since the decision was opened. */
export function nothingToSync({ app, cache, deployed, hold, hasHead }: View, message = NO_DIFFERENCE): Ending {
  if (!deployed || cache.seenSync === syncMarker(app) || !hasHead(deployed.revisions)) {
    return { outcome: 'nothing to sync', message };
  }
  const who = deployed.by ?? 'auto-sync';
  return {
    outcome: 'synced',
    message: `${who} synced ${revisionsText(deployed.revisions)}${hold ? ', although it is held' : ''}`,
  };
}

export function atRest(view: View): Verdict {
  const { app, cache, deployed, compared, isBlind, isSynced, isOutOfSync, differing, hasHead } = view;
  if (isBlind) return waiting('pathgate to read its files');
  const compare: Ending = { outcome: 'compared', message: `Argo CD says ${app.status?.sync?.status}` };
  if (!deployed && !isSynced) return waiting('its first sync', { end: compare });

  const isChanged = hasChanged(view);
  if (deployed?.failure && !isChanged) {
    const end = {
      outcome: 'failed to sync',
      message: deployed.failure,
      fix: 'push a fix, or sync it by hand',
    } as const;
    return { state: 'failed', reason: `failed to sync: ${deployed.failure}`, end };
  }
  const isBack = isChanged ? !isSynced && !autoSyncIsOn(app) && staysBackAt(app) : staysBack(view);
  if (deployed && isBack) {
    const reason = `${deployed.by ?? 'a person'} took it to ${revisionsText(deployed.revisions)}`;
    return {
      state: 'rolled back',
      reason,
      end: isChanged ? compare : { outcome: 'superseded', message: 'by a rollback' },
    };
  }
  if (isChanged && !isSynced) {
    const awaited = autoSyncIsOn(app) ? 'Argo CD to sync it' : "a person's sync, as auto-sync is off";
    return waiting(awaited, { end: compare, owes: 'change' });
  }

  const wasRefreshed = openDecision(cache)?.writes.some(({ kind }) => kind === 'refresh');
  const end = nothingToSync(view, wasRefreshed ? undefined : 'its files are as they were deployed');
  // Argo CD's status lags behind a sync that has just ended. After one that kept edits, pathgate has waited for it.
  const mayLag = end.outcome === 'synced' && openDecision(cache)?.writes.every(({ kind }) => kind !== 'sync');
  if (!isOutOfSync || mayLag) {
    return { state: 'up to date', reason: 'synced', end };
  }
  if (compared[0] && !hasHead(compared, true)) {
    return waiting(`Argo CD and pathgate to see the same commit; Argo CD has ${revisionsText(compared)}`, { end });
  }
  if (differing[0]) return { state: 'drifted', reason: `on ${firstFew(differing, 1)}`, end };
  const unpruned = firstFew(differingResources(app, true), 2);
  return waiting(
    unpruned ? `a sync that prunes ${unpruned}, which Git no longer has` : 'a sync: Argo CD says OutOfSync',
    { end },
  );
}
