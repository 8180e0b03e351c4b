import { describe, expect, it } from 'vitest';
import { UnavailableError } from '../../lib/common/errors.js';
import { handleDecisions, handlePushes } from '../../lib/gate/dispatch.js';
import { REPO, startPipeline, times } from './harness.js';

const TWO = { cart: {}, mail: {} };
const CART = { 'apps/cart/cm.yaml': 'new' };
const BOTH = { ...CART, 'apps/mail/cm.yaml': 'new' };
const bug = () => Promise.reject(new TypeError('a bug'));

describe('messages', () => {
  it('go to the dead letters alone when they cannot be read', async () => {
    const { deliver, push, sent, context, buried, cache, repository } = await startPipeline(TWO);
    await deliver(push(BOTH));
    const poison = ['{', '{"v":2,"kind":"hint"}', 'null'].map((body, id) => ({ id: `p${id}`, queue: 'pushes', body }));
    expect(await handlePushes(context, [poison[0], sent[0], ...poison.slice(1)])).toEqual([]);
    expect(buried).toEqual(poison);
    expect((await cache('cart')).decision.commit).toBe(repository.head());
  });

  it('go to the dead letters when they keep failing, and do no harm when redriven after newer ones', async () => {
    const { faults, pushed, buried, patched, forgetCalls, context, permit } = await startPipeline(TWO);
    faults.cluster.getApplication = (_, name) => (name === 'cart' ? bug() : undefined);
    await pushed(BOTH, 3600);
    expect([buried.map(({ body }) => JSON.parse(body).app), patched()]).toEqual([['argocd/cart'], ['mail']]);

    delete faults.cluster.getApplication;
    const newer = await pushed({ 'apps/cart/cm.yaml': 'newer' }, 3600);
    forgetCalls();
    await handleDecisions(context, buried);
    expect([patched(), await permit('cart')]).toEqual([[], newer]);
  });

  it('that killed a function leave their group, and come again one by one, the newest first', async () => {
    const { deliver, push, sent, context, forgetCalls, calls, drain, patched } = await startPipeline(TWO);
    await deliver(push(CART), { id: 'first' });
    await deliver(push({ 'apps/mail/cm.yaml': 'new' }), { id: 'hotfix' });
    const repeats = sent.map((message) => ({ ...message, isRepeat: true }));
    forgetCalls();
    expect(await handlePushes(context, repeats)).toEqual([]);
    expect(calls.github).toEqual([]);
    expect(sent.map(({ queue, delaySeconds, body }) => [queue, delaySeconds, JSON.parse(body).delivery])).toEqual([
      ['waits', 1, 'hotfix'],
      ['waits', 3, 'first'],
    ]);
    await drain(5);
    expect(patched().sort()).toEqual(['cart', 'mail']);
  });

  it('that kill each time go to the dead letters, and those behind them are handled', async () => {
    const { deliver, push, sent, context, buried, cache, repository } = await startPipeline(TWO);
    await deliver(push({ 'docs/notes.md': 'poison' }), { id: 'poison' });
    let [{ body }] = sent;
    for (let deaths = 1; deaths < 5; deaths++) {
      await handlePushes(context, [{ id: 'poison', queue: 'pushes', body, isRepeat: true }]);
      ({ body } = sent.at(-1));
    }
    expect(buried).toEqual([]);
    await deliver(push(CART));
    await handlePushes(context, [{ id: 'poison', queue: 'pushes', body, isRepeat: true }, sent.at(-1)]);
    expect(buried.map(({ id }) => id)).toEqual(['poison']);
    expect((await cache('cart')).decision.commit).toBe(repository.head());
  });

  it('are tried again after an unexpected error, however long they have waited for Argo CD', async () => {
    const { faults, pushed, compare, drain, logged, buried, cache } = await startPipeline(TWO);
    await pushed(CART, 7);
    faults.cluster.getApplication = times(1, bug);
    await compare('cart');
    await drain(10);
    expect([logged('could not handle a message').length, buried]).toEqual([1, []]);
    expect((await cache('cart')).decision.end).toMatchObject({ outcome: 'nothing to sync' });
  });

  it('come again, and only they, when they can be neither handled nor set aside', async () => {
    const { deliver, push, context, sent, faults } = await startPipeline(TWO);
    await deliver(push(BOTH));
    await handlePushes(context, [...sent]);
    const decisions = sent.filter(({ queue }) => queue === 'decisions');
    faults.queue.send = ([{ body }]) =>
      body.includes('cart') ? Promise.reject(new UnavailableError('no')) : undefined;
    expect(await handleDecisions(context, decisions)).toEqual([decisions[0].id]);
  });

  it('back off, and leave the rest to the sweep while Argo CD does nothing', async () => {
    const { github, first, pushed, patched, sent, logs, forgetCalls, sweep } = await startPipeline(TWO);
    github.staleHead(REPO, 'refs/heads/main', first, 5);
    await pushed(CART, 3600);
    expect(patched()).toEqual(['cart']);
    expect(sent.flatMap(({ delaySeconds }) => delaySeconds || []).slice(0, 8)).toEqual([1, 2, 4, 8, 15, 1, 1, 2]);
    expect(sent.filter(({ queue }) => queue !== 'pushes').length).toBeLessThan(16);
    expect(logs.at(-1)).toMatchObject({ message: 'left the rest to the sweep', app: 'argocd/cart' });

    forgetCalls();
    await sweep();
    expect(sent.map(({ body }) => JSON.parse(body).kind).sort()).toEqual(['hint', 'reconcile', 'renew']);
  });
});
