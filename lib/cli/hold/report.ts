import type { Problem } from '../../core/problem.js';
import { sentence } from '../../core/status/answer.js';
import { firstFew } from '../../core/util/first-few.js';
import { memoize } from '../../core/util/memoize.js';
import { plural } from '../../core/util/plural.js';
import { fixLine, printBlocks } from '../output/blocks.js';
import { paint, printable, printJson } from '../output/terminal.js';

const NAMES_SHOWN = 5;

export interface HoldResult {
  app: string;
  /** `consented`: it was not held, and a change that waits for its drift may go on. */
  outcome: 'held' | 'unheld' | 'consented' | 'unchanged' | 'refused';
  warnings: string[];
  problems: Problem[];
}

export function refused(app: string, { code, message, fix }: Problem): HoldResult {
  return { app, outcome: 'refused', warnings: [], problems: [{ code, message, fix }] };
}

export function namesOf(results: Pick<HoldResult, 'app'>[]): string {
  const names = firstFew(
    results.map(({ app }) => app),
    NAMES_SHOWN,
  );
  return results.length > NAMES_SHOWN ? `${plural(results.length, 'Application')} (${names})` : names;
}

/** `refusal` heads each problem. */
export function report(results: HoldResult[], headlines: string[], refusal: string, json?: object): void {
  if (results.some(({ problems }) => problems.length > 0)) process.exitCode = 1;
  if (json) printJson({ ...json, applications: results });
  else printResults(results, headlines, refusal);
}

/** What many Applications have in common is said once. */
function printResults(results: HoldResult[], headlines: string[], refusal: string): void {
  const warned = new Map<string, HoldResult[]>();
  const troubled = new Map<string, HoldResult[]>();
  for (const result of results) {
    for (const warning of result.warnings) memoize(warned, warning, () => []).push(result);
    for (const { message } of result.problems) memoize(troubled, message, () => []).push(result);
  }
  const about = (some: HoldResult[]): string => (results.length > 1 ? `${namesOf(some)}: ` : '');
  printBlocks(
    [
      ...headlines.map(printable),
      ...[...warned].map(([warning, some]) => paint.yellow(printable(about(some) + warning))),
    ],
    ...[...troubled].map(([message, some]) => [
      paint.red(printable(`${refusal} ${namesOf(some)}`)),
      `  ${printable(sentence(message))}`,
      `  ${fixLine(some[0]?.problems[0] ?? { fix: '' })}`,
    ]),
  );
}
