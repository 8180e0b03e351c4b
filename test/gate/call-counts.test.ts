import { describe, expect, it } from 'vitest';
import { fleetOf, startPipeline, watching } from './harness.js';

// The calls behind the monthly cost in docs/performance.md, at a small size.

const SIZES = [5, 60];
const CONTROLS = ['getOwn', 'listConfigMaps', 'listConfigMaps'];
const ONE_WRITE = ['getApplication', ...CONTROLS, 'patchApplication'];
const names = (calls) => calls.map(([name]) => name);
const tableWrites = ({ calls }) => names(calls.table).filter((name) => name === 'put' || name === 'delete');
const itemsRead = ({ calls }) =>
  calls.table.flatMap(([name, keys]) => (name === 'getMany' || name === 'get' ? keys : [])).length;

/** Half of it follows `HEAD` and half `main`, as real fleets do. */
const mixedFleet = (size: number) =>
  Object.fromEntries(
    Object.keys(fleetOf(size)).map((name, index) => [name, { targetRevision: index % 2 ? 'HEAD' : 'main' }]),
  );

describe('an unrelated push', () => {
  it.each(SIZES)(
    'makes no Kubernetes call and at most 3 GitHub calls among %i Applications, warm or cold',
    async (size) => {
      const pipeline = await startPipeline(mixedFleet(size));
      for (const prepare of [() => {}, pipeline.coldStart]) {
        prepare();
        pipeline.forgetCalls();
        await pipeline.deliver(
          pipeline.push({ 'docs/notes.md': `${prepare.name}`, 'apps/unused/deep/down/x.yaml': `${prepare.name}` }),
        );
        await pipeline.drain();
        expect(pipeline.logs.filter(({ message }) => message === 'planned')).toHaveLength(2);
        expect(pipeline.calls.cluster).toEqual([]);
        expect(pipeline.calls.github.length).toBeLessThanOrEqual(3);
      }
    },
  );

  it('makes calls that grow with the directories changed, not with the fleet, where GitHub cuts the tree', async () => {
    const counts = [];
    for (const size of SIZES) {
      const pipeline = await startPipeline(fleetOf(size), { github: { treeLimits: { entries: 12 } } });
      pipeline.github.treeLimits.entries = 100;
      pipeline.repository.commit(
        Object.fromEntries(Array.from({ length: 60 }, (_, index) => [`vendor/${index}/x`, 'x'])),
      );
      await pipeline.sweep();
      pipeline.coldStart();
      pipeline.forgetCalls();
      await pipeline.deliver(pipeline.push({ 'apps/unused/x.yaml': 'x' }));
      await pipeline.drain();
      expect(pipeline.calls.cluster).toEqual([]);
      counts.push(pipeline.calls.github.length);
    }
    // The ref; and for each of the two commits the root and `apps`. That the tree is cut is known from the table.
    expect(counts).toEqual([5, 5]);
  });
});

describe('a relevant push', () => {
  it('calls Kubernetes and reads the table for the Applications changed, whatever the size of the fleet', async () => {
    const counts = [];
    for (const size of SIZES) {
      const pipeline = await startPipeline(fleetOf(size));
      await pipeline.deliver(pipeline.push({ 'apps/app-1/cm.yaml': 'new', 'apps/app-2/cm.yaml': 'new' }));
      await pipeline.drain(0);
      expect(pipeline.patched().sort()).toEqual(['app-1', 'app-2']);
      counts.push({
        cluster: names(pipeline.calls.cluster),
        read: itemsRead(pipeline),
        written: tableWrites(pipeline).length,
      });
    }
    expect(counts[0].cluster).toEqual([...ONE_WRITE, 'getApplication', 'patchApplication']);
    expect(counts[1]).toEqual(counts[0]);
  });

  it('lists only the directories on the way to its files in a large tree, and still finds what the payload leaves out', async () => {
    const vendored = Object.fromEntries(Array.from({ length: 1200 }, (_, index) => [`vendor/${index}`, 'x']));
    const pipeline = await startPipeline(fleetOf(5), { files: vendored });
    const payload = pipeline.push({ 'apps/app-1/cm.yaml': 'new', 'apps/app-2/cm.yaml': 'new' });
    await pipeline.deliver({ ...payload, commits: [{ modified: ['apps/app-1/cm.yaml'] }] });
    await pipeline.drain(0);
    expect(pipeline.patched().sort()).toEqual(['app-1', 'app-2']);
    const listings = pipeline.calls.github.map(({ path }) => path.split('/git/trees/')[1]).filter(Boolean);
    expect(listings.sort()).toEqual([payload.after, `${payload.after}%3Aapps?recursive=1`]);
  });

  it('answers at once for 300 Applications on one base, and then writes each of them once', async () => {
    const pipeline = await startPipeline(fleetOf(300, watching('.;/base')));
    expect((await pipeline.deliver(pipeline.push({ 'base/cm.yaml': 'new' }))).status).toBe(202);
    expect(pipeline.calls).toEqual({ cluster: [], table: [], github: [] });
    await pipeline.drain(0);
    expect(pipeline.patched()).toHaveLength(300);
    expect(new Set(pipeline.patched()).size).toBe(300);
    expect(pipeline.calls.github.length).toBeLessThanOrEqual(5);
  });
});

describe('a sweep when nothing changed', () => {
  const IDLE_SWEEP = [
    ...[...CONTROLS, 'listOwn', 'listApplications'],
    // The repositories and the proof; then the report; then the renewal.
    ...['getOwn', 'getApplication', 'tryPatchApplication'],
    ...['getOwn', 'putOwn', 'getOwn', 'putOwn'],
  ];

  it.each(SIZES)(
    'writes only the Guard and one item of the table, and gets only 304s among %i Applications',
    async (size) => {
      const tagged = { ranged: { targetRevision: '1.x' }, exact: { targetRevision: 'v1.0.0' } };
      const pipeline = await startPipeline({ ...mixedFleet(size), ...tagged });
      pipeline.repository.tag('v1.0.0', pipeline.first);
      await pipeline.sweep();
      for (const prepare of [() => {}, pipeline.coldStart]) {
        prepare();
        pipeline.forgetCalls();
        await pipeline.sweep();
        expect(names(pipeline.calls.cluster)).toEqual(IDLE_SWEEP);
        expect(tableWrites(pipeline)).toEqual(['put']);
        expect(new Set(pipeline.calls.github.map(({ status }) => status))).toEqual(new Set([304]));
      }
    },
  );
});

describe('a burst of deliveries', () => {
  it('is coalesced: one read of the ref for each batch, and one write for the last commit', async () => {
    const pipeline = await startPipeline(fleetOf(3));
    for (let index = 0; index < 30; index++)
      await pipeline.deliver(pipeline.push({ 'apps/app-0/cm.yaml': `${index}` }));
    await pipeline.drain(0);
    expect(pipeline.calls.github.filter(({ path }) => path.includes('/git/ref/'))).toHaveLength(3);
    await pipeline.drain();
    expect(pipeline.patched()).toEqual(['app-0']);
    expect(await pipeline.permit('app-0')).toBe(pipeline.repository.head());
  });
});
