import { firstFew, plural, printable } from '../common/text.js';
import { duration } from '../common/time.js';
import type { StageState } from '../gate/rollout/assess.js';
import type { MemberState } from '../gate/rollout/stages.js';
import { findRollouts, pauseRollout, promoteRollout, resumeRollout, steerRollout } from '../gate/rollout/steer.js';
import { type RolloutSummary, type StageSummary, summarise } from '../gate/rollout/summary.js';
import { isProblem, noticesOf } from '../gate/status/notices.js';
import { readOverview } from '../gate/status/overview.js';
import { shortSha } from '../git/objects.js';
import { actsAtOnce, printResult, when, withGuard } from './installation.js';
import type { OperatorOptions } from './options.js';
import { fixLine, noticeLines, printBlocks, ROLLOUT_TONES } from './output/blocks.js';
import { type Cell, paint, printJson, type Tone, table } from './output/terminal.js';

const BAR_WIDTH = 10;
const NAMES_SHOWN = 3;
const NO_ROLLOUTS =
  'There are no rollouts. One is a ConfigMap labelled pathgate/rollout: "true"; see docs/rollouts.md.';

const STAGE_TONES: Record<StageState, Tone> = {
  empty: 'dim',
  complete: 'green',
  soaking: 'cyan',
  moving: 'cyan',
  halted: 'red',
  waiting: 'yellow',
};

export function runRolloutStatus(name: string | undefined, options: OperatorOptions): Promise<void> {
  return withGuard(options, async (access, installation) => {
    const now = Date.now();
    const rollouts = (await findRollouts(access, name)).map((view) => summarise(view, now));
    const notices = noticesOf(await readOverview(installation, now), installation.report?.unguarded);
    if (rollouts.some(({ problem }) => problem) || notices.some(isProblem)) process.exitCode = 1;
    if (options.json) return printJson({ notices, rollouts });
    printBlocks(
      noticeLines(notices),
      ...(rollouts.length > 0 ? rollouts.flatMap((one) => draw(one, now)) : [[NO_ROLLOUTS]]),
    );
  });
}

function draw({ name, state, detail, paused, members, problem, stages }: RolloutSummary, now: number): string[][] {
  const taking = stages.flatMap(({ applications }) => applications);
  const commits = [...new Set(taking.flatMap(({ commit }) => (commit ? [shortSha(commit)] : [])))];
  const label = paint[ROLLOUT_TONES[state]](paused && state !== 'paused' ? `${state} and paused` : state);
  const affected = `${firstFew(commits, NAMES_SHOWN)} ${commits.length > 1 ? 'affect' : 'affects'} ${taking.length} of its`;
  const heading = [
    `${paint.bold(printable(name))} is ${label}: ${printable(detail)}`,
    ...(problem ? [`  ${fixLine(problem)}`] : []),
    `  ${commits.length > 0 ? affected : 'It selects'} ${plural(members, 'Application')}.`,
  ];
  if (stages.length === 0) return [heading];
  const drawn =
    taking.length > 0
      ? table(
          ['STAGE', 'PASSED', '', 'STATE', ''],
          stages.map((stage) => stageRow(stage, now)),
        )
      : table(
          ['STAGE', 'SELECTS'],
          stages.map((stage) => [stage.name, String(stage.selected)]),
        );
  return [heading, drawn.split('\n').map((line) => `  ${line}`)];
}

function stageRow(stage: StageSummary, now: number): Cell[] {
  const { name, state, passed, applications } = stage;
  const tone = STAGE_TONES[state];
  if (state === 'empty') return [{ text: name, tone }, '', '', { text: 'no targets', tone }];
  const filled = Math.floor((passed / applications.length) * BAR_WIDTH);
  const bar = '█'.repeat(filled) + '░'.repeat(BAR_WIDTH - filled);
  return [name, { text: bar, tone }, `${passed}/${applications.length}`, { text: state, tone }, stageNotes(stage, now)];
}

function stageNotes({ state, applications, maxParallel, soakSeconds, soakUntil }: StageSummary, now: number): string {
  const named = (wanted: MemberState): string[] => {
    const apps = applications.filter((member) => member.state === wanted).map(({ app }) => app);
    return apps.length > 0 ? [`${wanted}: ${firstFew(apps, NAMES_SHOWN)}`] : [];
  };
  const isAhead = state === 'waiting' || state === 'moving';
  return [
    ...(['failed', 'held', 'moving', 'promoted'] as const).flatMap(named),
    ...(soakUntil ? [`${duration(soakUntil - now)} left`] : []),
    ...(isAhead && maxParallel ? [`${maxParallel} at a time`] : []),
    ...(isAhead && soakSeconds > 0 ? [`soaks for ${duration(soakSeconds * 1000)}`] : []),
  ].join('; ');
}

export function runRolloutPause(rollout: string, options: OperatorOptions): Promise<void> {
  return withGuard(options, async (access, installation) => {
    await steerRollout(access, rollout, pauseRollout);
    await printResult(installation, options, { rollout, paused: true }, [
      `Paused the rollout ${rollout}. Applications that are on their way will finish, and no others start.`,
    ]);
  });
}

export function runRolloutResume(rollout: string, options: OperatorOptions): Promise<void> {
  return withGuard(options, async (access, installation) => {
    const { apps = [] } = await steerRollout(access, rollout, resumeRollout);
    const again = `Judging afresh: ${firstFew(apps, NAMES_SHOWN)}. If the cause is still there, the rollout halts again.`;
    await printResult(installation, options, { rollout, paused: false, apps, atOnce: actsAtOnce(installation) }, [
      `Resumed the rollout ${rollout}. It goes on ${when(installation)}.`,
      ...(apps.length > 0 ? [again] : []),
    ]);
  });
}

export function runRolloutPromote(rollout: string, options: OperatorOptions): Promise<void> {
  return withGuard(options, async (access, installation) => {
    const { stage, apps = [], progress, assessment } = await steerRollout(access, rollout, promoteRollout);
    const next = (): string => {
      if (assessment?.halted) return `It is still halted, by ${assessment.halted}`;
      if (progress.paused) return `It is still paused: run "pathgate rollout resume ${rollout}".`;
      return assessment?.current
        ? `The stage "${assessment.current.stage.name}" goes on ${when(installation)}.`
        : 'It is complete.';
    };
    await printResult(installation, options, { rollout, stage, apps, atOnce: actsAtOnce(installation) }, [
      apps.length > 0
        ? `Promoted in the stage "${stage}" of the rollout ${rollout}: ${firstFew(apps, NAMES_SHOWN)}.`
        : `Overruled the doubt that kept the stage "${stage}" of the rollout ${rollout} from starting.`,
      next(),
    ]);
  });
}
