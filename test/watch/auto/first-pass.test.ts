import { describe, expect, it } from 'vitest';
import { sweep } from '../../../lib/gate/sweep.js';
import { canaryRollout, fleetOf, watching } from '../../gate/harness.js';
import { own, startAuto } from './scene.js';

async function start(apps, options = {}) {
  const pipeline = await startAuto(apps, { unswept: true, ...options });
  return {
    ...pipeline,
    /** A sweep, and only what it queues at once. */
    begin: () => sweep(pipeline.context).then(() => pipeline.drain(0)),
    unread: async () =>
      (await pipeline.store.caches.all()).flatMap(({ value }) => (value.heads[0] ? [] : value.app.split('/')[1])),
    allow(remaining: number) {
      pipeline.context.git.allowance = () => ({ limit: 100, remaining: remaining - pipeline.blobsRead() });
    },
  };
}

describe('the first pass', () => {
  it('reads some sources at a time, goes on by itself and after cold starts, and moves nothing', async () => {
    const { begin, drain, blobsRead, unread, coldStart, logs, patched, push } = await start(fleetOf(12), {
      wiring: { firstPassSources: 5 },
    });
    push({ 'docs/notes.md': 'since they were deployed' });
    await begin();
    const counts = [blobsRead()];
    while ((await unread()).length > 0 && counts.length < 9) {
      coldStart();
      await drain(1);
      counts.push(blobsRead());
    }
    expect(counts).toEqual([6, 11, 13]);
    expect(logs.filter(({ message }) => message === 'the first pass goes on').at(-1)).toMatchObject({ left: 0 });
    expect([patched(), logs.filter(({ message }) => message === 'decided')]).toEqual([[], []]);
  });

  it('reads a file once, however many sources wait for it', async () => {
    const apps = fleetOf(12);
    const alike = Object.keys(apps).map((name) => [`apps/${name}/kustomization.yaml`, 'resources: [../../base]']);
    const { begin, blobsRead, unread } = await start(apps, { files: Object.fromEntries(alike) });
    await begin();
    expect([blobsRead(), await unread()]).toEqual([2, []]);
  });

  it('takes one call for the files of many sources', async () => {
    const { begin, calls, unread } = await start(fleetOf(60));
    await begin();
    expect([calls.github.flatMap(({ blobs }) => blobs?.length ?? []), await unread()]).toEqual([[60, 1], []]);
  });

  it("leaves a quarter of GitHub's allowance, and meanwhile reads only those whose own directory changes", async () => {
    const { allow, sweep, blobsRead, explain, moves, movedBy, unread } = await start({ cart: {}, mail: {} });
    allow(25);
    await sweep();
    expect(blobsRead()).toBe(0);
    expect(await explain('cart')).toMatchObject({ state: 'waiting', reason: 'for pathgate to read its files' });
    expect(await moves({ 'docs/notes.md': 'a' })).toEqual([]);
    expect([await moves({ 'apps/cart/cm.yaml': 'a' }), await unread()]).toEqual([['cart'], ['mail']]);
    expect(await moves({ 'base/cm.yaml': 'a' })).toEqual(['cart']);

    allow(100);
    expect([await movedBy(sweep), await unread()]).toEqual([['mail'], []]);
  });

  it('has at most eight calls under way, so that a push does not queue behind it', async () => {
    const { context, sweep, unread } = await start(fleetOf(30));
    const { blob } = context.git;
    context.git.blobs = undefined;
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
    const { context, clock, faults, begin, sweep, blobsRead, unread, coldStart } = await start(fleetOf(120));
    let stored = 0;
    faults.table.put = ({ partition }) => {
      if (partition === 'parsed' && ++stored === 20) context.deadline = clock.now();
    };
    await begin();
    expect(blobsRead()).toBe(100);
    Object.assign(coldStart(), { deadline: undefined });
    await sweep();
    expect([blobsRead(), await unread()]).toEqual([121, []]);
  });

  it('is not held up by a file that GitHub will not give', async () => {
    const { github, repository, sweep, unread, moves, movedBy } = await start({ cart: {}, mail: {} });
    const sha = repository.resolve('main:apps/cart/kustomization.yaml');
    const mend = github.intercept(({ path }) => (path.endsWith(sha) ? { status: 404 } : undefined));
    await sweep();
    expect(await unread()).toEqual(['cart']);
    expect(await moves({ 'base/cm.yaml': 'a' })).toEqual(['mail']);
    mend();
    expect([await movedBy(sweep), await unread()]).toEqual([['cart'], []]);
  });

  it('takes over again where a later file cannot be read, and loses no change', async () => {
    const { github, sweep, unread, moves, movedBy } = await start({ cart: {} });
    await sweep();
    const mend = github.intercept(({ path }) => (path.includes('/blobs/') ? { status: 404 } : undefined));
    expect([await moves(own('cart', 'extra')), await unread()]).toEqual([[], ['cart']]);
    mend();
    expect(await movedBy(sweep)).toEqual(['cart']);
    expect([await unread(), await moves({ 'base/cm.yaml': 'a' })]).toEqual([[], []]);
  });

  it('does not keep a rollout from reading a canary that it has not reached', async () => {
    const apps = {
      canary: { labels: { stage: 'canary' } },
      production: watching('.;/base'),
    };
    const { allow, begin, pushed, permitted } = await start(apps, { configMaps: [canaryRollout()] });
    allow(25);
    await begin();
    await pushed({ 'base/cm.yaml': 'a' }, 30);
    expect(permitted()).toEqual(['canary']);
  });
});

it('a comment counts once only the reserve is left, rather than spend that', async () => {
  const { sweep, allow, moves, blobsRead } = await start({ cart: {} });
  await sweep();
  allow(25);
  expect([await moves({ 'base/cm.yaml': '# why\nbase' }), blobsRead()]).toEqual([['cart'], 0]);
});
