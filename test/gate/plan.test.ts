import { describe, expect, it } from 'vitest';
import { UnavailableError } from '../../lib/common/errors.js';
import { handlePushes } from '../../lib/gate/dispatch.js';
import { commitsOf } from '../../lib/gate/table/decisions.js';
import { fleetOf, startPipeline, watching } from './harness.js';

const change = (text) => ({ 'apps/cart/cm.yaml': text });
const short = (sha) => sha.slice(0, 7);

describe.for(['delivered', 'lost'])('when the push is %s', (fate) => {
  async function start(apps) {
    const pipeline = await startPipeline(apps);
    const { repository, deliver, payload, drain, sweep } = pipeline;
    /** Pushes these commits, with force if there is a `parent`. */
    async function pushAll(commits: object[], parent?: string) {
      const before = repository.head();
      if (parent) repository.reset('main', parent);
      const after = commits.map((files) => repository.commit(files)).at(-1);
      await (fate === 'lost' ? sweep() : deliver(payload({ before, after })).then(() => drain()));
      return { before, after };
    }
    return { ...pipeline, pushAll };
  }

  it('a decision names one commit only if that made the change', async () => {
    const { pushAll, cache } = await start({ cart: {} });
    const named = async () => commitsOf((await cache('cart')).decision);
    await pushAll([{ 'docs/notes.md': 'one' }]);
    const one = await pushAll([change('a')]);
    expect(await named()).toBe(`commit ${short(one.after)}`);
    const two = await pushAll([change('b'), { 'docs/notes.md': 'two' }]);
    expect(await named()).toBe(`the range ${short(two.before)}..${short(two.after)}`);
  });

  it('a force-push permits only those whose files it changes', async () => {
    const { pushAll, first, sync, sweep, forgetCalls, patched, permit } = await start({ cart: {}, mail: {} });
    await pushAll([{ ...change('second'), 'apps/mail/cm.yaml': 'second' }]);
    await Promise.all(['cart', 'mail'].map(sync));
    await sweep();
    forgetCalls();
    const { after } = await pushAll([change('second'), { 'docs/notes.md': 'more' }], first);
    expect([patched(), await permit('mail')]).toEqual([['mail'], after]);
  });

  it('a permit that is still unused follows an unrelated commit', async () => {
    const { pushAll, permit, cache } = await start({ cart: {} });
    const relevant = await pushAll([change('new')]);
    const { after } = await pushAll([{ 'docs/notes.md': 'more' }]);
    expect([await permit('cart'), (await cache('cart')).decision.commit]).toEqual([after, relevant.after]);
  });
});

describe('a plan that is cut short', () => {
  it('is made good even if the next push reverts its commit', async () => {
    const { faults, pushed, permit } = await startPipeline({ cart: {} });
    let writes = 0;
    faults.table.put = ({ partition }) =>
      partition === 'cursor' && writes++ > 0 ? Promise.reject(new UnavailableError('the function died')) : undefined;
    expect(await pushed(change('new'))).toBe(await permit('cart'));
    delete faults.table.put;
    await pushed(change('cart'));
    expect(await permit('cart')).toBeUndefined();
  });

  it('by the function’s deadline goes on in a later run', async () => {
    const { faults, context, pushed, drain, patched } = await startPipeline({ cart: {}, mail: {} });
    faults.table.put = () => void Object.assign(context, { deadline: 0 });
    await pushed({ ...change('new'), 'apps/mail/cm.yaml': 'new' });
    expect(patched()).toEqual([]);
    delete faults.table.put;
    delete context.deadline;
    await drain(5);
    expect(patched().sort()).toEqual(['cart', 'mail']);
  });
});

describe('while reads of files are slow and then fail', () => {
  async function start() {
    const pipeline = await startPipeline({ ...fleetOf(120), urgent: {} });
    const { github, clock, push } = pipeline;
    const names = Object.keys(fleetOf(120));
    const slow = push(
      Object.fromEntries(names.map((name) => [`apps/${name}/kustomization.yaml`, `namePrefix: ${name}`])),
    );
    const reads = { count: 0, onFirst: () => {} };
    const mend = github.intercept(({ path }) => {
      if (path === '/graphql') return { status: 403, body: {} };
      if (!path.includes('/git/blobs/')) return undefined;
      if (reads.count++ === 0) reads.onFirst();
      clock.time += 15_000;
      return { status: 403, body: {} };
    });
    const hotfix = () => push({ 'apps/urgent/cm.yaml': 'fixed' });
    const handle = (count: number) => handlePushes(pipeline.context, pipeline.sent.slice(-count));
    /** How many reads there had been at the first message for apply. */
    const readBeforeFirstDecision = () => {
      let count: number;
      pipeline.faults.queue.send = ([{ body }]) => {
        if (body.includes('"reconcile"')) count ??= reads.count;
      };
      return () => count;
    };
    return { ...pipeline, slow, reads, mend, hotfix, handle, readBeforeFirstDecision };
  }

  it('a run goes through all its Applications, unless the ref moves', async () => {
    const { deliver, slow, reads, handle } = await start();
    await deliver(slow);
    await handle(1);
    expect(reads.count).toBe(120);
  });

  it('a run gives way to a later push, which is planned first, and nothing is lost', async () => {
    const { deliver, slow, reads, hotfix, handle, mend, drain, patched, readBeforeFirstDecision } = await start();
    let later: object;
    reads.onFirst = () => {
      later = hotfix();
    };
    await deliver(slow);
    await handle(1);
    // One chunk.
    expect(reads.count).toBeLessThanOrEqual(100);

    const [before, counted] = [reads.count, readBeforeFirstDecision()];
    await deliver(later);
    await handle(1);
    // Its own file, before and after.
    expect(counted()).toBeLessThanOrEqual(before + 2);
    mend();
    await drain(60);
    expect(new Set(patched()).size).toBe(121);
  });

  it('the last push of a batch is planned first', async () => {
    const { deliver, slow, hotfix, handle, readBeforeFirstDecision } = await start();
    const counted = readBeforeFirstDecision();
    await deliver(slow);
    await deliver(hotfix());
    await handle(2);
    expect(counted()).toBeLessThanOrEqual(2);
  });
});

it('a commit that deletes every file is a change like any other', async () => {
  const { pushed, cache } = await startPipeline({ cart: watching('.') });
  await pushed({ ...change(null), 'base/cm.yaml': null, 'docs/notes.md': null });
  expect((await cache('cart')).decision.files).toEqual(['apps/cart/cm.yaml']);
});

it.each([
  ['lies outside its annotation', { 'base/cm.yaml': 'new' }, false],
  ['has a name that is not ASCII', { 'apps/cart/größe.yaml': 'new' }, false],
  ['has moved away', { 'apps/cart/cm.yaml': null, 'docs/cm.yaml': 'moved' }, false],
  ['is edited in place', { 'apps/cart/cm.yaml': 'new' }, true],
])('a file that %s is permitted only once Argo CD is sure to render it anew', async (_, files, isAtOnce) => {
  const { pushed, permit, compare, sync, sweep, application } = await startPipeline({ cart: { paths: '.' } });
  const resources = 'resources: [cm.yaml, größe.yaml, ../../base/cm.yaml]';
  await pushed({ 'apps/cart/kustomization.yaml': resources, 'apps/cart/größe.yaml': 'old' });
  await sync('cart');
  await sweep();
  const isMoved = 'docs/cm.yaml' in files;
  if (isMoved) {
    await pushed({ 'apps/cart/kustomization.yaml': null });
    await sync('cart');
    await sweep();
  }
  const commit = await pushed(files);
  expect((await application('cart')).metadata.annotations['argocd.argoproj.io/refresh']).toBe('hard');
  expect(await permit('cart')).toBe(isAtOnce ? commit : undefined);
  await compare('cart');
  if (!isAtOnce) await sweep();
  expect(await permit('cart')).toBe(commit);
});

it('a decision about an older commit does not speak for a change that the annotation hides', async () => {
  const { pushed, permit, cache, store, compare, sweep } = await startPipeline({ cart: { paths: '.' } });
  await pushed({ 'apps/cart/kustomization.yaml': 'resources: [cm.yaml, ../../base/cm.yaml]' });
  const { decision } = await cache('cart');
  await compare('cart');
  const commit = await pushed({ 'base/cm.yaml': 'new' });
  await compare('cart');
  // As a reconcile sees it that read the cache before plan wrote, and the head after.
  await store.caches.update('uid-cart', (present) => ({ ...present, decision: { ...decision, end: undefined } }));
  await sweep();
  expect(await permit('cart')).toBeUndefined();
  await compare('cart');
  await sweep();
  expect(await permit('cart')).toBe(commit);
});

it('paths that match no file watch the whole repository until they match one', async () => {
  const { pushed, permit, compare, sync, drain, sweep } = await startPipeline({ cart: watching('/env/cart') });
  const permitted = [];
  for (const files of [{ 'docs/notes.md': '1' }, { 'env/cart/values.yaml': '1' }, { 'docs/notes.md': '2' }]) {
    const commit = await pushed(files);
    if (!(await permit('cart'))) await compare('cart').then(() => sweep());
    permitted.push(commit === (await permit('cart')));
    await sync('cart');
    await drain();
  }
  expect(permitted).toEqual([true, true, false]);
});

it('an Application that is older than its branch is refreshed when the branch is pushed', async () => {
  const { cluster, deployed, sweep, patched, repository, deliver, payload, drain } = await startPipeline({ cart: {} });
  const status = { sync: { status: 'Unknown' }, conditions: [{ type: 'ComparisonError', message: 'no such ref' }] };
  cluster.put({ ...deployed('early', { targetRevision: 'next' }), status });
  await sweep();
  expect(patched()).toEqual([]);
  repository.branch('next');
  await deliver(payload({ ref: 'next' }));
  await drain(0);
  expect(patched()).toEqual(['early']);
});

it('a file that has moved away gets its hard refresh first, also where only the annotation is watched', async () => {
  const files = { 'apps/cart/other.yaml': 'other' };
  const { pushed, permit, compare, sweep } = await startPipeline({ cart: watching('.') }, { files });
  const commit = await pushed({ 'apps/cart/cm.yaml': null, 'docs/cm.yaml': 'cart' });
  expect(await permit('cart')).toBeUndefined();
  await compare('cart');
  await sweep();
  expect(await permit('cart')).toBe(commit);
});
