import type { Counts } from '../parts/counts.js';
import { bySize, type Results } from '../results.js';
import { FEW_FILES } from '../scene/layout.js';
import { onLambda } from './cost.js';
import { NOT_MEASURED, roughly, table } from './format.js';

const PARTITION_READS_A_SECOND = 3000;
const PARTITION_WRITES_A_SECOND = 1000;
const GITHUB_CALLS_AN_HOUR = 5000;
const TREE_BYTES = 7 * 2 ** 20;
/** A path, a mode, a SHA, a size and an API address, as JSON. */
const TREE_ENTRY_BYTES = 250;

/** The size at which the line through the two largest measurements reaches `limit`. */
function reachedAt(points: [number, number][], limit: number): string {
  const [from, to] = points.slice(-2);
  if (!from || !to) return 'needs two measured sizes';
  const slope = (to[1] - from[1]) / (to[0] - from[0]);
  if (slope <= 0) return 'no growth was measured';
  return `${roughly(Math.max(0, to[0] + (limit - to[1]) / slope))} Applications`;
}

export function limitsTable(results: Results): string {
  const counts = bySize(results, 'counts');
  const [size, largest] = counts.at(-1) ?? [];
  const { sweep, plan } = largest?.stack.functions ?? {};
  if (!size || !largest || !sweep || !plan) return NOT_MEASURED;
  const line = (of: (figures: Counts) => number): [number, number][] =>
    counts.map(([at, figures]) => [at, of(figures)]);
  const peaks = (name: 'sweep' | 'plan'): [number, number][] =>
    bySize(results, 'memory').map(([at, { first, steady }]) => [at, Math.max(first[name], steady[name])]);
  const sweepSeconds = line((figures) => onLambda(figures.sweep.usage.seconds.sweep ?? 0, sweep.megabytes));
  const sweepReads = line((figures) => figures.sweep.usage.readUnits);
  const { relevant, firstRun } = largest;

  return table(
    ['limit', 'met at about', 'what happens then'],
    [
      [
        `The sweep's time-out, ${sweep.timeoutSeconds} s`,
        reachedAt(sweepSeconds, sweep.timeoutSeconds),
        'Sweeps do not finish. A longer `sweepInterval` lengthens the time-out, up to 15 minutes.',
      ],
      [
        `The sweep's memory, ${roughly(sweep.megabytes / 1024)} GB`,
        reachedAt(peaks('sweep'), sweep.megabytes),
        'Lambda ends the function. Split the fleet between installations with `selector`.',
      ],
      [`Plan's memory, ${roughly(plan.megabytes / 1024)} GB`, reachedAt(peaks('plan'), plan.megabytes), 'The same.'],
      [
        'DynamoDB, 3,000 read units a second for a partition',
        reachedAt(sweepReads, PARTITION_READS_A_SECOND * sweep.timeoutSeconds),
        'The sweep cannot read all records within its time-out.',
      ],
      [
        'DynamoDB, 1,000 write units a second for a partition',
        `${roughly(PARTITION_WRITES_A_SECOND / relevant.usage.writeUnits)} Applications moved a second, or ` +
          `${roughly((PARTITION_WRITES_A_SECOND * size) / firstRun.writeUnits)} new ones`,
        'Writes are throttled and tried again.',
      ],
      [
        'GitHub, 5,000 calls an hour',
        `${roughly(GITHUB_CALLS_AN_HOUR / relevant.githubCharged)} relevant pushes an hour`,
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
