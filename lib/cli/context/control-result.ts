import { readCondition } from '../../services/overview/notices.js';
import { noticeLines, printBlocks } from '../output/phrases.js';
import { printable, printJson } from '../output/terminal.js';
import type { Opened } from './installation.js';
import type { OperatorOptions } from './installation-options.js';

// A command that changes something says what it did, and what happens next.

export function when(atOnce: boolean): string {
  return atOnce ? 'now' : 'at the next sweep';
}

/** With the notices, since nothing goes on in an installation that is paused or not running. */
export async function printResult(
  { store }: Opened,
  { json }: OperatorOptions,
  result: object,
  lines: string[],
): Promise<void> {
  const { notices } = await readCondition(store, Date.now());
  if (json) printJson({ ...result, notices });
  else printBlocks(lines.map(printable), noticeLines(notices));
}
