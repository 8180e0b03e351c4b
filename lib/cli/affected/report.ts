import { shortSha } from '../../core/git/objects.js';
import { plural } from '../../core/util/plural.js';
import type { Warning } from '../../services/fleet/left-out.js';
import type { Range } from '../../services/impact/compare.js';
import type { Impact } from '../../services/impact/impact.js';
import { count, impactLines, notesOn, stageText, warningsOn } from '../output/impact-table.js';
import { markdownText, paint } from '../output/terminal.js';
import { alike, PLACES_SHOWN, warningLines } from '../output/warnings.js';

/** GitHub refuses a comment of over 65,536 characters. These leave room for the lines between. */
const TABLE_CHARACTERS = 40_000;
const NOTE_CHARACTERS = 12_000;
const WARNING_CHARACTERS = 8000;
const FILES_SHOWN = 3;
const NAMES_SHOWN = 5;
const FOLDED_FROM = 15;

function headline(impacts: Impact[]): string {
  const moving = impacts.filter(({ affected }) => affected).length;
  return `${count(moving)} of ${plural(impacts.length, 'Application')} would move`;
}

export function asText(impacts: Impact[], { base, head }: Range, warnings: Warning[], all: boolean): string {
  const lines = impactLines(impacts, [{ header: 'FOLLOWS', cell: ({ refs }) => refs.join(', ') }], all);
  return `${[paint.bold(`${shortSha(base)}..${shortSha(head)}: ${headline(impacts)}`), ...lines, ...warningLines(warnings, all)].join('\n')}\n`;
}

/** Everything that comes from an Application or a path is in a code span, where it mentions and links nothing. */
export function asMarkdown(impacts: Impact[], { base, head }: Range, warnings: Warning[]): string {
  const notes = notesOn(impacts).map(({ apps, reason, fix }) => {
    const cure = fix ? ` Fix: ${markdownText(fix)}` : '';
    return `- ${some(apps, NAMES_SHOWN, apps.length)}: ${markdownText(reason)}${cure}`;
  });
  const risks = warningsOn(impacts).map(
    ({ apps, reason }) => `- **Warning** for ${some(apps, NAMES_SHOWN, apps.length)}: ${markdownText(reason)}`,
  );
  const leftOut = alike(warnings).map(({ places, message, fix }) => {
    const at = places.length > 0 ? ` at ${some(places, PLACES_SHOWN, places.length)}` : '';
    return `- **Warning**${at}: ${markdownText(message)} Fix: ${markdownText(fix)}`;
  });
  const blocks = [
    `### ${headline(impacts)}`,
    `From \`${shortSha(base)}\` to \`${shortSha(head)}\`.`,
    markdownTable(impacts.filter(({ affected }) => affected)),
    fitted([...risks, ...notes], NOTE_CHARACTERS),
    fitted(leftOut, WARNING_CHARACTERS),
  ];
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}

function markdownTable(affected: Impact[]): string {
  if (affected.length === 0) return '';
  const staged = affected.some(({ stage }) => stage !== undefined);
  const row = (cells: string[]): string => `| ${cells.join(' | ')} |`;
  const headers = ['Application', 'Mode', 'Follows', ...(staged ? ['Stage'] : []), 'Files'];
  const rows = affected.map((impact) => {
    const { app, mode, refs, rollout, files, fileCount } = impact;
    const stage = markdownText(rollout === undefined ? '' : `${rollout}: ${stageText(impact)}`);
    const follows = some(refs, NAMES_SHOWN, refs.length);
    return row([
      markdownText(app),
      mode ?? '',
      follows,
      ...(staged ? [stage] : []),
      some(files, FILES_SHOWN, fileCount),
    ]);
  });
  const table = [row(headers), row(headers.map(() => '---')), fitted(rows, TABLE_CHARACTERS)].join('\n');
  if (affected.length < FOLDED_FROM) return table;
  return `<details><summary>${plural(affected.length, 'Application')}</summary>\n\n${table}\n\n</details>`;
}

function some(texts: string[], most: number, total: number): string {
  const shown = texts.slice(0, most);
  return shown.map(markdownText).join(', ') + (total > shown.length ? ` and ${count(total - shown.length)} more` : '');
}

function fitted(lines: string[], characters: number): string {
  let used = 0;
  const shown = lines.filter((line) => {
    used += line.length + 1;
    return used <= characters;
  });
  const rest = shown.length < lines.length ? `\n\n… and ${count(lines.length - shown.length)} more.` : '';
  return shown.join('\n') + rest;
}
