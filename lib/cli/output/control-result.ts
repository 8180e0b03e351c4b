import type { Store } from '../../pipeline/store/store.js';
import { readCondition } from '../../services/overview/notices.js';
import type { OperatorOptions } from '../options/installation.js';
import { noticeLines, printBlocks } from './blocks.js';
import { printable, printJson } from './terminal.js';

// A command that changes something says what it did, and what happens next.

export function when(atOnce: boolean): string {
  return atOnce ? 'now' : 'at the next sweep';
}

/** With the notices, since nothing goes on in an installation that is paused or not running. */
export async function printResult(
  { store }: { store: Store },
  { json }: OperatorOptions,
  result: object,
  lines: string[],
): Promise<void> {
  const { notices } = await readCondition(store, Date.now());
  if (json) printJson({ ...result, notices });
  else printBlocks(lines.map(printable), noticeLines(notices));
}
