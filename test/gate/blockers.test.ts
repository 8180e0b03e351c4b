import { expect, it, vi } from 'vitest';
import { explain } from '../../lib/gate/status/explain.js';
import { readOverview } from '../../lib/gate/status/overview.js';
import { startPipeline } from './harness.js';

// A reason to wait that nothing but blockers.ts knows of.

vi.mock('../../lib/core/blockers.js', async (original) => {
  const real = await original();
  function blockerOf(record, facts) {
    const kind = !record.target.end && facts.app?.metadata.labels?.frozen;
    const frozen = { code: 'frozen', message: 'the thaw', intended: kind === 'intended', stops: 'every step' };
    return kind ? frozen : real.blockerOf(record, facts);
  }
  return { ...real, blockerOf };
});

it.each([
  ['intended', 0],
  ['unintended', 120],
])('an %s blocker shows in apply, the sweep, the metrics, status and explain', async (frozen, waited) => {
  const pipeline = await startPipeline({ cart: { mode: 'pin', labels: { frozen } } });
  const { store, cluster, clock } = pipeline;
  await pipeline.deliver(pipeline.push({ 'apps/cart/cm.yaml': 'new' }));
  await pipeline.drain();
  expect(pipeline.patched()).toEqual([]);

  pipeline.forgetCalls();
  await pipeline.sweep();
  await pipeline.sweep();
  expect(pipeline.calls.cluster.filter(([name]) => name === 'getApplication')).toEqual([]);
  expect(pipeline.metrics).toMatchObject({ ApplicationsWaiting: 1, OldestWaitSeconds: waited });

  const { applications } = await readStatuses(await readOverview(store, clock.now()), () => cluster);
  expect(applications).toMatchObject([{ state: 'waiting', reason: 'for the thaw', blocker: 'frozen' }]);
  const { answer } = await explain({ store, openCluster: () => cluster, limit: 1, now: clock.now() }, 'cart');
  expect(answer.at(-1)).toBe('It is waiting for the thaw.');

  await pipeline.edit('cart', { metadata: { labels: null } });
  await pipeline.sweep();
  expect(pipeline.patched()).toEqual(['cart']);
});
