import { describe, expect, it } from 'vitest';
import { playBundled } from './bundle.js';
import { CI_SEEDS, playHistory } from './history.js';

describe('random histories', { timeout: 600_000 }, () => {
  it('keep P1 to P6 and the order of stages, and settle', async () => {
    const totals = { writes: 0, crashes: 0 };
    for (let seed = 0; seed < CI_SEEDS; seed++) {
      const { writes, crashes } = await playHistory(seed);
      totals.writes += writes;
      totals.crashes += crashes;
    }
    expect(totals.writes).toBeGreaterThan(CI_SEEDS * 5);
    expect(totals.crashes).toBeGreaterThan(CI_SEEDS);
  });

  it('go the same way in the bundle for long runs, on two threads', async () => {
    const count = 10;
    const bundled: string[][] = [];
    await playBundled({ first: 0, count, withTraces: true }, 2, ({ seed, trace }) => {
      bundled[seed] = trace;
    });
    const text = (trace: string[]) => trace.join('\n').replace(/sweep-[\w-]+/g, 'sweep');
    for (let seed = 0; seed < count; seed++) expect(text(bundled[seed])).toBe(text((await playHistory(seed)).trace));
  });
});
