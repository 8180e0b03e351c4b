import { sentence } from '../../core/status/answer.js';
import { firstFew } from '../../core/util/first-few.js';
import { printable } from '../../core/util/printable.js';
import { type Coverage, coverageLine } from '../../gate/coverage.js';
import { fixLine } from './blocks.js';
import { paint } from './terminal.js';

const NAMES_SHOWN = 5;

/** How many Applications keep manual changes, and each exception with its cure. `condition` ends the first line. */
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
