import pMap from 'p-map';
import type { Application } from '../../core/argocd/application.js';
import type { Cluster } from '../../core/ports.js';
import { plural } from '../../core/util/plural.js';
import { confirm, printJson, progress } from '../output/terminal.js';
import { carryOut, failure, type Planner, type Result, resultOf } from './carry-out.js';
import type { FleetOptions } from './options.js';
import type { Selected } from './select.js';
import { notesText, planText, summaryText } from './show.js';

export interface FleetChange {
  verb: 'enroll' | 'release';
  cluster: Cluster;
  selected: Selected[];
  /** Called once for each Application, as it was when the plan was made. */
  plannerFor(app: Application): Planner;
}

interface Row {
  result: Result;
  write?: () => Promise<Result>;
}

const WORDS = {
  enroll: { ask: 'Enrol', doing: 'Enrolling', done: 'enrolled' },
  release: { ask: 'Release', doing: 'Releasing', done: 'released' },
};
const PLANS_AT_ONCE = 32;
const WRITES_AT_ONCE = 8;

/** Shows the plan, asks, writes, and reports. */
export async function changeFleet(change: FleetChange, options: FleetOptions): Promise<void> {
  const words = WORDS[change.verb];
  const text = options.json ? process.stderr : process.stdout;
  const rows = await withProgress('Checking', change.selected, PLANS_AT_ONCE, (selected) => plan(change, selected));
  const writes = rows.filter((row) => row.write);
  if (!options.json || !options.yes)
    text.write(
      planText(
        rows.map(({ result }) => result),
        change.verb,
      ),
    );

  try {
    if (writes.length === 0 || options.dryRun) return;
    if (!options.yes && !(await confirm(`${words.ask} ${plural(writes.length, 'Application')}?`))) {
      text.write('Nothing was written.\n');
      process.exitCode = 1;
      return;
    }
    const news = await withProgress(words.doing, writes, WRITES_AT_ONCE, async (row) => {
      const shown = row.result.warnings;
      row.result = (await row.write?.()) ?? row.result;
      return { ...row.result, warnings: row.result.warnings.filter((warning) => !shown.includes(warning)) };
    });
    if (!options.json) text.write(notesText(news));
  } finally {
    const results = rows.map(({ result }) => result);
    if (options.json) printJson({ applications: results });
    else text.write(summaryText(results, words.done));
    if (results.some(({ problems }) => problems.length > 0)) process.exitCode = 1;
  }
}

async function plan({ cluster, plannerFor }: FleetChange, selected: Selected): Promise<Row> {
  if ('problem' in selected) return { result: failure(selected.app, selected.problem) };
  const { app, application } = selected;
  const planner = plannerFor(application);
  const result = resultOf(app, await planner(application, false));
  return result.outcome === 'planned'
    ? { result, write: () => carryOut(cluster, application, planner, result) }
    : { result };
}

async function withProgress<Item, Out>(
  label: string,
  items: Item[],
  concurrency: number,
  work: (item: Item) => Promise<Out>,
): Promise<Out[]> {
  const bar = progress(label, items.length);
  try {
    return await pMap(items, (item) => work(item).finally(() => bar.tick()), { concurrency });
  } finally {
    bar.done();
  }
}
