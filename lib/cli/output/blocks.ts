import { count } from '../../analysis/affected/summary.js';
import { alike, PLACES_SHOWN, WARNINGS_SHOWN, type Warning } from '../../analysis/fleet/left-out.js';
import type { Problem } from '../../common/errors.js';
import { firstFew, plural, printable, sentence } from '../../common/text.js';
import type { State } from '../../gate/deciding/facts.js';
import type { RolloutSummary } from '../../gate/rollout/summary.js';
import { type Coverage, coverageLine } from '../../gate/status/coverage.js';
import { isProblem, type Notice } from '../../gate/status/notices.js';
import { paint, type Tone, wrapped } from './terminal.js';

export const STATE_TONES: Record<State, Tone> = {
  'not served': 'red',
  failed: 'red',
  waiting: 'yellow',
  'rolled back': 'magenta',
  drifted: 'cyan',
  'up to date': 'green',
};

export const ROLLOUT_TONES: Record<RolloutSummary['state'], Tone> = {
  invalid: 'red',
  halted: 'red',
  held: 'red',
  paused: 'yellow',
  moving: 'cyan',
  idle: 'green',
};

export function cut(text: string, longest: number): string {
  return text.length > longest ? `${text.slice(0, longest - 1)}…` : text;
}

export function fixLine({ fix }: Pick<Problem, 'fix'>): string {
  return `${paint.green('fix:')} ${printable(fix)}`;
}

/** Prints the blocks that have lines, with an empty line between them. */
export function printBlocks(...blocks: string[][]): void {
  const texts = blocks.filter((lines) => lines.length > 0).map((lines) => lines.join('\n'));
  process.stdout.write(`${texts.join('\n\n')}\n`);
}

export function noticeLines(notices: Notice[]): string[] {
  return notices.map((notice) => paint[isProblem(notice) ? 'red' : 'yellow'](printable(notice.message)));
}

const NAMES_SHOWN = 5;

/** How many Applications keep hand edits, and each exception with its cure. `condition` ends the first line. */
export function coverageLines(coverage: Coverage, all: boolean, condition = ''): string[] {
  const { exceptions } = coverage;
  return [
    paint[exceptions[0] ? 'yellow' : 'green'](`${coverageLine(coverage)}${condition}`),
    ...exceptions.flatMap((exception) => [
      `  ${paint.bold(printable(firstFew(exception.apps, all ? exception.apps.length : NAMES_SHOWN)))}`,
      `    ${printable(sentence(exception.message))}`,
      `    ${fixLine(exception)}`,
    ]),
  ];
}

export function warningLines(warnings: Warning[], all: boolean): string[] {
  const groups = alike(warnings);
  const shown = all ? groups : groups.slice(0, WARNINGS_SHOWN);
  const lines = shown.flatMap(({ message, fix, places }) => {
    const listed = all ? places : places.slice(0, PLACES_SHOWN);
    const hidden = places.length - listed.length;
    return [
      ...wrapped(`warning: ${message}`).map(paint.yellow),
      ...listed.map((place) => `  at ${printable(place)}`),
      ...(hidden > 0 ? [`  and at ${count(hidden)} more; --all shows them`] : []),
      // It may hold a command to copy, so it is not wrapped.
      `  fix: ${printable(fix)}`,
    ];
  });
  const rest = groups.length - shown.length;
  return rest > 0 ? [...lines, `… and ${plural(rest, 'more warning')}; --all shows them`] : lines;
}

export function warningsAsJson(warnings: Warning[]): { warnings?: Warning[] } {
  if (warnings.length === 0) return {};
  return {
    warnings: warnings.map(({ app, code, message, fix, file, line }) => ({ app, code, message, fix, file, line })),
  };
}
