import { HOLD } from '../../core/blockers.js';
import { holdEvents, ofTarget, type PipelineEvent } from '../../core/events.js';
import { overwrittenBy } from '../../core/record/decision-log.js';
import { type AppRecord, isFailure } from '../../core/record/schema.js';
import type { Turn } from '../../core/turn.js';

/** What has happened, once a turn without a write has been stored over `stored`. */
export function eventsOf(stored: AppRecord | undefined, { record, step }: Turn, delivery: string): PipelineEvent[] {
  const [before, after] = [stored?.target, record.target];
  const target = ofTarget(record, delivery);
  const events = holdEvents(stored, record);
  if (step?.kind === 'end') {
    const { outcome, message: cause, fix } = step;
    const isKnown = outcome === 'failed to render' && after.progress.failedToRender;
    events.push({ event: isFailure(outcome) && !isKnown ? 'failed' : 'ended', ...target, outcome, cause, fix });
    // A guess is for the decision log alone, unless the change has waited for that drift.
    const overwritten = (!after.progress.overwrites?.doubt || after.progress.awaitedDrift) && overwrittenBy(record);
    if (overwritten) events.push({ event: 'overwrote drift', ...target, ...overwritten });
  }
  const cause = after.waitingFor ?? '';
  if (after.blocker === HOLD && before?.blocker !== HOLD) events.push({ event: 'awaits hold', ...target, cause });
  if (after.progress.awaitedDrift && !before?.progress.awaitedDrift)
    events.push({ event: 'awaits drift', ...target, cause });
  if (after.rehearsed && after.rehearsed !== before?.rehearsed) {
    events.push({ event: 'dry run', ...target, files: after.files, detail: after.rehearsed });
  }
  return events;
}
