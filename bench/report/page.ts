import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { InputError } from '../../lib/common/errors.js';
import { type Results, readResults } from '../results.js';
import { chartOf } from './chart.js';
import { costTable } from './cost.js';
import { functionsTable, partitionsTable, queuesTable } from './large-fleet.js';
import { limitsTable } from './limits.js';
import { otherTargetsTable } from './other-targets.js';
import { TABLES } from './tables.js';
import { targetsTable, unexplained } from './targets.js';

const SECTIONS = {
  ...TABLES,
  targets: targetsTable,
  'other-targets': otherTargetsTable,
  functions: functionsTable,
  partitions: partitionsTable,
  queues: queuesTable,
  cost: costTable,
  limits: limitsTable,
};
type Section = keyof typeof SECTIONS;

/** The manual has what a user needs, and the benchmark's own page has the rest. */
const PAGES: Record<string, Section[]> = {
  'docs/performance.md': ['machine', 'latency', 'cost'],
  'bench/RESULTS.md': [
    'targets',
    'shared',
    'variations',
    'functions',
    'limits',
    'neighbours',
    'partitions',
    'queues',
    'growth',
    'counts',
    'auto',
    'burst',
    'cold-import',
    'commands',
    'other-targets',
  ],
};
const CHART = 'docs/performance.svg';

/** The page's text, with what stands between each section's pair of markers replaced. */
function filledPage(file: string, sections: Section[], results: Results): string {
  if (!existsSync(file)) throw new InputError(`There is no page ${file}. Put a copy of the real one there.`);
  let page = readFileSync(file, 'utf8');
  for (const name of sections) {
    const [open, close] = [`<!-- bench:${name} -->`, `<!-- /bench:${name} -->`];
    const [from, to] = [page.indexOf(open), page.indexOf(close)];
    if (from < 0 || to < from) throw new InputError(`${file} lacks ${open} and ${close}. Put them back.`);
    page = `${page.slice(0, from)}${open}\n\n${SECTIONS[name](results)}\n\n${page.slice(to)}`;
  }
  return page;
}

/** Rewrites the pages and the chart under `root`. If one page is faulty, nothing is written. */
export function writeReport(resultsFile: string, root: string): void {
  if (!existsSync(resultsFile))
    throw new InputError(`There are no results in ${resultsFile}. Run npm run bench first.`);
  const results = readResults(resultsFile);
  const files = new Map<string, string>();
  for (const [page, sections] of Object.entries(PAGES)) {
    const file = join(root, page);
    files.set(file, filledPage(file, sections, results));
  }
  files.set(join(root, CHART), chartOf(results));
  for (const [file, text] of files) writeFileSync(file, text);
  console.log(`${targetsTable(results)}\n\n${otherTargetsTable(results)}\n\nWrote ${[...files.keys()].join(', ')}.`);
  for (const id of unexplained(results)) console.log(`Say in bench/report/reasons.ts why '${id}' is missed.`);
}
