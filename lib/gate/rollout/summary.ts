// What `status` and `rollout status` say of a rollout.

import type { Problem } from '../../common/errors.js';
import { duration } from '../../common/time.js';
import type { AssessedStage, StageState } from './assess.js';
import { invalidRolloutProblem } from './definition.js';
import { amountOf } from './format.js';
import type { RolloutView } from './progress.js';
import { hasPassed, inState, LAST_STAGE, type MemberState, memberState } from './stages.js';

export interface StageSummary {
  name: string;
  state: StageState;
  /** How many of the rollout's Applications its selector matches, whether or not a change affects them. */
  selected: number;
  passed: number;
  maxParallel?: number;
  soakSeconds: number;
  soakUntil?: number;
  applications: { app: string; state: MemberState; commit?: string; failure?: string }[];
}

export interface RolloutSummary {
  name: string;
  state: 'invalid' | 'halted' | 'held' | 'paused' | 'moving' | 'idle';
  /** One line that goes with the state. */
  detail: string;
  paused: boolean;
  members: number;
  problem?: Problem;
  stages: StageSummary[];
}

export function summarise(view: RolloutView, now: number): RolloutSummary {
  const { rollout, progress, assessment } = view;
  const { name } = rollout;
  const stages = (assessment?.stages ?? []).map((stage) => summariseStage(view, stage));
  const shown = stages.filter((stage) => stage.name !== LAST_STAGE || stage.selected + stage.applications.length > 0);
  return { name, ...headline(view, now), paused: progress.paused, members: progress.members.length, stages: shown };
}

function headline(view: RolloutView, now: number): Pick<RolloutSummary, 'state' | 'detail' | 'problem'> {
  const { rollout, progress, assessment } = view;
  const invalid = invalidRolloutProblem(rollout);
  if (invalid)
    return { state: 'invalid', detail: `line ${rollout.error?.line}: ${rollout.error?.cause}`, problem: invalid };
  const { stages = [], current, halted } = assessment ?? {};
  if (halted) {
    const stopped = stages.find((other) => other.state === 'halted');
    const detail = `in the stage "${stopped?.stage.name}", by ${halted}`;
    const fix = `push a fix; or run "pathgate rollout resume ${rollout.name}" to judge afresh, or "promote" to go on regardless`;
    return {
      state: 'halted',
      detail,
      problem: { code: 'rollout-halted', message: detail, fix },
    };
  }
  const { app, fault } = progress.members.find((member) => member.fault) ?? {};
  if (fault) return { state: 'held', detail: `${app}: ${fault.message}`, problem: fault };

  const running = progress.paused ? 'paused' : 'moving';
  if (!current) return { state: progress.paused ? 'paused' : 'idle', detail: 'no change is on its way' };
  if (progress.doubt && !progress.paused) {
    const detail = `the stage "${current.stage.name}" cannot go on while ${progress.doubt.cause}`;
    const fix = `put that right, or take the Application out of the rollout; "pathgate rollout promote ${rollout.name}" goes on regardless`;
    return { state: 'held', detail, problem: { code: 'rollout-in-doubt', message: detail, fix } };
  }
  const [heldMember] = inState(current.members, 'held');
  if (heldMember && !progress.paused && inState(current.members, 'waiting', 'moving').length === 0) {
    return {
      state: 'held',
      detail: `the stage "${current.stage.name}" cannot pass while ${heldMember.app} is held`,
    };
  }
  const taking = stages.flatMap((stage) => stage.members);
  const soak = current.soakUntil ? `, soaking for another ${duration(current.soakUntil - now)}` : '';
  const passed = `${taking.filter(hasPassed).length} of ${taking.length} passed`;
  return { state: running, detail: `${passed}; in the stage "${current.stage.name}"${soak}` };
}

function summariseStage({ progress }: RolloutView, assessed: AssessedStage): StageSummary {
  const { stage, members, state, soakUntil } = assessed;
  const selecting = progress.members.map((member) => member.stages);
  const isSelected = (names: string[]): boolean =>
    stage.name === LAST_STAGE ? names.length === 0 : names.includes(stage.name);
  return {
    name: stage.name,
    state,
    selected: selecting.filter(isSelected).length,
    passed: inState(members, 'passed', 'promoted').length,
    maxParallel: stage.maxParallel && amountOf(stage.maxParallel, members.length),
    soakSeconds: stage.soakSeconds,
    soakUntil,
    applications: members.map((member) => ({
      app: member.app,
      state: memberState(member),
      commit: member.staging.change,
      failure: member.staging.failure,
    })),
  };
}
