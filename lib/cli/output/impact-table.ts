import { type Impact, UNCHANGED } from '../../analysis/affected/impact.js';
import { count, notesOn, stageText, warningsOn } from '../../analysis/affected/summary.js';
import { plural, printable } from '../../common/text.js';
import { type Cell, paint, table, wrapped } from './terminal.js';

// The table that `replay` and `affected` share: a row for each Application that moves, and a line for the others.

const MOST_ROWS = 30;
const NAMES_WIDTH = 70;
const PATH_WIDTH = 40;

export interface Column<T> {
  header: string;
  /** A column that is empty in every row is left out. */
  cell(impact: T): string;
}

/** The namespace is left out of names where all share it. */
export function shortNames(impacts: Impact[]): (app: string) => string {
  const oneNamespace = new Set(impacts.map(({ app }) => app.split('/')[0])).size === 1;
  return (app) => (oneNamespace ? app.slice(app.indexOf('/') + 1) : app);
}

/** `impacts` are in order. */
export function impactLines<T extends Impact>(impacts: T[], extra: Column<T>[], all: boolean): string[] {
  const short = shortNames(impacts);
  const names = (apps: string[], width: number): string => someNames(apps.map(short), all ? Infinity : width);
  const affected = impacts.filter((impact) => impact.affected);
  const shown = all ? affected : affected.slice(0, MOST_ROWS);
  const severalRollouts = new Set(affected.flatMap(({ rollout }) => rollout ?? [])).size > 1;
  const candidates: Column<T>[] = [
    { header: 'APPLICATION', cell: ({ app }) => short(app) },
    { header: 'CHANGE', cell: ({ change }) => change ?? '' },
    { header: 'MODE', cell: ({ mode }) => mode ?? '' },
    { header: 'ROLLOUT', cell: ({ rollout }) => (severalRollouts && rollout) || '' },
    { header: 'STAGE', cell: stageText },
    { header: 'FILES', cell: (impact) => filesText(impact, all) },
    ...extra,
  ];
  const columns = candidates.filter(({ cell }) => shown.some(cell));
  const row = (impact: T): Cell[] =>
    columns.map(({ cell }, at) => ({ text: cell(impact), tone: at === 0 ? 'green' : undefined }));

  const headers = columns.map(({ header }) => header);
  const lines = shown.length > 0 ? table(headers, shown.map(row)).split('\n') : [];
  if (shown.length < affected.length)
    lines.push(`… and ${count(affected.length - shown.length)} more; --all shows them`);
  const warnings = warningsOn(impacts);
  for (const { reason, apps } of all ? warnings : warnings.slice(0, MOST_ROWS)) {
    // It is not wrapped, so that a search for a resource finds the whole warning.
    lines.push(paint.yellow(printable(`warning: ${names(apps, NAMES_WIDTH / 2)}: ${reason}`)));
  }
  if (!all && warnings.length > MOST_ROWS)
    lines.push(`… and ${plural(warnings.length - MOST_ROWS, 'more warning')}; --all shows them`);
  const notes = notesOn(impacts);
  for (const { reason, fix, apps } of all ? notes : notes.slice(0, MOST_ROWS)) {
    const tint = fix ? paint.yellow : String;
    lines.push(...wrapped(`${names(apps, NAMES_WIDTH / 2)}: ${reason}${fix ? `. Fix: ${fix}` : ''}`).map(tint));
  }
  if (!all && notes.length > MOST_ROWS) lines.push(`… and ${plural(notes.length - MOST_ROWS, 'more remark')}`);
  const untouched = impacts.filter(({ reason }) => reason === UNCHANGED).map(({ app }) => app);
  const summary = `${count(untouched.length)} untouched: ${names(untouched, NAMES_WIDTH)}`;
  return untouched.length > 0 ? [...lines, ...wrapped(summary).map(paint.dim)] : lines;
}

function filesText({ files: [first], fileCount }: Impact, whole: boolean): string {
  if (first === undefined) return '';
  const characters = [...first];
  const path = whole || characters.length <= PATH_WIDTH ? first : `…${characters.slice(1 - PATH_WIDTH).join('')}`;
  return fileCount > 1 ? `${path} +${count(fileCount - 1)}` : path;
}

function someNames(names: string[], width: number): string {
  let used = 0;
  const shown = names.filter((name, at) => {
    used += name.length + 2;
    return at === 0 || used <= width;
  });
  return shown.join(', ') + (shown.length < names.length ? ` and ${count(names.length - shown.length)} more` : '');
}
