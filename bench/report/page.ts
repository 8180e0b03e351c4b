import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { InputError } from '../../lib/common/errors.js';
import { type Results, readResults } from '../results.js';
import { callsTable, costTable } from './cost.js';
import { REASONS } from './reasons.js';
import { functionsTable, headlinesTable, machineText, timesTable } from './tables.js';
import { targetsTable, unexplained } from './targets.js';

type Reasons = typeof REASONS;

/** By the name of their markers in the page. */
type Sections = Record<string, (results: Results, reasons: Reasons) => string>;

const PAGES: Record<string, Sections> = {
  'README.md': { headlines: headlinesTable },
  'docs/performance.md': {
    machine: machineText,
    targets: targetsTable,
    times: timesTable,
    functions: functionsTable,
    cost: costTable,
    calls: callsTable,
  },
};

/** The page's text, with what stands between each section's pair of markers replaced. */
function filledPage(file: string, sections: Sections, results: Results, reasons: Reasons): string {
  if (!existsSync(file)) throw new InputError(`There is no page ${file}. Put a copy of the real one there.`);
  let page = readFileSync(file, 'utf8');
  for (const [name, textOf] of Object.entries(sections)) {
    const [open, close] = [`<!-- bench:${name} -->`, `<!-- /bench:${name} -->`];
    const [from, to] = [page.indexOf(open), page.indexOf(close)];
    if (from < 0 || to < from) throw new InputError(`${file} lacks ${open} and ${close}. Put them back.`);
    page = `${page.slice(0, from)}${open}\n\n${textOf(results, reasons)}\n\n${page.slice(to)}`;
  }
  return page;
}

/** Rewrites the pages under `root`, and gives their paths. If one is faulty, or a miss has no reason, none is written. */
export function writeReport(resultsFile: string, root: string, reasons = REASONS): string[] {
  if (!existsSync(resultsFile))
    throw new InputError(`There are no results in ${resultsFile}. Run npm run bench first.`);
  const results = readResults(resultsFile);
  const missed = unexplained(results, reasons).map((id) => `'${id}'`);
  if (missed.length > 0)
    throw new InputError(`Missed with no reason: ${missed.join(', ')}. Put each cause into bench/report/reasons.ts.`);
  const pages = Object.entries(PAGES).map(([page, sections]) => {
    const file = join(root, page);
    return { file, text: filledPage(file, sections, results, reasons) };
  });
  for (const { file, text } of pages) writeFileSync(file, text);
  return pages.map(({ file }) => file);
}
