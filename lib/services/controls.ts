import { InputError } from '../core/errors.js';
import { type Message, startChain } from '../core/messages.js';
import type { Queues, Table } from '../core/ports.js';
import { type AppRecord, awaitsItsStage } from '../core/record/schema.js';
import { invalidRolloutProblem, NEW_ROLLOUT_STATE, type RolloutState } from '../core/rollout/rollout.js';
import { inState } from '../core/rollout/stages.js';
import { isUnderWatch } from '../core/rollout/verdict.js';
import { applyMessageFor, rolloutMessages, send } from '../pipeline/outbox.js';
import { type RolloutView, restage, viewRollout } from '../pipeline/store/staging.js';
import { CONTROL_ID, stateOf, valuesOf } from '../pipeline/store/store.js';

// What operators can do to an installation and its rollouts. None of it touches the cluster; the pipeline does that.

/** The emergency stop. Apply reads it before each write. */
export async function setPaused(
  table: Table,
  paused: boolean,
  now: number,
  note: { reason?: string; by?: string } = {},
): Promise<void> {
  await stateOf(table).control.update(CONTROL_ID, () => ({ v: 1, paused, changedAt: now, ...note }));
}

/** Spares these Applications and their rollouts the wait for the next sweep. */
export async function queueUnfinished(queues: Queues, records: AppRecord[], delivery: string): Promise<void> {
  const chain = startChain(delivery);
  const isUnfinished = (record: AppRecord): boolean =>
    record.target.end ? isUnderWatch(record) && !record.target.staging?.passedAt : !awaitsItsStage(record);
  const messages: Message[] = [
    ...records.filter(isUnfinished).map((record) => applyMessageFor(record, chain)),
    ...rolloutMessages(records, chain),
  ];
  await send({ queues }, messages);
}

export async function findRollout(table: Table, name: string, now: number): Promise<RolloutView> {
  const rollouts = valuesOf(await stateOf(table).rollouts.all());
  const rollout = rollouts.find((other) => other.name === name);
  if (rollout) return viewRollout(table, rollout, now);
  const known = rollouts.map((other) => other.name).join(', ');
  throw new InputError(
    `There is no rollout "${name}". ${known ? `There are: ${known}` : 'The last sweep found none'}.`,
  );
}

/** Lets no further Application go. Those that are on their way finish. */
export async function pauseRollout(table: Table, name: string, now: number): Promise<void> {
  await findRollout(table, name, now);
  await stateOf(table).rolloutStates.update(name, (state = NEW_ROLLOUT_STATE) => ({ ...state, paused: true }));
}

/** Ends a pause, and has the Applications that halted the rollout judged afresh. Gives their names. */
export async function resumeRollout(table: Table, name: string, now: number): Promise<string[]> {
  const { assessment } = await findRollout(table, name, now);
  const failed = assessment?.stages.flatMap(({ members }) => inState(members, 'failed')) ?? [];
  // The clocks start again first, or those that were late would be so again at once.
  await restartClocks(table, name, now);
  const resumed = await restage(table, failed, { kind: 'resumed' });
  await restartClocks(table, name, now, { paused: false });
  return resumed.map(({ app }) => app);
}

/**
 * Counts everything that has started in the current stage as passed, and skips its soak. Gives those Applications.
 * If only a doubt keeps the stage from starting, it overrules that and gives none.
 */
export async function promoteRollout(
  table: Table,
  name: string,
  now: number,
): Promise<{ stage: string; apps: string[] }> {
  const view = await findRollout(table, name, now);
  const { current: first, stages = [] } = view.assessment ?? {};
  // A failure in a later stage can stop the first from starting.
  const isBlocked = first?.state === 'waiting' && first.blocked.length > 0;
  const current = isBlocked ? stages.find(({ state }) => state === 'halted') : first;
  if (current?.state === 'waiting' && view.state.doubt) {
    await restartClocks(table, name, now, { promotedAt: now, doubt: undefined });
    return { stage: current.stage.name, apps: [] };
  }
  if (!current || current.state === 'waiting') {
    throw new InputError(`There is nothing to promote: ${whyNotPromoted(view)}.`);
  }
  const started = inState(current.members, 'moving', 'passed', 'failed');
  const promoted = await restage(table, started, { kind: 'promoted' });
  await restartClocks(table, name, now);
  return { stage: current.stage.name, apps: promoted.map(({ app }) => app) };
}

function whyNotPromoted({ rollout, state, assessment }: RolloutView): string {
  const current = assessment?.current;
  const [held] = inState(current?.members ?? [], 'held');
  const problem = invalidRolloutProblem(rollout);
  if (problem) return `${problem.message}. To go on, ${problem.fix}`;
  if (!current) return `no change is on its way through the rollout ${rollout.name}`;
  if (held) return `${held.record.app} is held, as ${held.record.held?.message}. To go on, ${held.record.held?.fix}`;
  const waits = `nothing is on its way in the stage "${current.stage.name}"`;
  return state.paused ? `${waits}, as the rollout is paused; resume it` : `${waits} yet`;
}

/** `serve` takes any rise of `resumedAt` as its cue to look, so this comes after the records are written. */
async function restartClocks(table: Table, name: string, now: number, news: Partial<RolloutState> = {}): Promise<void> {
  await stateOf(table).rolloutStates.update(name, (state = NEW_ROLLOUT_STATE) => ({
    ...state,
    ...news,
    resumedAt: Math.max(now, state.resumedAt + 1),
  }));
}
