import { HOLD } from '../../core/blockers.js';
import { shortSha } from '../../core/git/objects.js';
import type { AppStatus } from '../../core/status/app-status.js';
import type { HoldStatus } from '../../core/status/held.js';
import { ago, duration } from '../../core/util/duration.js';
import { plural } from '../../core/util/plural.js';
import { cut } from '../output/blocks.js';
import { type Cell, paint, table } from '../output/terminal.js';

const ROWS_SHOWN = 15;
const COMMITS_SHOWN = 4;
const LONGEST_REASON = 60;

/** `editWaits`: a sync waits that no commit has caused. */
export type HeldApp = HoldStatus & { app: string; editWaits?: true };

/** Those with a change that waits come first, and then the oldest. */
export function holdsOf(applications: AppStatus[]): HeldApp[] {
  return applications
    .flatMap(({ app, hold, blocker }): HeldApp[] =>
      hold ? [{ app, ...hold, ...(blocker === HOLD && !hold.waiting[0] && { editWaits: true }) }] : [],
    )
    .sort((a, b) => Math.sign(b.waiting.length) - Math.sign(a.waiting.length) || a.since - b.since);
}

export function holdLines(holds: HeldApp[], all: boolean, now: number): string[] {
  const shown = all ? holds : holds.slice(0, ROWS_SHOWN);
  const rows = shown.map(({ app, by, since, until, reason, fault, waiting, editWaits }): Cell[] => {
    const commits = (all ? waiting : waiting.slice(-COMMITS_SHOWN)).map(shortSha);
    const earlier = waiting.length - commits.length;
    return [
      { text: app, tone: 'yellow' },
      by ?? '-',
      ago(since, now),
      until === undefined ? 'at unhold' : `in ${duration(until - now)}`,
      [...(earlier > 0 ? [`${earlier} earlier`] : []), ...commits].join(', ') || (editWaits ? 'an edit' : 'nothing'),
      fault ? { text: 'cannot be read', tone: 'red' } : cut(reason ?? '', all ? Infinity : LONGEST_REASON),
    ];
  });
  const hidden = holds.length - shown.length;
  return [
    ...(rows.length > 0 ? [table(['HELD', 'BY', 'SINCE', 'ENDS', 'WAITING', 'REASON'], rows)] : []),
    ...(hidden > 0 ? [paint.dim(`and ${plural(hidden, 'more held Application')}; --all shows them`)] : []),
  ];
}
