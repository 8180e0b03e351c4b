import { bySize, type Results } from '../results.js';
import { FEW_FILES } from '../scene/layout.js';
import { NOT_MEASURED, roughly, table } from './format.js';

const GITHUB_CALLS_AN_HOUR = 5000;
const TREE_BYTES = 7 * 2 ** 20;
/** A path, a mode, a SHA, a size and an API address, as JSON. */
const TREE_ENTRY_BYTES = 250;

export function limitsTable(results: Results): string {
  const [, largest] = bySize(results, 'counts').at(-1) ?? [];
  if (!largest) return NOT_MEASURED;
  return table(
    ['limit', 'met at about', 'what happens then'],
    [
      [
        'GitHub, 5,000 calls an hour',
        `${roughly(GITHUB_CALLS_AN_HOUR / largest.relevant.githubCharged)} relevant pushes an hour`,
        'Plan waits for the reset, and then catches up.',
      ],
      [
        'GitHub, 7 MB for a recursive listing',
        `${roughly(TREE_BYTES / TREE_ENTRY_BYTES / (FEW_FILES + 1))} Applications of ${FEW_FILES} files`,
        'Plan lists the changed directories one by one.',
      ],
    ],
  );
}
