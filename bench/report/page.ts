import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { InputError } from '../../lib/core/errors.js';
import { readResults } from '../results.js';
import { chartOf } from './chart.js';
import { costTable, pricesTable } from './cost.js';
import { limitsTable } from './limits.js';
import { TABLES } from './tables.js';
import { targetsTable } from './targets.js';

const SECTIONS = { ...TABLES, targets: targetsTable, cost: costTable, prices: pricesTable, limits: limitsTable };

/** Rewrites what stands between each pair of markers in the page, and the chart beside it. */
export function writeReport(resultsFile: string, pageFile: string): void {
  if (!existsSync(resultsFile))
    throw new InputError(`There are no results in ${resultsFile}. Run npm run bench first.`);
  if (!existsSync(pageFile)) throw new InputError(`There is no page ${pageFile}. Give --page a copy of the real one.`);
  const results = readResults(resultsFile);
  let page = readFileSync(pageFile, 'utf8');
  for (const [name, render] of Object.entries(SECTIONS)) {
    const [open, close] = [`<!-- bench:${name} -->`, `<!-- /bench:${name} -->`];
    const [from, to] = [page.indexOf(open), page.indexOf(close)];
    if (from < 0 || to < from) throw new InputError(`${pageFile} lacks ${open} and ${close}. Put them back.`);
    page = `${page.slice(0, from)}${open}\n\n${render(results)}\n\n${page.slice(to)}`;
  }
  const chartFile = join(dirname(pageFile), 'performance.svg');
  writeFileSync(pageFile, page);
  writeFileSync(chartFile, chartOf(results));
  console.log(`${targetsTable(results)}\n\nWrote ${pageFile} and ${chartFile}.`);
}
