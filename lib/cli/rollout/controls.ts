import { firstFew } from '../../core/util/first-few.js';
import { valuesOf } from '../../pipeline/store/collection.js';
import {
  findRollout,
  pauseRollout,
  promoteRollout,
  resumeRollout,
  unfinishedMessages,
} from '../../services/controls.js';
import { guardAccess, type Opened, wake, withInstallation } from '../connect/installation.js';
import type { OperatorOptions } from '../options/installation.js';
import { printResult, when } from '../output/control-result.js';

const NAMES_SHOWN = 5;

export function runRolloutPause(rollout: string, options: OperatorOptions): Promise<void> {
  return withInstallation(options, async (opened) => {
    await pauseRollout(opened.store, rollout, Date.now(), () => guardAccess(opened));
    await printResult(opened, options, { rollout, paused: true }, [
      `Paused the rollout ${rollout}. Applications that are on their way will finish, and no others start.`,
    ]);
  });
}

export function runRolloutResume(rollout: string, options: OperatorOptions): Promise<void> {
  return withInstallation(options, async (opened) => {
    const apps = await resumeRollout(opened.store, rollout, Date.now(), () => guardAccess(opened));
    const atOnce = await wakeRollout(opened, rollout);
    const again = `Judging afresh: ${firstFew(apps, NAMES_SHOWN)}. If the cause is still there, the rollout halts again.`;
    await printResult(opened, options, { rollout, paused: false, apps, atOnce }, [
      `Resumed the rollout ${rollout}. It goes on ${when(atOnce)}.`,
      ...(apps.length > 0 ? [again] : []),
    ]);
  });
}

export function runRolloutPromote(rollout: string, options: OperatorOptions): Promise<void> {
  return withInstallation(options, async (opened) => {
    const { stage, apps } = await promoteRollout(opened.store, rollout, Date.now(), () => guardAccess(opened));
    const atOnce = await wakeRollout(opened, rollout);
    const { state, assessment } = await findRollout(opened.store, rollout, Date.now(), () => guardAccess(opened));
    const next = (): string => {
      if (assessment?.halted) return `It is still halted, by ${assessment.halted}`;
      if (state.paused) return `It is still paused: run "pathgate rollout resume ${rollout}".`;
      return assessment?.current
        ? `The stage "${assessment.current.stage.name}" goes on ${when(atOnce)}.`
        : 'It is complete.';
    };
    await printResult(opened, options, { rollout, stage, apps, atOnce }, [
      apps.length > 0
        ? `Promoted in the stage "${stage}" of the rollout ${rollout}: ${firstFew(apps, NAMES_SHOWN)}.`
        : `Overruled the doubt that kept the stage "${stage}" of the rollout ${rollout} from starting.`,
      next(),
    ]);
  });
}

function wakeRollout(opened: Opened, name: string): Promise<boolean> {
  return wake(opened, async (chain) => {
    const members = (await opened.store.rollouts.get(name)).value?.members ?? [];
    return members[0]
      ? unfinishedMessages(valuesOf(await opened.store.records.getMany(members)), [], chain)
      : [{ ...chain, kind: 'advance', name }];
  });
}
