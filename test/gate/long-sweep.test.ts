import { describe, expect, it } from 'vitest';
import { UnavailableError } from '../../lib/common/errors.js';
import { sweep } from '../../lib/gate/sweep.js';
import { valuesOf } from '../../lib/gate/table/collection.js';
import { fleetOf, REPO, startPipeline } from './harness.js';

const PAGE = 3;
const NAMES = Object.keys(fleetOf(10));

/** A fleet whose list comes in pages, and sweeps that are out of time from their start. */
async function start(recordsHeld: number, apps = fleetOf(10), options = {}) {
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

  const beat = async () => (await pipeline.store.heartbeat.get('last')).version;
  async function leg(deadline = 0) {
    const before = await beat();
    pipeline.clock.time += 60_000;
    pipeline.coldStart();
    await sweep({ ...pipeline.context, deadline }, { recordsHeld });
    return (await beat()) > before;
  }
  return {
    ...pipeline,
    server,
    leg,
    async toTheEnd() {
      for (let legs = 1; legs < 20; legs++) if (await leg()) return legs;
      throw new Error('the sweep does not end');
    },
    indexed: async () => (await pipeline.store.indexes.get(REPO)).value.apps.map(({ app }) => app.slice(7)).sort(),
    asked: (method) => pipeline.calls.cluster.filter(([name]) => name === method),
  };
}

describe.each([
  ['holds all records', 1000],
  ['may hold four records', 4],
])('a sweep that outlasts its invocation and %s', (_, recordsHeld) => {
  it('goes on where it stopped, and ends with the whole fleet counted and nothing left behind', async () => {
    const { toTheEnd, drain, indexed, asked, metrics, table } = await start(recordsHeld, fleetOf(10), {
      unswept: true,
    });
    expect(await toTheEnd()).toBeGreaterThan(4);
    await drain();
    expect(asked('listApplications').map((call) => call[3])).toEqual([undefined, '3', '6', '9']);
    expect([await indexed(), metrics.Applications, await table.query('bookmark')]).toEqual([NAMES, 10, []]);
  });

  it('finds a lost delivery in each invocation, before it reads the cluster', async () => {
    const { leg, push, drain, patched, faults, sent } = await start(recordsHeld);
    await leg();
    push({ 'apps/app-9/cm.yaml': 'new' });
    sent.length = 0;
    const queuedBy = [];
    faults.cluster.listConfigMaps = () => void queuedBy.push(sent.length);
    expect(await leg()).toBe(false);
    await drain(0);
    expect([queuedBy[0], patched()]).toEqual([1, ['app-9']]);
  });

  it('serves an edited Application before its end, and prunes only after the whole list', async () => {
    const { leg, toTheEnd, server, record, indexed, edit, drain } = await start(recordsHeld);
    server.gone.add('app-1');
    await edit('app-0', { spec: { source: { targetRevision: 'HEAD' } } });
    for (const _ of [1, 2]) {
      await leg();
      await drain(0);
      expect([await indexed(), (await record('app-1'))?.uid]).toEqual([NAMES, 'uid-app-1']);
      expect((await record('app-0')).positions[0].fingerprint).toBeDefined();
    }
    await toTheEnd();
    expect([await indexed(), await record('app-1')]).toEqual([NAMES.filter((name) => name !== 'app-1'), undefined]);
  });

  it('ends although each of its tokens expires', async () => {
    const { toTheEnd, server, metrics } = await start(recordsHeld);
    server.forgetsTokens = true;
    await toTheEnd();
    expect(metrics.Applications).toBe(10);
  });

  it('goes on after a page that fails once, and counts as whole', async () => {
    const { leg, toTheEnd, server, metrics } = await start(recordsHeld);
    server.failsAt = 6;
    await expect(leg(Number.POSITIVE_INFINITY)).rejects.toThrow('too many requests');
    server.failsAt = undefined;
    await toTheEnd();
    expect(metrics).toMatchObject({ Applications: 10, ApplicationsUnserved: 0 });
  });

  it('does not count as whole if an earlier invocation could not store an edit', async () => {
    const { leg, toTheEnd, edit, faults } = await start(recordsHeld);
    await edit('app-0', { spec: { source: { targetRevision: 'HEAD' } } });
    faults.table.put = ({ partition }) => (partition === 'app' ? Promise.reject(new Error('throttled')) : undefined);
    await expect(leg()).rejects.toThrow('throttled');
    faults.table.put = undefined;
    await expect(toTheEnd()).rejects.toThrow('throttled');
    await toTheEnd();
  });

  it('takes no edit from an old page that has since been undone', async () => {
    const { leg, toTheEnd, edit, record } = await start(recordsHeld);
    const before = await record('app-8');
    await edit('app-8', { spec: { source: { targetRevision: 'HEAD' } } });
    await leg();
    await edit('app-8', { spec: { source: { targetRevision: 'main' } } });
    await toTheEnd();
    expect(await record('app-8')).toEqual(before);
  });

  it('keeps the record of an Application that its list is too old to show', async () => {
    const { leg, toTheEnd, server, record, indexed } = await start(recordsHeld);
    server.gone.add('app-5');
    await leg();
    server.gone.clear();
    await toTheEnd();
    expect([(await record('app-5'))?.uid, await indexed()]).toEqual(['uid-app-5', NAMES]);
  });

  it('keeps the record of an edited Application that the list shows, although one read says it is gone', async () => {
    const { leg, edit, record, faults } = await start(recordsHeld);
    await edit('app-8', { spec: { source: { targetRevision: 'HEAD' } } });
    faults.cluster.getApplication = () => Promise.resolve();
    expect(await leg(Number.POSITIVE_INFINITY)).toBe(true);
    expect((await record('app-8'))?.uid).toBe('uid-app-8');
  });

  it('begins again after the settings have changed', async () => {
    const { leg, wiring, asked } = await start(recordsHeld);
    await leg();
    wiring.settings.selector = 'team!=none';
    await leg();
    expect(asked('listApplications').map((call) => call[3])).toEqual([undefined, undefined]);
  });

  it('lets nobody through a rollout while only some members are placed by its new stages', async () => {
    const stagesBy = (label) =>
      `selector: {}\nstages: [{name: canary, selector: {matchLabels: {${label}: "yes"}}}, {name: production}]`;
    const metadata = { name: 'web', namespace: 'argocd', labels: { 'pathgate/rollout': 'true' } };
    const configMap = { metadata, data: { 'rollout.yaml': stagesBy('old') } };
    const member = { mode: 'sync', paths: '.;/base' };
    const apps = {
      ...fleetOf(10, member),
      'app-0': { ...member, labels: { old: 'yes' } },
      'app-9': { ...member, labels: { new: 'yes' } },
    };
    const { leg, toTheEnd, push, drain, patched, store } = await start(recordsHeld, apps, { configMaps: [configMap] });
    configMap.data['rollout.yaml'] = stagesBy('new');
    push({ 'base/cm.yaml': 'new' });
    await leg();
    await drain(0);
    expect(patched()).toEqual([]);
    await toTheEnd();
    await drain(0);
    expect([...new Set(patched())]).toEqual(['app-9']);
    expect(valuesOf(await store.rollouts.all())[0].members).toHaveLength(10);
  });
});

it('a sweep asks the table for no more records at a time than it may hold', async () => {
  const { leg, calls } = await start(4);
  expect(await leg(Number.POSITIVE_INFINITY)).toBe(true);
  const sizes = calls.table.flatMap(([method, asked, query]) => {
    if (method === 'query') return asked === 'app' ? (query.limit ?? Number.POSITIVE_INFINITY) : [];
    return method === 'getMany' ? asked.length : [];
  });
  expect(Math.max(...sizes)).toBe(4);
});
