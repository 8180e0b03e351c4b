import { type Blocker, blockerOf, DRY_RUN, type Facts } from './blockers.js';
import { nextStep } from './modes/next-step.js';
import { reopened } from './modes/reopen.js';
import { withFirstLook } from './record/on-first-look.js';
import { onDryRun, onStep } from './record/on-step.js';
import { type AppRecord, isPlanned } from './record/schema.js';
import { type Sighting, type Situation, suspendable } from './record/situation.js';
import { type Step, wait } from './record/step.js';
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

/** A write that this gives without `facts.write` is only a proposal: decide again, with what bears on a write. */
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

  const step = permitted(nextStep({ ...situation, record: seen }), blocker, facts);
  if (step.kind === 'write') return { record: seen, step, next: 'soon' };
  const after = onStep(seen, step, now);
  if (step.kind === 'wait') return { record: after, step, next: 'later' };
  const turn = concluded(situation, after);
  return { ...turn, step, next: turn.next === 'later' ? 'soon' : turn.next };
}

function permitted(step: Step, blocker: Blocker | undefined, { write }: Facts): Step {
  return step.kind === 'write' && write && blocker ? waitFor(blocker) : step;
}

function waitFor({ code, message }: Blocker): Step {
  return { ...wait(message), blocker: code };
}

/** An ended target, with what its rollout needs to know. */
function concluded(situation: Situation, ended: AppRecord): Turn {
  const record = judged({ ...situation, record: ended });
  return { record, next: isOnItsWay(record) ? 'later' : 'never' };
}

/** Notes what would have been done, but not the first look, which will be out of date by the end of the dry run. */
function dryRun(situation: Situation, record: AppRecord, facts: Facts): Turn {
  const proposed = nextStep(situation);
  if (proposed.kind === 'write' && !facts.write) return { record, step: proposed, next: 'never' };
  // The stages and the pause would hide what a person runs it to see.
  const unstaged = { ...record, rollouts: [], held: undefined };
  const step = permitted(proposed, blockerOf(unstaged, { ...facts, dryRun: false, paused: false }), facts);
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
