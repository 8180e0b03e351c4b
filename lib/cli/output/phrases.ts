import type { Problem } from '../../core/problem.js';
import type { State } from '../../core/status/app-status.js';
import { paint, printable, type Tone } from './terminal.js';

export const STATE_TONES: Record<State, Tone> = {
  'not served': 'red',
  failed: 'red',
  waiting: 'yellow',
  'rolled back': 'magenta',
  drifted: 'cyan',
  'up to date': 'green',
};

const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
  ['s', 1],
] as const;

/** `45s`, `10m`, `2h 5m`. */
export function duration(milliseconds: number): string {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  const parts = UNITS.map(([unit, size], index) => ({
    unit,
    count: Math.floor((seconds % (UNITS[index - 1]?.[1] ?? Infinity)) / size),
  }));
  const first = parts.findIndex(({ count }) => count > 0);
  const shown = first === -1 ? [] : parts.slice(first, first + 2).filter(({ count }) => count > 0);
  return shown.map(({ count, unit }) => `${count}${unit}`).join(' ') || '0s';
}

export function ago(at: number, now: number): string {
  return `${duration(now - at)} ago`;
}

/** `a, b, c and 7 more`. */
export function firstFew(items: string[], most: number, total = items.length): string {
  const shown = items.slice(0, most);
  return shown.join(', ') + (total > shown.length ? ` and ${(total - shown.length).toLocaleString('en-US')} more` : '');
}

export function cut(text: string, longest: number): string {
  return text.length > longest ? `${text.slice(0, longest - 1)}…` : text;
}

export function sentence(text: string): string {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}${/[.…]$/.test(text) ? '' : '.'}`;
}

export function fixLine({ fix }: Pick<Problem, 'fix'>): string {
  return `${paint.green('fix:')} ${printable(fix)}`;
}

/** Prints the blocks that have lines, with an empty line between them. */
export function printBlocks(...blocks: string[][]): void {
  const texts = blocks.filter((lines) => lines.length > 0).map((lines) => lines.join('\n'));
  process.stdout.write(`${texts.join('\n\n')}\n`);
}
