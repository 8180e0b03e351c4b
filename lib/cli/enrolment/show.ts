import { memoize } from '../../core/util/memoize.js';
import { someOf } from '../../doctor/finding.js';
import { wrapped } from '../output/impact-table.js';
import { paint, printable, type Tone, table } from '../output/terminal.js';
import type { Result } from './carry-out.js';

const TONES: Record<Result['outcome'], Tone> = {
  planned: 'green',
  done: 'green',
  unchanged: 'dim',
  refused: 'red',
  failed: 'red',
};

/** Every Application has a row, since this is what the user agrees to. `verb` is `enroll` or `release`. */
export function planText(results: Result[], verb: string): string {
  const rows = results.map(({ app, outcome, change, warnings, problems }) => [
    app,
    { text: outcome === 'planned' ? verb : outcome, tone: TONES[outcome] },
    change ?? [...new Set(problems.map(({ code }) => code))].join(', '),
    { text: warnings.length > 0 ? 'see warning' : '', tone: 'yellow' as const },
  ]);
  return `${table(['APPLICATION', 'PLAN', 'DETAIL', ''], rows)}\n\n${notesText(results)}`;
}

/** Each warning and each problem once, under the Applications that have it. */
export function notesText(results: Result[]): string {
  const notes = new Map<string, { label: string; body: string; apps: string[] }>();
  const add = (app: string, label: string, body: string): void => {
    memoize(notes, label + body, () => ({ label, body, apps: [] as string[] })).apps.push(app);
  };
  for (const { app, outcome, warnings, problems } of results) {
    for (const warning of warnings) add(app, paint.yellow('warning'), indented(warning));
    for (const { message, fix } of problems)
      add(
        app,
        paint.red(outcome),
        `${wrapped(message)
          .map((line) => `  ${line.trimStart()}`)
          .join('\n')}\n${indented(`fix: ${fix}`)}`,
      );
  }
  return [...notes.values()]
    .map(({ label, body, apps }) => `${label} ${printable(someOf(apps))}\n${body}\n\n`)
    .join('');
}

/** Our own lines are indented, so that no name with a line break in it can pass for a row of the plan. */
function indented(text: string): string {
  return text
    .split('\n')
    .map((line) => `  ${printable(line)}`)
    .join('\n');
}

/** `3 enrolled, 1 refused.` `done` is the word for the outcome of that name. */
export function summaryText(results: Result[], done: string): string {
  const counts = Object.keys(TONES).flatMap((outcome) => {
    const { length } = results.filter((result) => result.outcome === outcome);
    return length === 0 ? [] : `${length.toLocaleString('en-US')} ${outcome === 'done' ? done : outcome}`;
  });
  return `${counts.join(', ')}.\n`;
}
