import { describe, expect, it } from 'vitest';
import { UnavailableError } from '../../lib/common/errors.js';
import { sweep } from '../../lib/gate/sweep.js';
import { canaryRollout, fleetOf, REPO, startPipeline, watching } from './harness.js';

const PAGE = 3;
const NAMES = Object.keys(fleetOf(10));

/** A fleet whose list comes in pages, and sweeps that are out of time from their start. */
async function start(cachesHeld: number, apps = fleetOf(10), options = {}) {
  const pipeline = await startPipeline(apps, options);
  const server = { gone: new Set(), forgetsTokens: false, failsAt: undefined, shown: undefined };
  pipeline.faults.cluster.listApplications = async function* (namespace, selector, from) {
    if (!from || !server.shown) {
      const { value: all } = await pipeline.cluster.listApplications(namespace, selector).next();
      server.shown = all.filter(({ metadata }) => !server.gone.has(metadata.name));
    }
    const { shown } = server;
    for (let at = server.forgetsTokens ? 0 : Number(from ?? 0); at < shown.length; at += PAGE) {
      if (at === server.failsAt) throw new UnavailableError('too many requests');
      yield Object.assign(shown.slice(at, at + PAGE), at + PAGE < shown.length && { next: String(at + PAGE) });
    }
  };
  pipeline.faults.cluster.getApplication = (_, name) => (server.gone.has(name) ? Promise.resolve() : undefined);

  const lastEnd = async () => (await pipeline.lastSweep())?.at;
  /** Says whether the sweep has ended. */
  async function invoke(deadline = 0) {
    const before = await lastEnd();
    pipeline.clock.time += 60_000;
    pipeline.coldStart();
    await sweep({ ...pipeline.context, deadline }, { cachesHeld });
    return (await lastEnd()) !== before;
  }
  return {
    ...pipeline,
    server,
    invoke,
    async toTheEnd() {
      for (let count = 1; count < 20; count++) if (await invoke()) return count;
      throw new Error('the sweep does not end');
    },
    indexed: async () => (await pipeline.store.indexes.get(REPO)).value.apps.map(({ app }) => app.slice(7)).sort(),
    asked: (method) => pipeline.calls.cluster.filter(([name]) => name === method),
  };
}

describe.each([
  ['holds all caches', 1000],
  ['may hold four caches', 4],
])('a sweep that outlasts its invocation and %s', (_, cachesHeld) => {
  it('goes on where it stopped, and ends with the whole fleet counted and nothing left behind', async () => {
    const { toTheEnd, drain, indexed, asked, metrics, table } = await start(cachesHeld, fleetOf(10), {
      unswept: true,
    });
    expect(await toTheEnd()).toBe(4);
    await drain();
    expect(asked('listApplications').map((call) => call[3])).toEqual([undefined, '3', '6', '9']);
    expect([await indexed(), metrics.Applications, await table.query('bookmark')]).toEqual([NAMES, 10, []]);
  });

  it('finds a lost delivery in each invocation, before it reads the cluster', async () => {
    const { invoke, push, drain, patched, faults, sent } = await start(cachesHeld);
    await invoke();
    push({ 'apps/app-9/cm.yaml': 'new' });
    sent.length = 0;
    const queuedBy = [];
    faults.cluster.listConfigMaps = () => void queuedBy.push(sent.length);
    expect(await invoke()).toBe(false);
    await drain(0);
    expect([queuedBy[0], patched()]).toEqual([1, ['app-9']]);
  });

  it('serves an edited Application before its end, and prunes only after the whole list', async () => {
    const { invoke, toTheEnd, server, cache, indexed, edit, drain } = await start(cachesHeld);
    server.gone.add('app-1');
    await edit('app-0', { spec: { source: { targetRevision: 'HEAD' } } });
    for (const _ of [1, 2]) {
      await invoke();
      await drain(0);
      expect([await indexed(), (await cache('app-1'))?.uid]).toEqual([NAMES, 'uid-app-1']);
      expect((await cache('app-0')).heads[0].fingerprint).toBeDefined();
    }
    await toTheEnd();
    expect([await indexed(), await cache('app-1')]).toEqual([NAMES.filter((name) => name !== 'app-1'), undefined]);
  });

  it('ends although each of its tokens expires', async () => {
    const { toTheEnd, server, metrics } = await start(cachesHeld);
    server.forgetsTokens = true;
    await toTheEnd();
    expect(metrics.Applications).toBe(10);
  });

  it('goes on after a page that fails once, and counts as whole', async () => {
    const { invoke, toTheEnd, server, metrics } = await start(cachesHeld);
    server.failsAt = 6;
    await expect(invoke(Number.POSITIVE_INFINITY)).rejects.toThrow('too many requests');
    server.failsAt = undefined;
    await toTheEnd();
    expect(metrics).toMatchObject({ Applications: 10, ApplicationsUnserved: 0 });
  });

  it('does not count as whole if an earlier invocation could not store an edit', async () => {
    const { invoke, toTheEnd, edit, faults } = await start(cachesHeld);
    await edit('app-0', { spec: { source: { targetRevision: 'HEAD' } } });
    faults.table.put = ({ partition }) => (partition === 'cache' ? Promise.reject(new Error('throttled')) : undefined);
    await expect(invoke()).rejects.toThrow('throttled');
    faults.table.put = undefined;
    await expect(toTheEnd()).rejects.toThrow('throttled');
    await toTheEnd();
  });

  it('writes no permit for an edit on an old page that has since been undone', async () => {
    const { invoke, toTheEnd, edit, repository, drain, permitted, sweep, cache, explain } = await start(cachesHeld);
    repository.commit({ 'apps/app-8/cm.yaml': 'other' }, { branch: 'other' });
    await edit('app-8', { spec: { source: { targetRevision: 'other' } } });
    await invoke();
    await edit('app-8', { spec: { source: { targetRevision: 'main' } } });
    await toTheEnd();
    await drain();
    await sweep();
    expect([permitted(), (await cache('app-8')).sources[0].ref]).toEqual([[], 'main']);
    expect((await explain('app-8')).state).toBe('up to date');
  });

  it('leaves an Application that its list is too old to show to the next sweep', async () => {
    const { invoke, toTheEnd, server, push, sweep, permit } = await start(cachesHeld);
    server.gone.add('app-5');
    await invoke();
    server.gone.clear();
    await toTheEnd();
    const { after } = push({ 'apps/app-5/cm.yaml': 'new' });
    await sweep();
    expect(await permit('app-5')).toBe(after);
  });

  it('begins again after the settings have changed', async () => {
    const { invoke, wiring, asked } = await start(cachesHeld);
    await invoke();
    wiring.settings.selector = 'team!=none';
    await invoke();
    expect(asked('listApplications').map((call) => call[3])).toEqual([undefined, undefined]);
  });

  it('goes by a rollout’s new stages, also for members that it has not reached', async () => {
    const configMap = canaryRollout('old');
    const member = watching('.;/base');
    const apps = {
      ...fleetOf(10, member),
      'app-0': { ...member, labels: { old: 'canary' } },
      'app-9': { ...member, labels: { new: 'canary' } },
    };
    const { invoke, push, drain, permitted } = await start(cachesHeld, apps, { configMaps: [configMap] });
    configMap.data = canaryRollout('new').data;
    push({ 'base/cm.yaml': 'new' });
    await invoke();
    await drain(0);
    expect(permitted()).toEqual(['app-9']);
  });
});

it('a sweep asks the table for no more caches at a time than it may hold', async () => {
  const { invoke, calls } = await start(4);
  expect(await invoke(Number.POSITIVE_INFINITY)).toBe(true);
  const sizes = calls.table.flatMap(([method, asked, query]) => {
    if (method === 'query') return asked === 'cache' ? (query.limit ?? Number.POSITIVE_INFINITY) : [];
    return method === 'getMany' ? asked.length : [];
  });
  expect(Math.max(...sizes)).toBe(4);
});
