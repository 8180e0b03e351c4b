import { InputError } from '../core/errors.js';
import { applyMessageFor, type Chain, type Message, rolloutMessages, startChain } from '../core/messages.js';
import { type AppRecord, awaitsItsStage } from '../core/record/schema.js';
import type { StagingEvent } from '../core/record/staging.js';
import type { RolloutView } from '../core/rollout/assess.js';
import { invalidRolloutProblem, NEW_ROLLOUT_STATE, type RolloutState } from '../core/rollout/rollout.js';
import { inState, type Member, type Staged } from '../core/rollout/stages.js';
import { isOnItsWay } from '../core/rollout/verdict.js';
import { type AppCache, openDecision, reconcileMessage } from '../gate/cache.js';
import {
  type ProgressAccess,
  progressView,
  readProgress,
  restageMembers,
  stagedOf,
  updateProgress,
} from '../gate/progress.js';
import type { Outbox } from '../pipeline/outbox.js';
import { valuesOf } from '../pipeline/store/collection.js';
import { storeEvents, viewRollout } from '../pipeline/store/rollouts.js';
import { PAUSE_ID, type Store } from '../pipeline/store/store.js';

// What operators can do to an installation and its rollouts. None of it touches an Application; the pipeline does that.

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
export function unfinishedMessages(records: AppRecord[], caches: AppCache[], chain: Chain): Message[] {
  const isUnfinished = (record: AppRecord): boolean =>
    record.target.end ? isOnItsWay(record) : !awaitsItsStage(record);
  return [
    ...records.filter(isUnfinished).map((record) => applyMessageFor(record, chain)),
    ...rolloutMessages(records, chain),
    ...caches.filter(openDecision).map((cache) => reconcileMessage(cache, chain)),
  ];
}

export function queueUnfinished(outbox: Outbox, records: AppRecord[], delivery: string): Promise<void> {
  return outbox.send(unfinishedMessages(records, [], startChain(delivery)));
}

/** Opens the cluster, in which the progress of guarded members is kept. Undefined for an installation without the guard. */
export type OpenGuard = () => Promise<ProgressAccess | undefined>;

type StateNews = Partial<Pick<RolloutState, 'paused' | 'promotedAt' | 'doubt'>>;

/** One rollout, wherever its progress is kept. */
interface Steering {
  view: RolloutView;
  /** Gives those that were changed. */
  restage(members: Member[], event: (member: Member) => StagingEvent): Promise<Staged[]>;
  /** With `now`, the time-outs start again. */
  note(news: StateNews, now?: number): Promise<void>;
}

async function steer(store: Store, name: string, now: number, openGuard?: OpenGuard): Promise<Steering> {
  const rollouts = valuesOf(await store.rollouts.all());
  const rollout = rollouts.find((other) => other.name === name);
  if (!rollout) {
    const known = rollouts.map((other) => other.name).join(', ');
    throw new InputError(
      `There is no rollout "${name}". ${known ? `There are: ${known}` : 'The last sweep found none'}.`,
    );
  }
  /** `serve` takes any rise of `resumedAt` in the table as its cue to look, so that is written last. */
  const noteInTable: Steering['note'] = async (news, at) => {
    await store.rolloutStates.update(name, (state = NEW_ROLLOUT_STATE) => noted(state, news, at));
  };
  const access = rollout.members.length === 0 ? await openGuard?.() : undefined;
  if (!access) {
    return {
      view: await viewRollout(store, rollout, now),
      restage: (members, event) =>
        storeEvents(
          store,
          members.map((member) => ({ uid: member.record.uid, target: member.record.target.id, event: event(member) })),
        ),
      note: noteInTable,
    };
  }
  return {
    view: progressView(rollout, (await readProgress(access, name)).spec, now),
    restage: async (members, event) =>
      stagedOf(await restageMembers(access, name, members, event)).filter(({ uid }) =>
        members.some(({ record }) => record.uid === uid),
      ),
    async note(news, at) {
      await updateProgress(access, name, (progress) => noted(progress, news, at));
      await noteInTable({}, at);
    },
  };
}

function noted<State extends Pick<RolloutState, 'resumedAt'>>(state: State, news: StateNews, now?: number): State {
  return { ...state, ...news, resumedAt: now === undefined ? state.resumedAt : Math.max(now, state.resumedAt + 1) };
}

export async function findRollout(
  store: Store,
  name: string,
  now: number,
  openGuard?: OpenGuard,
): Promise<RolloutView> {
  return (await steer(store, name, now, openGuard)).view;
}

/** Lets no further Application go. Those that are on their way finish. */
export async function pauseRollout(store: Store, name: string, now: number, openGuard?: OpenGuard): Promise<void> {
  await (await steer(store, name, now, openGuard)).note({ paused: true });
}

/** Ends a pause, and has the Applications that halted the rollout judged afresh. Gives their names. */
export async function resumeRollout(store: Store, name: string, now: number, openGuard?: OpenGuard): Promise<string[]> {
  const { view, restage, note } = await steer(store, name, now, openGuard);
  const failed = view.assessment?.stages.flatMap(({ members }) => inState(members, 'failed')) ?? [];
  // The clocks start again first, or those that were late would be so again at once.
  await note({}, now);
  const resumed = await restage(failed, () => ({ kind: 'resumed' }));
  await note({ paused: false }, now);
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
  openGuard?: OpenGuard,
): Promise<{ stage: string; apps: string[] }> {
  const { view, restage, note } = await steer(store, name, now, openGuard);
  const { current: first, stages = [] } = view.assessment ?? {};
  // A failure in a later stage can stop the first from starting.
  const isBlocked = first?.state === 'waiting' && first.blocked.length > 0;
  const current = isBlocked ? stages.find(({ state }) => state === 'halted') : first;
  if (current?.state === 'waiting' && view.state.doubt) {
    await note({ promotedAt: now, doubt: undefined }, now);
    return { stage: current.stage.name, apps: [] };
  }
  const held = inState(current?.members ?? [], 'held').filter(({ record }) => record.hold && !record.held);
  if (!current || (current.state === 'waiting' && held.length === 0)) {
    throw new InputError(`There is nothing to promote: ${whyNotPromoted(view)}.`);
  }
  // It is their turn, so they get the change when their hold ends.
  const admitted = await restage(held, () => ({ kind: 'admitted', stage: current.stage.name, at: now }));
  const started = [...inState(current.members, 'moving', 'passed', 'failed'), ...held];
  const promoted = await restage(started, ({ record }) => ({
    kind: 'promoted',
    awaitsItsStage: awaitsItsStage(admitted.find(({ uid }) => uid === record.uid) ?? record),
  }));
  await note({}, now);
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
