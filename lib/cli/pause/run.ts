import { userInfo } from 'node:os';
import { plural } from '../../core/util/plural.js';
import { CONTROL_ID, stateOf, valuesOf } from '../../pipeline/store/store.js';
import { findRollout, pauseRollout, promoteRollout, resumeRollout, setPaused } from '../../services/controls.js';
import { type Opened, wake, withInstallation } from '../context/installation.js';
import type { OperatorOptions } from '../context/installation-options.js';
import { noticeLines, readCondition } from '../output/notices.js';
import { cut, firstFew, printBlocks } from '../output/phrases.js';
import { printable, printJson } from '../output/terminal.js';

// The commands that change something. Each says what it did, to which installation, and what happens next.

const LONGEST_REASON = 500;
const NAMES_SHOWN = 5;

export function runPause(options: OperatorOptions & { reason?: string }): Promise<void> {
  return withInstallation(options, async ({ table, name }) => {
    const earlier = (await stateOf(table).control.get(CONTROL_ID)).value;
    const changed = earlier?.paused !== true;
    const note = { reason: options.reason && cut(options.reason, LONGEST_REASON), by: whoAmI() };
    // A second pause keeps the first one's time and reason, unless it brings a reason of its own.
    if (changed || note.reason) await setPaused(table, true, Date.now(), note);
    if (options.json) return printJson({ paused: true, changed });
    printBlocks([
      printable(changed ? `Paused ${name}.` : `Already paused: ${name}.`),
      'pathgate writes nothing more to the cluster. Syncs that Argo CD has begun will finish.',
      'Pushes are still recorded, and "pathgate resume" catches up with them.',
    ]);
  });
}

export function runResume(options: OperatorOptions): Promise<void> {
  return withInstallation(options, async (opened) => {
    const { table, name } = opened;
    const { paused: changed } = await readCondition(table, Date.now());
    if (!changed) {
      return options.json ? printJson({ paused: false, changed }) : printBlocks([printable(`Not paused: ${name}.`)]);
    }
    const records = valuesOf(await stateOf(table).records.all());
    const waiting = records.filter(({ target }) => !target.end).length;
    await setPaused(table, false, Date.now(), { by: whoAmI() });
    const atOnce = await wake(opened, async () => records);
    const owed = waiting > 0 ? [`Catching up with ${plural(waiting, 'Application')} ${when(atOnce)}.`] : [];
    await report(opened, options, { paused: false, changed, waiting, atOnce }, [`Resumed ${name}.`, ...owed]);
  });
}

export function runRolloutPause(rollout: string, options: OperatorOptions): Promise<void> {
  return withInstallation(options, async (opened) => {
    await pauseRollout(opened.table, rollout, Date.now());
    await report(opened, options, { rollout, paused: true }, [
      `Paused the rollout ${rollout}. Applications that are on their way will finish, and no others start.`,
    ]);
  });
}

export function runRolloutResume(rollout: string, options: OperatorOptions): Promise<void> {
  return withInstallation(options, async (opened) => {
    const apps = await resumeRollout(opened.table, rollout, Date.now());
    const atOnce = await wakeRollout(opened, rollout);
    const again = `Judging afresh: ${firstFew(apps, NAMES_SHOWN)}. If the cause is still there, the rollout halts again.`;
    await report(opened, options, { rollout, paused: false, apps, atOnce }, [
      `Resumed the rollout ${rollout}. It goes on ${when(atOnce)}.`,
      ...(apps.length > 0 ? [again] : []),
    ]);
  });
}

export function runRolloutPromote(rollout: string, options: OperatorOptions): Promise<void> {
  return withInstallation(options, async (opened) => {
    const { stage, apps } = await promoteRollout(opened.table, rollout, Date.now());
    const atOnce = await wakeRollout(opened, rollout);
    const { state, assessment } = await findRollout(opened.table, rollout, Date.now());
    const next = (): string => {
      if (assessment?.halted) return `It is still halted, by ${assessment.halted}`;
      if (state.paused) return `It is still paused: run "pathgate rollout resume ${rollout}".`;
      return assessment?.current
        ? `The stage "${assessment.current.stage.name}" goes on ${when(atOnce)}.`
        : 'It is complete.';
    };
    await report(opened, options, { rollout, stage, apps, atOnce }, [
      `Promoted in the stage "${stage}" of the rollout ${rollout}: ${firstFew(apps, NAMES_SHOWN)}.`,
      next(),
    ]);
  });
}

function wakeRollout(opened: Opened, name: string): Promise<boolean> {
  return wake(opened, async () => (await findRollout(opened.table, name, Date.now())).members);
}

function when(atOnce: boolean): string {
  return atOnce ? 'now' : 'at the next sweep';
}

/** With the notices, since nothing goes on in an installation that is paused or not running. */
async function report({ table }: Opened, { json }: OperatorOptions, result: object, lines: string[]): Promise<void> {
  const { notices } = await readCondition(table, Date.now());
  if (json) printJson({ ...result, notices });
  else printBlocks(lines.map(printable), noticeLines(notices));
}

function whoAmI(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    // A container's user may have no name.
    return undefined;
  }
}
