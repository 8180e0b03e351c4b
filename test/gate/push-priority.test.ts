import { describe, expect, it, vi } from 'vitest';
import { UnavailableError } from '../../lib/common/errors.js';
import { handleDecisions, handlePushes } from '../../lib/gate/dispatch.js';
import { sweep } from '../../lib/gate/sweep.js';
import { range } from '../hosts/support.js';
import { fleetOf, type Harness, REPO, startPipeline, watching } from './harness.js';

// What is slow, broken or merely in the background must not hold up a push.

const CART = { 'apps/cart/cm.yaml': 'new' };

/** Starts plan on the messages of one group, as its queue would, and does not wait. */
function planGroup({ context, broker }: Harness, ref?: string) {
  const group = ref ? `${REPO} ${ref}` : REPO;
  const batch = broker.take((message) => message.queue === 'pushes' && message.group === group);
  expect(batch).not.toEqual([]);
  return handlePushes(context, batch);
}

/** Keeps the first call that `faults[method]` gets, and that is `wanted`, waiting until it is opened. */
function stall(faults, method, service, wanted = (..._) => true) {
  let open: () => void;
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  const reached = new Promise<void>((resolve) => {
    faults[method] = (...args) => {
      if (!wanted(...args)) return undefined;
      faults[method] = undefined;
      resolve();
      return opened.then(() => service[method](...args));
    };
  });
  return { open, reached };
}

const writeOf = (name) => (item) => item.sort === `uid-${name}`;

describe('an idle sweep', () => {
  it('makes three calls for 60 branches of which 20 are deleted, also from a cold start', async () => {
    const apps = Object.fromEntries(range(60).map((n) => [`pr-${n}`, { targetRevision: `pr-${n}` }]));
    const pipeline = await startPipeline({ ...apps, cart: { targetRevision: 'HEAD' } }, { unswept: true });
    const { repository, calls, table } = pipeline;
    for (const name of Object.keys(apps)) repository.branch(name);
    await pipeline.sweep();
    for (const n of range(20)) repository.deleteRef(`refs/heads/pr-${n}`);
    await pipeline.sweep();

    pipeline.forgetCalls();
    await pipeline.sweep();
    expect(calls.github.map(({ status }) => status)).toEqual([304, 304, 304]);
    expect(calls.table.filter(([method]) => method === 'put').map(([, { partition }]) => partition)).toEqual(['sweep']);
    expect(pipeline.metrics.ApplicationsUnserved).toBe(20);

    // As with another token, to which the ETags do not belong.
    table.get = new Proxy(table.get, {
      apply: (get, _, [key]) => (key.partition.startsWith('etag') ? Promise.resolve() : get(key)),
    });
    pipeline.coldStart();
    pipeline.forgetCalls();
    await pipeline.sweep();
    expect(calls.github.map(({ status }) => status)).toEqual([200, 200, 200]);
  });
});

describe('a push', () => {
  it("is deployed while the sweep's plan hangs on the tags", async () => {
    const pipeline = await startPipeline({ cart: {}, ranged: { targetRevision: '1.*' } });
    const { git } = pipeline.context;
    const faults = {};
    const service = { refs: git.refs };
    git.refs = (...args) => faults.refs?.(...args) ?? service.refs(...args);
    const tags = stall(faults, 'refs', service, (_, prefix) => prefix === 'refs/tags/');
    await sweep(pipeline.context);
    const planning = planGroup(pipeline);
    await tags.reached;

    await pipeline.deliver(pipeline.push(CART));
    await pipeline.drain(0);
    expect(pipeline.patched()).toEqual(['cart']);
    tags.open();
    await planning;
    await pipeline.drain();
    expect((await pipeline.cache('cart')).decision.number).toBe(1);
  });

  it('is deployed while the sweep is planning another ref, and has done with this one', async () => {
    const pipeline = await startPipeline({ cart: {}, mail: {}, other: { targetRevision: 'other' } });
    pipeline.repository.branch('other');
    pipeline.push({ 'apps/mail/cm.yaml': 'lost' });
    const other = stall(pipeline.faults.table, 'put', pipeline.table, writeOf('other'));
    await sweep(pipeline.context);
    const planning = planGroup(pipeline);
    await other.reached;
    await vi.waitFor(() => expect(pipeline.logs.some(({ message }) => message === 'planned')).toBe(true));

    await pipeline.deliver(pipeline.push(CART));
    await pipeline.drain(0);
    expect(new Set(pipeline.patched())).toEqual(new Set(['mail', 'cart']));
    other.open();
    await planning;
  });

  it('waits for a message group that is planning its own ref, which therefore cannot write over it', async () => {
    const pipeline = await startPipeline({ cart: {} });
    pipeline.push({ 'apps/cart/cm.yaml': 'older' });
    const cart = stall(pipeline.faults.table, 'put', pipeline.table, writeOf('cart'));
    await sweep(pipeline.context);
    const planning = planGroup(pipeline);
    await cart.reached;

    await pipeline.deliver(pipeline.push(CART));
    await planGroup(pipeline, 'refs/heads/main');
    expect((await pipeline.cache('cart')).decision).toBeUndefined();
    cart.open();
    await planning;
    await pipeline.drain(5);
    expect(await pipeline.permit('cart')).toBe(pipeline.repository.head());
  });

  it('is finished by way of the sweep if its run has died with its message', async () => {
    const pipeline = await startPipeline({ cart: {} });
    await pipeline.deliver(pipeline.push(CART));
    const cart = stall(pipeline.faults.table, 'put', pipeline.table, writeOf('cart'));
    void planGroup(pipeline, 'refs/heads/main');
    await cart.reached;
    await pipeline.sweep();
    expect(pipeline.patched()).toEqual(['cart']);
  });

  it("does not share its batch with the sweep's hint", async () => {
    const pipeline = await startPipeline({ cart: {}, ranged: { targetRevision: '1.*' } });
    await sweep(pipeline.context);
    await pipeline.deliver(pipeline.push(CART));
    await pipeline.drain(0);
    const listsTags = () => pipeline.calls.github.some(({ path }) => /matching-refs\/tags\/?$/.test(path));
    expect([pipeline.patched(), listsTags()]).toEqual([['cart'], false]);
    await pipeline.drain(1);
    expect(listsTags()).toBe(true);
  });
});

describe("the last fifth of GitHub's allowance", () => {
  it('is spent on pushes alone, and status and the alarm say what goes unnoticed', async () => {
    const pipeline = await startPipeline({ cart: {}, other: { targetRevision: 'other' } }, { unswept: true });
    const { repository, context, calls, notices } = pipeline;
    repository.branch('other');
    await pipeline.sweep();
    context.git.allowance = () => ({ limit: 5000, remaining: 1000 });
    repository.commit({ 'apps/other/cm.yaml': 'lost' }, { branch: 'other' });
    pipeline.forgetCalls();
    await pipeline.sweep();
    await pipeline.sweep();
    expect([calls.github, pipeline.metrics.ApplicationsUnserved]).toEqual([[], 1]);
    expect(await notices()).toEqual([{ code: 'sweep-gap', message: expect.stringMatching(/allowance.*acme\/fleet/) }]);

    await pipeline.deliver(pipeline.push(CART));
    await pipeline.drain(0);
    expect(pipeline.patched()).toEqual(['cart']);

    context.git.allowance = () => ({ limit: 5000, remaining: 1001 });
    await pipeline.sweep(0);
    expect(pipeline.patched()).toContain('other');
    await pipeline.sweep(0);
    expect(await notices()).toEqual([]);
  });

  it("has its like in each minute's points", async () => {
    const pipeline = await startPipeline({ cart: {}, mail: {} });
    pipeline.context.git.allowance = () => ({ limit: 5000, remaining: 5000, points: 550 });
    pipeline.push({ 'apps/mail/cm.yaml': 'lost' });
    await pipeline.sweep();
    expect(pipeline.calls.github).toEqual([]);
    await pipeline.pushed(CART);
    expect(pipeline.patched().sort()).toEqual(['cart', 'mail']);
  });

  it('is reached in mid-plan, and the ref is left for a push to go on with', async () => {
    const pipeline = await startPipeline({ cart: {}, mail: {} });
    pipeline.push({ 'apps/mail/cm.yaml': 'lost' });
    const { calls, context } = pipeline;
    context.git.allowance = () => ({ limit: 5000, remaining: 1001 - calls.github.length });
    await pipeline.sweep();
    expect(pipeline.patched()).toEqual([]);
    await pipeline.deliver(pipeline.push(CART));
    await pipeline.drain(0);
    expect(pipeline.patched().sort()).toEqual(['cart', 'mail']);
  });
});

describe('Applications whose patches fail slowly', () => {
  async function start() {
    const pipeline = await startPipeline({ cart: {}, ...fleetOf(8, watching('/base')) });
    pipeline.faults.cluster.patchApplication = (_, name) => {
      if (name === 'cart') return undefined;
      pipeline.clock.time += 2000;
      return Promise.reject(new UnavailableError('the cluster answered 500'));
    };
    await pipeline.deliver(pipeline.push({ 'base/cm.yaml': 'new' }));
    await planGroup(pipeline, 'refs/heads/main');
    await handleDecisions(pipeline.context, pipeline.broker.take());
    pipeline.forgetCalls();
    return pipeline;
  }

  it('are tried in two groups alone, whoever asks, and never straight from the delayed queue', async () => {
    const pipeline = await start();
    pipeline.clock.time += 60_000;
    await handleDecisions(pipeline.context, pipeline.broker.take());
    expect(pipeline.patched()).toEqual([]);
    await sweep(pipeline.context);
    await pipeline.deliver(pipeline.push({ 'base/cm.yaml': 'newer' }));
    await planGroup(pipeline, 'refs/heads/main');
    const groups = pipeline.sent
      .filter(({ queue }) => queue === 'decisions')
      .map(({ group }) => group)
      .filter((group) => group !== 'renew');
    expect([groups.length, [...new Set(groups)].sort()]).toEqual([24, ['slow 0', 'slow 1']]);
  });

  it('go after a healthy one that shares their batch', async () => {
    const pipeline = await start();
    pipeline.clock.time += 60_000;
    await sweep(pipeline.context);
    await pipeline.deliver(pipeline.push(CART));
    await planGroup(pipeline, 'refs/heads/main');
    await handleDecisions(
      pipeline.context,
      pipeline.broker.take(({ queue }) => queue === 'decisions'),
    );
    expect(pipeline.patched()).toEqual(['cart']);
  });

  it('are tried about every two minutes in the end, and as before once they work', async () => {
    const pipeline = await start();
    const tries = () => pipeline.patched().filter((name) => name === 'app-0').length;
    const sweepUntil = async (end) => {
      while (pipeline.clock.time < end) await pipeline.sweep(0);
    };
    await sweepUntil(pipeline.clock.time + 600_000);
    pipeline.forgetCalls();
    await sweepUntil(pipeline.clock.time + 1_200_000);
    expect(tries()).toBeGreaterThanOrEqual(6);
    expect(tries()).toBeLessThanOrEqual(10);

    pipeline.faults.cluster.patchApplication = undefined;
    await sweepUntil(pipeline.clock.time + 180_000);
    const { slow, decision } = await pipeline.cache('app-0');
    expect([slow, decision.writes.length]).toEqual([undefined, 1]);
  });
});

describe('an Application that is known to be over a limit', () => {
  const deep = `apps/deep/${'d/'.repeat(120)}x`;
  async function start() {
    const bad = watching('/apps/deep', { 'pathgate/ignore': '*.md' });
    const pipeline = await startPipeline({ cart: {}, deep: bad }, { files: { [deep]: 'x' } });
    const tries = async () => (await pipeline.store.cursors.all())[0].value.overLimit?.tries;
    return { ...pipeline, tries };
  }

  it('costs a push no more calls than it makes without it, even in a cold function', async () => {
    const counts = [];
    for (const pipeline of [await start(), await startPipeline({ cart: {} }, { files: { [deep]: 'x' } })]) {
      pipeline.coldStart();
      const opened = vi.fn(pipeline.context.trees(REPO).open);
      const trees = { ...pipeline.context.trees(REPO), open: opened };
      pipeline.context.trees = () => trees;
      await pipeline.deliver(pipeline.push(CART));
      await pipeline.drain(0);
      counts.push([pipeline.patched(), pipeline.calls.github.length, opened.mock.calls.length]);
    }
    expect(counts[0]).toEqual(counts[1]);
  });

  it('is tried ever less often, only at new commits, and is served once it is within the limit', async () => {
    const { push, deliver, drain, sweep, tries, patched, cache } = await start();
    await sweep(0);
    expect(await tries()).toBe(0);
    for (const n of range(10)) {
      await deliver(push({ 'docs/notes.md': String(n) }));
      await sweep(1);
    }
    expect(await tries()).toBe(5);

    await deliver(push({ [deep]: null }));
    await drain(0);
    for (const _ of range(10)) await sweep(0);
    expect([await tries(), (await cache('deep')).problem, patched()]).toEqual([undefined, undefined, ['deep']]);
  });
});
