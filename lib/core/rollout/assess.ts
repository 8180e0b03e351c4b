import { awaitsItsStage } from '../record/schema.js';
import type { Admission, Rollout, RolloutState } from './rollout.js';
import { amountOf, type RolloutSpec } from './spec.js';
import { type FilledStage, fillStages, hasPassed, inState, type Member, membersOf, type Staged } from './stages.js';
import { deadlinesOf } from './time-out.js';

// A rollout's decision, derived from its members' records alone: who may start, who is late, and what is over.

/** They are stored in one item of the table. */
const MOST_ADMISSIONS = 500;

export type StageState = 'empty' | 'complete' | 'soaking' | 'moving' | 'halted' | 'waiting';

export interface AssessedStage extends FilledStage {
  state: StageState;
  soakUntil?: number;
  /** Those that have not started, and cannot until a failure is dealt with. */
  blocked: Member[];
}

export interface Recheck {
  member: Member;
  /** Its soak is what the admissions have been waiting for. */
  soaked: boolean;
}

export interface Assessment {
  stages: AssessedStage[];
  /** The first stage that is not complete. */
  current?: AssessedStage;
  admissions: Admission[];
  /** Those whose live state must be read before the admissions are made. */
  recheck: Recheck[];
  /** Why some whose turn it is get no admission. */
  doubt?: string;
  /** A person has let all these admissions go, so only a failure can stop them. */
  isPromoted: boolean;
  timedOut: Member[];
  /** Those whose change is through. */
  finished: Member[];
  /** Those of them whose soak no admission has followed, so that nobody has checked its end. */
  unchecked: Member[];
  halted?: string;
  haltedBy?: Staged;
  /** When a soak or a time-out ends. */
  wakeAt?: number;
}

/** For a member that comes after the stages `earlier`: why nobody can tell whether they have had its change. */
export type Doubts = (earlier: FilledStage[]) => (member: Staged) => string | undefined;

export function assess(
  name: string,
  spec: RolloutSpec,
  records: Staged[],
  { paused, resumedAt, promotedAt = 0 }: Pick<RolloutState, 'paused' | 'resumedAt' | 'promotedAt'>,
  now: number,
  doubtsAfter: Doubts = () => () => undefined,
): Assessment {
  const filled = fillStages(name, spec, membersOf(records, name));
  const failed = filled.flatMap(({ members }) => inState(members, 'failed'));
  const haltedAt = filled.findIndex(({ members }) => inState(members, 'failed').length > 0);
  const isStopped = stoppedBy(failed);
  const stages = filled.map((stage, index): AssessedStage => {
    const isBehind = haltedAt !== -1 && index > haltedAt;
    const blocked = inState(stage.members, 'waiting').filter((member) => isBehind || isStopped(member));
    return { ...stage, ...stateOf(stage, now), blocked };
  });
  const current = stages.find((stage) => !isOver(stage));
  const earlier = current ? stages.slice(0, stages.indexOf(current)) : [];
  const isPromoted = ({ record }: Member): boolean => record.target.createdAt <= promotedAt;
  const doubtAbout = doubtsAfter(earlier);
  const next = current && !paused ? nextInLine(current) : [];
  const doubts = next.map((member) => (isPromoted(member) ? undefined : doubtAbout(member.record)));
  const admitted = current
    ? withinLimit(
        current,
        next.filter((_, index) => !doubts[index]),
      )
    : [];
  const admissions = admitted.map(({ record }) => ({
    uid: record.uid,
    target: record.target.id,
    stage: current?.stage.name ?? '',
  }));
  const deadlines = paused ? [] : stages.flatMap((stage) => deadlinesOf(stage, resumedAt, now));
  const wakeAt = deadlines.reduce((soonest, { at }) => Math.min(soonest, at), current?.soakUntil ?? Infinity);
  const [firstFailed] = failed;
  // A stage stays in view while a later one is unfinished, since going Degraded must still halt the rollout.
  const through = stages.slice(stages.findLastIndex((stage) => !isOver(stage)) + 1);
  return {
    stages,
    current,
    admissions,
    recheck: current && admissions.length > 0 ? toRecheck(stages, current, resumedAt) : [],
    doubt: doubts.find(Boolean),
    isPromoted: admitted.every(isPromoted),
    timedOut: deadlines.filter(({ at }) => at <= now).map(({ member }) => member),
    finished: through.flatMap(({ members }) => members),
    unchecked: uncheckedSoaks(through),
    halted: firstFailed && `${firstFailed.record.app}: ${firstFailed.staging.failure}`,
    haltedBy: firstFailed?.record,
    wakeAt: Number.isFinite(wakeAt) ? wakeAt : undefined,
  };
}

function latestPass(members: Member[]): number {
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
function stoppedBy(failed: Member[]): (member: Member) => boolean {
  const changes = new Set(failed.map(({ staging }) => staging.change));
  const newest = failed.reduce((latest, { record }) => Math.max(latest, record.target.createdAt), -Infinity);
  return ({ record, staging }) => changes.has(staging.change) || record.target.createdAt <= newest;
}

function nextInLine({ members, blocked }: AssessedStage): Member[] {
  const stopped = new Set(blocked);
  const ready = inState(members, 'waiting').filter((member) => !stopped.has(member));
  // An edit of one that has failed may be its rescue, and must be deployed although the halt stays.
  const rescued = inState(members, 'failed').filter(({ record }) => awaitsItsStage(record));
  // One that is still syncing an older target already takes up a slot, so it goes first.
  return [
    ...rescued,
    ...ready.filter(({ staging }) => staging.moving),
    ...ready.filter(({ staging }) => !staging.moving),
  ];
}

function withinLimit({ stage, members }: AssessedStage, next: Member[]): Member[] {
  const limit = stage.maxParallel ? amountOf(stage.maxParallel, members.length) : members.length;
  const slots = Math.min(limit - inState(members, 'moving').length, MOST_ADMISSIONS);
  return next.slice(0, Math.max(slots, 0));
}

/** A canary can go Degraded in the last second of its soak, and one that was resumed may be as broken as before. */
function toRecheck(stages: AssessedStage[], current: AssessedStage, resumedAt: number): Recheck[] {
  const earlier = stages.slice(0, stages.indexOf(current)).filter(({ state }) => state !== 'empty');
  const passed = earlier.flatMap(({ stage, members }, index) =>
    inState(members, 'passed').map((member) => ({
      member,
      soaked: stage.soakSeconds > 0 && index === earlier.length - 1,
    })),
  );
  const openedAt = Math.max(latestPass(passed.map(({ member }) => member)), resumedAt);
  const opens = !current.members.some(({ staging }) => (staging.admittedAt ?? 0) > openedAt);
  const resumed = stages
    .flatMap(({ members }) => inState(members, 'moving'))
    .filter(({ record }) => (record.target.end?.at ?? Infinity) <= resumedAt);
  return [...(opens ? passed : []), ...resumed.map((member) => ({ member, soaked: false }))];
}

/** A later member may get the change yet, as when its ref cannot be read now, and would then have no canary. */
function uncheckedSoaks(through: AssessedStage[]): Member[] {
  return through.flatMap(({ stage, members }, index) => {
    const passedAt = latestPass(members);
    const later = through.slice(index + 1).flatMap((other) => other.members);
    const isChecked = later.some(({ staging }) => (staging.admittedAt ?? 0) > passedAt);
    return stage.soakSeconds > 0 && !isChecked ? inState(members, 'passed') : [];
  });
}

/** The longest that SQS delays a message. */
const LONGEST_ALARM_MS = 900_000;

/** One that is due in time is kept, so that alarms do not multiply with the messages. */
export function nextAlarm(
  { alarmAt }: Pick<RolloutState, 'alarmAt'>,
  { wakeAt = Infinity }: Assessment,
  now: number,
): number | undefined {
  if (alarmAt !== undefined && alarmAt > now && alarmAt <= wakeAt) return alarmAt;
  return wakeAt === Infinity ? undefined : Math.min(wakeAt, now + LONGEST_ALARM_MS);
}

export interface RolloutView {
  rollout: Rollout;
  state: RolloutState;
  members: Staged[];
  /** Absent if the rollout is invalid. */
  assessment?: Assessment;
}
