import type { AssessedStage, Assessment } from '../rollout/assess.js';
import type { RolloutState } from '../rollout/rollout.js';
import { inState, type MemberState, memberState } from '../rollout/stages.js';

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
  { paused, doubt }: RolloutState,
): Map<string, Place> {
  const halted = stages.find(({ state }) => state === 'halted');
  const awaited = (own: AssessedStage, isBlocked: boolean): string => {
    if (isBlocked) return `the rollout ${name}, which is halted in the stage "${halted?.stage.name}"`;
    if (paused) return `the rollout ${name}, which is paused`;
    if (own === current && doubt) return `the rollout ${name}, which cannot go on while ${doubt.cause}`;
    if (own === current) return `its turn in the stage "${own.stage.name}" of the rollout ${name}`;
    const [held] = inState(current?.members ?? [], 'held');
    if (held) return `the stage "${current?.stage.name}" of the rollout ${name}, in which ${held.record.app} is held`;
    return `the stage "${current?.stage.name}" of the rollout ${name} to ${current?.soakUntil ? 'finish soaking' : 'pass'}`;
  };
  const places = new Map<string, Place>();
  for (const stage of stages) {
    const blocked = new Set(stage.blocked);
    for (const member of stage.members) {
      const state = memberState(member);
      const waitingFor = state === 'waiting' ? awaited(stage, blocked.has(member)) : undefined;
      places.set(member.record.uid, { name, stage: stage.stage.name, state, waitingFor });
    }
  }
  return places;
}
