// What a person can do to a rollout. Each is one write to its progress, and the gate does the rest.

import { InputError } from '../../common/errors.js';
import { type ControlsAccess, readControls } from '../controls.js';
import { steered, updateGuard } from '../guard/settings.js';
import { invalidRolloutProblem } from './definition.js';
import { type Progress, type RolloutView, updateProgress, viewOfRollout, viewsOf } from './progress.js';
import { inState, type Staged, type Staging } from './stages.js';

export async function findRollouts(access: ControlsAccess, name?: string): Promise<RolloutView[]> {
  const views = viewsOf(await readControls(access), access.clock.now());
  const found = views.filter(({ rollout }) => name === undefined || rollout.name === name);
  if (found[0] || name === undefined) return found;
  const known = views.map(({ rollout }) => rollout.name).join(', ');
  throw new InputError(`There is no rollout "${name}". ${known ? `There are: ${known}` : 'The cluster has none'}.`);
}

export interface Steered {
  progress: Progress;
  /** The Applications that it concerned, and their stage. */
  apps?: string[];
  stage?: string;
}

type Steering = (view: RolloutView, now: number) => Steered;

export async function steerRollout(
  access: ControlsAccess,
  name: string,
  steer: Steering,
): Promise<Steered & RolloutView> {
  const [{ rollout }] = (await findRollouts(access, name)) as [RolloutView];
  const now = access.clock.now();
  let done: Steered | undefined;
  const progress = await updateProgress(access, name, (present) => {
    done = steer(viewOfRollout(rollout, present, now), now);
    return done.progress;
  });
  await updateGuard(access, (spec) => steered(spec, now));
  return { ...done, ...viewOfRollout(rollout, progress, now) };
}

/** Lets no further Application go. Those that are on their way finish. */
export const pauseRollout: Steering = ({ progress }) => ({ progress: { ...progress, paused: true } });

/** Ends a pause, and has the Applications that halted the rollout judged afresh, with their sources as they are now. */
export const resumeRollout: Steering = ({ progress, assessment }, now) => {
  const failed = assessment?.stages.flatMap(({ members }) => inState(members, 'failed')) ?? [];
  const resumed = restaged(progress, failed, (staging) => ({ ...staging, failure: undefined, passedAt: undefined }));
  return { progress: { ...resumed, paused: false, resumedAt: now }, apps: failed.map(({ app }) => app) };
};

/**
 * Counts all in the current stage that have started, or that a person holds, as passed, and skips its soak.
 * If only a doubt keeps the stage from starting, it overrules that.
 */
export const promoteRollout: Steering = (view, now) => {
  const { current: first, stages = [] } = view.assessment ?? {};
  const progress = { ...view.progress, resumedAt: now };
  // A failure in a later stage can stop the first from starting.
  const isBlocked = first?.state === 'waiting' && first.blocked.length > 0;
  const current = isBlocked ? stages.find(({ state }) => state === 'halted') : first;
  if (current?.state === 'waiting' && progress.doubt) {
    return { progress: { ...progress, promotedAt: now, doubt: undefined }, stage: current.stage.name, apps: [] };
  }
  const held = inState(current?.members ?? [], 'held').filter(({ hold, fault }) => hold && !fault);
  if (!current || (current.state === 'waiting' && held.length === 0)) {
    throw new InputError(`There is nothing to promote: ${whyNotPromoted(view)}.`);
  }
  const stage = current.stage.name;
  const chosen = [...inState(current.members, 'moving', 'passed', 'failed'), ...held];
  // It is the turn of those that are held, so they get the change when their hold ends.
  const promote = (staging: Staging): Staging => ({
    stage,
    admittedAt: now,
    ...staging,
    promoted: true,
    failure: undefined,
  });
  return { progress: restaged(progress, chosen, promote), stage, apps: chosen.map(({ app }) => app) };
};

function restaged(progress: Progress, chosen: Staged[], change: (staging: Staging) => Staging): Progress {
  const uids = new Set(chosen.map(({ uid }) => uid));
  const members = progress.members.map((member) =>
    member.staging && uids.has(member.uid)
      ? { ...member, sources: undefined, refs: undefined, staging: change(member.staging) }
      : member,
  );
  return { ...progress, members };
}

function whyNotPromoted({ rollout, progress, assessment }: RolloutView): string {
  const current = assessment?.current;
  const [held] = inState(current?.members ?? [], 'held');
  const problem = invalidRolloutProblem(rollout);
  if (problem) return `${problem.message}. To go on, ${problem.fix}`;
  if (!current) return `no change is on its way through the rollout ${rollout.name}`;
  if (held) return `${held.app} is held, as ${held.fault?.message}. To go on, ${held.fault?.fix}`;
  const waits = `nothing is on its way in the stage "${current.stage.name}"`;
  return progress.paused ? `${waits}, as the rollout is paused; resume it` : `${waits} yet`;
}
