import { parseArgs } from 'node:util';
import { playBundled } from './bundle.js';

// Plays a range of histories: `npm run test:histories -- <count> [first seed] [--threads <n>]`.
// One history alone prints its trace.

const PROGRESS_EVERY = 5000;

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: { threads: { type: 'string', default: '1' } },
});
const [count = 10_000, first = 0] = positionals.map(Number);
const totals = { histories: 0, writes: 0, crashes: 0 };
const failed: number[] = [];
const summary = (): string =>
  `${totals.histories} histories, ${totals.writes} writes, ${totals.crashes} crashes, ${failed.length} failed`;

await playBundled({ first, count, withTraces: count === 1 }, Number(values.threads), (result) => {
  totals.histories++;
  totals.writes += result.writes;
  totals.crashes += result.crashes;
  if (result.trace) console.log(result.trace.join('\n'));
  if (result.failure) {
    failed.push(result.seed);
    console.log(result.failure);
  }
  if (totals.histories % PROGRESS_EVERY === 0 && totals.histories < count) console.log(`so far: ${summary()}`);
});
console.log(summary());
if (failed.length > 0) console.log(`failing seeds: ${failed.sort((a, b) => a - b).join(' ')}`);
process.exitCode = failed.length > 0 || totals.histories !== count ? 1 : 0;
