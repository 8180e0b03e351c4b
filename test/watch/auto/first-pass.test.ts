import { describe, expect, it } from 'vitest';
import { readOverview } from '../../../lib/gate/status/overview.js';
import { sweep } from '../../../lib/gate/sweep.js';
import { fleetOf } from '../../gate/harness.js';
import { own, startAuto } from './scene.js';

const ROLLOUT = {
  metadata: { name: 'web', namespace: 'argocd', labels: { 'pathgate/rollout': 'true' } },
  data: {
    'rollout.yaml':
      'selector: {}\nstages: [{name: canary, selector: {matchLabels: {stage: canary}}}, {name: production}]',
  },
};

async function start(apps, options = {}) {
  const pipeline = await startAuto(apps, { unswept: true, ...options });
  const statuses = async () => {
    const { records, appStatus } = await readOverview(pipeline.store, pipeline.clock.now());
    return Object.fromEntries(records.map((record) => [record.app.split('/')[1], appStatus(record)]));
  };
  return {
    ...pipeline,
    statuses,
    /** A sweep, and only what it queues at once. */
    begin: () => sweep(pipeline.context).then(() => pipeline.drain(0)),
    unread: async () =>
      Object.entries(await statuses()).flatMap(([name, { sources }]) => (sources[0].fallback?.unread ? name : [])),
    allow(remaining: number) {
      pipeline.context.git.allowance = () => ({ limit: 100, remaining: remaining - pipeline.blobsRead() });
    },
  };
}

describe('the first pass', () => {
  it('reads a share at a time, goes on by itself and after cold starts, and moves nothing', async () => {
    const { begin, drain, blobsRead, unread, coldStart, logs, patched, push } = await start(fleetOf(12), {
      wiring: { firstPassCalls: 5 },
    });
    push({ 'docs/notes.md': 'since they were deployed' });
    await begin();
    const counts = [blobsRead()];
    while ((await unread()).length > 0 && counts.length < 9) {
      coldStart();
      await drain(1);
      counts.push(blobsRead());
    }
    // One call of each share lists the commit at which they are deployed.
    expect(counts).toEqual([4, 8, 12, 13]);
    expect(logs.filter(({ message }) => message === 'the first pass goes on').at(-1)).toMatchObject({ left: 0 });
    expect([patched(), logs.filter(({ message }) => message === 'decided')]).toEqual([[], []]);
  });

  it('counts one call for a file that many sources wait for', async () => {
    const apps = fleetOf(12);
    const alike = Object.keys(apps).map((name) => [`apps/${name}/kustomization.yaml`, 'resources: [../../base]']);
    const { begin, blobsRead, unread, logs } = await start(apps, {
      files: Object.fromEntries(alike),
      wiring: { firstPassCalls: 5 },
    });
    await begin();
    expect([blobsRead(), await unread(), logs.filter(({ left }) => left)]).toEqual([2, [], []]);
  });

  it("leaves a quarter of GitHub's allowance, and meanwhile watches too much and says so", async () => {
    const pipeline = await start({ bare: {}, narrow: { paths: '.' }, quiet: { paths: '/docs' } });
    const { allow, sweep, blobsRead, statuses, moves, movedBy, unread } = pipeline;
    allow(25);
    await sweep();
    expect(blobsRead()).toBe(0);
    expect((await statuses()).bare).toMatchObject({
      state: 'waiting',
      reason: 'for pathgate to read its files',
      problems: [{ code: 'inputs-unread', message: expect.stringContaining('the whole repository for now') }],
    });
    expect(await moves({ 'extra/cm.yaml': 'a' })).toEqual(['bare']);
    expect(await moves({ 'apps/narrow/cm.yaml': 'a' })).toEqual(['bare', 'narrow']);
    expect(await moves({ 'base/cm.yaml': 'a' })).toEqual(['bare']);

    allow(100);
    expect(await movedBy(sweep)).toEqual(['narrow', 'quiet']);
    expect([await unread(), await moves({ 'extra/cm.yaml': 'b' })]).toEqual([[], []]);
  });

  it('keeps drift through an unrelated commit if it will soon be done, and loses no change by that', async () => {
    const { begin, moves, unread, movedBy, drain } = await start(fleetOf(6), { wiring: { firstPassCalls: 3 } });
    await begin();
    const [last, ...others] = (await unread()).reverse();
    expect(await moves({ 'docs/notes.md': '2', [`apps/${last}/cm.yaml`]: 'a' }, 0)).toEqual([last]);
    expect(await moves({ 'base/cm.yaml': 'a' }, 0)).not.toContain(others[0]);
    expect(await movedBy(drain)).toEqual(others.sort());
  });

  it('has at most eight calls under way, so that a push does not queue behind it', async () => {
    const { context, sweep, unread } = await start(fleetOf(30));
    const { blob } = context.git;
    let [underWay, most] = [0, 0];
    context.git.blob = (...asked) => {
      most = Math.max(most, ++underWay);
      return blob(...asked).finally(() => underWay--);
    };
    await sweep();
    expect([most, await unread()]).toEqual([8, []]);
  });

  it('goes by the allowance that GitHub states', async () => {
    const { github, sweep, unread, repository } = await start({ cart: {} });
    const object = { type: 'commit', sha: repository.head() };
    const headers = { 'x-ratelimit-limit': '5000', 'x-ratelimit-remaining': '1250', 'x-ratelimit-reset': `${2 ** 32}` };
    github.intercept(({ path }) =>
      path.endsWith('/ref/heads/main')
        ? { status: 200, headers, body: { ref: 'refs/heads/main', object, headers } }
        : undefined,
    );
    await sweep();
    expect(await unread()).toEqual(['cart']);
    headers['x-ratelimit-remaining'] = '1300';
    await sweep();
    expect(await unread()).toEqual([]);
  });

  it('keeps what it has read when its time is up', async () => {
    const { context, clock, faults, begin, sweep, blobsRead, unread, coldStart } = await start(fleetOf(60));
    let stored = 0;
    faults.table.put = ({ partition }) => {
      if (partition === 'parsed' && ++stored === 20) context.deadline = clock.now();
    };
    await begin();
    expect(blobsRead()).toBeLessThan(50);
    Object.assign(coldStart(), { deadline: undefined });
    await sweep();
    expect([blobsRead(), await unread()]).toEqual([61, []]);
  });

  it('is not held up by a file that GitHub will not give', async () => {
    const { github, repository, sweep, unread, statuses, moves } = await start({ cart: {}, mail: {} });
    const sha = repository.git(['rev-parse', 'main:apps/cart/kustomization.yaml']);
    const mend = github.intercept(({ path }) => (path.endsWith(sha) ? { status: 404 } : undefined));
    await sweep();
    expect(await unread()).toEqual(['cart']);
    expect((await statuses()).cart.problems[0].message).toContain('apps/cart/kustomization.yaml could not be read');
    expect(await moves({ 'base/cm.yaml': 'a' })).toEqual(['cart', 'mail']);
    mend();
    await sweep();
    expect(await unread()).toEqual([]);
  });

  it('takes over again where a later file cannot be read, and the change counts', async () => {
    const { github, sweep, unread, moves } = await start({ cart: { paths: '/docs' } });
    await sweep();
    const mend = github.intercept(({ path }) => (path.includes('/blobs/') ? { status: 404 } : undefined));
    expect(await moves(own('cart', 'extra'))).toEqual(['cart']);
    expect(await moves({ 'extra/cm.yaml': 'a' })).toEqual(['cart']);
    mend();
    await sweep();
    expect([await unread(), await moves({ 'base/cm.yaml': 'a' })]).toEqual([[], []]);
  });

  it.each(['given', 'refused'])(
    'does not take a change outside the annotation for deployed, after an edit and with the files %s',
    async (files) => {
      const pipeline = await start({ cart: { mode: 'pin', paths: '.' } });
      const { sweep, allow, faults, moves, edit, drain, application, record, repository, github } = pipeline;
      await sweep();
      allow(25);
      faults.cluster.patchApplication = () => Promise.reject(new Error('killed'));
      expect(await moves({ 'base/cm.yaml': 'a' }, 0)).toEqual(['cart']);
      delete faults.cluster.patchApplication;
      // Auto-sync deploys the edit at the old pin.
      const source = { kustomize: { namePrefix: 'a-' } };
      await edit('cart', { spec: { source }, status: { operationState: { syncResult: { source } } } });
      if (files === 'refused') {
        for (const item of await pipeline.table.query('parsed')) await pipeline.table.delete(item);
        pipeline.coldStart();
        allow(25);
        github.intercept(({ path }) => (path.includes('/blobs/') ? { status: 404 } : undefined));
      }
      await sweep();
      await drain(90);
      expect((await record('cart')).positions[0].fallback).toMatchObject({ unread: true, whole: false });
      const { spec, status } = await application('cart');
      expect(spec.source.targetRevision).toBe(repository.head());
      expect(status.operationState.syncResult.revision).toBe(pipeline.first);
    },
  );

  it('delivers a change outside the annotation with which a force-push replaces the pin', async () => {
    const { sweep, allow, moves, repository, deliver, payload, movedBy, drain } = await start({
      cart: { mode: 'pin', paths: '.' },
    });
    allow(25);
    await sweep();
    const fork = repository.head();
    expect(await moves({ 'apps/cart/cm.yaml': 'a' })).toEqual(['cart']);
    const before = repository.head();
    repository.git(['update-ref', 'refs/heads/main', fork]);
    const after = repository.commit({ 'apps/cart/cm.yaml': 'a', 'base/cm.yaml': 'a' });
    expect(await movedBy(() => deliver(payload({ before, after, forced: true })).then(() => drain(90)))).toEqual([
      'cart',
    ]);
  });

  it.for([
    ['base/cm.yaml', { cause: 'changed', files: ['base/cm.yaml'], staging: {} }],
    ['docs/notes.md', { cause: 'edited' }],
  ])("reads a rollout's member out of turn, if an edit in mode sync takes it past %s", async ([file, target]) => {
    const apps = { cart: { mode: 'sync', paths: '.' } };
    const { sweep, allow, push, edit, record, unread } = await start(apps, { configMaps: [ROLLOUT] });
    await sweep();
    allow(25);
    push({ [file]: 'a' });
    await edit('cart', { spec: { source: { kustomize: { namePrefix: 'a-' } } } });
    await sweep();
    expect([(await record('cart')).target, await unread()]).toMatchObject([target, []]);
  });

  it('keeps a rollout from skipping a canary that it has not reached', async () => {
    const apps = {
      canary: { mode: 'sync', paths: '.', labels: { stage: 'canary' } },
      production: { mode: 'sync', paths: '.;/base', annotations: {} },
    };
    const { allow, begin, moves, patched, drain } = await start(apps, { configMaps: [ROLLOUT] });
    allow(25);
    await begin();
    expect([await moves({ 'base/cm.yaml': 'a' }, 90), patched()]).toEqual([['production'], []]);
    allow(100);
    await begin();
    await drain(90);
    expect(new Set(patched())).toEqual(new Set(['canary']));
  });
});

it('a comment counts once only the reserve is left, rather than spend that', async () => {
  const { sweep, allow, moves, blobsRead } = await start({ cart: {} });
  await sweep();
  allow(25);
  expect([await moves({ 'base/cm.yaml': '# why\nbase' }), blobsRead()]).toEqual([['cart'], 0]);
});
