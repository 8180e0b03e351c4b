import { firstFew, plural, printable, unicodeEscape } from '../../common/text.js';
import { shortSha } from '../../git/objects.js';
import { alike, PLACES_SHOWN, type Warning } from '../fleet/left-out.js';
import type { Range } from './commits.js';
import type { Impact } from './impact.js';
import { count, headline, notesOn, stageText, warningsOn } from './summary.js';

/** Findings under a heading of their own. The heading is Markdown, so it must not be a user's text. */
export interface Section {
  heading: string;
  findings: Warning[];
}

/** GitHub refuses a longer one. */
export const COMMENT_CHARACTERS = 65_536;
/** These leave a caller room for 4,000 more. */
const TABLE_CHARACTERS = 40_000;
const NOTE_CHARACTERS = 12_000;
const WARNING_CHARACTERS = 8000;
/** What the sections use is taken off the table's allowance. */
const SECTION_CHARACTERS = 16_000;
/** So that one long text does not take the room of all the others. */
const LONGEST_TEXT = 1000;
const FILES_SHOWN = 3;
const NAMES_SHOWN = 5;
const FOLDED_FROM = 15;

/**
 * Everything that comes from an Application or a path is in a code span, where it mentions and links nothing.
 * `part` is how much of a comment it may take.
 */
export function asMarkdown(
  impacts: Impact[],
  range: Range,
  warnings: Warning[],
  sections: Section[] = [],
  part = 1,
): string {
  const notes = notesOn(impacts).map(({ apps, reason, fix }) => {
    const cure = fix ? ` Fix: ${span(fix)}` : '';
    return `- ${some(apps, NAMES_SHOWN)}: ${span(reason)}${cure}`;
  });
  const risks = warningsOn(impacts).map(
    ({ apps, reason }) => `- **Warning** for ${some(apps, NAMES_SHOWN)}: ${span(reason)}`,
  );
  const extra = sectionsText(
    sections.filter(({ findings }) => findings.length > 0),
    SECTION_CHARACTERS * part,
  );
  const moving = impacts.filter(({ affected }) => affected);
  const blocks = [
    `### ${headline(impacts, [...warnings, ...sections.flatMap(({ findings }) => findings)])}`,
    `From \`${shortSha(range.base)}\` to \`${shortSha(range.head)}\`.`,
    markdownTable(moving, TABLE_CHARACTERS * part - extra.length),
    fitted([...risks, ...notes], NOTE_CHARACTERS * part),
    fitted(findingLines(warnings, '**Warning**'), WARNING_CHARACTERS * part),
    extra,
  ];
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}

function sectionsText(sections: Section[], characters: number): string {
  const share = Math.max(characters / sections.length - LONGEST_TEXT, LONGEST_TEXT);
  const texts = sections.map(
    ({ heading, findings }) => `#### ${heading}\n\n${fitted(findingLines(findings), share)}\n`,
  );
  return fitted(texts, characters).trimEnd();
}

/** With no `label`, a line starts with the finding's code. */
function findingLines(findings: Warning[], label?: string): string[] {
  return alike(findings).map(({ code, places, message, fix }) => {
    const at = places.length > 0 ? ` at ${some(places, PLACES_SHOWN)}` : '';
    return `- ${label ?? span(code)}${at}: ${span(message)} Fix: ${span(fix)}`;
  });
}

function markdownTable(affected: Impact[], characters: number): string {
  if (affected.length === 0) return '';
  const staged = affected.some(({ stage }) => stage !== undefined);
  const row = (cells: string[]): string => `| ${cells.join(' | ')} |`;
  const changing = affected.some(({ change }) => change !== undefined);
  const headers = [
    'Application',
    ...(changing ? ['Change'] : []),
    'Mode',
    'Follows',
    ...(staged ? ['Stage'] : []),
    'Files',
  ];
  const rows = affected.map((impact) => {
    const { app, mode, refs, rollout, files, fileCount } = impact;
    const stage = span(rollout === undefined ? '' : `${rollout}: ${stageText(impact)}`);
    const follows = some(refs, NAMES_SHOWN);
    return row([
      span(app),
      ...(changing ? [impact.change ?? ''] : []),
      mode ?? '',
      follows,
      ...(staged ? [stage] : []),
      some(files, FILES_SHOWN, fileCount),
    ]);
  });
  const table = [row(headers), row(headers.map(() => '---')), fitted(rows, characters)].join('\n');
  if (affected.length < FOLDED_FROM) return table;
  return `<details><summary>${plural(affected.length, 'Application')}</summary>\n\n${table}\n\n</details>`;
}

export function span(text: string, longest = LONGEST_TEXT): string {
  return markdownText(cutTo(text, longest));
}

/** It never splits a character in two. */
export function cutTo(text: string, longest: number): string {
  return text.length <= longest ? text : `${text.slice(0, longest).replace(/\p{Cs}$/u, '')}…`;
}

function some(texts: string[], most: number, total = texts.length): string {
  return firstFew(
    texts.slice(0, most).map((text) => span(text)),
    most,
    total,
  );
}

/** Keeps the lines that fit. It counts UTF-16 units, which can only overstate the length. */
export function fitted(lines: string[], characters: number): string {
  let used = 0;
  const shown = lines.filter((line) => {
    const fits = used + line.length + 1 <= characters;
    if (fits) used += line.length + 1;
    return fits;
  });
  const rest = shown.length < lines.length ? `\n\n… and ${count(lines.length - shown.length)} more.` : '';
  return shown.join('\n') + rest;
}

/**
 * Makes anyone's text inert in a cell of a GitHub Markdown table. It becomes a code span, since GitHub finds mentions,
 * issue numbers and links even in text that is escaped.
 */
export function markdownText(text: string): string {
  const safe = printable(text);
  if (safe.trim() === '') return '';
  // Parsers disagree on whether `\\|` ends the cell, so a pipe never follows a backslash of the text's own.
  const content = safe.replaceAll('\\|', `\\${unicodeEscape('|')}`).replaceAll('|', '\\|');
  // GitHub ignores a fence that is too long, so long runs of backticks are spelt out.
  const fenceable = withoutFences(content);
  return fenceable.includes('`') ? `\`\`\` ${fenceable} \`\`\`` : `\`${fenceable}\``;
}

export function withoutFences(text: string): string {
  return text.replace(/`{3,}/g, (run) => unicodeEscape('`').repeat(run.length));
}
