import { shortSha } from '../../core/git/objects.js';
import type { Warning } from '../../services/fleet/left-out.js';
import type { Range } from '../../services/impact/compare.js';
import type { Impact } from '../../services/impact/impact.js';
import { headline } from '../../services/impact/summary.js';
import { impactLines } from '../output/impact-table.js';
import { paint } from '../output/terminal.js';
import { warningLines } from '../output/warnings.js';

export function asText(impacts: Impact[], { base, head }: Range, warnings: Warning[], all: boolean): string {
  const lines = impactLines(impacts, [{ header: 'FOLLOWS', cell: ({ refs }) => refs.join(', ') }], all);
  return `${[paint.bold(`${shortSha(base)}..${shortSha(head)}: ${headline(impacts, warnings)}`), ...lines, ...warningLines(warnings, all)].join('\n')}\n`;
}
