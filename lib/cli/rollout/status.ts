import pMap from 'p-map';
import { shortSha } from '../../core/git/objects.js';
import type { StageState } from '../../core/rollout/assess.js';
import type { MemberState } from '../../core/rollout/stages.js';
import { duration } from '../../core/util/duration.js';
import { firstFew } from '../../core/util/first-few.js';
import { plural } from '../../core/util/plural.js';
import { valuesOf } from '../../pipeline/store/collection.js';
import { findRollout, type OpenGuard } from '../../services/controls.js';
import { isProblem, readCondition } from '../../services/overview/notices.js';
import { type RolloutSummary, type StageSummary, summarise } from '../../services/overview/rollout-summary.js';
import { guardAccess, withInstallation } from '../connect/installation.js';
import type { OperatorOptions } from '../options/installation.js';
import { fixLine, noticeLines, printBlocks, ROLLOUT_TONES } from '../output/blocks.js';
import { type Cell, paint, printable, printJson, type Tone, table } from '../output/terminal.js';

const AT_ONCE = 8;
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
  return withInstallation(options, async (opened) => {
    const now = Date.now();
    const names =
      name === undefined ? valuesOf(await opened.store.rollouts.all()).map((rollout) => rollout.name) : [name];
    let access: ReturnType<typeof guardAccess> | undefined;
    const openGuard: OpenGuard = () => (access ??= guardAccess(opened));
    const views = await pMap(names, (one) => findRollout(opened.store, one, now, openGuard), { concurrency: AT_ONCE });
    const rollouts = views.map((view) => summarise(view, now));
    const { notices } = await readCondition(opened.store, now);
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
