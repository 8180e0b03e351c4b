import { type Blocker, blockerOf, DRIFT, DRY_RUN, endOf, type Facts, HOLD } from './blockers.js';
import { guardDrift } from './modes/drift-guard.js';
import { nextStep } from './modes/next-step.js';
import { keepPins } from './modes/pin-outcome.js';
import { reopened } from './modes/reopen.js';
import { withFirstLook } from './record/on-first-look.js';
import { isStillOwed } from './record/on-hold.js';
import { onDryRun, onStep } from './record/on-step.js';
import { type AppRecord, isPlanned } from './record/schema.js';
import { type Sighting, type Situation, suspendable } from './record/situation.js';
import { type Step, type WaitStep, wait } from './record/step.js';
import { isOnItsWay, judged } from './rollout/verdict.js';

// Apply's decision: what one look at an Application leads to.

export interface Turn {
  /** What to store. With a write, the record as it is before that. */
  record: AppRecord;
  /** A write is still to be made. Any other step is on the record already. */
  step?: Step;
  /** When to look again. `soon`: something has happened. */
  next: 'never' | 'later' | 'soon' | 'at once';
}

/** Without `facts.write`, a write that this gives is only a proposal: decide again, with what bears on a write. */
export function nextTurn(situation: Situation, facts: Facts): Turn {
  const { record: stored, app, config, now } = situation;
  const record = reopened(stored, app, config, now);
  if (record.target.end) return concluded(situation, record);
  const seen = withFirstLook(record, app, config);
  const blocker = blockerOf(record, facts);
  if (blocker?.code === DRY_RUN) return dryRun({ ...situation, record: seen }, record, facts);
  // A new target is stored before anything is written in its name.
  if (record !== stored) return { record, next: 'at once' };
  // The sweep sees when such a blocker has gone, so there is no need to keep looking.
  if (blocker?.stops === 'every step') return { record: onStep(seen, waitFor(blocker), now), next: 'never' };

  const step = permittedStep({ ...situation, record: seen }, facts);
  if (step.kind === 'write') return { record: seen, step, next: 'soon' };
  const after = onStep(seen, step, now);
  if (step.kind === 'wait') return { record: after, step, next: step.blocker === HOLD ? 'never' : 'later' };
  const turn = concluded(situation, after);
  return { ...turn, step, next: turn.next === 'later' ? 'soon' : turn.next };
}

/** Whether a step could be another one, depending on the holds in the cluster. */
export function dependsOnHolds(step: Step | undefined): boolean {
  return step?.kind === 'write' || (step?.kind === 'wait' ? step.blocker === HOLD : step?.outcome === 'superseded');
}

/** The mode's next step, or the wait that takes its place. */
function permittedStep(situation: Situation, facts: Facts): Step {
  const { app, record } = situation;
  const own = nextStep(situation);
  // A rollback during a hold is no answer to a change that never went out.
  const isOverruled = own.kind === 'end' && own.outcome === 'superseded' && !own.progress?.leaving;
  if (isOverruled && record.hold && isStillOwed(record, app))
    return waitFor({ code: HOLD, message: endOf(record.hold) });

  const { step, drift } = guardDrift(situation, own, hasConsent(record, facts.write?.consentAt));
  if (step.kind !== 'write' || !facts.write) return step;
  const blocker = blockerOf(record, { ...facts, write: { ...facts.write, step, drift } });
  if (!blocker) return step;
  const keeping = blocker.code === HOLD || blocker.code === DRIFT ? keepPins(situation) : undefined;
  if (keeping?.kind === 'write' && !blockerOf(record, { ...facts, write: { step: keeping } })) return keeping;
  if (keeping?.kind === 'wait') return keeping;
  if (blocker.code !== DRIFT || !drift) {
    // People make drift while a change waits, so what was seen before no longer stands for the present.
    const seen = record.target.progress.driftSeen;
    return { ...waitFor(blocker), progress: seen && { driftSeen: { ...seen, at: 0 } } };
  }
  const driftSeen = drift.doubt ? undefined : { resources: drift.resources, at: 0 };
  return { ...waitFor(blocker), progress: { awaitedDrift: true, driftSeen } };
}

/** A consent is for the change that was due when it was given, and for no later one. */
function hasConsent({ target }: AppRecord, consentAt: number | undefined): boolean {
  return consentAt !== undefined && Math.max(target.createdAt, target.staging?.admittedAt ?? 0) <= consentAt;
}

function waitFor({ code, message }: Pick<Blocker, 'code' | 'message'>): WaitStep {
  return { ...wait(message), blocker: code };
}

/** An ended target, with what its rollout needs to know. */
function concluded(situation: Situation, ended: AppRecord): Turn {
  const record = judged({ ...situation, record: ended });
  return { record, next: isOnItsWay(record) ? 'later' : 'never' };
}

/** Notes what would have been done, but not the first look, which will be out of date by the end of the dry run. */
function dryRun(situation: Situation, record: AppRecord, facts: Facts): Turn {
  // The stages and the pause would hide what a person runs it to see.
  const unstaged = { ...situation.record, rollouts: [], held: undefined };
  const step = permittedStep({ ...situation, record: unstaged }, { ...facts, dryRun: false, paused: false });
  if (step.kind === 'write' && !facts.write) return { record, step, next: 'never' };
  return { record: onDryRun(record, step, DRY_RUN), next: 'never' };
}

/** Whether apply should read this Application. The sweep's own copy is too old to act on, but tells whom to ask about. */
export function needsLook(sighting: Sighting, blocker: Blocker | undefined): boolean {
  const { record, app, config, now } = sighting;
  if (record.refusal || !isPlanned(record)) return false;
  if (!record.target.end) {
    return blocker?.stops !== 'every step' || record.target.blocker !== blocker.code || record.problem !== undefined;
  }
  const run = suspendable(sighting, [], judged);
  return 'question' in run || run.result !== record || reopened(record, app, config, now) !== record;
}
