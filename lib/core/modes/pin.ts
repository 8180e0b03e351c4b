import { ANNOTATIONS } from '../argocd/annotations.js';
import { autoSyncIsOn } from '../argocd/application.js';
import { recordsPresentSources, revisionsIn, sourcesIn } from '../argocd/sources.js';
import {
  type ActiveOperation,
  activeOperation,
  byAutomation,
  finishedOperation,
  historyId,
  isFullSync,
  lastDeployment,
  refreshIsPending,
  timeOf,
  waitsToRetry,
} from '../argocd/status.js';
import { hasUnpinnedSource, pinsOf } from '../config/config.js';
import { parsePinned, wasPinnedBy } from '../config/pin-annotations.js';
import { isCommitSha, shortSha } from '../git/objects.js';
import type { Situation } from '../record/situation.js';
import { end, type Step, type WriteStep, wait } from '../record/step.js';
import { askedForRefresh, refreshStep, untilCompared } from './comparison.js';
import { awaitOther, awaitSync, mayBeEnded, terminateStep } from './operations.js';
import { followPin, matchesPins } from './pin-outcome.js';
import { type Pins, pinPatch, syncResultPatch } from './pin-patches.js';

const UNDOING_WINDOW_MS = 60 * 60 * 1000;
const UNDOINGS_TOLERATED = 2;
const FIRST_SYNC_PATIENCE_MS = 10_000;

/** Mode `pin`: fix each source at a commit, and leave the syncing to Argo CD. */
export function pinMode(situation: Situation): Step {
  const step = towardPins(situation);
  // With the pins in place, a refresh brings nothing that was not on its way already.
  const isHarmless = step.kind === 'write' && step.write === 'refresh' && !hasUnpinnedSource(situation.config);
  return isHarmless ? { ...step, deploysNothing: true } : step;
}

function towardPins(situation: Situation): Step {
  const { app, config, record } = situation;
  const { target } = record;
  const live = pinsOf(config);
  const unpinned = hasUnpinnedSource(config);
  // A source that this target does not move stays where it is, also where a person has put it.
  const pins = record.positions.map(
    (position, index) => position && ((!target.moved.includes(index) && live[index]) || position.revision || null),
  );
  const written = target.progress.pinWritten === true || wasPinnedBy(app, target.id);

  const interrupted = unpinned ? undoneRefusal(situation) : overruled(situation, live, pins, written);
  if (interrupted) return interrupted;
  const needsWrite = unpinned || (target.moved.length > 0 && !written);

  const active = activeOperation(app);
  if (unpinned && argoIsAhead(situation)) {
    // Pinning now would take the Application back, unless the branch itself went back.
    return untilCompared(situation, () => false) ?? wait('the push that Argo CD has already seen');
  }
  if (active) return duringOperation(situation, active, pins, needsWrite);
  if (unpinned && firstSyncIsDue(situation)) return wait("Argo CD's first sync");
  if (needsWrite) return pinStep(situation, pins, isDeployed(situation, pins));
  return { ...followPin(situation, pins), memory: { pinned: true } };
}

/** Argo CD follows the ref itself, and has compared a descendant of the target with other content. */
function argoIsAhead({ app, config, record, hasTargetContent, isAheadOfTarget }: Situation): boolean {
  return config.sources.some((source, index) => {
    const compared = revisionsIn(app.status?.sync)[index];
    if (!source || source.pin || !record.positions[index]?.revision || !isCommitSha(compared)) return false;
    return !hasTargetContent(index, compared) && isAheadOfTarget(index, compared);
  });
}

/** A pin that lands while auto-sync is starting a new Application's first sync would cause a second one. */
function firstSyncIsDue({ app, record, now }: Situation): boolean {
  const isNew = now - timeOf(app.metadata.creationTimestamp) < FIRST_SYNC_PATIENCE_MS;
  return isNew && autoSyncIsOn(app) && !app.status?.operationState && record.target.moved.length === 0;
}

/** A pin that keeps being taken away is given up until the next change: each undoing reverts drift. */
function undoneRefusal({ config, record, now }: Situation): Step | undefined {
  if (!record.pinned) return undefined;
  if (!config.owner && recentUndoings(record.unpinnedAt, now).length < UNDOINGS_TOLERATED) return undefined;
  const who = config.owner ? `the ${config.owner.kind} ${config.owner.name}` : 'something';
  const fix = `make it ignore targetRevision, ${ANNOTATIONS.track} and ${ANNOTATIONS.pinned}, or use mode sync`;
  return { ...end('refused', `${who} keeps undoing the pin`, fix), memory: { pinned: undefined } };
}

function recentUndoings(times: number[] | undefined, now: number): number[] {
  return (times ?? []).filter((at) => now - at < UNDOING_WINDOW_MS);
}

/** A person edited the pin after the decision was made. */
function overruled({ app, record }: Situation, live: Pins, pins: Pins, written: boolean): Step | undefined {
  const { moved, progress } = record.target;
  const ours = parsePinned(app)?.revisions;
  const edited = moved.some((index) => {
    if (live[index] === pins[index]) return false;
    const seen = progress.first?.pins[index];
    return written || (Boolean(seen) && live[index] !== seen && ours !== undefined && live[index] !== ours[index]);
  });
  // The other sources' changes are still owed, unless they went out with ours.
  const onlyThose = written || moved.length === 1;
  return edited && onlyThose ? end('superseded', "by a person's edit of the pin") : undefined;
}

function duringOperation(situation: Situation, active: ActiveOperation, pins: Pins, needsWrite: boolean): Step {
  const forPins = matchesPins(situation, pins, revisionsIn(active.operation.sync));
  if (forPins && !byAutomation(active.operation.initiatedBy)) return awaitOther(active);
  if (forPins) {
    // If the pin's refresh was erased, the sync may be failing on an older commit's manifests, and would for ever.
    const { refresh } = situation.record.target.progress;
    const unsure = !needsWrite && refresh !== 'asked' && waitsToRetry(active) && !refreshIsPending(situation.app);
    return unsure ? refreshStep(situation) : awaitSync(active);
  }
  const hasNewPin = needsWrite || situation.record.target.moved.length > 0;
  if (!hasNewPin || !mayBeEnded(active)) return awaitOther(active);

  // A retry keeps its commit for ever. Once it has ended, auto-sync takes the new pin.
  const terminate = terminateStep(active);
  if (!needsWrite) return terminate;
  const pin = pinStep(situation, pins, false);
  return { ...pin, detail: `${pin.detail} and ${terminate.detail}`, patch: { ...pin.patch, ...terminate.patch } };
}

/** The pins name what auto-sync already counts as synced, under another SHA or a ref's name. */
function isDeployed(situation: Situation, pins: Pins): boolean {
  const { app, record } = situation;
  const last = finishedOperation(app);
  if (!last || !recordsPresentSources(app, last.syncResult, record.sources)) return false;
  if (!matchesPins(situation, pins, revisionsIn(last.syncResult))) return false;
  // A sync of the ref had no hard refresh, so it may have applied the manifests from before the change.
  const followedRef = (index: number): boolean => !isCommitSha(sourcesIn(last.syncResult)[index]?.targetRevision);
  if (record.target.cause === 'changed' && record.pinned && record.target.moved.some(followedRef)) return false;
  // `syncResult` also records dry runs, partial syncs and failures.
  if (last.phase === 'Succeeded' && isFullSync(last.operation)) return true;
  const deployment = lastDeployment(app);
  return (
    recordsPresentSources(app, deployment, record.sources) && matchesPins(situation, pins, revisionsIn(deployment))
  );
}

function pinStep(situation: Situation, pins: Pins, deployed: boolean): WriteStep {
  const { app, config, record, now } = situation;
  const undone = record.pinned && hasUnpinnedSource(config);
  const recorded = revisionsIn(app.status?.operationState?.syncResult);
  const recordedAfter = deployed ? historyId(lastDeployment(app)) : undefined;
  const named = [...new Set(pins)].flatMap((pin) => (pin ? [shortSha(pin)] : [])).join(', ');
  return {
    kind: 'write',
    write: 'pin',
    detail: deployed ? `pinned ${named}, which is deployed already` : `pinned ${named}`,
    patch: { ...pinPatch(app, record, pins, !deployed), ...(deployed && syncResultPatch(app, pins, recorded, now)) },
    deploysNothing: deployed && pinsOf(config).every((pin, index) => !pin || recorded[index]?.startsWith(pin)),
    before: deployed || record.target.progress.carried ? { progress: { carried: deployed, recordedAfter } } : undefined,
    progress: {
      pinWritten: true,
      ...(!deployed && { ...askedForRefresh(situation), mayBeStale: refreshIsPending(app) }),
    },
    memory: { pinned: true, ...(undone && { unpinnedAt: [...recentUndoings(record.unpinnedAt, now), now] }) },
  };
}
