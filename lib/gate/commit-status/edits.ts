// What a commit's status says of the hand edits that its syncs kept or overwrote.

import { firstFew, plural } from '../../common/text.js';
import type { Drift } from '../../drift/drift.js';
import type { Decision } from '../table/decisions.js';

/** GitHub's limit. */
const LONGEST_DESCRIPTION = 140;
const MOST_NAMES = 3;

export type Edits = Pick<Decision, 'kept' | 'overwritten'>;

/** Adds as many names as fit. A loss comes first, and is the last to lose its name. */
export function withEdits(description: string, ended: Edits[]): string {
  const overwritten = ended.flatMap((one) => one.overwritten ?? []);
  const kept = ended.flatMap((one) => one.kept ?? []);
  const sure = overwritten.filter(({ doubt }) => !doubt);
  const doubted = overwritten[0] && !sure[0] ? '; may have overwritten drift' : '';
  const naming = (losses: number, others: number): string =>
    description + clause('overwrote', sure, losses) + doubted + clause('kept', kept, others);
  const counts = Array.from({ length: MOST_NAMES }, (_, at) => MOST_NAMES - at);
  const texts = [...counts.map((most) => naming(most, most)), naming(1, 0), naming(0, 0)];
  return texts.find((text) => text.length <= LONGEST_DESCRIPTION) ?? description;
}

function clause(verb: string, drifts: Drift[], most: number): string {
  const total = drifts.reduce((sum, { count }) => sum + count, 0);
  if (total === 0) return '';
  const names = [...new Set(drifts.flatMap(({ resources }) => resources))];
  return `; ${verb} ${most > 0 ? `drift on ${firstFew(names, most, total)}` : plural(total, 'edit')}`;
}
