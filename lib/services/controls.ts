import { InputError } from '../core/errors.js';
import { applyMessageFor, type Message, rolloutMessages, startChain } from '../core/messages.js';
import { type AppRecord, awaitsItsStage } from '../core/record/schema.js';
import { invalidRolloutProblem, NEW_ROLLOUT_STATE, type RolloutState } from '../core/rollout/rollout.js';
import { inState } from '../core/rollout/stages.js';
import { isOnItsWay } from '../core/rollout/verdict.js';
import type { Outbox } from '../pipeline/outbox.js';
import { valuesOf } from '../pipeline/store/collection.js';
import { type RolloutView, restage, storeEvents, viewRollout } from '../pipeline/store/rollouts.js';
import { PAUSE_ID, type Store } from '../pipeline/store/store.js';

// What operators can do to an installation and its rollouts. None of it touches the cluster; the pipeline does that.

/** The emergency stop. Apply reads it before each write. */
export async function setPaused(
  store: Store,
  paused: boolean,
  now: number,
  note: { reason?: string; by?: string } = {},
): Promise<void> {
  await store.control.update(PAUSE_ID, () => ({ v: 1, paused, changedAt: now, ...note }));
}

/** Spares these Applications and their rollouts the wait for the next sweep. */
export async function queueUnfinished(outbox: Outbox, records: AppRecord[], delivery: string): Promise<void> {
  const chain = startChain(delivery);
  const isUnfinished = (record: AppRecord): boolean =>
    record.target.end ? isOnItsWay(record) : !awaitsItsStage(record);
  const messages: Message[] = [
    ...records.filter(isUnfinished).map((record) => applyMessageFor(record, chain)),
    ...rolloutMessages(records, chain),
  ];
  await outbox.send(messages);
}

export async function findRollout(store: Store, name: string, now: number): Promise<RolloutView> {
  const rollouts = valuesOf(await store.rollouts.all());
  const rollout = rollouts.find((other) => other.name === name);
  if (rollout) return viewRollout(store, rollout, now);
  const known = rollouts.map((other) => other.name).join(', ');
  throw new InputError(
    `There is no rollout "${name}". ${known ? `There are: ${known}` : 'The last sweep found none'}.`,
  );
}

/** Lets no further Application go. Those that are on their way finish. */
export async function pauseRollout(store: Store, name: string, now: number): Promise<void> {
  await findRollout(store, name, now);
  await store.rolloutStates.update(name, (state = NEW_ROLLOUT_STATE) => ({ ...state, paused: true }));
}

/** Ends a pause, and has the Applications that halted the rollout judged afresh. Gives their names. */
export async function resumeRollout(store: Store, name: string, now: number): Promise<string[]> {
  const { assessment } = await findRollout(store, name, now);
  const failed = assessment?.stages.flatMap(({ members }) => inState(members, 'failed')) ?? [];
  // The clocks start again first, or those that were late would be so again at once.
  await restartClocks(store, name, now);
  const resumed = await restage(store, failed, { kind: 'resumed' });
  await restartClocks(store, name, now, { paused: false });
  return resumed.map(({ app }) => app);
}

/**
 * Counts everything in the current stage that has started or that a person holds as passed, and skips its soak. Gives those Applications.
 * If only a doubt keeps the stage from starting, it overrules that and gives none.
 */
export async function promoteRollout(
  store: Store,
  name: string,
  now: number,
): Promise<{ stage: string; apps: string[] }> {
  const view = await findRollout(store, name, now);
  const { current: first, stages = [] } = view.assessment ?? {};
  // A failure in a later stage can stop the first from starting.
  const isBlocked = first?.state === 'waiting' && first.blocked.length > 0;
  const current = isBlocked ? stages.find(({ state }) => state === 'halted') : first;
  if (current?.state === 'waiting' && view.state.doubt) {
    await restartClocks(store, name, now, { promotedAt: now, doubt: undefined });
    return { stage: current.stage.name, apps: [] };
  }
  const held = inState(current?.members ?? [], 'held').filter(({ record }) => record.hold && !record.held);
  if (!current || (current.state === 'waiting' && held.length === 0)) {
    throw new InputError(`There is nothing to promote: ${whyNotPromoted(view)}.`);
  }
  // It is their turn, so they get the change when their hold ends.
  const admitted = await restage(store, held, { kind: 'admitted', stage: current.stage.name, at: now });
  const started = [...inState(current.members, 'moving', 'passed', 'failed'), ...held];
  const promoted = await storeEvents(
    store,
    started.map(({ record }) => ({
      uid: record.uid,
      target: record.target.id,
      event: {
        kind: 'promoted',
        awaitsItsStage: awaitsItsStage(admitted.find(({ uid }) => uid === record.uid) ?? record),
      },
    })),
  );
  await restartClocks(store, name, now);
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
async function restartClocks(store: Store, name: string, now: number, news: Partial<RolloutState> = {}): Promise<void> {
  await store.rolloutStates.update(name, (state = NEW_ROLLOUT_STATE) => ({
    ...state,
    ...news,
    resumedAt: Math.max(now, state.resumedAt + 1),
  }));
}
