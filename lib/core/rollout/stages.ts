import type { AppRecord, Staging } from '../record/schema.js';
import { amountOf, type RolloutSpec, type Stage } from './spec.js';
import { phaseOf } from './transition.js';

export const LAST_STAGE = '(the rest)';

/** An Application whose present target is part of a rollout. */
export interface Participant {
  record: AppRecord;
  staging: Staging;
}

export interface FilledStage {
  stage: Stage;
  members: Participant[];
}

/** `held`: by an invalid rollout, or by two that select it. */
export type MemberState = 'waiting' | 'held' | 'moving' | 'passed' | 'promoted' | 'failed';

export function participantsOf(records: AppRecord[], rollout: string): Participant[] {
  return records
    .flatMap((record) => {
      const { staging } = record.target;
      const takesPart = staging && !staging.retired && record.rollouts.some((member) => member.rollout === rollout);
      return takesPart ? [{ record, staging }] : [];
    })
    .sort((a, b) => (a.record.app < b.record.app ? -1 : 1));
}

export function memberState({ record, staging }: Participant): MemberState {
  const phase = phaseOf(staging);
  if (phase === 'retired') return 'passed';
  return phase === 'waiting' && record.held ? 'held' : phase;
}

export function inState(members: Participant[], ...states: MemberState[]): Participant[] {
  return members.filter((member) => states.includes(memberState(member)));
}

export function hasPassed(participant: Participant): boolean {
  const state = memberState(participant);
  return state === 'passed' || state === 'promoted';
}

/** The names of the stages whose selectors match this Application. */
export function stagesSelecting({ rollouts }: AppRecord, rollout: string): string[] {
  return rollouts.find((membership) => membership.rollout === rollout)?.stages ?? [];
}

/**
 * Puts each participant into the first stage that selects it and has room, by name. One that has started stays put.
 * One that has passed takes room only from its own change, so that each change gets a canary of its own.
 */
export function fillStages(rollout: string, spec: RolloutSpec, participants: Participant[]): FilledStage[] {
  const timeoutSeconds = spec.stages.at(-1)?.timeoutSeconds ?? 0;
  const rest: Stage = { name: LAST_STAGE, selector: {}, soakSeconds: 0, timeoutSeconds };
  const isSelected = ({ record }: Participant, stage: Stage): boolean =>
    stage === rest || stagesSelecting(record, rollout).includes(stage.name);

  const stages = [...spec.stages, rest].map((stage) => {
    const selected = participants.filter((participant) => isSelected(participant, stage)).length;
    const room = stage.maxTargets ? amountOf(stage.maxTargets, selected) : Number.POSITIVE_INFINITY;
    return { stage, members: [] as Participant[], room, unfinished: 0, passed: new Map<string, number>() };
  });
  const place = (participant: Participant, into: (typeof stages)[number]): void => {
    const { change } = participant.staging;
    into.members.push(participant);
    if (hasPassed(participant)) into.passed.set(change, (into.passed.get(change) ?? 0) + 1);
    else into.unfinished++;
  };

  const unplaced = participants.filter((participant) => {
    const own = stages.find(({ stage }) => stage.name === participant.staging.stage && isSelected(participant, stage));
    if (own) place(participant, own);
    return !own;
  });
  for (const participant of unplaced) {
    const open = stages.find(
      ({ stage, room, unfinished, passed }) =>
        isSelected(participant, stage) && unfinished + (passed.get(participant.staging.change) ?? 0) < room,
    );
    if (open) place(participant, open);
  }
  return stages.map(({ stage, members }) => ({ stage, members }));
}
