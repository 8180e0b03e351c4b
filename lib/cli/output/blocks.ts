import type { Problem } from '../../core/problem.js';
import type { State } from '../../core/status/app-status.js';
import { isProblem, type Notice } from '../../services/overview/notices.js';
import type { RolloutSummary } from '../../services/overview/rollout-summary.js';
import { paint, printable, type Tone } from './terminal.js';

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
