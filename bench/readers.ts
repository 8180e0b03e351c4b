// The CPU that one source costs the gate, for repositories that are built to be costly: below the limit, and far past it.
import { COSTLY, costlyRepository } from '../test/fuzz/repositories.js';
import { readingsOf } from '../test/fuzz/sources.js';
import { percentile } from './support/statistics.js';

const RUNS = 5;
const SIZES = { small: [40, 10], large: [400, 10], past: [3010, 3010] };

/** The median, with empty caches and a warm process. */
async function measure(
  shape: string,
  [n = 0, m = 0]: number[],
): Promise<{ ms: number; bytes: number; isPast: boolean }> {
  const repository = costlyRepository(shape, n, m);
  const [times, fallbacks]: [number[], unknown[]] = [[], []];
  for (let run = 0; run < RUNS; run++) {
    const { steps, result } = readingsOf(repository);
    const before = process.cpuUsage();
    await steps.gate();
    const { user, system } = process.cpuUsage(before);
    times.push((user + system) / 1000);
    fallbacks.push(result.seen.fallback?.cause);
  }
  const ms = percentile(times, 50);
  return { ms, bytes: JSON.stringify(repository.files).length, isPast: /the limit/.test(String(fallbacks[0])) };
}

console.log('| shape | input grows | CPU grows | CPU at the largest size |\n|---|---|---|---|');
for (const shape of Object.keys(COSTLY)) {
  const past = await measure(shape, SIZES.past);
  const [small, large] = [await measure(shape, SIZES.small), await measure(shape, SIZES.large)];
  const grows = (of: 'ms' | 'bytes'): string => (large.isPast ? '' : `${(large[of] / small[of]).toFixed(1)}×`);
  const verdict = `${Math.round(past.ms)} ms${past.isPast ? '' : ', within the limit'}`;
  console.log(`| ${shape} | ${grows('bytes')} | ${grows('ms')} | ${verdict} |`);
}
