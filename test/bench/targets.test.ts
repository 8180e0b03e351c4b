import { describe, expect, it } from 'vitest';
import { REASONS } from '../../bench/report/reasons.js';
import { targetsOf, targetsTable } from '../../bench/report/targets.js';
import type { Results } from '../../bench/results.js';

const timing = (median: number) => ({ median, p95: median, worst: median, samples: 1 });
const resultsOf = (part: string, key: string | number, figures: object): Results => ({
  v: 3,
  [part]: { [key]: { machine: '', figures } },
});
const measured = (results: Results) => targetsOf(results).flatMap(({ outcome }) => outcome?.isMet ?? []);

const overhead = (most: number) => ({ added: 0.01, interval: [0, most], unguarded: timing(5) });
const fleet = ({ served = 50_000, megabytes = 1000, longestSeconds = 59 }) => ({
  served,
  peakMegabytes: { sweep: megabytes },
  stack: { functions: { sweep: { megabytes: 2048, timeoutSeconds: 60 } } },
  events: { first: { usage: { seconds: { sweep: [1, longestSeconds] } } } },
});

function widePush(calls: number, limited: number, beside = 20) {
  const cost = { calls: 1, limited: 0, seconds: 1, other: { alone: timing(10), beside: timing(beside) } };
  return { serve: { manifest: cost }, lambda: { manifest: cost, kustomization: { ...cost, calls, limited } } };
}

describe("the benchmark's targets", () => {
  it.each<[string, string | number, object, object]>([
    ['latency', 1000, { pathgate: timing(40), argo: timing(100) }, { pathgate: timing(41), argo: timing(100) }],
    ['shared', 1000, { pathgate: timing(115), bare: timing(100) }, { pathgate: timing(116), bare: timing(100) }],
    ['neighbours', 'sweep', { alone: timing(10), beside: timing(20) }, { alone: timing(10), beside: timing(21) }],
    ['wide-push', 1000, widePush(50, 0), widePush(51, 0, 21)],
    ['wide-push', 1000, widePush(50, 0), widePush(50, 1, 21)],
    ['guard', 50_000, overhead(0.049), overhead(0.05)],
    ['idle-sweep', 0, { warm: 2, cold: 10 }, { warm: 2, cold: 11 }],
    ['large-fleet', 50_000, fleet({}), fleet({ served: 49_999 })],
    ['large-fleet', 50_000, fleet({}), fleet({ megabytes: 1024 })],
    ['large-fleet', 50_000, fleet({}), fleet({ longestSeconds: 60 })],
  ])('are met by %s at %s up to their bound, and no further', (part, key, within, beyond) => {
    expect(new Set(measured(resultsOf(part, key, within)))).toEqual(new Set([true]));
    expect(new Set(measured(resultsOf(part, key, beyond)))).toEqual(new Set([false]));
  });

  it('are not decided by a smaller fleet', () => {
    expect(measured(resultsOf('large-fleet', 1000, fleet({})))).toEqual([]);
  });

  it('show a reason only beside a miss', () => {
    const tableFor = (pathgate: number) =>
      targetsTable(resultsOf('shared', 1000, { pathgate: timing(pathgate), bare: timing(100) }), { shared: 'Why.' });
    expect(tableFor(200)).toContain('| at most 1.15 | 2 | **missed**. Why. |');
    expect(tableFor(100)).toContain('| at most 1.15 | 1 | met |');
  });

  it('have every id for which a reason is given', () => {
    expect(targetsOf({ v: 3 }).map(({ id }) => id)).toEqual(expect.arrayContaining(Object.keys(REASONS)));
  });
});
