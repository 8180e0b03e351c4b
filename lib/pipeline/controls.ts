import pMap from 'p-map';
import { InputError } from '../core/errors.js';
import type { Table } from '../core/ports.js';
import { type Assessment, assess, memberState } from '../core/rollout/assess.js';
import { NEW_ROLLOUT_STATE, type Rollout, type RolloutState } from '../core/rollout/rollout.js';
import type { Participant } from '../core/rollout/stages.js';
import { changeStaging } from './state/staging.js';
import { CONTROL_ID, stateOf, valuesOf } from './state/state.js';

// What operators can do to an installation and its rollouts. Each only writes to the table; the pipeline does the rest.

const AT_ONCE = 8;

export interface RolloutView {
  rollout: Rollout;
  state: RolloutState;
  /** Absent if the rollout is invalid. */
  assessment?: Assessment;
}

export async function viewRollouts(table: Table, now: number): Promise<RolloutView[]> {
  const { rollouts, rolloutStates, records } = stateOf(table);
  return pMap(valuesOf(await rollouts.all()), async (rollout) => {
    const state = (await rolloutStates.get(rollout.name)).value ?? NEW_ROLLOUT_STATE;
    const members = valuesOf(await records.getMany(rollout.members));
    return { rollout, state, assessment: rollout.spec && assess(rollout.name, rollout.spec, members, state, now) };
  });
}

export async function viewRollout(table: Table, name: string, now: number): Promise<RolloutView> {
  const views = await viewRollouts(table, now);
  const view = views.find(({ rollout }) => rollout.name === name);
  if (view) return view;
  const known = views.map(({ rollout }) => rollout.name).join(', ');
  throw new InputError(`there is no rollout ${name}; ${known ? `there are: ${known}` : 'the last sweep found none'}`);
}

/** Lets no further Application go. Those that are on their way finish. */
export async function pauseRollout(table: Table, name: string, now: number): Promise<void> {
  await viewRollout(table, name, now);
  await stateOf(table).rolloutStates.update(name, (state = NEW_ROLLOUT_STATE) => ({ ...state, paused: true }));
}

/** Ends a pause, and has the Applications that halted the rollout judged afresh. Gives their names. */
export async function resumeRollout(table: Table, name: string, now: number): Promise<string[]> {
  const { assessment } = await viewRollout(table, name, now);
  await stateOf(table).rolloutStates.update(name, (state = NEW_ROLLOUT_STATE) => ({
    ...state,
    paused: false,
    resumedAt: now,
  }));
  const failed = assessment?.stages.flatMap(({ members }) =>
    members.filter((member) => memberState(member) === 'failed'),
  );
  return restage(table, failed ?? [], { failure: undefined, passedAt: undefined });
}

/** Counts everything that has started in the current stage as passed, and skips its soak. Gives those Applications. */
export async function promoteRollout(
  table: Table,
  name: string,
  now: number,
): Promise<{ stage?: string; apps: string[] }> {
  const { assessment } = await viewRollout(table, name, now);
  if (!assessment) throw new InputError(`the rollout ${name} is invalid; correct its ConfigMap first`);
  const { current } = assessment;
  const started = current?.members.filter((member) => !['waiting', 'promoted'].includes(memberState(member))) ?? [];
  // The time spent halted must not count against those that are still to go.
  await stateOf(table).rolloutStates.update(name, (state = NEW_ROLLOUT_STATE) => ({ ...state, resumedAt: now }));
  return { stage: current?.stage.name, apps: await restage(table, started, { promoted: true, failure: undefined }) };
}

async function restage(table: Table, members: Participant[], news: Partial<Participant['staging']>): Promise<string[]> {
  const changed = await pMap(members, ({ record }) => changeStaging(table, record.uid, record.target.id, () => news), {
    concurrency: AT_ONCE,
  });
  return changed.flatMap((record) => record?.app ?? []);
}

/** The emergency stop. Apply reads it before each write. */
export async function setPaused(
  table: Table,
  paused: boolean,
  now: number,
  note: { reason?: string; by?: string } = {},
): Promise<void> {
  await stateOf(table).control.update(CONTROL_ID, () => ({ v: 1, paused, changedAt: now, ...note }));
}
