import { expect, it } from 'vitest';
import { mergePatch } from '../../lib/core/kubernetes/merge-patch.js';
import { startPipeline } from './harness.js';

/** Delivers a change while the API server's cache shows what `stale` makes of the Application. */
async function deliverWith(stale, mode = 'refresh') {
  const pipeline = await startPipeline({ cart: { mode } });
  const payload = pipeline.push({ 'apps/cart/cm.yaml': 'new' });
  const shown = stale(await pipeline.application('cart'), payload.after);
  pipeline.faults.cluster.getApplication = (_, __, cached) => (cached ? Promise.resolve(shown) : undefined);
  await pipeline.deliver(payload);
  await pipeline.drain(0);
  const reads = pipeline.calls.cluster.filter(([name]) => name === 'getApplication').map((call) => call[3]);
  const { writes, end, progress } = (await pipeline.record('cart')).target;
  return { reads, writes: writes.length, end, historyId: progress.first.historyId };
}

const older = (app, status) => mergePatch(app, { metadata: { resourceVersion: '0' }, status });

it('a refresh is written after one read from the cache, and a pin never', async () => {
  expect(await deliverWith((app) => app)).toMatchObject({ reads: [true], writes: 1 });
  expect((await deliverWith((app) => app, 'pin')).reads).not.toContain(true);
});

it.each([
  ['an older version', (app) => older(app, { history: [] })],
  ['that it is gone', () => undefined],
  ['that the change is compared', (app, revision) => older(app, { sync: { revision } })],
])('nothing comes of a cache that shows %s', async (_, stale) => {
  expect(await deliverWith(stale)).toEqual({ reads: [true, false], writes: 1, end: undefined, historyId: 0 });
});
