// A rollout's decision, from its members alone: who may start, who is late, and what is over.

import { amountOf, type RolloutSpec } from './format.js';
import {
  type FilledStage,
  fillStages,
  hasPassed,
  inState,
  isStaged,
  type Member,
  type MemberState,
  memberState,
  type Staged,
} from './stages.js';

/** One run queues a message for each. The next run goes on. */
const MOST_ADMISSIONS = 500;

export type StageState = 'empty' | 'complete' | 'soaking' | 'moving' | 'halted' | 'waiting';

export interface AssessedStage extends FilledStage {
  state: StageState;
  soakUntil?: number;
  /** Those that have not started, and cannot until a failure is dealt with. */
  blocked: Staged[];
}

export interface Assessment {
  stages: AssessedStage[];
  /** The first stage that is not complete. */
  current?: AssessedStage;
  /** Those of it that may start now. */
  admitted: Staged[];
  /** Why some whose turn it is may not. */
  doubt?: string;
  /** A person has let all the admitted go, so only a failure can stop them. */
  isPromoted: boolean;
  /** Those whose soak is over, and who have to be Healthy before anyone relies on it. */
  soaked: Staged[];
  timedOut: Staged[];
  /** Those whose change is through. */
  finished: Staged[];
  /** The first member that has failed, and why. */
  halted?: string;
  haltedBy?: Staged;
  /** When a soak or a time-out ends. */
  wakeAt?: number;
}

/** For a member that comes after the stages `earlier`: why nobody can tell whether they have had its change. */
export type Doubts = (earlier: FilledStage[]) => (member: Staged) => string | undefined;

export function assess(
  spec: RolloutSpec,
  {
    members,
    paused,
    resumedAt,
    promotedAt = 0,
  }: { members: Member[]; paused: boolean; resumedAt: number; promotedAt?: number },
  now: number,
  doubtsAfter: Doubts = () => () => undefined,
): Assessment {
  const filled = fillStages(spec, members.filter(isStaged));
  const failed = filled.flatMap((stage) => inState(stage.members, 'failed'));
  const haltedAt = filled.findIndex((stage) => inState(stage.members, 'failed').length > 0);
  const isStopped = stoppedBy(failed);
  const stages = filled.map((stage, index): AssessedStage => {
    const isBehind = haltedAt !== -1 && index > haltedAt;
    const blocked = inState(stage.members, 'waiting').filter((member) => isBehind || isStopped(member));
    return { ...stage, ...stateOf(stage, now), blocked };
  });
  const current = stages.find((stage) => !isOver(stage));
  const earlier = current ? stages.slice(0, stages.indexOf(current)) : [];
  const isPromoted = ({ since }: Staged): boolean => since <= promotedAt;
  const doubtAbout = doubtsAfter(earlier);
  const next = current && !paused ? nextInLine(current) : [];
  const doubts = next.map((member) => (isPromoted(member) ? undefined : doubtAbout(member)));
  const admitted = current
    ? withinLimit(
        current,
        next.filter((_, index) => !doubts[index]),
      )
    : [];
  const deadlines = paused ? [] : stages.flatMap((stage) => deadlinesOf(stage, resumedAt, now));
  const wakeAt = deadlines.reduce((soonest, { at }) => Math.min(soonest, at), current?.soakUntil ?? Infinity);
  const [firstFailed] = failed;
  // A stage stays in view while a later one is unfinished, since going Degraded must still halt the rollout.
  const through = stages.slice(stages.findLastIndex((stage) => !isOver(stage)) + 1);
  return {
    stages,
    current,
    admitted,
    doubt: doubts.find(Boolean),
    isPromoted: admitted.every(isPromoted),
    soaked: [...(current && admitted[0] ? soakedBefore(earlier, current, resumedAt) : []), ...soakedUnchecked(through)],
    timedOut: deadlines.filter(({ at }) => at <= now).map(({ member }) => member),
    finished: through.flatMap((stage) => stage.members),
    halted: firstFailed && `${firstFailed.app}: ${firstFailed.staging.failure}`,
    haltedBy: firstFailed,
    wakeAt: Number.isFinite(wakeAt) ? wakeAt : undefined,
  };
}

function latestPass(members: Staged[]): number {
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
function stoppedBy(failed: Staged[]): (member: Staged) => boolean {
  const changes = new Set(failed.map(({ staging }) => staging.change));
  const newest = failed.reduce((latest, { since }) => Math.max(latest, since), -Infinity);
  return ({ since, staging }) => changes.has(staging.change) || since <= newest;
}

/** One that is still deploying an earlier change takes up a slot already, so it goes first. */
function nextInLine({ members, blocked }: AssessedStage): Staged[] {
  const stopped = new Set(blocked);
  const ready = inState(members, 'waiting').filter((member) => !stopped.has(member));
  return [...ready.filter(({ staging }) => staging.moving), ...ready.filter(({ staging }) => !staging.moving)];
}

function withinLimit({ stage, members }: AssessedStage, next: Staged[]): Staged[] {
  const limit = stage.maxParallel ? amountOf(stage.maxParallel, members.length) : members.length;
  const slots = Math.min(limit - inState(members, 'moving').length, MOST_ADMISSIONS);
  return next.slice(0, Math.max(slots, 0));
}

/** The canaries on whose soak `current` is about to open. One can go bad in the last second of it. */
function soakedBefore(earlier: AssessedStage[], current: AssessedStage, resumedAt: number): Staged[] {
  const last = earlier.findLast(({ state }) => state !== 'empty');
  const openedAt = Math.max(latestPass(earlier.flatMap(({ members }) => members)), resumedAt);
  const hasOpened = current.members.some(({ staging }) => (staging.admittedAt ?? 0) > openedAt);
  return last?.stage.soakSeconds && !hasOpened ? inState(last.members, 'passed') : [];
}

/** Canaries that no later stage has followed. A later member may still get their change, as when its ref cannot be read now. */
function soakedUnchecked(through: AssessedStage[]): Staged[] {
  return through.flatMap(({ stage, members }, index) => {
    const passedAt = latestPass(members);
    const later = through.slice(index + 1).flatMap((other) => other.members);
    const isChecked = later.some(({ staging }) => (staging.admittedAt ?? 0) > passedAt);
    return stage.soakSeconds > 0 && !isChecked ? inState(members, 'passed') : [];
  });
}

/**
 * When each Application that is on its way will be late. A stage has a clock for each change. It runs only while
 * one of them is on its way, so that waiting for a fix or for an earlier stage uses up no time.
 */
function deadlinesOf({ stage, members }: FilledStage, since: number, now: number): { member: Staged; at: number }[] {
  const started = inState(members, 'moving', 'passed').sort(
    (a, b) => (a.staging.admittedAt ?? 0) - (b.staging.admittedAt ?? 0),
  );
  const clocks = new Map<string, { used: number; until: number }>();
  for (const { change, admittedAt = now, passedAt = now } of started.map(({ staging }) => staging)) {
    const { used, until } = clocks.get(change) ?? { used: 0, until: since };
    const added = Math.max(0, passedAt - Math.max(admittedAt, until));
    clocks.set(change, { used: used + added, until: Math.max(until, passedAt) });
  }
  return inState(started, 'moving').map((member) => ({
    member,
    at: now + stage.timeoutSeconds * 1000 - (clocks.get(member.staging.change)?.used ?? 0),
  }));
}

/** Where an Application is in a rollout that is under way. */
export interface Place {
  name: string;
  stage: string;
  state: MemberState;
  /** If it has not started. Completes "waiting for …". */
  waitingFor?: string;
}

/** By UID. */
export function placesIn(
  name: string,
  { stages, current }: Assessment,
  { paused, doubt }: { paused: boolean; doubt?: { cause: string } },
): Map<string, Place> {
  const halted = stages.find(({ state }) => state === 'halted');
  const awaited = (own: AssessedStage, isBlocked: boolean): string => {
    if (isBlocked) return `the rollout ${name}, which is halted in the stage "${halted?.stage.name}"`;
    if (paused) return `the rollout ${name}, which is paused`;
    if (own === current && doubt) return `the rollout ${name}, which cannot go on while ${doubt.cause}`;
    if (own === current) return `its turn in the stage "${own.stage.name}" of the rollout ${name}`;
    const [held] = inState(current?.members ?? [], 'held');
    if (held) return `the stage "${current?.stage.name}" of the rollout ${name}, in which ${held.app} is held`;
    return `the stage "${current?.stage.name}" of the rollout ${name} to ${current?.soakUntil ? 'finish soaking' : 'pass'}`;
  };
  const places = new Map<string, Place>();
  for (const stage of stages) {
    const blocked = new Set(stage.blocked);
    for (const member of stage.members) {
      const state = memberState(member);
      const waitingFor = state === 'waiting' ? awaited(stage, blocked.has(member)) : undefined;
      places.set(member.uid, { name, stage: stage.stage.name, state, waitingFor });
    }
  }
  return places;
}
