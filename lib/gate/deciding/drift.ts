import { ANNOTATIONS } from '../../argocd/annotations.js';
import { syncNeed } from '../../argocd/status.js';
import { type Drift, driftOn, resourcesText } from '../../drift/drift.js';
import { driftCheckPatch, lastDriftCheck } from '../../drift/dry-run.js';
import { revisionsText } from '../../git/objects.js';
import { openDecision } from '../table/cache.js';
import { isUnrecorded, showsDrift, type Verdict, type View, waitForWindow, waiting } from './facts.js';

// Telling drift from Git's change, for the two cases where it matters: a change that is to wait for drift, and an
// Application that is OutOfSync although its watched files have not changed.

export const UNHOLD = '"pathgate unhold"';
/** A dry run that found no drift says nothing of a later edit. */
const CLEAN_FOR_MS = 30_000;
const SOONEST_RECHECK_MS = 5000;
const LATEST_RECHECK_MS = 10 * 60 * 1000;

function check(view: View): Verdict {
  const { app, deployed } = view;
  if (!deployed) return cannotTell('Argo CD keeps no history of it, and a dry run has replaced its last sync');
  // Argo CD would hold the operation, and a held operation also blocks a person's emergency sync.
  const closed = waitForWindow(view);
  if (closed) return closed;
  const detail = `started a dry run of ${revisionsText(deployed.revisions)}, to look for drift`;
  const write = { kind: 'check', detail, patch: driftCheckPatch(app, deployed) } as const;
  return waiting('a dry run to show whether there is drift', { write, requeue: true, asksWindow: true });
}

function cannotTell(doubt: string): Verdict {
  return waiting(`${UNHOLD}: pathgate cannot tell whether there is drift, as ${doubt}`, { blocker: 'drift' });
}

/**
 * Whether a person has let this change overwrite drift. Someone who ends a hold expects edits to be kept, so to lose one
 * of those they must have been `told` that the change waits.
 */
export function hasConsent({ cache, consentAt = 0, now }: View, need?: 'told'): boolean {
  const decision = openDecision(cache);
  return consentAt >= ((need ? decision?.awaitedAt : decision?.createdAt) ?? now);
}

/** Undefined if the change may go on. `cannotKeep`: Argo CD's API has failed, so any drift is in the way. */
export function waitForDrift(view: View, cannotKeep = false): Verdict | undefined {
  const { app, cache, onDrift, deployed, isSynced, hasHead, now } = view;
  const dueSince = openDecision(cache)?.createdAt ?? now;
  // Argo CD had left this drift alone before pathgate came, and the change may well render nothing new.
  const isInherited = cache.inherited !== undefined && hasHead(cache.inherited);
  if (!(isUnrecorded(view) || (deployed && (onDrift === 'hold' || cannotKeep || isInherited)))) return undefined;
  if (isSynced || hasConsent(view, cannotKeep && onDrift === 'keep' ? 'told' : undefined)) return undefined;
  if (deployed?.failure) return cannotTell('its last sync did not succeed');

  const last = lastDriftCheck(app);
  if (!last) return check(view);
  if (!last.failure && last.drift.length === 0) return now < last.at + CLEAN_FOR_MS ? undefined : check(view);
  // Argo CD compares with the change by now, so only another dry run can see the drift go. They come ever more rarely.
  const pause = Math.min(Math.max((last.at - dueSince) / 4, SOONEST_RECHECK_MS), LATEST_RECHECK_MS);
  const cause =
    onDrift === 'hold' || cannotKeep ? '' : ` (Argo CD passed this change over, going by ${ANNOTATIONS.paths})`;
  const wait = last.failure
    ? cannotTell(`its dry run failed: ${last.failure}`)
    : waiting(`the drift on ${resourcesText(driftOn(last.drift))} to go, or for ${UNHOLD}${cause}`, {
        blocker: 'drift',
        drift: last.drift,
      });
  const again = now < last.at + pause ? undefined : check(view);
  return again?.write ? { ...again, ...wait } : (again ?? wait);
}

/**
 * Argo CD still sees every commit, so it is a second opinion on the paths. `missed`: it shows a change that they did
 * not, and there is no drift to lose. `drift`: the resources that were changed by hand, where that is sure.
 */
export function secondOpinion(view: View): { missed?: true; drift?: string[]; ask?: Verdict } {
  const { app, cache, compared, deployed, refusal, differing, hold, areSame, hasHead, now } = view;
  if (!deployed || syncNeed(app) !== 'sync') return {};
  if (areSame(compared, deployed.revisions)) return showsDrift(view) ? { drift: differing } : {};

  const finding = refusal?.finding;
  const known = cache.drift?.filter((resource) => differing.includes(resource));
  // The hand edit has been undone, and something else still differs.
  const hasGone = known?.length === 0;
  const last = lastDriftCheck(app);
  if (last && !hasGone && (!finding || finding.sentence === last.finding)) {
    if (last.failure) return {};
    if (last.drift[0]) return { drift: last.drift.filter((resource) => differing.includes(resource)) };
    return { missed: true, ask: now < last.at + CLEAN_FOR_MS ? undefined : check(view) };
  }
  if (!hasGone && finding?.kind !== 'clean' && (finding ?? known)) return { drift: known ?? differing };

  // With a paths annotation Argo CD can show a change and not try to sync it. That matters where the paths are a guess.
  const isGuess = cache.sources.some((source, at) => source && (!source.auto || cache.heads[at]?.fallback));
  const isWorthAsking = (refusal ?? (isGuess && !view.isBlind)) && !hold && hasHead(compared, true);
  return isWorthAsking ? { ask: check(view) } : {};
}

/** What a sync would overwrite, as far as that is known without asking. */
export function driftAtStake(view: View): Drift | undefined {
  const { cache, refusal, differing, isOutOfSync } = view;
  if (!isOutOfSync || differing.length === 0) return undefined;
  const known = showsDrift(view) ? differing : cache.drift?.filter((resource) => differing.includes(resource));
  if (known?.length) return driftOn(known);
  const finding = refusal?.finding;
  if (finding?.kind !== 'edited') return undefined;
  const isSure = view.areSame(finding.revisions, view.compared);
  return driftOn(differing, isSure ? undefined : 'Argo CD compares it with a change that is not deployed');
}
