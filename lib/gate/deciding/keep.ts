// What becomes of a change once Argo CD's API can say what it renders: it needs no sync, it is synced with the hand
// edits kept, or it waits. The API is asked only where something is at stake.
import { selfHeals } from '../../argocd/application.js';
import { isEdited, lastSyncEnd } from '../../argocd/deployed.js';
import { refreshIsPending, renderError, syncNeed, timeOf } from '../../argocd/status.js';
import { clipped } from '../../common/text.js';
import { driftIn, fatesOf, resourcesText } from '../../drift/drift.js';
import { editName } from '../../drift/edits.js';
import type { Forecast, Inspection } from '../../drift/inspect.js';
import { type JudgedEdit, rulesFor } from '../../drift/keep.js';
import { revisionsText } from '../../git/objects.js';
import { openDecision } from '../table/cache.js';
import { hasConsent, UNHOLD, waitForDrift } from './drift.js';
import { type Verdict, type View, waitForWindow, waiting } from './facts.js';
import { mayShowOldManifests } from './old-manifests.js';
import { keepPatch, refreshOnlyPatch, refreshTypeFor, turnedDownPatch } from './patches.js';
import { failedToRender, grant, mayPass, settle } from './permit.js';

/** `obstacle` is a hold or a stage. Undefined if the API has no say in this change. */
export function deliverWithApi(view: View, obstacle: Verdict | undefined): Verdict | undefined {
  const { app, cache, deployed, refusal, forecast, isConnected, isSynced, guardsDrift, paused, dryRun } = view;
  // The API renders only the present sources, so it cannot say what an edit of them changes.
  if (!isConnected || paused || dryRun || !deployed || isEdited(app, deployed)) return undefined;
  if (!obstacle && !deployed.rolledBack && (isSynced || selfHeals(app))) return undefined;

  const wait = obstacle ?? (guardsDrift ? waitForWindow(view) : undefined);
  const rendersNew = openDecision(cache)?.rendersNew ?? (refusal?.finding?.kind === 'clean' && !deployed.rolledBack);
  if (wait && rendersNew) return wait;
  const comparing = awaitComparison(view, wait);
  if (comparing) return comparing;
  if (!forecast) return { ...(wait ?? asLastFound(view)), asksApi: true, asksWindow: true };

  // After a failed sync, the same manifests are still to be applied.
  if (forecast.inspection?.isNoop && !deployed.failure) return settle(view, view.compared, 'it renders nothing new');
  if (forecast.isTurnedDown) return keepRollback(view);
  if (wait) return { ...wait, ...(forecast.inspection && { rendersNew: true }) };
  return deliverAsForecast(view, forecast);
}

/**
 * Argo CD must itself have found the change, and since its last sync. Then a stale head cannot take the Application back,
 * and the comparison shows whether a Secret has changed.
 */
function awaitComparison(view: View, wait: Verdict | undefined): Verdict | undefined {
  const { app, cache, compared, permit, hasHead } = view;
  const refreshing = { ...(wait ?? waiting('Argo CD to refresh', { awaitsRefresh: true })), requeue: true } as const;
  // Each of Argo CD's polls is a refresh, and none is news for a change that waits for drift.
  const awaitsDrift = openDecision(cache)?.awaitedAt !== undefined && cache.standing?.blocker === 'drift';
  if (refreshIsPending(app)) return awaitsDrift && !wait ? { ...asLastFound(view), requeue: true } : refreshing;
  const error = renderError(app);
  const isFresh = timeOf(app.status?.reconciledAt) > lastSyncEnd(app) && hasHead(compared);
  if (!error && isFresh && !mayShowOldManifests(view)) return undefined;

  const { revisions = [], writes = [] } = cache.decision ?? {};
  const hasAsked =
    writes.some(({ kind }) => kind !== 'check') &&
    hasHead(
      revisions.map((one) => one ?? ''),
      true,
    );
  if (hasAsked && wait) return wait;
  if (hasAsked && error && !mayPass(view)) return failedToRender(view, error);
  // With a permit, the refresh would start a sync that keeps nothing. It is withdrawn first.
  if (permit) return refreshing;
  const type = refreshTypeFor(app);
  const write = { kind: 'refresh', detail: `asked for a ${type} refresh`, patch: refreshOnlyPatch(type) } as const;
  return { ...refreshing, write, ...(hasAsked && !error && { headIsInDoubt: true }) };
}

/** For the sweep and `status`, which make no call. */
function asLastFound({ cache: { standing } }: View): Verdict {
  return standing?.blocker === 'drift'
    ? waiting(standing.reason, { blocker: 'drift' })
    : waiting('pathgate to look for hand edits');
}

function keepRollback(view: View): Verdict {
  const { app, compared, now } = view;
  const message = 'it renders the same as the commit that was rolled back';
  const detail = `noted that ${revisionsText(compared)} does not end its rollback`;
  const write = { kind: 'note', detail, patch: turnedDownPatch(app, compared, now) } as const;
  return { state: 'rolled back', reason: message, write, end: { outcome: 'nothing to sync', message } };
}

function deliverAsForecast(view: View, { inspection, fault, mayBeTurnedDown }: Forecast): Verdict | undefined {
  if (mayBeTurnedDown && !hasConsent(view, 'told')) {
    const doubt = `pathgate cannot tell whether it differs from what was rolled back, as ${mayBeTurnedDown}`;
    return waiting(`a fix, or for ${UNHOLD}: ${doubt}`, { blocker: 'drift' });
  }
  if (!view.guardsDrift) return inspection && (waitForDrift(view) ?? syncWhole(view, inspection));
  if (inspection) return view.onDrift === 'hold' ? holdForEdits(view, inspection) : keepEdits(view, inspection);

  // A dry run can still show that there is no drift, and then nothing needs to be kept.
  const wait = waitForDrift(view, true);
  if (wait?.blocker !== 'drift' || view.onDrift === 'hold') return wait ?? grant(view);
  return { ...wait, reason: `${wait.reason}. pathgate cannot keep hand edits now, as ${fault}` };
}

/** The hand edits that a plain sync takes away. It leaves most additions alone. */
function undoneBySync({ edits }: Inspection): JudgedEdit[] {
  return edits.filter((edit) => edit.isByHand && edit.fate !== 'adopted' && (edit.fate !== 'kept' || edit.field));
}

function syncWhole(view: View, inspection: Inspection): Verdict {
  return grant(view, { edits: { overwritten: driftIn(undoneBySync(inspection)) } });
}

function holdForEdits(view: View, inspection: Inspection): Verdict {
  const undone = undoneBySync(inspection);
  const drift = driftIn(undone);
  if (!drift || hasConsent(view)) return syncWhole(view, inspection);
  return waitFor(undone, `the drift on ${resourcesText(drift)} to go, or for ${UNHOLD}`);
}

function waitFor(edits: JudgedEdit[], reason: string): Verdict {
  const drift = [...new Set(edits.map(({ resource: { kind, name } }) => `${kind}/${name}`))];
  return waiting(clipped(reason), { blocker: 'drift', drift });
}

function keepEdits(view: View, { edits }: Inspection): Verdict {
  const { app, compared } = view;
  const lost = edits.filter((edit) => edit.fate === 'lost').filter(({ isByHand }) => isByHand);
  const [first] = lost;
  if (first && !hasConsent(view, 'told')) {
    const others = lost.length > 1 ? ` (and ${lost.length - 1} more)` : '';
    const cause = `the hand edit to ${editName(first)}${others} cannot be kept, as ${first.cause}`;
    return waitFor(lost, `${UNHOLD}, or for the edit to be undone or committed: ${cause}`);
  }

  const [rules, fates] = [rulesFor(edits), fatesOf(edits)];
  // Auto-sync's own checks, such as against pruning everything, decide whether there is a sync at all.
  if (rules.length === 0 || syncNeed(app) !== 'sync') return grant(view, { edits: fates });
  const detail = `started a sync of ${revisionsText(compared)} that keeps hand edits`;
  const write = { kind: 'sync', detail, patch: keepPatch(app, compared, rules), edits: fates } as const;
  return waiting('the sync to finish', { write, requeue: true });
}
