import type { Problem } from '../../core/problem.js';
import type { AssessedStage, RolloutView, StageState } from '../../core/rollout/assess.js';
import { haltFix, invalidRolloutProblem } from '../../core/rollout/rollout.js';
import { amountOf } from '../../core/rollout/spec.js';
import {
  hasPassed,
  inState,
  LAST_STAGE,
  type MemberState,
  memberState,
  stagesSelecting,
} from '../../core/rollout/stages.js';
import { duration } from '../../core/util/duration.js';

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
  const { rollout, state, members, assessment } = view;
  const { name } = rollout;
  const stages = (assessment?.stages ?? []).map((stage) => summariseStage(view, stage));
  const shown = stages.filter((stage) => stage.name !== LAST_STAGE || stage.selected + stage.applications.length > 0);
  return { name, ...headline(view, now), paused: state.paused, members: members.length, stages: shown };
}

function headline(view: RolloutView, now: number): Pick<RolloutSummary, 'state' | 'detail' | 'problem'> {
  const { rollout, state, members, assessment } = view;
  const invalid = invalidRolloutProblem(rollout);
  if (invalid)
    return { state: 'invalid', detail: `line ${rollout.error?.line}: ${rollout.error?.cause}`, problem: invalid };
  const { stages = [], current, halted } = assessment ?? {};
  if (halted) {
    const stopped = stages.find((other) => other.state === 'halted');
    const [failed] = inState(stopped?.members ?? [], 'failed');
    const detail = `in the stage "${stopped?.stage.name}", by ${halted}`;
    return {
      state: 'halted',
      detail,
      problem: { code: 'rollout-halted', message: detail, fix: haltFix(rollout.name, failed?.record) },
    };
  }
  const { app, held } = members.find((member) => member.held) ?? {};
  if (held) return { state: 'held', detail: `${app}: ${held.message}`, problem: held };

  const running = state.paused ? 'paused' : 'moving';
  if (!current) return { state: state.paused ? 'paused' : 'idle', detail: 'no change is on its way' };
  if (state.doubt && !state.paused) {
    const detail = `the stage "${current.stage.name}" cannot go on while ${state.doubt.cause}`;
    const fix = `put that right, or take the Application out of the rollout; "pathgate rollout promote ${rollout.name}" goes on regardless`;
    return { state: 'held', detail, problem: { code: 'rollout-in-doubt', message: detail, fix } };
  }
  const [heldMember] = inState(current.members, 'held');
  if (heldMember && !state.paused && inState(current.members, 'waiting', 'moving').length === 0) {
    return {
      state: 'held',
      detail: `the stage "${current.stage.name}" cannot pass while ${heldMember.record.app} is held`,
    };
  }
  const taking = stages.flatMap((stage) => stage.members);
  const soak = current.soakUntil ? `, soaking for another ${duration(current.soakUntil - now)}` : '';
  const passed = `${taking.filter(hasPassed).length} of ${taking.length} passed`;
  return { state: running, detail: `${passed}; in the stage "${current.stage.name}"${soak}` };
}

function summariseStage({ rollout, members: records }: RolloutView, assessed: AssessedStage): StageSummary {
  const { stage, members, state, soakUntil } = assessed;
  const selecting = records.map((record) => stagesSelecting(record, rollout.name));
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
      app: member.record.app,
      state: memberState(member),
      commit: member.record.target.commit,
      failure: member.staging.failure,
    })),
  };
}
