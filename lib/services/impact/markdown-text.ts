import { printable, unicodeEscape } from '../../core/util/printable.js';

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
  const fenceable = content.replace(/`{3,}/g, (run) => unicodeEscape('`').repeat(run.length));
  return fenceable.includes('`') ? `\`\`\` ${fenceable} \`\`\`` : `\`${fenceable}\``;
}
