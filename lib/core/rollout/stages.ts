import type { Hold } from '../hold/hold.js';
import type { AppRecord, Staging, Target } from '../record/schema.js';
import { phaseOf } from '../record/staging.js';
import { amountOf, type RolloutSpec, type Stage } from './spec.js';

export const LAST_STAGE = '(the rest)';

/** As much of an Application as a rollout needs to know. */
export interface Staged extends Pick<AppRecord, 'uid' | 'app' | 'rollouts' | 'held'> {
  hold?: Hold;
  target: Pick<Target, 'id' | 'cause' | 'createdAt' | 'commit' | 'staging' | 'end'>;
}

/** An Application whose present target is part of a rollout. */
export interface Member {
  record: Staged;
  staging: Staging;
}

/** As much of a member as its stage depends on. */
interface Stageable {
  record: Pick<Staged, 'app' | 'rollouts' | 'held' | 'hold'>;
  staging: Staging;
}

export interface FilledStage<M = Member> {
  stage: Stage;
  members: M[];
}

/** `held`: by a person, by an invalid rollout, or by two that select it. */
export type MemberState = 'waiting' | 'held' | 'moving' | 'passed' | 'promoted' | 'failed';

export function membersOf(records: Staged[], rollout: string): Member[] {
  return records
    .flatMap((record) => {
      const { staging } = record.target;
      const takesPart = staging && !staging.retired && record.rollouts.some((member) => member.rollout === rollout);
      return takesPart ? [{ record, staging }] : [];
    })
    .sort((a, b) => (a.record.app < b.record.app ? -1 : 1));
}

export function memberState({ record, staging }: Stageable): MemberState {
  const phase = phaseOf(staging);
  if (phase === 'retired') return 'passed';
  // Whoever holds a member does not trust it, so it vouches for nothing.
  if (record.hold && (phase === 'waiting' || phase === 'passed')) return 'held';
  return phase === 'waiting' && record.held ? 'held' : phase;
}

export function inState(members: Member[], ...states: MemberState[]): Member[] {
  return members.filter((member) => states.includes(memberState(member)));
}

export function hasPassed(member: Stageable): boolean {
  const state = memberState(member);
  return state === 'passed' || state === 'promoted';
}

/** The names of the stages whose selectors match this Application. */
export function stagesSelecting({ rollouts }: Stageable['record'], rollout: string): string[] {
  return rollouts.find((membership) => membership.rollout === rollout)?.stages ?? [];
}

/**
 * Puts each member into the first stage that selects it and has room, by name. One that has started stays put.
 * One that has passed takes room only from its own change, so that each change gets a canary of its own.
 */
export function fillStages<M extends Stageable>(rollout: string, spec: RolloutSpec, taking: M[]): FilledStage<M>[] {
  const timeoutSeconds = spec.stages.at(-1)?.timeoutSeconds ?? 0;
  const rest: Stage = { name: LAST_STAGE, selector: {}, soakSeconds: 0, timeoutSeconds };
  const isSelected = ({ record }: M, stage: Stage): boolean =>
    stage === rest || stagesSelecting(record, rollout).includes(stage.name);

  const stages = [...spec.stages, rest].map((stage) => {
    const selected = taking.filter((member) => isSelected(member, stage)).length;
    const room = stage.maxTargets ? amountOf(stage.maxTargets, selected) : Number.POSITIVE_INFINITY;
    return { stage, members: [] as M[], room, unfinished: 0, passed: new Map<string, number>() };
  });
  const place = (member: M, into: (typeof stages)[number]): void => {
    const { change } = member.staging;
    into.members.push(member);
    if (hasPassed(member)) into.passed.set(change, (into.passed.get(change) ?? 0) + 1);
    else into.unfinished++;
  };

  const unplaced = taking.filter((member) => {
    const own = stages.find(({ stage }) => stage.name === member.staging.stage && isSelected(member, stage));
    if (own) place(member, own);
    return !own;
  });
  for (const member of unplaced) {
    const open = stages.find(
      ({ stage, room, unfinished, passed }) =>
        isSelected(member, stage) && unfinished + (passed.get(member.staging.change) ?? 0) < room,
    );
    if (open) place(member, open);
  }
  return stages.map(({ stage, members }) => ({ stage, members }));
}
