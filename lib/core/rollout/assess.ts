import type { AppRecord } from '../record.js';
import type { Grant, RolloutState } from './rollout.js';
import { amountOf, type RolloutSpec } from './spec.js';
import { type FilledStage, fillStages, hasPassed, inState, type Participant, participantsOf } from './stages.js';
import { deadlinesOf } from './time-out.js';

// A rollout's decision, derived from its members' records alone: who may start, who is late, and what is over.

/** They are stored in one item of the table. */
const MOST_GRANTS = 500;

export type StageState = 'empty' | 'complete' | 'soaking' | 'moving' | 'halted' | 'waiting';

export interface AssessedStage extends FilledStage {
  state: StageState;
  soakUntil?: number;
  /** Those that have not started, and cannot until a failure is dealt with. */
  blocked: Participant[];
}

export interface Assessment {
  stages: AssessedStage[];
  /** The first stage that is not complete. */
  current?: AssessedStage;
  grants: Grant[];
  /** Those whose live state must be read before the grants are made. */
  recheck: Participant[];
  timedOut: Participant[];
  /** Those whose change is through. */
  finished: Participant[];
  halted?: string;
  /** When a soak or a time-out ends. */
  wakeAt?: number;
}

export function assess(
  name: string,
  spec: RolloutSpec,
  records: AppRecord[],
  { paused, resumedAt }: Pick<RolloutState, 'paused' | 'resumedAt'>,
  now: number,
): Assessment {
  const filled = fillStages(name, spec, participantsOf(records, name));
  const failed = filled.flatMap(({ members }) => inState(members, 'failed'));
  const haltedAt = filled.findIndex(({ members }) => inState(members, 'failed').length > 0);
  const isStopped = stoppedBy(failed);
  const stages = filled.map((stage, index): AssessedStage => {
    const isBehind = haltedAt !== -1 && index > haltedAt;
    const blocked = inState(stage.members, 'waiting').filter((member) => isBehind || isStopped(member));
    return { ...stage, ...stateOf(stage, now), blocked };
  });
  const current = stages.find((stage) => !isOver(stage));
  const grants = current && !paused ? grantsFor(current) : [];
  const deadlines = paused ? [] : stages.flatMap((stage) => deadlinesOf(stage, resumedAt, now));
  const wakeAt = deadlines.reduce((soonest, { at }) => Math.min(soonest, at), current?.soakUntil ?? Infinity);
  const [firstFailed] = failed;
  return {
    stages,
    current,
    grants,
    recheck: current && grants.length > 0 ? inDoubt(stages, current, resumedAt) : [],
    timedOut: deadlines.filter(({ at }) => at <= now).map(({ member }) => member),
    // A stage stays in view while a later one is unfinished, since going Degraded must still halt the rollout.
    finished: stages.slice(stages.findLastIndex((stage) => !isOver(stage)) + 1).flatMap(({ members }) => members),
    halted: firstFailed && `${firstFailed.record.app}: ${firstFailed.staging.failure}`,
    wakeAt: Number.isFinite(wakeAt) ? wakeAt : undefined,
  };
}

function latestPass(members: Participant[]): number {
  return inState(members, 'passed').reduce((latest, { staging }) => Math.max(latest, staging.passedAt ?? 0), 0);
}

function stateOf({ stage, members }: FilledStage, now: number): Pick<AssessedStage, 'state' | 'soakUntil'> {
  if (members.length === 0) return { state: 'empty' };
  if (inState(members, 'failed').length > 0) return { state: 'halted' };
  if (!members.every(hasPassed)) return { state: inState(members, 'moving').length > 0 ? 'moving' : 'waiting' };
  const passedAt = latestPass(members);
  const soakUntil = passedAt + stage.soakSeconds * 1000;
  const soaks = passedAt > 0 && stage.soakSeconds > 0 && now < soakUntil;
  return soaks ? { state: 'soaking', soakUntil } : { state: 'complete' };
}

function isOver({ state }: AssessedStage): boolean {
  return state === 'empty' || state === 'complete';
}

/** A failure stops its own change and older ones, in any stage. A newer change may be the fix. */
function stoppedBy(failed: Participant[]): (member: Participant) => boolean {
  const changes = new Set(failed.map(({ staging }) => staging.change));
  const newest = failed.reduce((latest, { record }) => Math.max(latest, record.target.createdAt), -Infinity);
  return ({ record, staging }) => changes.has(staging.change) || record.target.createdAt <= newest;
}

function grantsFor({ stage, members, blocked }: AssessedStage): Grant[] {
  const limit = stage.maxParallel ? amountOf(stage.maxParallel, members.length) : members.length;
  const slots = Math.min(limit - inState(members, 'moving').length, MOST_GRANTS);
  const stopped = new Set(blocked);
  const ready = inState(members, 'waiting').filter((member) => !stopped.has(member));
  // One that is still syncing an older target already takes up a slot, so it goes first.
  const ordered = [...ready.filter(({ staging }) => staging.moving), ...ready.filter(({ staging }) => !staging.moving)];
  return ordered
    .slice(0, Math.max(slots, 0))
    .map(({ record }) => ({ uid: record.uid, target: record.target.id, stage: stage.name }));
}

/** A canary can go Degraded in the last second of its soak, and one that was resumed may be as broken as before. */
function inDoubt(stages: AssessedStage[], current: AssessedStage, resumedAt: number): Participant[] {
  const earlier = stages.slice(0, stages.indexOf(current)).flatMap(({ members }) => inState(members, 'passed'));
  const openedAt = Math.max(latestPass(earlier), resumedAt);
  const opens = !current.members.some(({ staging }) => (staging.admittedAt ?? 0) > openedAt);
  const resumed = stages
    .flatMap(({ members }) => inState(members, 'moving'))
    .filter(({ record }) => (record.target.end?.at ?? Infinity) <= resumedAt);
  return [...(opens ? earlier : []), ...resumed];
}
