import { playHistory } from './history.js';

// Plays a range of histories: `npm run test:histories -- <count> [first seed]`. One history alone prints its trace.

const [count = 10_000, first = 0] = process.argv.slice(2).map(Number);
const totals = { writes: 0, crashes: 0, failed: 0 };
for (let seed = first; seed < first + count; seed++) {
  try {
    const { writes, crashes } = await playHistory(seed);
    totals.writes += writes;
    totals.crashes += crashes;
  } catch (error) {
    totals.failed++;
    if (count === 1) console.log(error.trace?.join('\n') ?? error.stack);
    console.log(error.trace ? error.message : `seed ${seed}: ${error.stack}`);
  }
}
console.log(`${count} histories, ${totals.writes} writes, ${totals.crashes} crashes, ${totals.failed} failed`);
process.exitCode = totals.failed > 0 ? 1 : 0;
