import { describe, expect, it } from 'vitest';
import { UnavailableError } from '../../lib/common/errors.js';
import { handleDecisions, handlePushes } from '../../lib/gate/dispatch.js';
import { canaryRollout, fleetOf, startPipeline } from './harness.js';

const CART = 'apps/cart/cm.yaml';
const AUTO = { paths: null };
const ELEVEN = fleetOf(11, AUTO);
const inEachOfEleven = (file: string, text: string | null) =>
  Object.fromEntries(Object.keys(ELEVEN).map((name) => [`apps/${name}/${file}`, text]));

async function start(apps: Record<string, object> = { cart: AUTO, mail: AUTO }, options = {}) {
  const rig = await startPipeline(apps, options);
  await rig.sweep();
  rig.forgetCalls();
  const { repository, broker, context, github } = rig;

  /** Each of `commits` is one commit, and all are in one delivery, which is as GitHub sends it. */
  function push(...commits: object[]) {
    const before = repository.head();
    for (const changes of commits) repository.commit(changes);
    return rig.payload({ before, after: repository.head() });
  }

  /** Apply does all that it can while GitHub answers nothing. Call the result to let plan end. */
  async function deliverWhileGitHubHangs(payload: object) {
    const [asked, answered] = [deferred(), deferred()];
    const stop = github.intercept(() => {
      asked.resolve();
      return answered.promise;
    });
    await rig.deliver(payload);
    const planning = handlePushes(
      context,
      broker.take(({ queue }) => queue === 'pushes'),
    );
    await asked.promise;
    await handleDecisions(
      context,
      broker.take(({ queue }) => queue === 'decisions'),
    );
    return async () => {
      stop();
      answered.resolve();
      await planning;
      await rig.drain(0);
    };
  }
  return { ...rig, push, deliverWhileGitHubHangs, decision: async () => (await rig.cache('cart')).decision };
}

function deferred() {
  let resolve: (value?: undefined) => void;
  const promise = new Promise<undefined>((given) => {
    resolve = given;
  });
  return { promise, resolve };
}

describe("a delivery's word", () => {
  it.each([null, '.'])('gives the permit before GitHub has answered, with the paths annotation %s', async (paths) => {
    const rig = await start({ cart: { paths }, mail: AUTO });
    const payload = rig.push({ [CART]: 'new' });
    const release = await rig.deliverWhileGitHubHangs(payload);
    expect([rig.patched(), await rig.permit('cart')]).toEqual([['cart'], payload.after]);

    await release();
    await rig.sync('cart');
    await rig.drain(60);
    expect([rig.patched(), rig.logged('decided').length]).toEqual([['cart'], 1]);
    expect(await rig.decision()).toMatchObject({ number: 1, files: [CART], sole: true, end: { outcome: 'synced' } });
  });

  it('is taken beside many Applications whose folder is gone', async () => {
    const rig = await start({ cart: AUTO, ...ELEVEN }, { files: inEachOfEleven('cm.yaml', null) });
    const release = await rig.deliverWhileGitHubHangs(rig.push({ [CART]: 'new' }));
    expect(rig.permitted()).toEqual(['cart']);
    await release();
  });

  it('is not taken for more than ten Applications', async () => {
    const files = inEachOfEleven('kustomization.yaml', 'resources: [../../base]');
    const rig = await start(ELEVEN, { files: { ...files, 'base/kustomization.yaml': 'resources: [cm.yaml]' } });
    const release = await rig.deliverWhileGitHubHangs(rig.push({ 'base/cm.yaml': 'new' }));
    expect([rig.logged('decided'), rig.patched()]).toEqual([[], []]);
    await release();
    expect(rig.permitted()).toHaveLength(11);
  });

  it('leaves one decision and takes nothing back, although GitHub shows the commit only after its sync', async () => {
    const rig = await start();
    const payload = rig.push({ [CART]: 'new' });
    rig.repository.reset('main', payload.before);
    await rig.deliver(payload);
    await rig.drain(0);
    expect(await rig.permit('cart')).toBe(payload.after);

    rig.repository.reset('main', payload.after);
    await rig.sync('cart');
    await rig.dispatch({ v: 1, kind: 'reconcile', delivery: 'sweep', hops: 0, uid: 'uid-cart', app: 'argocd/cart' });
    expect(await rig.decision()).toMatchObject({ end: { outcome: 'synced' } });
    await rig.sweep(60);
    expect([rig.patched(), (await rig.decision()).number]).toEqual([['cart'], 1]);
  });

  it('lapses if GitHub never shows the commit', async () => {
    const rig = await start();
    const payload = rig.push({ [CART]: 'new' });
    rig.repository.reset('main', payload.before);
    await rig.deliver(payload);
    await rig.drain(0);
    await rig.compare('cart');
    await rig.sweep(60);
    expect([rig.permitted(), await rig.permit('cart')]).toEqual([['cart'], undefined]);
    expect((await rig.decision()).end).toBeDefined();
  });

  it('does not stand in the way of a force-push back', async () => {
    const rig = await start();
    const payload = rig.push({ [CART]: 'new' });
    await rig.deliver(payload);
    await rig.drain(0);
    await rig.sync('cart');
    await rig.drain(1);
    rig.repository.reset('main', payload.before);
    await rig.deliver(rig.payload({ before: payload.after, after: payload.before }));
    await rig.drain(3);
    expect(await rig.permit('cart')).toBe(payload.before);
  });

  it('is withdrawn as soon as Git shows that only a comment changed', async () => {
    const rig = await start();
    const release = await rig.deliverWhileGitHubHangs(rig.push({ [CART]: '# why\ncart' }));
    await release();
    expect([rig.permitted(), await rig.permit('cart')]).toEqual([['cart'], undefined]);
  });

  it('is not taken for an Application with drift that no sweep has seen', async () => {
    const rig = await start();
    await rig.drift('cart');
    await rig.deliver(rig.push({ [CART]: '# why\ncart' }));
    rig.faults.table.put = ({ partition }) =>
      partition === 'cursor' ? Promise.reject(new UnavailableError('plan gets no further')) : undefined;
    await rig.drain(0);
    expect([rig.logged('decided').length, rig.permitted()]).toEqual([1, []]);
  });

  it.each([
    ['a file in its folder that it does not read', (rig) => rig.push({ 'apps/cart/README.md': 'new' })],
    ['a change and its revert', (rig) => rig.push({ [CART]: 'new' }, { [CART]: 'cart' })],
    ['a force-push', (rig) => ({ ...rig.push({ [CART]: 'new' }), forced: true })],
    ['a push whose forerunner was lost', (rig) => rig.push({ 'docs/notes.md': '2' }) && rig.push({ [CART]: 'new' })],
  ])('is not taken for %s', async (_, make) => {
    const rig = await start(undefined, { files: { 'apps/cart/README.md': 'old' } });
    const release = await rig.deliverWhileGitHubHangs(make(rig));
    expect([rig.logged('decided'), rig.patched()]).toEqual([[], []]);
    await release();
  });

  it.each([
    ['a file that is ignored', { cart: { ...AUTO, annotations: { 'pathgate/ignore': '*.yaml' } } }, {}],
    ["a rollout's member", { cart: AUTO }, { configMaps: [canaryRollout()] }],
  ])('is not taken for %s', async (_, apps, options) => {
    const rig = await start(apps, options);
    const release = await rig.deliverWhileGitHubHangs(rig.push({ [CART]: 'new' }));
    expect([rig.logged('decided'), rig.patched()]).toEqual([[], []]);
    await release();
  });
});
