import type { AppRecord } from '../record.js';
import type { Grant, RolloutState } from './rollout.js';
import { amountOf, type RolloutSpec } from './spec.js';
import { type FilledStage, fillStages, hasPassed, type Participant, participantsOf } from './stages.js';

// A rollout's decision, derived from its members' records alone: who may start, who is late, and what is over.

const MOST_GRANTS = 500;

export type MemberState = 'waiting' | 'moving' | 'passed' | 'promoted' | 'failed';
export type StageState = 'empty' | 'complete' | 'soaking' | 'moving' | 'halted' | 'waiting';

export interface AssessedStage extends FilledStage {
  state: StageState;
  soakUntil?: number;
}

export interface Assessment {
  stages: AssessedStage[];
  /** The first stage that is not complete. */
  current?: AssessedStage;
  grants: Grant[];
  timedOut: Participant[];
  /** Those whose change is through. */
  finished: Participant[];
  halted?: string;
  /** When a soak or a time-out ends. */
  wakeAt?: number;
}

export function memberState(participant: Participant): MemberState {
  const { promoted, failure, admittedAt } = participant.staging;
  if (promoted) return 'promoted';
  if (failure !== undefined) return 'failed';
  if (hasPassed(participant)) return 'passed';
  return admittedAt === undefined ? 'waiting' : 'moving';
}

function inState(members: Participant[], state: MemberState): Participant[] {
  return members.filter((member) => memberState(member) === state);
}

function latestPass(members: Participant[]): number {
  return inState(members, 'passed').reduce((latest, { staging }) => Math.max(latest, staging.passedAt ?? 0), 0);
}

function assessStage(filled: FilledStage, now: number): AssessedStage {
  const { stage, members } = filled;
  if (members.length === 0) return { ...filled, state: 'empty' };
  if (inState(members, 'failed').length > 0) return { ...filled, state: 'halted' };
  if (!members.every(hasPassed)) {
    return { ...filled, state: inState(members, 'moving').length > 0 ? 'moving' : 'waiting' };
  }
  const soakUntil = latestPass(members) + stage.soakSeconds * 1000;
  return now < soakUntil ? { ...filled, state: 'soaking', soakUntil } : { ...filled, state: 'complete' };
}

function isOver({ state }: AssessedStage): boolean {
  return state === 'empty' || state === 'complete';
}

export function assess(
  name: string,
  spec: RolloutSpec,
  records: AppRecord[],
  state: RolloutState,
  now: number,
): Assessment {
  const participants = participantsOf(records, name);
  const stages = fillStages(name, spec, participants).map((filled) => assessStage(filled, now));
  const current = stages.find((stage) => !isOver(stage));
  const failed = stages.flatMap(({ members }) => inState(members, 'failed'));
  const deadlines = state.paused
    ? []
    : stages.flatMap((stage, index) => deadlinesOf(stage, stages.slice(0, index), state));
  const wakeAt = [current?.soakUntil, ...deadlines.map(({ at }) => at)].reduce(
    (soonest, at) => (at !== undefined && at > now && (soonest === undefined || at < soonest) ? at : soonest),
    undefined,
  );
  const [firstFailed] = failed;
  return {
    stages,
    current,
    grants: current && !state.paused ? grantsFor(current, failed) : [],
    timedOut: deadlines.filter(({ at }) => at <= now).map(({ member }) => member),
    finished: finishedIn(stages),
    halted: firstFailed && `${firstFailed.record.app}: ${firstFailed.staging.failure}`,
    wakeAt,
  };
}

function grantsFor({ stage, members }: AssessedStage, failed: Participant[]): Grant[] {
  const limit = stage.maxParallel ? amountOf(stage.maxParallel, members.length) : members.length;
  const slots = Math.min(limit - inState(members, 'moving').length, MOST_GRANTS);
  // A failure stops its own change and older ones. A newer change may be the fix.
  const isStopped = ({ record, staging }: Participant): boolean =>
    failed.some(
      (other) => other.staging.change === staging.change || other.record.target.createdAt >= record.target.createdAt,
    );
  const ready = inState(members, 'waiting').filter((member) => !member.record.held && !isStopped(member));
  // One that is still syncing an older target already takes up a slot, so it goes first.
  const ordered = [...ready.filter(({ staging }) => staging.moving), ...ready.filter(({ staging }) => !staging.moving)];
  return ordered
    .slice(0, Math.max(slots, 0))
    .map(({ record }) => ({ uid: record.uid, target: record.target.id, stage: stage.name }));
}

/** A stage's clock starts with its first admission for a change, and starts again after any wait that was not its own. */
function deadlinesOf(
  { stage, members }: AssessedStage,
  earlier: AssessedStage[],
  state: RolloutState,
): { member: Participant; at: number }[] {
  const starts = new Map<string, number>();
  for (const { change, admittedAt } of members.map(({ staging }) => staging)) {
    if (admittedAt !== undefined) starts.set(change, Math.min(admittedAt, starts.get(change) ?? admittedAt));
  }
  const unblockedAt = Math.max(
    state.resumedAt,
    ...earlier.map((other) => latestPass(other.members) + other.stage.soakSeconds * 1000),
  );
  return inState(members, 'moving').map((member) => {
    const start = Math.max(starts.get(member.staging.change) ?? 0, member.record.target.createdAt);
    const waited = Math.min(unblockedAt, Math.max(member.staging.admittedAt ?? 0, state.resumedAt));
    return { member, at: Math.max(start, waited) + stage.timeoutSeconds * 1000 };
  });
}

/** A stage's members stay in view while a later stage is unfinished, since going Degraded must still halt it. */
function finishedIn(stages: AssessedStage[]): Participant[] {
  const lastOpen = stages.findLastIndex((stage) => !isOver(stage));
  const open = new Set(
    stages.flatMap((stage) => (isOver(stage) ? [] : stage.members.map(({ staging }) => staging.change))),
  );
  return stages
    .slice(lastOpen + 1)
    .flatMap(({ members }) => members.filter(({ staging }) => !open.has(staging.change)));
}
