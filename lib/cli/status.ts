import type { Problem } from '../common/errors.js';
import { firstFew, plural, printable } from '../common/text.js';
import { ago, duration } from '../common/time.js';
import { STATES, type State } from '../gate/deciding/facts.js';
import { type RolloutSummary, summarise } from '../gate/rollout/summary.js';
import type { AppStatus, HoldStatus } from '../gate/status/application.js';
import type { Census } from '../gate/status/census.js';
import { connectionLines, isConnected } from '../gate/status/connection.js';
import { readFleetStatus } from '../gate/status/fleet.js';
import { isProblem } from '../gate/status/notices.js';
import { isPaused, type Overview, readOverview } from '../gate/status/overview.js';
import { shortSha } from '../git/objects.js';
import { withInstallation } from './installation.js';
import type { OperatorOptions } from './options.js';
import { coverageLines, cut, fixLine, noticeLines, printBlocks, ROLLOUT_TONES, STATE_TONES } from './output/blocks.js';
import { type Cell, paint, printJson, table } from './output/terminal.js';

/** A fleet up to this size is listed whole. */
const SMALL_FLEET = 25;
const ROWS_OF_A_STATE = 8;
const PROBLEMS_SHOWN = 8;
const REASONS_SHOWN = 5;
const NAMES_SHOWN = 3;
const HOLDS_SHOWN = 15;
const COMMITS_SHOWN = 4;
const LONGEST_REASON = 80;

export function runStatus(options: OperatorOptions & { all?: boolean }): Promise<void> {
  return withInstallation(options, async (installation) => {
    const now = Date.now();
    const overview = await readOverview(installation, now);
    const { applications, notices, coverage, census } = await readFleetStatus(overview);
    const rollouts = overview.rollouts.map((view) => summarise(view, now));
    const counts = Object.fromEntries(STATES.map((state) => [state, inState(applications, state).length]));
    const troubled =
      applications.some(({ problems }) => problems.length > 0) || rollouts.some(({ problem }) => problem);
    if (troubled || notices.some(isProblem)) process.exitCode = 1;
    const { name, report, settings, lastDelivery } = overview;
    const connected = isConnected(overview);
    const holds = holdsOf(applications);
    if (options.json) {
      return printJson({
        paused: isPaused(overview),
        dryRun: report?.dryRun,
        connected,
        sweptAt: report?.at,
        sweepAlone: report?.isSweepAlone === true,
        lastDelivery,
        census,
        coverage,
        holds,
        notices,
        counts,
        rollouts,
        applications,
      });
    }

    const all = options.all === true;
    const swept = report ? `, last swept ${ago(report.at, now)}` : '';
    const tally = STATES.flatMap((state) =>
      counts[state] ? [paint[STATE_TONES[state]](`${counts[state].toLocaleString('en-US')} ${state}`)] : [],
    );
    const degraded = applications.filter(isDegraded).length;
    if (degraded > 0) tally.push(paint.red(`${degraded.toLocaleString('en-US')} of them Degraded`));
    const [headline, ...exceptions] = coverage ? coverageLines(coverage, all) : [];
    const connection = connectionLines(connected, settings.defaultOnDrift).map(paint[connected ? 'green' : 'yellow']);
    printBlocks(
      [
        ...(headline && census?.served !== 0 ? [headline] : []),
        ...connection,
        ...(exceptions[0] ? ['These do not keep hand edits:'] : []),
        ...exceptions,
      ],
      [
        `${plural(applications.length, 'Application')} in ${printable(name)}${swept}`,
        ...(tally.length ? [tally.join(', ')] : []),
        ...(census ? passedOverLines(census, all) : []),
        deliveryLine(overview),
      ],
      holdLines(holds, all, now),
      noticeLines(notices),
      problemLines(applications, all),
      rolloutLines(rollouts, all),
      listing(applications, all || applications.length <= SMALL_FLEET, all),
    );
  });
}

function deliveryLine({ lastDelivery, report, now }: Overview): string {
  if (report?.isSweepAlone) return 'No webhook is set up, so the sweep alone finds pushes';
  if (!lastDelivery) return paint.yellow('No webhook delivery is on record');
  const { event, repo, at } = lastDelivery;
  return `Last webhook delivery: a ${event}${repo ? ` for ${printable(repo)}` : ''}, ${ago(at, now)}`;
}

function passedOverLines({ passedOver, reasons }: Census, all: boolean): string[] {
  if (passedOver === 0) return [];
  const shown = reasons.slice(0, all ? undefined : REASONS_SHOWN);
  const rest = shown.reduce((left, { count }) => left - count, passedOver);
  return [
    `${passedOver.toLocaleString('en-US')} passed over:`,
    ...shown.flatMap((reason) => [
      `  ${printable(`${firstFew(reason.apps, all ? NAMES_SHOWN : 1, reason.count)}: ${reason.message}`)}`,
      ...(all ? [`    ${fixLine(reason)}`] : []),
    ]),
    ...(rest > 0 ? [paint.dim(`  and ${rest.toLocaleString('en-US')} for other reasons`)] : []),
  ];
}

function isDegraded({ live }: AppStatus): boolean {
  return live?.health === 'Degraded';
}

function inState(applications: AppStatus[], state: State): AppStatus[] {
  return applications.filter((appStatus) => appStatus.state === state);
}

/** One entry for each cause, the widest first: a repository that cannot be read is one problem, not thousands. */
function problemLines(applications: AppStatus[], all: boolean): string[] {
  const causes = new Map<string, { problem: Problem; apps: string[] }>();
  for (const { app, problems } of applications) {
    for (const problem of problems) {
      const key = `${problem.code} ${problem.message}`;
      const cause = causes.get(key) ?? { problem, apps: [] };
      cause.apps.push(app);
      causes.set(key, cause);
    }
  }
  const ordered = [...causes.values()].sort((a, b) => b.apps.length - a.apps.length);
  // Many causes of one kind must not crowd out the only one of another.
  const firstOfKind = new Map(ordered.toReversed().map((cause) => [cause.problem.code, cause]));
  const preferred = new Set([...ordered.filter((cause) => firstOfKind.get(cause.problem.code) === cause), ...ordered]);
  const shown = [...preferred].slice(0, all ? undefined : PROBLEMS_SHOWN);
  const hidden = causes.size - shown.length;
  const lines = shown.flatMap(({ problem, apps }) => [
    `${paint.red(problem.code)} ${paint.bold(printable(firstFew(apps, all ? apps.length : NAMES_SHOWN)))}`,
    `  ${printable(problem.message)}`,
    `  ${fixLine(problem)}`,
  ]);
  return hidden > 0 ? [...lines, paint.dim(`and ${plural(hidden, 'more problem')}; --all shows them`)] : lines;
}

function rolloutLines(rollouts: RolloutSummary[], all: boolean): string[] {
  const shown = rollouts.filter(({ state }) => all || state !== 'idle' || rollouts.length <= ROWS_OF_A_STATE);
  const rows = shown.map(({ name, state, detail }): Cell[] => [
    name,
    { text: state, tone: ROLLOUT_TONES[state] },
    detail,
  ]);
  return rows.length > 0 ? [table(['ROLLOUT', 'STATE', ''], rows)] : [];
}

function listing(applications: AppStatus[], whole: boolean, uncut: boolean): string[] {
  const few = (state: State): AppStatus[] =>
    inState(applications, state)
      .filter((one) => state !== 'up to date' || isDegraded(one))
      .slice(0, ROWS_OF_A_STATE);
  const shown = whole ? applications : STATES.flatMap(few);
  const headers = ['APPLICATION', 'MODE', 'REF', 'DEPLOYED', 'CHANGED', 'HEALTH', 'STATE', ''];
  const rows = shown.map((appStatus) => row(appStatus, uncut));
  const hidden = applications.length - shown.length;
  const hint = `${plural(hidden, 'Application')} not listed: --all lists every one, and "pathgate explain <app>" tells one's story.`;
  return [...(rows.length > 0 ? [table(headers, rows)] : []), ...(hidden > 0 ? [paint.dim(hint)] : [])];
}

function row({ app, mode, state, reason, sources, live }: AppStatus, uncut: boolean): Cell[] {
  const listed = (texts: (string | undefined)[]): string =>
    [...new Set(texts.map((text) => shortSha(text ?? '-')))].join(',') || '-';
  return [
    app,
    mode,
    listed(sources.map(({ ref }) => ref)),
    live ? listed(sources.map(({ deployed }) => deployed)) : '?',
    listed(sources.map(({ relevant }) => relevant)),
    live ? { text: live.health ?? '-', tone: live.health === 'Degraded' ? 'red' : undefined } : '?',
    { text: state, tone: STATE_TONES[state] },
    state === 'up to date' ? '' : cut(reason, uncut ? Infinity : LONGEST_REASON),
  ];
}

/** `editWaits`: a sync waits that no commit has caused. */
type HeldApp = HoldStatus & { app: string; editWaits?: true };

/** Those with a change that waits come first, and then the oldest. */
function holdsOf(applications: AppStatus[]): HeldApp[] {
  return applications
    .flatMap(({ app, hold, blocker }): HeldApp[] =>
      hold ? [{ app, ...hold, ...(blocker === 'hold' && !hold.waiting[0] && { editWaits: true }) }] : [],
    )
    .sort((a, b) => Math.sign(b.waiting.length) - Math.sign(a.waiting.length) || a.since - b.since);
}

function holdLines(holds: HeldApp[], all: boolean, now: number): string[] {
  const shown = all ? holds : holds.slice(0, HOLDS_SHOWN);
  const rows = shown.map(({ app, by, since, until, reason, fault, waiting, editWaits }): Cell[] => {
    const commits = (all ? waiting : waiting.slice(-COMMITS_SHOWN)).map(shortSha);
    const earlier = waiting.length - commits.length;
    return [
      { text: app, tone: 'yellow' },
      by ?? '-',
      ago(since, now),
      until === undefined ? 'at unhold' : `in ${duration(until - now)}`,
      [...(earlier > 0 ? [`${earlier} earlier`] : []), ...commits].join(', ') || (editWaits ? 'an edit' : 'nothing'),
      fault ? { text: 'cannot be read', tone: 'red' } : cut(reason ?? '', all ? Infinity : LONGEST_REASON),
    ];
  });
  const hidden = holds.length - shown.length;
  return [
    ...(rows.length > 0 ? [table(['HELD', 'BY', 'SINCE', 'ENDS', 'WAITING', 'REASON'], rows)] : []),
    ...(hidden > 0 ? [paint.dim(`and ${plural(hidden, 'more held Application')}; --all shows them`)] : []),
  ];
}
