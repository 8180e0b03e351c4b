import { autoSyncIsOn, hasPathsAnnotation, selfHeals, syncedSources } from '../argocd/application.js';
import { deployedOn, deploys } from '../argocd/deployed.js';
import { hidesKeptEdits, restorePatch } from '../argocd/ignore-rules.js';
import { revisionsIn } from '../argocd/sources.js';
import {
  type ActiveOperation,
  activeOperation,
  byAutomation,
  driftCheckFor,
  infoOf,
  messageIn,
  refreshIsPending,
  renderError,
  waitsToRetry,
} from '../argocd/status.js';
import type { Patch } from '../common/ports.js';
import { printable } from '../common/text.js';
import { revisionsText } from '../git/objects.js';
import { secondOpinion, waitForDrift } from './deciding/drift.js';
import {
  type Facts,
  hasChanged,
  hasOtherNews,
  isUnrecorded,
  matchedRevisions,
  staysBack,
  type Verdict,
  type View,
  viewOf,
  type Write,
  waitForWindow,
  waiting,
} from './deciding/facts.js';
import { withHydration } from './deciding/hydration.js';
import { deliverWithApi } from './deciding/keep.js';
import { waitForRender, withHardRefresh } from './deciding/old-manifests.js';
import { heldPatch, refreshPatch, refreshTypeFor } from './deciding/patches.js';
import { failedToRender, followPermit, grant, isTooSoon, mayPass, settle, withdrawal } from './deciding/permit.js';
import { atRest } from './deciding/rest.js';
import { endOf, whoAndWhy } from './hold/holds.js';
import { asMigrated, awaitsItsPin, migrationPatch } from './migrate/application.js';
import { isPinned } from './migrate/modes.js';
import { openDecision } from './table/cache.js';

// The one decision: given an Application, the heads of its refs and what people have asked for, which patch comes next.
// The sweep and `status` ask it too, with what the table knows of Git.

export function decide(facts: Facts): Verdict {
  const view = viewOf(facts);
  return asAllowed(view, withHydration(view, nextStep(view)));
}

/** The same with no regard to a hydrator's dry source. A rollout judges a member by what it runs. */
export function decideSync(view: View): Verdict {
  return asAllowed(view, nextStep(view));
}

/** A dry run, the pause and the back-off each have a say in the write. */
function asAllowed(view: View, verdict: Verdict): Verdict {
  if (!verdict.write) return withHoldNote(view, verdict);
  const { write, owes } = verdict;
  if (view.dryRun) {
    if (!startsWork(write)) return { ...verdict, write: undefined };
    const reason = `the end of the dry run; pathgate would have ${write.detail}`;
    return waiting(reason, { blocker: 'dry-run', rehearsed: write, owes });
  }
  // A pause must not leave pathgate's ignore rules in a spec.
  if (view.paused && write.kind !== 'restore') {
    return startsWork(write)
      ? waiting('"pathgate resume"', { blocker: 'paused', owes })
      : { ...verdict, write: undefined };
  }
  return backOff(view, write) ?? verdict;
}

function startsWork({ kind }: Write): boolean {
  return kind === 'permit' || kind === 'sync' || kind === 'refresh' || kind === 'check' || kind === 'migrate';
}

function nextStep(view: View): Verdict {
  const { app, deployed, permit, hold, hasHead } = view;
  if (app.metadata.deletionTimestamp) {
    return waiting('its deletion to finish', { end: { outcome: 'superseded', message: 'by its deletion' } });
  }
  const migration = view.cache.mode ? undefined : migrationPatch(app, view.cache.carried, view.now);
  if (migration) return migrate(view, migration);
  const active = activeOperation(app);
  const busy = restore(view) ?? (active ? duringOperation(view, active) : awaitHonestComparison(view));
  if (busy) return { ...busy, owes: hasChanged(view) ? 'change' : undefined };
  if (!needsPermits(view)) return refreshOnly(view);

  const isChanged = hasChanged(view);
  const isOwed = isChanged || hasOtherNews(view);
  const matched = isOwed || permit ? matchedRevisions(view) : undefined;
  if (matched) return settle(view, matched);
  // Git has gone back to what the rollback deployed. The commit that was turned down may now come again.
  // The guard reads only Argo CD's records, so this is noted again if a dry run erases it.
  if (deployed && deployedOn(app)?.rolledBack && !isOwed && !staysBack(view) && hasHead(view.compared)) {
    return settle(view, deployed.revisions);
  }

  const owes = isChanged ? 'change' : undefined;
  // A permit for an earlier commit, or one that the guard has refused, may be older than the drift.
  const isSpent = view.isConnected && view.refusal;
  const isCurrent = permit && (view.guardsDrift ? view.areSame(permit, view.heads) && !isSpent : hasHead(permit));
  if (isCurrent && !hold && (isOwed || !isOnWord(view))) return { ...followPermit(view, permit), owes };
  const verdict = isOwed ? ({ ...deliver(view, isChanged), owes } as const) : withNothingOwed(view);
  if (verdict.write) return verdict;
  return permit ? { ...verdict, write: withdrawal(view) } : withHardRefresh(view, verdict);
}

/** A permit on a delivery's word is taken back if Git shows no change, or it could undo an edit that Argo CD has yet to see. */
function isOnWord({ cache, isBlind }: View): boolean {
  const decision = openDecision(cache);
  return !isBlind && decision?.announced === true && decision.writes.length === 1;
}

/** Rules that stayed would hide the drift, and Git's later changes to the same fields. */
function restore({ app }: View): Verdict | undefined {
  const patch = restorePatch(app);
  const write = patch && ({ kind: 'restore', detail: 'removed its ignore rules', patch } as const);
  return write && waiting('Argo CD to refresh', { write, requeue: true });
}

/** Argo CD compares again by itself once the rules have gone. Until then it says Synced, whatever was kept. */
function awaitHonestComparison({ app }: View): Verdict | undefined {
  return hidesKeptEdits(app) ? waiting('Argo CD to refresh', { requeue: true }) : undefined;
}

/** An Application of an earlier release gets no permit until `patch` has handed it to the guard. */
function migrate(view: View, patch: Patch): Verdict {
  const { app, isGuarded } = view;
  const after = asMigrated(app, view.cache.carried);
  // A rollout must know of a canary's change before it admits the others.
  const owes = hasChanged(viewOf({ ...view, heads: view.isBlind ? undefined : view.heads, app: after }))
    ? 'change'
    : undefined;
  if (!isGuarded) return waiting('"pathgate install"', { owes });
  const active = activeOperation(app);
  if (active ? !waitsToRetry(active) : awaitsItsPin(app)) return waiting('the sync to finish', { requeue: true, owes });
  const detail = isPinned(app) ? 'replaced its pin with its ref' : 'noted what mode sync had left it at';
  return waiting('its move to the guard', { write: { kind: 'migrate', detail, patch }, requeue: true, owes });
}

/** Whether Argo CD will not sync a change until it has a permit. */
function needsPermits(view: View): boolean {
  const { app, isGuarded, deployed, hold, stage, permit, refusal, isSynced } = view;
  // A note would turn the first sync into one that needs a permit.
  const awaitsFirstSync = !deployed && !app.status?.operationState && !isSynced;
  // A hydrator can commit to another host than that of its dry source.
  const isServed = syncedSources(app).some((_, at) => view.cache.sources[at]);
  if (!isGuarded || !isServed || !autoSyncIsOn(app) || awaitsFirstSync) return false;
  if (!selfHeals(app) || (hold ?? stage ?? deployed?.rolledBack ?? permit ?? refusal)) return true;
  // Argo CD has seen the change and, going by the paths annotation, may have passed it over for good.
  return hasPathsAnnotation(app) && hasChanged(view) && view.hasHead(view.compared);
}

function deliver(view: View, isChanged: boolean): Verdict {
  const { deployed, compared, isBlind, areSame } = view;
  // While Git cannot tell, an edit of the sources may bring a change along.
  const isStaged = deployed ? isChanged || (isBlind && !areSame(compared, deployed.revisions)) : isUnrecorded(view);
  const blocked = obstacle(view, isStaged);
  const informed = isChanged ? deliverWithApi(view, blocked) : undefined;
  if (informed) return informed;
  const wait = blocked ?? (isChanged ? (waitForRender(view) ?? waitForDrift(view)) : undefined);
  if (wait || !view.guardsDrift) return wait ?? grant(view);
  // A permit that waits for its window would overwrite the drift that comes meanwhile.
  return waitForWindow(view) ?? { ...grant(view), asksWindow: true };
}

function obstacle({ hold, stage, hasHead }: View, isStaged: boolean): Verdict | undefined {
  if (hold) return waiting(endOf(hold), { blocker: 'hold' });
  return isStaged && stage && !hasHead(stage.admitted) ? waiting(stage.waitingFor, { blocker: 'stage' }) : undefined;
}

/** The watched files are as they were deployed. */
function withNothingOwed(view: View): Verdict {
  const { app, deployed, stage, refusal, hold, isBlind } = view;
  if (deployed?.failure ?? deployed?.rolledBack ?? (isBlind && stage)) return atRest(view);
  const isKeptFromHealing = selfHeals(app) && refusal && !hold;
  if (isKeptFromHealing && !stage) return grant(view);
  const { missed, drift, ask } = secondOpinion(view);
  if (missed) return { ...(obstacle(view, true) ?? ask ?? grant(view, { isMissed: !isBlind })), owes: 'missed' };
  // The guard holds back a member's selfHeal at any new commit, since it cannot tell that from a change.
  if (isKeptFromHealing && drift) return grant(view);
  return ask ?? { ...atRest(view), drift };
}

function duringOperation(view: View, active: ActiveOperation): Verdict {
  const { operation } = active;
  const revisions = revisionsIn(operation.sync);
  if (driftCheckFor(operation) !== undefined) {
    const { reason = 'a dry run to show whether there is drift', blocker } = view.cache.standing ?? {};
    return waiting(reason, { requeue: true, blocker: blocker === 'drift' ? blocker : undefined });
  }
  if (!byAutomation(operation.initiatedBy) || !deploys(operation)) {
    return waiting(`an operation by ${operation.initiatedBy?.username ?? 'someone'} to finish`, { requeue: true });
  }
  if (!waitsToRetry(active)) return waiting('the sync to finish', { requeue: true });
  const retry = waiting(`a retry of the sync: ${messageIn(view.app, active.state) ?? 'it failed'}`, { requeue: true });
  if (view.isBlind || !view.isGuarded || view.hasHead(revisions)) return retry;

  // Its retries keep the bad commit, perhaps for ever. They overwrite drift too, so the fix does not wait for that.
  const blocked = obstacle(view, true);
  // Where edits are kept, the fix has to be looked at first, and that takes an idle Application.
  const keeps = view.guardsDrift && view.onDrift === 'keep';
  if (!blocked && !keeps && !infoOf(operation, 'keep')) return grant(view, { endsRetry: true });
  const patch = { status: { operationState: { phase: 'Terminating' } } };
  const write = { kind: 'terminate', detail: `ended the failing sync of ${revisionsText(revisions)}`, patch } as const;
  if (!blocked) return { ...retry, write };
  // With `retry.refresh` the next try takes the head, in no write that the guard could refuse.
  return { ...blocked, ...(operation.retry?.refresh && { write }) };
}

/** Argo CD decides by itself whether to sync, so pathgate only sees to it that a change is compared. */
function refreshOnly(view: View): Verdict {
  const { app, cache, compared, refusal, hold, isBlind, hasHead } = view;
  const decision = openDecision(cache);
  if (isBlind || !(decision ?? refusal)) return atRest(view);
  if (hold && autoSyncIsOn(app)) return waiting(endOf(hold), { blocker: 'hold', owes: 'change' });
  if (refreshIsPending(app)) return waiting('Argo CD to refresh', { requeue: true, owes: 'change' });

  const hasAsked = decision?.writes.some(({ kind }) => kind === 'refresh') === true;
  const error = renderError(app);
  if (hasAsked && error && !mayPass(view)) return failedToRender(view, error);
  const type = refreshTypeFor(app);
  if (!refusal && !error && hasHead(compared) && (hasAsked || type === 'normal')) return atRest(view);
  const patch = refreshPatch(app, type);
  const write = { kind: 'refresh', detail: `asked for a ${type} refresh`, patch } as const;
  return waiting('Argo CD to refresh', {
    write,
    requeue: true,
    owes: 'change',
    ...(hasAsked && { headIsInDoubt: true }),
  });
}

function backOff(view: View, write: Write): Verdict | undefined {
  if (write.kind === 'check' || !isTooSoon(view, write)) return undefined;
  const reason = `another try: pathgate has ${write.detail} several times, to no effect`;
  return waiting(reason, { blocker: 'back-off', requeue: true, owes: 'change' });
}

/** An Event lasts an hour, and a refusal needs a change. This note is in Argo CD's UI for as long as the hold. */
function withHoldNote({ app, hold, notes, isGuarded, dryRun, paused, now }: View, verdict: Verdict): Verdict {
  const held = hold && printable(`held${whoAndWhy(hold)}`);
  const mayWrite = isGuarded && !dryRun && !paused && app.status?.operationState && !activeOperation(app);
  if (held === notes.held || !mayWrite) return verdict;
  const detail = held ? 'noted its hold' : 'removed the note of its hold';
  return { ...verdict, write: { kind: 'note', detail, patch: heldPatch(app, held, now) } };
}
